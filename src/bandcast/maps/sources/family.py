"""`sources`: transmitters that switch on and off. It is a member of `auto`, and the networks' first guess.

Each channel is split into sources (switching.py), each source is forecast from its runs (runs.py), and its
power is carried from the stations to other positions (fields.py).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bandcast import progress
from bandcast.errors import BandcastError
from bandcast.maps.arrays import groups, means
from bandcast.maps.interface import Cells, Estimate, Readings, Training
from bandcast.maps.sources import runs, stations, switching
from bandcast.maps.sources.fields import Fields
from bandcast.maps.sources.mixing import Guess, mixed
from bandcast.parallel import slices

MOST_SOURCES = 5
_LEAST_STATIONS = 3
_PIECE = 16_384


class Followed(NamedTuple):
    slot: np.ndarray  # (row,): the slots that have a reading
    on: np.ndarray  # (row, channel, source): a chance


@dataclass(frozen=True)
class Sources:
    station_m: np.ndarray  # (station, 2)
    power_db: np.ndarray  # (channel, 1 + source, station); NaN where a station lacks a channel
    noise_db: np.ndarray  # (channel,)
    usual_db: np.ndarray  # (channel,): the guess for a channel that no station hears
    threshold_db: np.ndarray  # (channel,)
    run_counts: np.ndarray  # (channel, source, off or on, length)
    duty: np.ndarray  # (channel, source)
    last_slot: float
    reach_m: float
    nugget: float

    @classmethod
    def fit(cls, training: Training) -> "Sources":
        if len(station_m := stations.find(training.readings)) < _LEAST_STATIONS:
            raise BandcastError(
                f"Telling sources apart needs fixed sensors at {_LEAST_STATIONS} positions or more, each "
                f"with several sweeps, and here are {len(station_m)}; try auto."
            )
        return Sources.found(training, station_m, MOST_SOURCES)

    @staticmethod
    def found(training: Training, station_m: np.ndarray, most: int) -> "Sources":
        """With `most` sources in a channel. Too few stations give each channel's mean everywhere."""
        readings, n_channels = training.readings, len(training.freq_hz)
        station_m = station_m[: len(station_m) * (len(station_m) >= _LEAST_STATIONS)]
        overall_db = readings.level_db.mean()
        usual_db = means((readings.channel,), readings.level_db, (n_channels,))
        square = means(
            (readings.channel,), (readings.level_db - usual_db[readings.channel]) ** 2, (n_channels,)
        )
        noise_db = np.sqrt(np.nan_to_num(square, nan=readings.level_db.var()) + 0.01)
        recent = stations.lately(readings, station_m, n_channels)
        level_db = stations.cube_db(recent, station_m, n_channels)
        power_db = np.full((n_channels, 1 + most, len(station_m)), -np.inf)
        with progress.task("Separating sources", n_channels) as advance:
            for channel, heard in enumerate(~np.isnan(level_db).transpose(2, 0, 1)):
                if heard.any():
                    own_db = level_db[heard.any(1), :, channel][:, heard.any(0)]
                    found_db, noise_db[channel] = switching.separate(own_db, most)
                    power_db[channel, : len(found_db)][:, heard.any(0)] = found_db
                power_db[channel][:, ~heard.any(0)] = np.nan
                advance()
        present = np.isfinite(power_db).any(2)
        n_sources = int(present[:, 1:].sum(1).max())
        fields = (
            Fields.fit(station_m, power_db[present]) if present.any() else Fields(station_m, power_db, 1, 0)
        )
        model = Sources(
            station_m,
            power_db[:, : 1 + n_sources],
            noise_db,
            np.nan_to_num(usual_db, nan=overall_db),
            training.threshold_db,
            np.zeros((n_channels, n_sources, 2, runs.LONGEST), np.uint16),
            np.zeros((n_channels, n_sources)),
            float(readings.slot[-1]),
            fields.reach_m,
            fields.nugget,
        )
        slot, on = model.follow(recent)
        for channel, source in np.argwhere(present[:, 1:]):
            counts = runs.tally(on[:, channel, source] > 0.5, slot, np.array([len(slot) - 1]))
            model.run_counts[channel, source] = counts[0]
        return replace(model, duty=on.mean(0))

    def predict(self, known: Readings, at: Cells) -> Estimate:
        followed = self.follow(stations.lately(known, self.station_m, len(self.usual_db), at.slot))
        on = self.chances(followed, *origins(followed.slot, at.slot), at.channel)
        guess = self.guess(on, at, stations.disowned(self.station_m, known, at) >= 0)
        return Estimate(guess.mean_db, guess.sd_db, guess.p_busy)

    def follow(self, known: Readings, deaf: slice = slice(0)) -> Followed:
        """`deaf` are stations that are not listened to."""
        slot, active = stations.rows(known)[0], self._present[:, 1:].any(1)
        on = np.zeros((len(slot), *self.duty.shape), np.float32)
        if active.any() and len(slot):
            level_db = stations.cube_db(known, self.station_m, len(self.duty))[..., active]
            level_db[:, deaf] = np.nan
            on[:, active] = switching.follow(level_db, self.power_db[active], self.noise_db[active])
        return Followed(slot, on)

    def chances(
        self, followed: Followed, row: np.ndarray, lead: np.ndarray, channel: np.ndarray
    ) -> np.ndarray:
        """(cell, source): the chance of being on, `lead` slots after a row. Row -1 is before them all."""
        on = self.duty[channel].astype(np.float32)
        now = (row >= 0) & (lead == 0)
        on[now] = followed.on[row[now], channel[now]]
        ahead = np.flatnonzero((row >= 0) & (lead > 0) & (lead <= runs.FARTHEST))
        for cells in (ahead[rows] for rows in groups(channel[ahead])):
            index = channel[cells[0]]
            pairs, pair = np.unique(row[cells] * (runs.FARTHEST + 1) + lead[cells], return_inverse=True)
            for source in np.flatnonzero(self._present[index, 1:]):
                on[cells, source] = runs.chance_on(
                    followed.on[:, index, source] > 0.5,
                    followed.slot,
                    *np.divmod(pairs, runs.FARTHEST + 1),
                    self.run_counts[index, source],
                    self.last_slot,
                )[pair]
        return on

    def guesses(
        self,
        followed: Followed,
        row: np.ndarray,
        lead: np.ndarray,
        at: Cells,
        hidden: np.ndarray,
        afresh: bool = False,
    ) -> tuple[Guess, np.ndarray, np.ndarray]:
        """The guess, the level in the long run, and the threshold.

        `afresh` forgets the runs and duties of the fit, so that a lesson knows nothing of its own future.
        """
        model, duty = self, self.duty[at.channel]
        if afresh:
            model = replace(self, run_counts=0 * self.run_counts, last_slot=-np.inf)
            duty = (0.5 + (row >= 0)[:, None] * followed.on.cumsum(0)[row, at.channel]) / (row[:, None] + 2)
        on = np.where((lead > runs.FARTHEST)[:, None], duty, model.chances(followed, row, lead, at.channel))
        return self.guess(on, at, hidden), self.guess(duty, at, hidden).mean_db, self.threshold_db[at.channel]

    def heard_db(self, followed: Followed, row: np.ndarray, at: Cells) -> np.ndarray:
        """The level under the likeliest state, which for cells that were heard is all but sure."""
        level_db = np.zeros(len(at), np.float32)
        for cells in _pieces(at):
            power_db = self.powers(at.only(cells), None)[0]
            ratio = 10 ** (np.minimum(power_db[:, 1:] - power_db[:, :1], 80) / 10)
            on = followed.on[row[cells], at.channel[cells]] > 0.5
            level_db[cells] = power_db[:, 0] + 10 * np.log10(1 + (on * ratio).sum(1))
        return level_db

    def guess(self, on: np.ndarray, at: Cells, hidden: np.ndarray) -> Guess:
        """`hidden` marks the cells whose own station must be left out."""
        parts = np.zeros((len(Guess._fields), len(at)), np.float32)
        for cells in _pieces(at):
            powers, channel = self.powers(at.only(cells), hidden[cells]), at.channel[cells]
            parts[:, cells] = mixed(on[cells], *powers, self.noise_db[channel], self.threshold_db[channel])
        return Guess(*parts)

    def powers(self, at: Cells, hidden: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Over (cell, 1 + source): the mean in dB, and the variance."""
        power_db = np.full((len(at), self.power_db.shape[1]), -np.inf, np.float32)
        power_db[:, 0], variance = self.usual_db[at.channel], np.zeros_like(power_db)
        cell, part = np.nonzero(self._present[at.channel])
        if not len(cell):
            return power_db, variance
        field = (np.cumsum(self._present) - 1).reshape(self._present.shape)[at.channel[cell], part]
        (fields, of_field), (places, of_place) = (
            np.unique(x, return_inverse=True) for x in (field, at.place)
        )
        found = self._fields.at(at.place_m[places], fields)
        power_db[cell, part], variance[cell, part] = (x[of_field, of_place[cell]] for x in found)
        if hidden is not None:
            station = stations.which(self.station_m, at.place_m[places])[of_place[cell]]
            left_out = hidden[cell] & (station >= 0) & ~np.isnan(self._hidden[0][field, station])
            for result, without in zip((power_db, variance), self._hidden, strict=True):
                result[cell[left_out], part[left_out]] = without[field[left_out], station[left_out]]
        return power_db, variance

    @cached_property
    def _present(self) -> np.ndarray:
        """(channel, 1 + source)"""
        return np.isfinite(self.power_db).any(2)

    @cached_property
    def _fields(self) -> Fields:
        return Fields(self.station_m, self.power_db[self._present], self.reach_m, self.nugget)

    @cached_property
    def _hidden(self) -> tuple[np.ndarray, np.ndarray]:
        return self._fields.hidden()


def origins(heard: np.ndarray, slot: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each slot, the last row that was heard by then (-1 for none), and how many slots ago that was."""
    row = np.searchsorted(heard, slot, "right") - 1
    return row, np.where(row >= 0, slot - np.r_[heard, 0][row], runs.FARTHEST + 1)


def _pieces(at: Cells) -> list[np.ndarray]:
    """The cells, a few places at a time."""
    order = np.argsort(at.place, kind="stable")
    return [order[part] for part in slices(len(at), _PIECE)]

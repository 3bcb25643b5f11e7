"""Readings arranged for interpolation: mean levels at points, and each fixed sensor's course in time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bandcast.maps.arrays import distinct
from bandcast.maps.geography import span_m
from bandcast.maps.interface import Cells, Readings, Training
from bandcast.maps.interpolation.kernel import BLOCK

LEAST_SD_DB = 0.1
_MOST_POINTS, _MOST_CELLS = 20_000, 20_000_000
_LEAST_MERGED = 1000
_ALL_UP_TO = 400  # one system for all queries is faster than a small one for each
_SHADOWING_DB = 6.0  # a signal varies by so much over an area, even if a few sensors happen to agree


@dataclass(frozen=True)
class Usual:
    """What a model remembers of the levels that it was fitted on."""

    square_m: float  # readings taken on the move are averaged in squares of this side
    until_s: float
    site_db: np.ndarray  # (site, channel): a fixed sensor's mean
    site_count: np.ndarray  # (site, channel)
    level_db: np.ndarray  # (channel,): the mean over the area
    sd_db: np.ndarray  # (channel,): the spread of the points' means
    quiet: np.ndarray | None = None  # (channel,): whether it held only noise
    all_up_to: int = BLOCK  # so many points are all kriged from; among more, only the nearest are

    @classmethod
    def of(cls, training: Training) -> Self:
        readings, n_channels = training.readings, len(training.freq_hz)
        none = np.zeros((readings.place_site.max() + 1, n_channels), np.float32)
        square_m = _square_m(
            readings.place_m[~readings.place_fixed], min(_MOST_POINTS, _MOST_CELLS // n_channels)
        )
        quiet = ~readings.in_use(training.threshold_db)
        # Before a channel's own readings count, it is taken to vary as the others of its kind do.
        among = quiet[readings.channel]
        quiet_db, used_db = (readings.level_db[rows].std() if rows.any() else 0 for rows in (among, ~among))
        heard = np.bincount(readings.channel, minlength=n_channels) > 0
        prior_db = np.where(quiet & heard, quiet_db, max(used_db, _SHADOWING_DB))
        level_db = np.full(n_channels, readings.level_db.mean())
        samples = Samples.of(readings, cls(square_m, -np.inf, none, none, level_db, prior_db))
        site_db, site_count, n = none.copy(), none.copy(), samples.n_stations
        site_db[samples.site], site_count[samples.site] = samples.mean_db[:n], samples.count[:n]
        sd_db = samples.sd_db(np.where(quiet, 0.1, 1))
        until_s = float(readings.time_s[-1])
        return cls(square_m, until_s, site_db, site_count, samples.level_db, sd_db, quiet, _ALL_UP_TO)

    def is_quiet(self, at: Cells) -> np.ndarray:
        """(cell,)"""
        return np.zeros(len(at), bool) if self.quiet is None else self.quiet[at.channel]


@dataclass(frozen=True)
class Samples:
    """Points are the fixed sensors (stations), and then the squares that moving ones passed through.

    What is remembered of a sensor counts only if it is among `known` or is asked about by name,
    so hiding a sensor hides it.
    """

    known: Readings
    usual: Usual
    point: np.ndarray  # (reading,)
    site: np.ndarray  # (station,)
    xy_m: np.ndarray  # (point, 2)
    mean_db: np.ndarray  # (point, channel); 0 where `count` is
    count: np.ndarray  # (point, channel)

    @classmethod
    def of(cls, known: Readings, usual: Usual) -> Self:
        visits = np.bincount(known.place, minlength=len(known.place_m))
        fixed, moving = (np.flatnonzero((visits > 0) & (known.place_fixed == kind)) for kind in (True, False))
        of_place = np.zeros(len(visits), int)
        of_place[fixed] = np.arange(len(fixed))
        of_place[moving] = len(fixed) + distinct(*np.floor(known.place_m[moving] / usual.square_m).T)[0]
        shape = of_place.max() + 1, len(usual.level_db)
        summed_m = np.column_stack([np.bincount(of_place, visits * axis) for axis in known.place_m.T])
        point, site = of_place[known.place], known.place_site[fixed]
        remembered = np.zeros(shape, bool)
        remembered[: len(fixed)] = (site[:, None] >= 0) & (usual.site_count[site] > 0)
        cell = point * shape[1] + known.channel
        new = (known.time_s > usual.until_s) | ~remembered.ravel()[cell]
        count, total_db = (
            np.bincount(cell, by, remembered.size).reshape(shape) for by in (new, new * known.level_db)
        )
        old = usual.site_count[site] * remembered[: len(fixed)]
        count[: len(fixed)] += old
        total_db[: len(fixed)] += old * usual.site_db[site]
        xy_m = summed_m / np.bincount(of_place, visits)[:, None]
        return cls(known, usual, point, site, xy_m, total_db / count.clip(1), count)

    @property
    def n_stations(self) -> int:
        return len(self.site)

    @cached_property
    def level_db(self) -> np.ndarray:
        """(channel,): the mean of the points."""
        n = np.count_nonzero(self.count, axis=0)
        return np.where(n, self.mean_db.sum(0) / n.clip(1), self.usual.level_db)

    def sd_db(self, prior: float | np.ndarray = 2) -> np.ndarray:
        """(channel,): their spread, with the remembered one counted as `prior` points."""
        seen = self.count > 0
        square = np.sum((self.mean_db - self.level_db) ** 2, axis=0, where=seen)
        variance = (square + prior * self.usual.sd_db**2) / ((seen.sum(0) - 1).clip(0) + prior)
        return np.sqrt(variance).clip(LEAST_SD_DB)

    def station(self, at: Cells) -> np.ndarray:
        """(cell,): the station that each cell names, or -1."""
        of_site = np.full(len(self.usual.site_db) + 1, -1)
        of_site[self.site] = np.arange(self.n_stations)
        of_site[-1] = -1
        return of_site[at.site]

    def remembers(self, at: Cells) -> np.ndarray:
        """(cell,): whether it names a fixed sensor that was fitted on its channel."""
        return (at.site >= 0) & (self.usual.site_count[at.site, at.channel] > 0)

    @cached_property
    def series(self) -> "Series":
        rows = np.flatnonzero(self.point < self.n_stations)
        known, n_channels = self.known, self.count.shape[1]
        first, length = int(known.slot[0]), int(known.slot[-1] - known.slot[0]) + 1
        series = self.point[rows] * n_channels + known.channel[rows]
        order = np.argsort(series.astype(np.min_scalar_type(self.count.size)), kind="stable")
        rows = rows[order]
        key = series[order] * length + known.slot[rows] - first
        return Series(key, known.time_s[rows], known.level_db[rows], first, length, n_channels)


@dataclass(frozen=True)
class Series:
    """The stations' readings, by station, channel and time."""

    key: np.ndarray
    time_s: np.ndarray
    level_db: np.ndarray
    first: int
    length: int
    n_channels: int

    def nearest(
        self, station: np.ndarray, channel: np.ndarray, slot: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean level in the observed slot nearest to each, and its lead in slots: infinite for none."""
        start = (station * self.n_channels + channel) * self.length
        wanted = start + slot - self.first
        keys, means_db = self._by_slot
        after = np.searchsorted(keys, wanted.clip(start, start + self.length - 1)).clip(1)
        leads = [
            np.where((start <= keys[side]) & (keys[side] < start + self.length), keys[side] - wanted, np.inf)
            for side in (after - 1, after)
        ]
        later = abs(leads[1]) < abs(leads[0])
        return means_db[after - 1 + later], np.where(later, leads[1], leads[0])

    def rows(self, station: int, channel: int) -> slice:
        start = (station * self.n_channels + channel) * self.length
        return slice(*np.searchsorted(self.key, [start, start + self.length]))

    @cached_property
    def _by_slot(self) -> tuple[np.ndarray, np.ndarray]:
        """Distinct keys and their mean levels, between two that belong to no station."""
        starts = np.flatnonzero(np.diff(self.key, prepend=-1))
        means_db = np.add.reduceat(self.level_db, starts) / np.diff(starts, append=len(self.key))
        return np.r_[-1, self.key[starts], 2**62], np.r_[0, means_db, 0]


def _square_m(xy_m: np.ndarray, most: int) -> float:
    """Large enough that a kriging neighbourhood reaches past one road, and small against the map."""
    side_m = 0.01
    if len(xy_m) > _LEAST_MERGED:
        widest_m = span_m(np.quantile(xy_m, [0.01, 0.99], axis=0)) / 400
        side_m = max(widest_m / 16, side_m)
        while (n := len(distinct(*np.floor(xy_m / side_m).T)[1])) > most or (
            n > 0.6 * len(xy_m) and side_m < 0.9 * widest_m
        ):
            side_m *= 2**0.5
    return side_m

"""What a family of map models is given, and what it gives back: plain arrays, in local metres."""

from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

_CLEARLY_DB, _SELDOM = 2.0, 0.002


@dataclass(frozen=True)
class Cells:
    """Points in time, frequency and space. A place is one sensor at one position, or a bare position."""

    time_s: np.ndarray  # (cell,): seconds since 1970
    slot: np.ndarray  # (cell,): the nearest tick of the common clock; 0 is the first that was fitted on
    channel: np.ndarray  # (cell,): which of `Training.freq_hz`
    place: np.ndarray  # (cell,): a row of `place_m`. The numbering holds for this object only.
    place_m: np.ndarray  # (place, 2): east and north of the map's centre
    place_site: np.ndarray  # (place,): which of the sensors that were fitted on; -1 for any other
    # (place,): whether a sensor stays there; empty in a query
    place_fixed: np.ndarray = field(default_factory=lambda: np.zeros(0, bool), kw_only=True)

    def __len__(self) -> int:
        return len(self.slot)

    @property
    def xy_m(self) -> np.ndarray:
        """(cell, 2)"""
        return self.place_m[self.place]

    @property
    def site(self) -> np.ndarray:
        """(cell,)"""
        return self.place_site[self.place]

    def only(self, rows: slice | np.ndarray) -> Self:
        """Some of the cells. The places keep their numbers, even those that are left without a cell."""
        per_cell = [item.name for item in fields(self) if not item.name.startswith("place_")]
        return replace(self, **{name: getattr(self, name)[rows] for name in per_cell})


@dataclass(frozen=True)
class Readings(Cells):
    """Observed cells, oldest first. Levels are finite, with the receivers' learnt offsets taken out."""

    level_db: np.ndarray  # (cell,)

    def between(self, start: int, stop: int) -> Self:
        """Those from slot `start` to before `stop`."""
        return self.only(slice(*np.searchsorted(self.slot, [start, stop])))

    def in_use(self, threshold_db: np.ndarray) -> np.ndarray:
        """(channel,): whether readings rise higher and more often than false alarms do."""
        loud = self.level_db > threshold_db[self.channel] + _CLEARLY_DB
        n_loud, n = (np.bincount(self.channel, rows, len(threshold_db)) for rows in (loud, None))
        return n_loud > _SELDOM * n

    def loudest(self, count: int) -> np.ndarray:
        """The channels of the highest mean level, rising."""
        n = np.bincount(self.channel)
        mean_db = np.bincount(self.channel, self.level_db)[n > 0] / n[n > 0]
        return np.sort(np.flatnonzero(n)[np.argsort(-mean_db)[:count]])


@dataclass(frozen=True)
class Training:
    """Everything that a model may learn from."""

    readings: Readings
    freq_hz: np.ndarray  # (channel,), rising
    threshold_db: np.ndarray  # (channel,)
    step_s: float  # the length of a slot
    horizon: int  # how many slots past the last reading the model will be asked about
    seed: int


class Estimate(NamedTuple):
    """Arrays over the cells that were asked about."""

    mean_db: np.ndarray
    sd_db: np.ndarray  # of a reading there, noise included
    p_busy: np.ndarray | None = None  # None takes it from a normal distribution


class Mapper(Protocol):
    """A family of map models. To be saved it must be a dataclass whose fields are arrays or numbers.

    Settings are declared as in a forecaster, and reach `fit` as keywords.
    """

    @classmethod
    def fit(cls, training: Training) -> Self: ...

    def predict(self, known: Readings, at: Cells) -> Estimate:
        """`known` may be newer than the training data, from other places, and lack channels.

        `at` may lie at any time: before, among or after the readings, and past the horizon.
        """

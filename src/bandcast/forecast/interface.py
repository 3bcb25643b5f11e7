"""What a family of forecasters is given, and what it gives back: plain arrays."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import perf_counter
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from bandcast.forecast.slots import CONTEXT, Slots, take

T = TypeVar("T")
_MOST_CHANNELS = 384  # in validation and backtests
_EARLIER = 0.8
_PIECE = 1024


class Forecast(NamedTuple):
    """Arrays over (example, step). Crossed deciles, and those at odds with `p_busy`, are mended later."""

    mean_db: np.ndarray
    deciles_db: np.ndarray  # with a last axis of nine
    p_busy: np.ndarray
    p_clear: np.ndarray | None = None  # free in every slot up to this one; None leaves it to bandcast


class Past:
    """Examples to forecast: for each, one channel up to and including one sweep."""

    def __init__(
        self, slots: Slots, origin: np.ndarray, channel: np.ndarray, threshold_db: np.ndarray, horizon: int
    ) -> None:
        self._slots, self._origin = slots, origin
        self.channel = channel  # (example,): which of the channels that the model was fitted on
        self.threshold_db = threshold_db[channel]
        self.horizon = horizon
        self._results: dict = {}

    def __len__(self) -> int:
        return len(self.channel)

    def once(self, compute: Callable[["Past"], T]) -> T:
        """`compute(self)`, kept for whoever asks next."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        return self._results[compute]

    def only(self, rows: slice | np.ndarray) -> "Past":
        piece = copy(self)
        piece._results = {}
        for name in ("_origin", "channel", "threshold_db", "_sweep", "level_db", "age", "last_db"):
            if name in self.__dict__:
                piece.__dict__[name] = self.__dict__[name][rows]
        return piece

    def pieces(self) -> Iterator["Past"]:
        """The examples in order, few enough at a time to stay in the processor's cache."""
        if len(self) <= _PIECE:
            return iter([self])
        return (self.only(slice(start, start + _PIECE)) for start in range(0, len(self), _PIECE))

    @cached_property
    def _sweep(self) -> np.ndarray:
        return self._slots.around(self._origin, np.arange(1 - CONTEXT, 1))

    @cached_property
    def _shared_sweep(self) -> np.ndarray | None:
        """(CONTEXT,), if the examples have one origin, as a forecast's do. Whole rows are quicker to copy."""
        if not len(self) or (self._origin != self._origin[0]).any():
            return None
        return self._slots.around(self._origin[:1], np.arange(1 - CONTEXT, 1))[0]

    def _latest_db(self, bins: np.ndarray, n_slots: int) -> np.ndarray:
        """(example, n_slots), in one bin for each example."""
        if self._shared_sweep is None:
            return take(self._slots.sweeps_db, self._sweep[:, -n_slots:], bins)
        rows_db = take(self._slots.sweeps_db[:, bins.min() : bins.max() + 1], self._shared_sweep[-n_slots:])
        return (rows_db if (np.diff(bins) == 1).all() else rows_db.take(bins - bins.min(), 1)).T

    @cached_property
    def level_db(self) -> np.ndarray:
        """(example, CONTEXT): oldest slot first, NaN where nothing was observed."""
        return np.ascontiguousarray(self._latest_db(self._slots.bins[self.channel], CONTEXT))

    @cached_property
    def age(self) -> np.ndarray:
        """(example,): slots since the last observation."""
        age, missing = np.zeros(len(self), int), np.isnan(self.level_db[:, -1])
        age[missing] = np.isnan(self.level_db[missing, ::-1]).argmin(1)
        return age

    @cached_property
    def last_db(self) -> np.ndarray:
        """(example,): the last observation; NaN if the context has none."""
        return self.level_db[np.arange(len(self)), -1 - self.age]

    def time_s(self, steps: np.ndarray) -> np.ndarray:
        """(example, step): seconds since 1970, so many slots after the origin."""
        return self._slots.time_s[self._origin, None] + self._slots.step_s * steps

    def neighbour_db(self, offset: int, n_slots: int) -> np.ndarray:
        """(example, n_slots): the bin `offset` bins away, or the outermost one."""
        bins = (self._slots.bins[self.channel] + offset).clip(0, self._slots.sweeps_db.shape[1] - 1)
        return self._latest_db(bins, n_slots)

    def channels_db(self, n_slots: int) -> tuple[np.ndarray, np.ndarray]:
        """(origin, n_slots, channel): all channels up to each distinct origin; and each example's origin."""
        distinct, which = np.unique(self._origin, return_inverse=True)
        return take(self._slots.level_db, self._slots.around(distinct, np.arange(1 - n_slots, 1))), which

    def band_db(self, n_slots: int) -> np.ndarray:
        """(example, n_slots): the mean level across the band."""
        if self._shared_sweep is None:
            return take(self._slots.band_db, self._sweep[:, -n_slots:])
        return take(self._slots.band_db, self._shared_sweep[-n_slots:, None]).repeat(len(self), 1).T


class Examples(NamedTuple):
    past: Past
    future_db: np.ndarray  # (example, step)
    origin: np.ndarray  # (example,): the last sweep seen, in rising order

    @classmethod
    def at(cls, data: "Training", origin: np.ndarray, channel: np.ndarray) -> "Examples":
        sweep = data.slots.around(origin, np.arange(1, data.horizon + 1))
        past = Past(data.slots, origin, channel, data.threshold_db, data.horizon)
        return cls(past, take(data.slots.level_db, sweep, channel), origin)

    @property
    def busy(self) -> np.ndarray:
        return is_busy(self.future_db, self.past.threshold_db[:, None])


def is_busy(level_db: np.ndarray, threshold_db: np.ndarray) -> np.ndarray:
    """1, 0, or NaN where either is unknown."""
    return np.where(np.isnan(level_db) | np.isnan(threshold_db), np.float32(np.nan), level_db > threshold_db)


@dataclass
class _Ledger:
    """Time that shared results saved, so that each model can still be charged for all that it needs."""

    saved_s: float = 0.0

    def now_s(self) -> float:
        return perf_counter() + self.saved_s


@dataclass(frozen=True)
class Training:
    """Everything that a model may learn from."""

    slots: Slots
    threshold_db: np.ndarray  # (channel,)
    horizon: int
    seed: int
    ledger: _Ledger = field(default_factory=_Ledger)
    _results: dict = field(default_factory=dict, init=False)

    @property
    def level_db(self) -> np.ndarray:
        """(sweep, channel)"""
        return self.slots.level_db

    def once(self, compute: Callable[["Training"], T]) -> T:
        """`compute(self)`, shared between all the models that ask for it."""
        if compute in self._results:
            self.ledger.saved_s += self._results[compute][1]
        else:
            start_s = self.ledger.now_s()
            self._results[compute] = compute(self), self.ledger.now_s() - start_s
        return self._results[compute][0]

    def first(self, n_sweeps: int) -> "Training":
        return replace(self, slots=self.slots.first(n_sweeps))

    def only(self, channels: np.ndarray) -> "Training":
        slots = replace(self.slots, bins=self.slots.bins[channels])
        return replace(self, slots=slots, threshold_db=self.threshold_db[channels])

    @cached_property
    def _sample(self) -> "Training":
        # One from each stretch of the band, at random: an even stride could fall in step with a channel grid.
        edges = np.linspace(0, len(self.threshold_db), _MOST_CHANNELS + 1).astype(int)
        return self.only(np.random.default_rng(self.seed).integers(edges[:-1], edges[1:]))

    @property
    def sample(self) -> "Training":
        """The same on a bounded number of channels."""
        return self if len(self.threshold_db) <= _MOST_CHANNELS else self._sample

    @cached_property
    def earlier(self) -> "Training":
        """The sample, up to where `validation` starts."""
        return self.sample.first(int(_EARLIER * len(self.slots)))

    @cached_property
    def validation(self) -> Examples:
        return self.sample.examples(2048, start=len(self.earlier.slots) - 1)

    def examples(
        self, most: int, *, start: int = 0, stop: int | None = None, most_cells: int = 500_000
    ) -> Examples:
        """Origins from sweep `start` to before `stop`, on all channels: all pairs, or a random `most`.

        A far horizon gets fewer, so that their futures hold about `most_cells`.
        """
        n_channels = len(self.threshold_db)
        n_pairs = ((len(self.slots) - 1 if stop is None else stop) - start) * n_channels
        count = min(n_pairs, most, max(128, most_cells // self.horizon))
        pairs = np.sort(np.random.default_rng(self.seed).choice(n_pairs, count, replace=False))
        return Examples.at(self, start + pairs // n_channels, pairs % n_channels)


class Forecaster(Protocol):
    """A family of models. To be saved it must be a dataclass whose fields are arrays or numbers."""

    @classmethod
    def fit(cls, training: Training) -> Self: ...

    def predict(self, past: Past) -> Forecast: ...

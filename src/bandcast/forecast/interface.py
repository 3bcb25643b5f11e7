"""What a family of forecasters is given, and what it gives back: plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import perf_counter
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from bandcast.errors import BandcastError
from bandcast.forecast.past import Past as Past
from bandcast.forecast.slots import Slots, take
from bandcast.parallel import side_by_side, slices

T = TypeVar("T")
_MOST_CHANNELS = 384  # in validation and backtests
_EARLIER = 0.8
_BLOCK_CELLS, _LEAST_BLOCK = 2**19, 16


class Forecast(NamedTuple):
    """What a forecaster's `predict` returns: arrays over (example, step).

    Crossed deciles, and those at odds with `p_busy`, are mended later.
    """

    mean_db: np.ndarray
    deciles_db: np.ndarray  # with a last axis of nine
    p_busy: np.ndarray
    p_clear: np.ndarray | None = None  # free in every slot up to this one; None leaves it to bandcast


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
    """Everything that a forecaster may learn from: `level_db`, `threshold_db`, `horizon` and `seed`.

    `lagged_db` and `examples` give it as pasts, with what followed each.
    """

    slots: Slots
    threshold_db: np.ndarray  # (channel,)
    horizon: int
    seed: int
    ledger: _Ledger = field(default_factory=_Ledger)
    _results: dict = field(default_factory=dict, init=False)

    @property
    def level_db(self) -> np.ndarray:
        """(sweep, channel), NaN where nothing was observed."""
        return self.slots.level_db

    def lagged_db(self, n_slots: int, most: int = 20_000) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and targets for a regression: `Past.recent_db`, and the levels that followed.

        They are (example, n_slots) and (example, horizon), for `most` examples or fewer, and hold no NaN.
        """
        examples = self.examples(most, start=min(n_slots - 1, (len(self.slots) - self.horizon) // 2))
        recent_db, future_db = examples.past.recent_db(n_slots), examples.future_db
        whole = ~np.isnan(recent_db[:, 0] + future_db.sum(1))
        if not whole.any():
            raise BandcastError(f"No channel has {self.horizon:,} observed slots in a row to learn from.")
        return recent_db[whole], future_db[whole]

    def once(self, compute: Callable[["Training"], T]) -> T:
        """`compute(self)`, shared between all the models that ask for it."""
        if compute in self._results:
            self.ledger.saved_s += self._results[compute][1]
        else:
            start_s = self.ledger.now_s()
            self._results[compute] = compute(self), self.ledger.now_s() - start_s
        return self._results[compute][0]

    def in_blocks(self, work: Callable[[np.ndarray, slice], tuple[np.ndarray, ...]]) -> list[np.ndarray]:
        """What `work(level_db[:, some], some)` gives for each channel, joined along the first axis.

        It gets few enough channels to stay in the processor's cache, each in one stretch of memory.
        """
        level_db, size = self.level_db, max(_BLOCK_CELLS // len(self.slots), _LEAST_BLOCK)
        blocks = slices(level_db.shape[1], size)
        # Two copies are quicker than one that strides through the whole log for each channel.
        found = side_by_side(lambda some: work(level_db[:, some].copy().copy("F"), some), blocks)
        return [np.concatenate(parts) for parts in zip(*found, strict=True)]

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
    """A fitted model. A built-in one is a dataclass of arrays, made by its class method `fit(training)`."""

    def predict(self, past: Past) -> Forecast: ...

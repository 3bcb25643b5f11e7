"""What a family of hop predictors is given, and what it gives back: plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Protocol, Self

import numpy as np

from bandcast.learn.settings import Setting

MOST_HORIZON = 10_000
MOST_CHANNELS = 4096  # for families that hold a table or a weight for each channel
CONTEXT = 512  # the most hops that a prediction can look back on
_PAUSE_SLOTS = 1000


def missed_after(slots: np.ndarray) -> np.ndarray:
    """How many slots were missed after each of these. A silence of over 1,000 is a pause, and counts none."""
    silent = np.diff(slots, append=slots[-1] + 1) - 1
    return np.where(silent > _PAUSE_SLOTS, 0, silent)


@dataclass(frozen=True, eq=False)
class Hops:
    """The hops that were heard. A slot that `slots` leaves out was missed."""

    values: np.ndarray  # float64: continuous values or channel labels, in the user's own numbers
    slots: np.ndarray  # int64, rising strictly
    channels: np.ndarray | None = None  # the labels that the model knows, rising; None for continuous values
    names: np.ndarray | None = None  # where the user's labels are words; `values` are then places in this

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, values=self.values[rows], slots=self.slots[rows])

    def index(self, labels: np.ndarray) -> np.ndarray:
        """Each label's place in `channels`; -1 for NaN and for a label that is not among them."""
        assert self.channels is not None
        place = np.minimum(np.searchsorted(self.channels, labels), len(self.channels) - 1)
        return np.where(self.channels[place] == labels, place, -1)

    def shares(self) -> np.ndarray:
        """How much each channel is used; none has a share of zero."""
        assert self.channels is not None
        counts = np.bincount(self.index(self.values) + 1, minlength=len(self.channels) + 1)[1:] + 0.5
        return counts / counts.sum()

    def even(self) -> bool:
        """Whether the channels are used about as evenly as a random generator would use them.

        A beacon or an interferer may add hops to one, so it also does if all the others are very even.
        """
        shares = np.sort(self.shares())
        return any(
            len(own) * (own @ own) < (most + len(own) / len(self)) * own.sum() ** 2
            for own, most in [(shares, 1.2), (shares[:-1], 1.08)]
        )

    def complete(self) -> bool:
        """Whether even a generator's lowest and highest channel must be among these hops."""
        return len(self) > 12 * len(np.unique(self.values)) and np.ptp(self.slots) < len(self)

    def places(self, sparsest: int) -> np.ndarray | None:
        """Each channel's place on an even grid, from 0. None if that has over `sparsest` places a channel."""
        assert self.channels is not None
        if len(self.channels) < 2:
            return None
        place = np.rint((self.channels - self.channels[0]) / np.diff(self.channels).min())
        return place.astype(int) if place[-1] < sparsest * len(place) else None

    def wait(self) -> int:
        """The usual number of slots from one hop that was heard to the next."""
        return int(min(np.median(np.diff(self.slots)), MOST_HORIZON))

    def alone(self) -> Self:
        """The same, knowing only the channels that these hops use."""
        return self if self.channels is None else replace(self, channels=np.unique(self.values))

    def at(self, slots: np.ndarray) -> np.ndarray:
        """The value in each of these slots, NaN where none was heard."""
        row = np.minimum(np.searchsorted(self.slots, slots), len(self) - 1)
        return np.where(self.slots[row] == slots, self.values[row], np.nan)

    def lagged(self, count: int) -> np.ndarray:
        """(hop, lag - 1): the values in the `count` slots before each hop, NaN where none was heard."""
        # Longer silences are cut to `count`, so that the line stays short however sparse the slots are.
        at = np.cumsum(np.diff(self.slots, prepend=self.slots[0] - count).clip(max=count + 1))
        line = np.full(at[-1] + 1, np.nan)
        line[at] = self.values
        return np.lib.stride_tricks.sliding_window_view(line, count)[at - count, ::-1]


@dataclass(frozen=True, eq=False)
class Past:
    """Examples to predict: for each, the hops up to and including row `origin`. Later rows are off limits."""

    hops: Hops
    origin: np.ndarray  # (example,), rising
    horizon: int

    def __len__(self) -> int:
        return len(self.origin)

    def window(self, length: int) -> np.ndarray:
        """(example, length): the latest slots, the origin's last. NaN if missed, or before the first hop."""
        return self.hops.at(self.hops.slots[self.origin, None] + np.arange(1 - length, 1))

    @cached_property
    def ahead(self) -> np.ndarray:
        """(example, step): the slots to predict."""
        return self.hops.slots[self.origin, None] + np.arange(1, self.horizon + 1)

    def truth(self) -> np.ndarray:
        """(example, step): what came, NaN if missed. For training and scoring, never for `predict`."""
        return self.hops.at(self.ahead)


@dataclass(frozen=True, eq=False)
class Training:
    hops: Hops
    horizon: int
    seed: int = 0
    tune_s: float = 0.0  # the time that the family may spend searching for its settings

    def examples(self, start: int = 0, stop: int | None = None) -> Past:
        """An example for each row from `start` to before `stop`; the very last row has no future."""
        return Past(self.hops, np.arange(len(self.hops) - 1)[start:stop], self.horizon)

    def spread(self, most: int, start: int = 0) -> Past:
        """The examples from `start` on, or a random `most` of them."""
        rows = np.arange(start, len(self.hops) - 1)
        if len(rows) > most:
            rows = np.sort(np.random.default_rng(self.seed).choice(rows, most, replace=False))
        return Past(self.hops, rows, self.horizon)

    def last(self, count: int) -> Self:
        return replace(self, hops=self.hops[-count:])

    def first(self, count: int) -> Self:
        return replace(self, hops=self.hops[:count])


class Predictor(Protocol):
    """A family of hop predictors. Give the class to `fit` or `backtest`, or name it with `registry.register`.

    With `LABELS_ONLY = True` it sees continuous values rounded to labels.
    """

    SETTINGS: ClassVar[Mapping[str, Setting]]  # may be left out; `fit` gets those that the user set, checked

    @classmethod
    def fit(cls, training: Training, **settings: float) -> Self:
        """Raise `BandcastError` for a sequence that the family cannot learn from."""

    def predict(self, past: Past) -> np.ndarray:
        """Values as (example, step), or for labels the probabilities as (example, step, channel).

        They are finite however short or gappy the past is.
        """

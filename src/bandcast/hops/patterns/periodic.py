"""A table of the channel at each phase of a period. Slots keep the phase across missed hops."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from bandcast.errors import BandcastError
from bandcast.hops.interface import Past, Training
from bandcast.learn.settings import Setting

_MOST_CELLS = 2**24  # period times channels
_MOST_HOPS = 200_000
_MOST_SPAN = 2**20  # the slots that the search for a period looks at
_PRIORS = np.array([0.003, 0.03, 0.3, 1, 3, 10, 30, 100, 1000, 10_000])[:, None]
_LEAST_RECENT = 64
_LONG = 256  # slots
_SURE_GAIN_A_HOP, _SURE_GAIN = 0.15, 100  # nats: a long period needs either
_LOCK = 32  # the hops that set the phase
_SLIP = 1e-3  # the chance at each hop that the phase jumps
_PHASES = 4  # the likeliest, which share the prediction


@dataclass(frozen=True, eq=False)
class Periodic:
    LABELS_ONLY: ClassVar = True
    SETTINGS: ClassVar = {"period": Setting(0, 0, 0, most=_MOST_SPAN)}  # 0 searches for it

    table: np.ndarray  # (phase, channel): probabilities, where phase = slot % period

    @property
    def period(self) -> int:
        return len(self.table)

    @classmethod
    def fit(cls, training: Training, period: float = 0) -> Self:
        hops = training.hops[-_MOST_HOPS:]
        shares = hops.shares()
        slots, label = hops.slots, hops.index(hops.values)
        if period * len(shares) > _MOST_CELLS:
            raise BandcastError(f"A period of {period:,} on {len(shares):,} channels is too large a table.")
        periods = [int(period)] if period else _candidates(slots, label, shares)
        best = _best(periods, slots, label, shares)
        # A slip of the slot count or a new pattern spoils the older hops, so fewer may serve better.
        recent = max(len(slots) // 8, _LEAST_RECENT)
        for count in (len(slots) // 2, len(slots) // 4, len(slots) // 8):
            if count >= recent:
                later = _best(periods, slots[-count:], label[-count:], shares)
                if later.gains[-recent:].sum() > 1.1 * best.gains[-recent:].sum() + 15:
                    best = later
        period, kept = best.period, len(best.gains)
        cell = slots[-kept:] % period * len(shares) + label[-kept:]
        counts = np.bincount(cell, minlength=period * len(shares)).reshape(period, -1) + best.prior * shares
        return cls((counts / counts.sum(axis=1, keepdims=True)).astype(np.float32))

    def predict(self, past: Past) -> np.ndarray:
        belief = self._shifts(past)
        shift = np.argpartition(-belief, min(_PHASES, self.period) - 1, axis=1)[:, :_PHASES]
        weight = np.take_along_axis(belief, shift, axis=1).astype(float)
        rows = self.table[(past.ahead[:, None] + shift[..., None]) % self.period]
        chances = np.einsum("ek,eksc->esc", weight, rows)
        chances += np.maximum(1 - weight.sum(axis=1), 0)[:, None, None] * self._mean
        return chances / chances.sum(axis=-1, keepdims=True)

    def _shifts(self, past: Past) -> np.ndarray:
        """(example, shift): how far the past's slots lie from the table's, by a forward filter."""
        rows = past.origin[:, None] + np.arange(1 - min(_LOCK, past.origin.max() + 1), 1)
        heard, rows = rows >= 0, np.maximum(rows, 0)
        label = np.where(heard, past.hops.index(past.hops.values[rows]), -1)
        phase = past.hops.slots[rows] % self.period
        belief = np.full((len(past), self.period), 0.5 / self.period, np.float32)
        belief[:, 0] += 0.5  # the slots are counted as they were in training
        for own, at, slip in zip(label.T, phase.T, np.float32(_SLIP / self.period) * heard.T, strict=True):
            belief += slip[:, None]
            belief *= self._likelihood[own, at]
            belief /= belief.sum(axis=1, keepdims=True)
        return belief

    @cached_property
    def _mean(self) -> np.ndarray:
        return self.table.mean(axis=0, dtype=float)

    @cached_property
    def _likelihood(self) -> np.ndarray:
        """(channel, phase, shift), as a view. The last channel stands for an unknown one."""
        allowing_errors = 0.98 * self.table + 0.02 / self.table.shape[1]
        by_channel = np.vstack([allowing_errors.T, np.ones(self.period, np.float32)])
        return sliding_window_view(np.tile(by_channel, 2), self.period, axis=1)


class _Fold(NamedTuple):
    period: int
    prior: float  # the weight of the channel shares at each phase, in hops
    gains: np.ndarray  # (hop,)


def _best(periods: list[int], slots: np.ndarray, label: np.ndarray, shares: np.ndarray) -> _Fold:
    def fold(period: int) -> _Fold:
        gains = _left_out(slots % period, label, shares)
        own = gains.sum(axis=1).argmax()
        return _Fold(period, _PRIORS[own, 0], gains[own].copy())

    folds = [fold(period) for period in periods]
    best = max(folds, key=_evidence)
    # A multiple of the period fits as well, and now and then better by luck.
    behind = {each.period: best.gains - each.gains for each in folds if best.period % each.period == 0}
    near = [period for period, lost in behind.items() if lost.sum() <= 2 * np.sqrt((lost**2).sum())]
    return folds[periods.index(near[0])]


def _evidence(fold: _Fold) -> float:
    """Hops that depend on each other agree in runs, so one of many long periods gains a little by luck."""
    heard_again = np.count_nonzero(np.abs(fold.gains) > 1e-12)
    if fold.period > _LONG and fold.gains.sum() < min(_SURE_GAIN_A_HOP * heard_again, _SURE_GAIN):
        return -np.inf
    return fold.gains.sum() - 2 * np.log(fold.period)


def _left_out(phase: np.ndarray, label: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(prior, hop): the log gain over the channel shares, when each hop is predicted from all the others."""
    _, cell, same = np.unique(phase * len(shares) + label, return_inverse=True, return_counts=True)
    others = np.bincount(phase)[phase] - 1
    return np.log(((same[cell] - 1) / shares[label] + _PRIORS) / (others + _PRIORS))


def _candidates(slots: np.ndarray, label: np.ndarray, shares: np.ndarray) -> list[int]:
    """The lags at which channels agree most surely, and their divisors, rising."""
    near = slots > slots[-1] - _MOST_SPAN
    at, label = slots[near] - slots[near][0], label[near]
    most = min(int(at[-1]), _MOST_CELLS // len(shares))
    size = fft.next_fast_len(int(at[-1]) + most + 1, real=True)

    def power(values: np.ndarray | float) -> np.ndarray:
        line = np.zeros(size, np.float32)
        line[at] = values
        return np.abs(fft.rfft(line)) ** 2

    # Random codes for the channels correlate where the channels agree, at the cost of a few transforms.
    codes = np.random.default_rng(0).choice([-1.0, 1.0], (32 if size < 2**16 else 8, len(shares)))
    agreement = fft.irfft(sum(power(code[label] - code[label].mean()) for code in codes), size)[1 : most + 1]
    pairs = fft.irfft(power(1), size)[1 : most + 1]
    sureness = np.where(pairs > 0.5, agreement / np.sqrt(np.maximum(pairs, 1)), -np.inf)
    periods = {1}
    for lag in np.argsort(-sureness)[:4] + 1:
        small = np.flatnonzero(lag % np.arange(1, int(lag**0.5) + 1) == 0) + 1
        periods |= {*small.tolist(), *(lag // small).tolist()}
    return sorted(periods)

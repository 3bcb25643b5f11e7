"""The share of time that something is busy, with a 95% interval that allows for dependent sweeps."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import special

_TAIL = 0.025
# Few long batches catch slow dependence; many short ones measure fast dependence more steadily.
_BATCHES = (32, 8, 4)
# What was never seen is taken to last no longer than this share of the log.
_LONGEST_UNSEEN = 0.01
_FEW_SWITCHES = 30


@dataclass
class Tally:
    """Sums over a stretch of sweeps, for each series."""

    batch: int  # the first that the stretch reaches into
    busy_s: np.ndarray  # (batch, series)
    watched_s: np.ndarray
    sums: np.ndarray  # of the sweeps, of their squared spans, and of the squared switches
    ends: np.ndarray  # the first sweep and the last

    @classmethod
    def of(cls, busy: np.ndarray, span_s: np.ndarray, first: int, n_sweeps: int) -> "Tally":
        """The stretch starts at sweep `first` of `n_sweeps`."""
        edges = (np.linspace(0, n_sweeps, _BATCHES[0] + 1).astype(int) - first).clip(0, len(busy))
        reached = np.flatnonzero(np.diff(edges)) if len(busy) else np.zeros(1, int)
        edges = edges[reached[0] : reached[-1] + 2]
        (busy_s, watched_s), sums = np.zeros((2, len(edges) - 1, busy.shape[1])), np.zeros((3, busy.shape[1]))
        for batch, (start, stop) in enumerate(pairwise(edges)):
            part, weight_s = busy[start:stop], span_s[start:stop]
            seen, steps = ~np.isnan(part), np.diff(busy[max(start - 1, 0) : stop], axis=0)
            busy_s[batch] = np.einsum("t,tf->f", weight_s, np.where(seen, part, 0))
            watched_s[batch], square = np.einsum("wt,tf->wf", [weight_s, weight_s**2], seen)
            sums += [seen.sum(0), square, np.nansum(steps**2, axis=0)]
        return cls(int(reached[0]), busy_s, watched_s, sums, busy[[0, -1]] if len(busy) else busy)


def busy_share(busy: np.ndarray, span_s: np.ndarray, *, channels: float = 1) -> pd.DataFrame:
    """`occupancy`, `low`, `high` and `sweeps` for each column of a (time, series) array.

    Values lie from 0 to 1, each the mean of `channels` states, or are NaN. The interval is Clopper and
    Pearson's, for as many independent sweeps as would scatter like the means of consecutive batches do.
    """
    return of_tallies([[Tally.of(busy, span_s, 0, len(busy))]], channels)


def of_tallies(strips: Iterable[Iterable[Tally]], channels: float = 1) -> pd.DataFrame:
    """The same from strips of series, each of them in consecutive stretches."""
    share, low, high, variance, memory, looks, sweeps = np.hstack([_judged(one, channels) for one in strips])
    with np.errstate(divide="ignore", invalid="ignore"):
        # A series that never changed says nothing of its own memory, so it borrows that of the others.
        usual = np.nansum(variance * memory) / np.nansum(variance) if channels == 1 else 1.0
        always = _TAIL ** (np.fmax(np.minimum(usual, _LONGEST_UNSEEN * looks), 1) / looks)
    low, high = np.fmin(low, always), np.fmax(high, 1 - always)
    high[sweeps == 0] = 1
    return pd.DataFrame({"occupancy": share, "low": low, "high": high, "sweeps": sweeps.astype(int)})


def _judged(stretches: Iterable[Tally], channels: float) -> np.ndarray:
    before = None
    for one in stretches:
        if before is None:
            (busy_s, watched_s), sums = np.zeros((2, _BATCHES[0], one.sums.shape[1])), np.zeros_like(one.sums)
        else:
            sums[2] += np.nan_to_num(one.ends[0] - before.ends[1]) ** 2
        batches, before = slice(one.batch, one.batch + len(one.busy_s)), one
        busy_s[batches] += one.busy_s
        watched_s[batches] += one.watched_s
        sums += one.sums
    sweeps, squares, switches = sums

    with np.errstate(divide="ignore", invalid="ignore"):
        total_s = watched_s.sum(0)
        share = np.clip(busy_s.sum(0) / total_s, 0, 1)
        variance = share * (1 - share)
        looks = total_s**2 / squares
        memory = np.fmax(np.where(switches > 0, 2 * sweeps * variance / switches, 1), 1)  # in sweeps
        # A handful of spells seldom includes the rare long one that a heavy tail holds.
        inflation = 1 + 2 * (memory - 1) * (1 + _FEW_SWITCHES / np.maximum(switches, 4))
        independent = looks / inflation if channels == 1 else looks * channels
        for count in _BATCHES:
            shape = count, _BATCHES[0] // count, len(share)
            batch_busy_s, batch_s = (x.reshape(shape).sum(1) for x in (busy_s, watched_s))
            freedom = (batch_s > 0).sum(0) - 1
            scatter = ((batch_busy_s - share * batch_s) ** 2).sum(0) / total_s**2 * (freedom + 1) / freedom
            widening = (special.stdtrit(np.arange(count), _TAIL) / special.ndtri(_TAIL))[freedom] ** 2
            independent = np.fmin(
                independent, np.where(scatter > 1e-20, variance / scatter / widening, np.inf)
            )
        hits, misses = independent * share, independent * (1 - share)
        low = np.where(hits > 0, special.betaincinv(hits, misses + 1, _TAIL), 0)
        high = np.where(misses > 0, special.betaincinv(hits + 1, misses, 1 - _TAIL), 1)
    return np.array([share, low, high, variance, memory, looks, sweeps])

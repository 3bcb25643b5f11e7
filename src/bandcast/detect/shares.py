"""The share of time that something is busy, with a 95% interval that allows for dependent sweeps."""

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


def busy_share(busy: np.ndarray, span_s: np.ndarray, *, channels: float = 1) -> pd.DataFrame:
    """`occupancy`, `low`, `high` and `sweeps` for each column of a (time, series) array.

    Values lie from 0 to 1, each the mean of `channels` states, or are NaN. The interval is Clopper and
    Pearson's, for as many independent sweeps as would scatter like the means of consecutive batches do.
    """
    edges = np.linspace(0, len(busy), _BATCHES[0] + 1).astype(int)
    busy_s, watched_s = np.zeros((2, _BATCHES[0], busy.shape[1]))
    sweeps, squares, switches = np.zeros((3, busy.shape[1]))
    for batch, (start, stop) in enumerate(pairwise(edges)):
        part, weight_s = busy[start:stop], span_s[start:stop]
        seen = ~np.isnan(part)
        busy_s[batch] = np.einsum("t,tf->f", weight_s, np.where(seen, part, 0))
        watched_s[batch], square = np.einsum("wt,tf->wf", [weight_s, weight_s**2], seen)
        squares += square
        sweeps += seen.sum(0)
        switches += np.nansum(np.diff(busy[max(start - 1, 0) : stop], axis=0) ** 2, axis=0)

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

        # A series that never changed says nothing of its own memory, so it borrows that of the others.
        usual = np.nansum(variance * memory) / np.nansum(variance) if channels == 1 else 1.0
        always = _TAIL ** (np.fmax(np.minimum(usual, _LONGEST_UNSEEN * looks), 1) / looks)
    low, high = np.fmin(low, always), np.fmax(high, 1 - always)
    high[sweeps == 0] = 1
    return pd.DataFrame({"occupancy": share, "low": low, "high": high, "sweeps": sweeps.astype(int)})

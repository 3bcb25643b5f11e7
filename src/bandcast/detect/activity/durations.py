"""The time that each sweep stands for, and how long states last in it."""

import numpy as np
from scipy import ndimage

_GAP_REVISITS = 4.0


def spans_s(elapsed_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Seconds that each sweep stands for, and whether a gap follows each sweep but the last.

    A sweep reaches halfway to its neighbours. A gap is a wait of more than four times the waits around
    it, so a log that changes its pace has none, and it counts as one ordinary wait.
    """
    waits_s = np.diff(elapsed_s)
    if not waits_s.size:
        return np.ones(len(elapsed_s)), np.zeros(0, bool)
    usual_s = ndimage.median_filter(waits_s, 9, mode="reflect") if waits_s.size > 2 else waits_s.min()
    gap = waits_s > _GAP_REVISITS * usual_s
    waits_s = np.where(gap, usual_s, waits_s)
    return (np.r_[waits_s[0], waits_s] + np.r_[waits_s, waits_s[-1]]) / 2, gap


def holding_s(on: np.ndarray, span_s: np.ndarray, gap: np.ndarray) -> tuple[float, float]:
    """Median on time and off time, of the spells whose start and end were both seen; NaN without any."""
    ends = np.flatnonzero((on[1:] != on[:-1]) | gap)  # the last sweep of each spell but the last
    whole = ~(gap[ends[:-1]] | gap[ends[1:]])
    length_s, was_on = np.add.reduceat(span_s, ends + 1)[:-1], on[ends[1:]]
    return _median(length_s[whole & was_on]), _median(length_s[whole & ~was_on])


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if values.size else np.nan

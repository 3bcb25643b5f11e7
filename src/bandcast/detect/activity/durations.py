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
    starts = np.r_[0, np.flatnonzero((on[1:] != on[:-1]) | gap) + 1]
    seen = np.r_[False, ~gap[starts[1:] - 1], False]
    whole = seen[:-1] & seen[1:]
    length_s = np.add.reduceat(span_s, starts)
    on_s, off_s = (length_s[whole & (on[starts] == state)] for state in (True, False))
    return float(np.median(on_s)) if on_s.size else np.nan, float(np.median(off_s)) if off_s.size else np.nan

"""One strictly increasing frequency axis from bins that may overlap."""

import numpy as np

_SAME_BIN = 0.01  # centres this close, in bin widths, are one bin


def union(freq_hz: np.ndarray, width_hz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For bins in any order: which of them make up the axis, and the column of each."""
    order = np.argsort(freq_hz, kind="stable")
    width_hz = width_hz[order]
    new = np.r_[True, np.diff(freq_hz[order]) > _SAME_BIN * np.minimum(width_hz[1:], width_hz[:-1])]
    column = np.empty(order.size, np.int64)
    column[order] = np.cumsum(new) - 1
    return np.minimum.reduceat(order, np.flatnonzero(new)), column


def overlap(freq_hz: np.ndarray, hop: np.ndarray, step_hz: np.ndarray) -> bool:
    """Whether any two hops cover the same frequencies. `hop` labels each bin and does not decrease."""
    low_hz, high_hz = _edges(freq_hz, hop, 0.49 * step_hz)
    order = np.argsort(low_hz)
    return bool((low_hz[order][1:] < np.maximum.accumulate(high_hz[order])[:-1]).any())


def trim(
    freq_hz: np.ndarray, hop: np.ndarray, step_hz: np.ndarray, run: np.ndarray, n_rows: np.ndarray
) -> np.ndarray:
    """Which bins to keep where the hops of one run overlap. The other arrays have an entry for each hop.

    The hop whose centre is nearer wins, since a receiver is deafest at its edges. A hop that is far rarer
    than its rival always loses, so that one damaged row cannot displace the bins of all the others.
    """
    low_hz, high_hz = _edges(freq_hz, hop, step_hz / 2)
    centre_hz = (low_hz + high_hz) / 2
    off_centre_hz, keep = np.abs(freq_hz - centre_hz[hop]), np.ones(freq_hz.size, bool)
    order = np.lexsort((freq_hz, run[hop]))
    sorted_hz, sorted_run = freq_hz[order], run[hop[order]]
    run_starts, run_stops = (np.searchsorted(sorted_run, run, side) for side in ("left", "right"))
    for rival, (start, stop) in enumerate(zip(run_starts, run_stops, strict=True)):
        first, last = start + np.searchsorted(sorted_hz[start:stop], (low_hz[rival], high_hz[rival]))
        bins = order[first:last]
        bins = bins[hop[bins] != rival]
        nearer = np.abs(freq_hz[bins] - centre_hz[rival]) < off_centre_hz[bins]
        ratio = n_rows[rival] / n_rows[hop[bins]]
        keep[bins[(ratio >= 2) | (nearer & (ratio > 0.5))]] = False
    # At a seam the two grids may still all but coincide.
    left = order[keep[order]]
    below, above = left[:-1], left[1:]
    close = freq_hz[above] - freq_hz[below] < np.minimum(step_hz[hop[below]], step_hz[hop[above]]) / 2
    close &= run[hop[below]] == run[hop[above]]
    keep[np.where(off_centre_hz[below] > off_centre_hz[above], below, above)[close]] = False
    return keep


def _edges(freq_hz: np.ndarray, hop: np.ndarray, margin_hz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bounds = np.searchsorted(hop, np.arange(margin_hz.size + 1))
    return freq_hz[bounds[:-1]] - margin_hz, freq_hz[bounds[1:] - 1] + margin_hz

"""Which rows of a log make up one sweep, when any row may be lost and no row marks a start."""

import numpy as np

from bandcast.io.assembly.tunings import Tunings

_PAUSE_NS = 2 * 10**9


def number(
    tunings: Tunings, tuning: np.ndarray, stamp: np.ndarray, ns: np.ndarray, *, one_stamp: bool
) -> np.ndarray:
    """The sweep of each row. `stamp` indexes `ns`, and `one_stamp` says that a sweep's rows should share one.

    A sweep visits its tunings in a fixed order, so one ends where that order starts again, or at a pause.
    """
    advance = np.diff(_ranks(tunings)[tuning])
    starts = advance <= 0
    if tunings.hackrf.any():
        _allow_hackrf_order(starts, tunings, tuning)
    ticks = np.flatnonzero(stamp[1:] != stamp[:-1])
    within = ticks[~starts[ticks] & (ns[stamp[ticks]] != ns[stamp[ticks + 1]])]
    if one_stamp and within.size <= np.count_nonzero(starts) / 2:
        starts[within] = True
    else:
        wait_ns, onward = ns[stamp[within + 1]] - ns[stamp[within]], advance[within] == 1
        # soapy_power stamps each hop, and may dwell on it for minutes.
        dwells = np.count_nonzero(onward) > max(1, np.count_nonzero(advance == 1) / 2)
        longest_ns = _PAUSE_NS + (5 * np.median(np.abs(wait_ns[onward])) if dwells else 0)
        adjoining = (
            tunings.low_hz[tuning[within + 1]] < (tunings.high_hz + tunings.width_hz / 2)[tuning[within]]
        )
        if not dwells and not one_stamp and not tunings.hackrf.any():
            wait_ns[onward & adjoining] = 0  # too few hops to know the dwell
        starts[within[(wait_ns > longest_ns) | (~onward & (-wait_ns > longest_ns))]] = True
    sweep = np.zeros(tuning.size, np.int64)
    np.cumsum(starts, out=sweep[1:])
    return sweep


def _ranks(tunings: Tunings) -> np.ndarray:
    """Each tuning's place in a sweep: separate ranges as they first appear, and upward within each."""
    upward = np.argsort(tunings.low_hz, kind="stable")
    low_hz, reach_hz = tunings.low_hz[upward], (tunings.high_hz + tunings.width_hz / 2)[upward]
    apart = np.r_[True, low_hz[1:] > np.maximum.accumulate(reach_hz)[:-1]]
    # Tunings are numbered as they first appear.
    first_seen = np.minimum.reduceat(upward, np.flatnonzero(apart))[np.cumsum(apart) - 1]
    return np.argsort(upward[np.argsort(first_seen, kind="stable")]).astype(np.int32)


def _allow_hackrf_order(starts: np.ndarray, tunings: Tunings, tuning: np.ndarray) -> None:
    """Its rows come as +0, +10, +5, +15 MHz, so one step down starts no sweep unless a row recurs."""
    falls = np.flatnonzero(starts)
    before, after = tuning[falls], tuning[falls + 1]
    one_down = tunings.hackrf[before] & (tunings.low_hz[before] == tunings.high_hz[after])
    starts[falls[one_down]] = False
    suspects = [
        (row + back, back)
        for back in (2, 3)
        for row in np.flatnonzero(tuning[back:] == tuning[:-back]).tolist()
    ]
    for row, back in sorted(suspects):
        starts[row - 1] |= not starts[row - back : row].any()


def runs(tuning: np.ndarray, sweep: np.ndarray, n_tunings: int) -> np.ndarray:
    """A label for each tuning, the same for those that are ever swept together."""
    root = list(range(n_tunings))

    def find(node: int) -> int:
        while root[node] != node:
            root[node] = root[root[node]]
            node = root[node]
        return node

    pairs = (tuning[:-1].astype(np.int64) * n_tunings + tuning[1:])[sweep[:-1] == sweep[1:]]
    for pair in np.unique(pairs).tolist():
        one, other = map(find, divmod(pair, n_tunings))
        root[max(one, other)] = min(one, other)
    return np.array([find(node) for node in range(n_tunings)])


def scattered(sweep: np.ndarray, tuning: np.ndarray, stamp: np.ndarray, ns: np.ndarray) -> bool:
    """Whether rows that share a stamp are one sweep that sorting tore apart, as a spreadsheet's does."""
    n_sweeps = int(sweep[-1]) + 1
    if n_sweeps < 1.2 * np.unique(ns[stamp[np.searchsorted(sweep, np.arange(n_sweeps))]]).size:
        return False
    # Quick sweeps share stamps too, but then a tuning recurs under one stamp.
    instant = np.unique(ns, return_inverse=True)[1][stamp]
    return np.unique(instant * (int(tuning.max()) + 1) + tuning).size == tuning.size

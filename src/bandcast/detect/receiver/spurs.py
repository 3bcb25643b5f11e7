"""Narrow steady lines that the receiver probably makes itself."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

_WINDOW_BINS = 11
_LEAST_DB = 0.5
_MOST_LINES = 1000
_PARTNERS = 12  # the next tooth is among so many lines that follow
_MOST_MISSES = 2  # in a row
_TRIED = 24
_FALSE_COMBS = 1e-3
_LEAST_CLOCK_HZ = 1e6  # closer lines may be a raster of real channels
_RTL_CLOCK_HZ = 14.4e6  # half of an RTL-SDR's crystal


class Comb(NamedTuple):
    teeth: np.ndarray  # places among the lines
    spacing_hz: float
    surprise: float  # the logarithm of the chance that scattered lines would fit as well


def lines(middle_db: np.ndarray, floor_db: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bins in which the usual level has a narrow peak, and the peaks' heights."""
    known = np.flatnonzero(np.isfinite(middle_db + floor_db))
    level_db = middle_db[known]
    height_db = level_db - ndimage.median_filter(level_db, _WINDOW_BINS, mode="nearest")
    least_db = max(_LEAST_DB, 7 * np.median(abs(height_db))) if known.size else 0
    peak = (height_db > least_db) & (level_db == ndimage.maximum_filter1d(level_db, 3))
    peak &= height_db > (level_db - floor_db[known]) / 3  # not a ripple on top of a wide signal
    peak[1:] &= ~peak[:-1]
    found = np.flatnonzero(peak)
    found = np.sort(found[np.argsort(-height_db[found])[:_MOST_LINES]])
    return known[found], height_db[found]


def on_rtl_clock(line_hz: np.ndarray, bin_hz: float) -> np.ndarray:
    """Which lines sit on a harmonic of an RTL-SDR's clock. Wide bins would do so by chance."""
    miss_hz = abs(line_hz - np.round(line_hz / _RTL_CLOCK_HZ) * _RTL_CLOCK_HZ)
    return (miss_hz <= 1.5 * bin_hz) & (bin_hz < _RTL_CLOCK_HZ / 500)


def at_hop_centres(bins: np.ndarray, hop: np.ndarray) -> np.ndarray:
    """The places among lines in these `bins` of a DC spike: a line in the middle of most hops."""
    first = np.flatnonzero(np.diff(hop, prepend=np.nan))
    lengths = np.diff(first, append=len(hop))
    own = np.searchsorted(first, bins, "right") - 1
    central = np.flatnonzero(abs(bins - first[own] - lengths[own] / 2) <= 1.5)
    by_chance = min(3 * (len(bins) - len(central) + 1) / len(hop), 1)
    # One line alone may be the very signal that the receiver was tuned to.
    enough = len(central) >= max(0.6 * len(first), 2)
    return (
        central if enough and special.bdtrc(len(central) - 1, len(first), by_chance) < 0.01 else central[:0]
    )


def combs(line_hz: np.ndarray, bin_hz: float, span_hz: float) -> list[Comb]:
    """Evenly spaced lines: the harmonics of a clock, or a line in every tuning of the whole scan."""
    found: list[Comb] = []
    left = np.arange(len(line_hz))
    while len(left) >= 4 and len(found) < 4:
        tried = [_judged(line_hz[left], chain, bin_hz, span_hz) for chain in _chains(line_hz[left], bin_hz)]
        best = min(filter(None, tried), key=lambda comb: comb.surprise, default=None)
        if not best or best.surprise > np.log(_FALSE_COMBS / (_PARTNERS * len(left))):
            break
        found.append(best._replace(teeth=left[best.teeth]))
        left = np.delete(left, best.teeth)
    return found


def _nearest(line_hz: np.ndarray, wanted_hz: np.ndarray) -> np.ndarray:
    return np.searchsorted((line_hz[1:] + line_hz[:-1]) / 2, wanted_hz)


def _chains(line_hz: np.ndarray, bin_hz: float) -> np.ndarray:
    """The longest walks in even steps from a pair of lines, as rows of start, step and number of steps."""
    first, second = np.nonzero(
        np.tri(len(line_hz), k=_PARTNERS, dtype=bool) & ~np.tri(len(line_hz), dtype=bool)
    )
    start_hz, step_hz = line_hz[first], line_hz[second] - line_hz[first]
    last, hits = np.ones((2, len(first)))
    walking, tooth = np.flatnonzero(step_hz >= 5 * bin_hz), 1
    while walking.size:
        tooth += 1
        wanted_hz = start_hz[walking] + tooth * step_hz[walking]
        met_hz = line_hz[_nearest(line_hz, wanted_hz)]
        hit = abs(met_hz - wanted_hz) <= 1.01 * bin_hz * tooth / last[walking]
        on = walking[hit]
        step_hz[on], last[on], hits[on] = (met_hz[hit] - start_hz[on]) / tooth, tooth, hits[on] + 1
        walking = walking[tooth - last[walking] <= _MOST_MISSES]
    best = np.argsort(last / 2 - hits * 1.5)[:_TRIED]
    return np.c_[start_hz, step_hz, last][best[hits[best] >= 3]]


def _judged(line_hz: np.ndarray, chain: np.ndarray, bin_hz: float, span_hz: float) -> Comb | None:
    start_hz, step_hz, steps = chain
    tooth = np.arange(steps + 1)
    for slack in (1.5, 1.0, 0.65):
        line = _nearest(line_hz, start_hz + step_hz * tooth)
        hit = abs(line_hz[line] - start_hz - step_hz * tooth) <= slack * bin_hz
        if hit.sum() < 4:
            return None
        step_hz, start_hz = np.polyfit(tooth[hit], line_hz[line[hit]], 1)
    met_hz, order = line_hz[line[hit]], tooth[hit] + np.round(start_hz / step_hz)
    clock_hz = float(order @ met_hz / (order @ order))
    harmonic = clock_hz >= _LEAST_CLOCK_HZ and np.mean(abs(met_hz - order * clock_hz) <= 0.65 * bin_hz) >= 0.9
    everywhere = hit.sum() >= max(0.8 * (span_hz / step_hz - 1), 5)
    if not (everywhere or (harmonic and hit.mean() >= 0.5)):
        return None
    among = np.count_nonzero((met_hz[0] <= line_hz) & (line_hz <= met_hz[-1]))
    by_chance = min(1.3 * bin_hz * among / (met_hz[-1] - met_hz[0]), 1)
    # Two teeth fit by construction.
    surprise = np.log(special.bdtrc(int(hit.sum()) - 3, len(tooth) - 2, by_chance) + 1e-300)
    return Comb(line[hit], clock_hz if harmonic else float(step_hz), float(surprise))

"""Which stretches of a curve of quiet levels are signals and not floor.

Along frequency these are carriers that never stop; along time, bursts that fill the band. The test is
order-statistic CFAR with ever wider windows: each takes out what it finds, so that the next sees floor
where there were signals.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bandcast.detect.masks import run_edges
from bandcast.detect.noise.law import Law
from bandcast.detect.noise.quiet_level import Quiet

ABOVE_MEDIAN_DB = 3.5  # a hop that sags 6 dB rises at most 3 dB above its own median
NARROW_ABOVE_MEDIAN_DB = 2.0  # enough for a narrow rise from level ground
ABOVE_LOWEST_DB = 7.5  # between that sag and the 10 dB at which every signal must be found
GRADUAL_DB = 9.0  # a wide rise without an edge is ripple or drift unless it is this high
_NOTCH_DB = 12.0
_WANTED_ERROR_DB = 0.5


@dataclass(frozen=True)
class Search:
    error_db: float  # the standard error of one point
    outlier_db: float  # how far one point of noise may rise above the median
    narrow: float  # stretches up to this many points need no edge
    widest: float  # the longest window, in points

    @classmethod
    def of(cls, quiet: Quiet, law: Law, narrow: float, widest: float = np.inf) -> "Search":
        error_db = law.sd_db / np.sqrt(np.median(quiet.count[quiet.count > 0]))
        return cls(error_db, min(3.7 * error_db, law.exceeded_db(1e-4) - law.median_db), narrow, widest)


def find(curve_db: np.ndarray, search: Search, *, strong_only: bool = False) -> np.ndarray:
    """A mask of the raised points. `strong_only` leaves whatever the sag of a hop could explain."""
    free = np.flatnonzero(~np.isnan(curve_db))
    raised = ~np.isnan(curve_db)
    if len(free) < 2:
        return np.zeros(len(curve_db), bool)
    span = min(int((1.25 * search.error_db / _WANTED_ERROR_DB) ** 2), len(free) // 4) | 1
    slack_db = 2 * min(search.error_db, 1.25 * search.error_db / np.sqrt(span))
    longest = max(int(min(len(free) / 2, search.widest)), 3)

    def drop_outliers(free: np.ndarray) -> np.ndarray:
        if span == 1:
            return free
        over_db = curve_db[free] - _rank(curve_db[free], 20, 4 * span + 1)  # holds where half are signals
        free = free[over_db <= max(ABOVE_LOWEST_DB, search.outlier_db + 1.5 * search.error_db)]
        over_db = curve_db[free] - _rank(curve_db[free], 50, max(2 * span + 1, 9))
        return free[over_db <= max(ABOVE_LOWEST_DB if strong_only else ABOVE_MEDIAN_DB, search.outlier_db)]

    def drop_plateaus(free: np.ndarray, narrowest: float) -> np.ndarray:
        if len(curve_db) > 2 * search.widest:
            return free
        return free[~_plateaus(_rank(curve_db[free], 50, span), span, narrowest, search.widest)]

    if span > 3 and len(curve_db) <= 2 * search.widest:
        free = free[~_between_notches(curve_db[free], span, search)]
    free = drop_outliers(drop_plateaus(free, 0.4 * len(free)))  # first, while their edges are whole
    calm_db = _rank(curve_db[free], 50, span)
    for window in _windows(3 * span, longest):
        found = _in_window(curve_db[free], calm_db, window, span, slack_db, search.narrow, strong_only)
        if found.any():
            free = free[~found]
            calm_db = _rank(curve_db[free], 50, span)
    raised[drop_outliers(drop_plateaus(free, 0))] = False
    return raised


def _in_window(
    curve_db: np.ndarray,
    calm_db: np.ndarray,
    window: int,
    span: int,
    slack_db: float,
    narrow: float,
    strong_only: bool,
) -> np.ndarray:
    """The points whose `calm_db` stands above the lowest fifth of a window, or above its median."""
    found, short = np.zeros(len(curve_db), bool), window <= 4 * narrow
    # The highest level nearby is far quicker to find than a rank, and rules out most windows.
    top_db = ndimage.maximum_filter1d(calm_db, 2 * window + 1)
    high = (top_db - calm_db).max() > ABOVE_LOWEST_DB + slack_db / 2
    under = top_db - curve_db > (NARROW_ABOVE_MEDIAN_DB if short else ABOVE_MEDIAN_DB) + slack_db
    weak = not strong_only and under.any() and _most_of_a_window(under, window)
    low_db = _rank(calm_db, 20, window) if high or (weak and short) else calm_db
    if high:
        lowest_db = _rank(low_db, 80, window)  # the second pass restores steps
        found = _stretches(calm_db, lowest_db, ABOVE_LOWEST_DB + slack_db / 2, span, narrow)
    if weak:
        median_db = _rank(curve_db, 50, window)
        least_db = (
            (3 * (median_db - low_db)).clip(NARROW_ABOVE_MEDIAN_DB, ABOVE_MEDIAN_DB)
            if short
            else ABOVE_MEDIAN_DB
        )
        found |= _stretches(calm_db, median_db, least_db + slack_db, span, narrow)
    return found


def _most_of_a_window(mask: np.ndarray, window: int) -> bool:
    return bool(ndimage.uniform_filter1d(mask.astype(float), min(window, len(mask) - 1 | 1)).max() > 0.5)


def _between_notches(curve_db: np.ndarray, span: int, search: Search) -> np.ndarray:
    """Strong signals side by side, where the floor shows only in notches that smoothing would close."""
    sharp_db = _rank(curve_db, 50, 3)
    over_db = np.minimum(_rank(curve_db, 50, span), sharp_db) - np.quantile(sharp_db, 0.05)
    return _plateaus(sharp_db, 3, span, search.widest) & (over_db > _NOTCH_DB + 2 * search.error_db)


def _windows(shortest: int, longest: int) -> list[int]:
    windows = [longest]
    while windows[-1] > 2.5 * max(shortest, 5):
        windows.append(int(windows[-1] / 2.5))
    return [window | 1 for window in [*windows[::-1], longest]]


def _rank(values: np.ndarray, percent: float, window: int) -> np.ndarray:
    window = min(window, len(values) - 1 | 1)
    return values if window == 1 else ndimage.percentile_filter(values, percent, window, mode="reflect")


def _paint(size: int, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return np.cumsum(np.bincount(first, minlength=size + 1) - np.bincount(stop, minlength=size + 1))[:-1] > 0


def _stretches(
    calm_db: np.ndarray, base_db: np.ndarray, least_db: np.ndarray | float, span: int, narrow: float
) -> np.ndarray:
    """Points `least_db` above the base, in stretches that are narrow, high or have an edge."""
    over_db = calm_db - base_db
    first, stop = run_edges(over_db > least_db / 2)
    if not first.size:
        return np.zeros(len(calm_db), bool)
    height_db = np.maximum.reduceat(over_db, first)
    reach = span // 2 + 2
    step_db = ndimage.maximum_filter1d(calm_db, 2 * reach) - ndimage.minimum_filter1d(calm_db, 2 * reach)
    edge_db = np.maximum.reduceat(np.where(over_db > least_db / 2, step_db, 0), first)
    real = (stop - first <= narrow) | (height_db >= GRADUAL_DB) | (edge_db >= 0.7 * height_db)
    return _paint(len(calm_db), first[real], stop[real]) & (over_db > least_db)


def _plateaus(calm_db: np.ndarray, span: int, narrowest: float, widest: float) -> np.ndarray:
    """Signals that leave too little floor for any window.

    A tilted floor, or a passband between two roll-offs, is as high. A signal differs in rising from level
    ground: at a sharp edge, or far above a floor that is flat.
    """
    size = len(calm_db)
    lowest_db, quarter_db = np.quantile(calm_db, [0.05, 0.25], method="lower")
    high = calm_db > lowest_db + ABOVE_LOWEST_DB
    first, stop = run_edges(ndimage.grey_closing(high, 2 * span - 1))  # noise cuts short gaps
    if not first.size:
        return np.zeros(size, bool)
    reach = np.maximum(span // 2 + 1, (stop - first) // 100)

    def at(index: np.ndarray) -> np.ndarray:
        return calm_db[index.clip(0, size - 1)]

    real = (np.maximum.reduceat(calm_db, first) > lowest_db + 1.5 * GRADUAL_DB) & (
        quarter_db < lowest_db + 1.5
    )
    for outside, inward in [(first - 1, 1), (stop, -1)]:
        foot_db = at(outside - inward * (reach - 1))
        rise_db = at(outside + inward * (reach + 1)) - foot_db
        fall_db = foot_db - at(outside - inward * (3 * reach + 1))
        real |= (rise_db > ABOVE_LOWEST_DB - 1) & (fall_db < rise_db / 3)
    real &= (narrowest <= stop - first) & (stop - first <= widest)
    return _paint(size, first[real], stop[real]) & high

"""The noise floor of each sensor, and how surely it is one."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

_BIN_DB = 0.05
_LEAST_READINGS = 30


class Evidence(IntEnum):
    """That the lowest level is the noise, and not a steady signal."""

    NONE = 0
    LOWEST = 1  # a channel or two lie on it, and others stand out
    LIKELY = 2  # a signal comes and goes above it, or the whole band lies on it
    SURE = 3  # several channels lie on it, and others stand out


class Floor(NamedTuple):
    level_db: float
    evidence: Evidence


def lowest_mode(level_db: np.ndarray, n_channels: int = 1) -> tuple[float, float]:
    """The lowest level at which readings crowd, and their spread below it, where no signal reaches."""
    low_db, tenth_db = np.quantile(level_db, [0.01, 0.1])
    blur_db = np.clip((tenth_db - low_db) / 3, 0.7, 4)
    start_db, n_bins = low_db - 4 * blur_db, int(80 / _BIN_DB)
    counts = np.histogram(level_db, n_bins, (start_db, start_db + n_bins * _BIN_DB))[0]
    bell = np.exp(-0.5 * np.linspace(-4, 4, int(8 * blur_db / _BIN_DB) | 1) ** 2)
    density = np.convolve(counts, bell, "same")
    # Among many channels, the one or two that show the noise make a small crowd.
    least = max(0.3 / n_channels, 0.05) * density.max()
    peak = np.argmax((density >= least) & (density >= np.r_[density[1:], 0]))
    mode_db = start_db + (peak + 0.5) * _BIN_DB
    below_db = level_db[(low_db <= level_db) & (level_db <= mode_db)] - mode_db
    # The factor makes up for the lowest 1%, which may be dropouts.
    return float(mode_db), 1.08 * float(np.sqrt(np.sum(below_db**2) / max(len(below_db), 1)))


def floor_of(level_db: np.ndarray, channel: np.ndarray) -> Floor:
    """From one sensor's readings."""
    if len(level_db) < _LEAST_READINGS:
        return Floor(np.nan, Evidence.NONE)
    count = np.bincount(channel)
    mode_db, spread_db = lowest_mode(level_db, int(np.count_nonzero(count)))
    if spread_db > 9:  # wider than any noise
        return Floor(mode_db, Evidence.NONE)
    over = level_db > mode_db + max(float(margin_db(spread_db, 1e-3)), 3)
    busy, under = (
        np.bincount(channel, part)[count > 0] / count[count > 0] for part in (over, level_db <= mode_db)
    )
    on_it, stands_out = under > 0.1, np.ptp(busy) > 0.1
    if on_it.sum() >= 3 and stands_out:
        return Floor(mode_db, Evidence.SURE)
    if (busy[on_it] > 0.01).any() or (on_it.all() and len(on_it) >= 4):
        return Floor(mode_db, Evidence.LIKELY)
    return Floor(mode_db, Evidence.LOWEST if on_it.any() and stands_out else Evidence.NONE)


def margin_db(spread_db: ArrayLike, pfa: float) -> np.ndarray:
    """No noise needs more than that of a single FFT, whose lower tail is far longer than its upper."""
    return np.clip(-special.ndtri(pfa) * np.asarray(spread_db), 0.5, 10 * np.log10(max(-np.log(pfa), 2)))

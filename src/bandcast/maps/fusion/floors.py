"""The noise floor of each sensor, and the level above which a channel is busy."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from bandcast import spectrum
from bandcast.detect.noise.floor import noise_floor, per_bin_db
from bandcast.forecast.slots import evenly
from bandcast.maps.interface import Readings

_BIN_DB = 0.05
_LEAST_READINGS = 30
_SWEEP_CHANNELS = 8  # from so many on, the detector for sweep logs can tell floor from signal
_MOST_SENSORS, _MOST_SWEEPS = 7, 256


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
    over = level_db > mode_db + max(_margin_db(spread_db, 1e-3), 3)
    busy, under = (
        np.bincount(channel, part)[count > 0] / count[count > 0] for part in (over, level_db <= mode_db)
    )
    on_it, stands_out = under > 0.1, np.ptp(busy) > 0.1
    if on_it.sum() >= 3 and stands_out:
        return Floor(mode_db, Evidence.SURE)
    if (busy[on_it] > 0.01).any() or (on_it.all() and len(on_it) >= 4):
        return Floor(mode_db, Evidence.LIKELY)
    return Floor(mode_db, Evidence.LOWEST if on_it.any() and stands_out else Evidence.NONE)


def threshold_db(
    readings: Readings, freq_hz: np.ndarray, pfa: float, given_db: ArrayLike | None
) -> np.ndarray:
    """(channel,): as given, or the median of the sensors' own, since one may never hear a channel idle."""
    if given_db is not None:
        return per_bin_db("threshold_db", given_db, len(freq_hz)).astype(np.float32)
    site = readings.site
    fullest = np.argsort(-np.bincount(site), kind="stable")[:_MOST_SENSORS]
    own_db = np.array([_own_threshold_db(readings.only(site == one), freq_hz, pfa) for one in fullest])
    middle_db = pd.DataFrame(own_db).quantile(0.5, interpolation="lower")
    return middle_db.fillna(middle_db.median()).to_numpy(np.float32)


def _own_threshold_db(own: Readings, freq_hz: np.ndarray, pfa: float) -> np.ndarray:
    result_db, heard = np.full(len(freq_hz), np.nan), np.unique(own.channel)
    if len(heard) < _SWEEP_CHANNELS:
        mode_db, spread_db = lowest_mode(own.level_db)
        result_db[heard] = mode_db + _margin_db(spread_db, pfa)
        return result_db
    slots = np.unique(own.slot)
    slots = slots[evenly(len(slots), _MOST_SWEEPS)]
    some = own.only(np.isin(own.slot, slots))
    sweeps_db = np.full((len(slots), len(heard)), np.nan, np.float32)
    sweeps_db[np.searchsorted(slots, some.slot), np.searchsorted(heard, some.channel)] = some.level_db
    log = spectrum.build(sweeps_db, time=slots.astype("M8[s]"), freq_hz=freq_hz[heard])
    result_db[heard] = noise_floor(log).threshold_db(pfa)
    return result_db


def _margin_db(spread_db: float, pfa: float) -> float:
    """No noise needs more than that of a single FFT, whose lower tail is far longer than its upper."""
    return float(np.clip(-special.ndtri(pfa) * spread_db, 0.5, 10 * np.log10(max(-np.log(pfa), 2))))

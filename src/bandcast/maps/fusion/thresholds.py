"""The level above which a channel is busy, from the noise that the sensors hear."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bandcast import spectrum
from bandcast.detect.noise.floor import noise_floor, per_bin_db
from bandcast.forecast.slots import evenly
from bandcast.maps.arrays import groups
from bandcast.maps.fusion import floors
from bandcast.maps.interface import Readings

_SWEEP_CHANNELS = 8  # from so many on, the detector for sweep logs can tell floor from signal
_MOST_SENSORS, _MOST_SWEEPS = 7, 256
_ALIKE_DB = 6.0  # floors that differ by more, between sensors or along a route, are not both noise
_STRETCH, _LEAST_STRETCHES = 8, 8  # readings in a row, whose median a dropout does not move


def threshold_db(
    readings: Readings, freq_hz: np.ndarray, pfa: float, given_db: ArrayLike | None
) -> np.ndarray:
    """(channel,): as given, or from the sensors' own."""
    if given_db is not None:
        return per_bin_db("threshold_db", given_db, len(freq_hz)).astype(np.float32)
    site = readings.site
    fullest = np.argsort(-np.bincount(site), kind="stable")[:_MOST_SENSORS]
    sensors = [readings.only(site == one) for one in fullest]
    own_db = pd.DataFrame([_own_threshold_db(own, freq_hz, pfa) for own in sensors])
    level_db = own_db.quantile(0.5, interpolation="lower")  # one may never hear a channel idle
    # Without a floor, the least that most sensors hear may be a steady signal. A quieter one gives it away.
    if (too_high := own_db.min() < level_db - _ALIKE_DB).any() and np.mean([*map(_has_floor, sensors)]) < 0.5:
        level_db = level_db.mask(too_high, own_db.min())
    return level_db.fillna(level_db.median()).to_numpy(np.float32)


def _has_floor(own: Readings) -> bool:
    return floors.floor_of(own.level_db, own.channel).evidence >= floors.Evidence.LIKELY


def _own_threshold_db(own: Readings, freq_hz: np.ndarray, pfa: float) -> np.ndarray:
    result_db, heard = np.full(len(freq_hz), np.nan), np.unique(own.channel)
    if len(heard) < _SWEEP_CHANNELS:
        mode_db, spread_db = floors.lowest_mode(own.level_db)
        result_db[heard] = mode_db + floors.margin_db(spread_db, pfa)
    else:
        slots = np.unique(own.slot)
        slots = slots[evenly(len(slots), _MOST_SWEEPS)]
        some = own.only(np.isin(own.slot, slots))
        sweeps_db = np.full((len(slots), len(heard)), np.nan, np.float32)
        sweeps_db[np.searchsorted(slots, some.slot), np.searchsorted(heard, some.channel)] = some.level_db
        log = spectrum.build(sweeps_db, time=slots.astype("M8[s]"), freq_hz=freq_hz[heard])
        result_db[heard] = noise_floor(log).threshold_db(pfa)
    if not own.place_fixed[own.place[0]]:
        for rows in groups(own.channel):
            channel = own.channel[rows[0]]
            result_db[channel] = _checked_on_route_db(result_db[channel], own.level_db[rows], pfa)
    return result_db


def _checked_on_route_db(threshold_db: float, level_db: np.ndarray, pfa: float) -> float:
    """Noise is the same everywhere. Where the levels under a threshold follow the place, they are a signal,
    and the noise is at most that of the quietest stretches."""
    under_db = level_db[level_db < threshold_db]
    if (n := len(under_db) // _STRETCH) < _LEAST_STRETCHES or np.diff(under_db).var() >= under_db.var():
        return threshold_db  # successive readings correlate by under a half
    stretches_db = under_db[: n * _STRETCH].reshape(n, _STRETCH)
    middle_db = np.median(stretches_db, 1)
    quiet = middle_db <= np.quantile(middle_db, 0.1)
    spread_db = np.median(abs(np.diff(stretches_db[quiet]))) / 0.954  # of a normal, from its steps
    lowest_db = float(np.quantile(middle_db, 0.02) + floors.margin_db(spread_db, pfa))
    return lowest_db if lowest_db < threshold_db - _ALIKE_DB else threshold_db

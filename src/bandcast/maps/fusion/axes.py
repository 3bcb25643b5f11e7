"""One frequency axis and one clock for sensors that each have their own."""

import numpy as np
import pandas as pd

from bandcast.errors import BandcastError
from bandcast.forecast.slots import evenly, find_step_s
from bandcast.maps.arrays import distinct

MOST_CHANNELS = 100_000
_SAME = 1e-6  # frequencies this close, relative to their size, are one
_MOST_CLOCKS, _MOST_TIMED = 64, 9


def common_channels(sensor: np.ndarray, freq_hz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and widths. Where sensors overlap the coarsest bins count, since none can be split."""
    first = distinct(sensor, freq_hz)[1]
    grids = {np.sort(own).tobytes() for _, own in pd.Series(freq_hz[first]).groupby(sensor[first])}
    sweeps = sorted(((_width_hz(bins), len(bins), *bins) for bins in map(np.frombuffer, grids)), reverse=True)
    centre_hz, width_hz = np.zeros(0), np.zeros(0)
    for own_hz, _, *bins in sweeps:
        new_hz = np.array(bins)
        if len(centre_hz):
            new_hz = new_hz[nearest_channel(centre_hz, width_hz, new_hz)[1] > 0]
        order = np.argsort(joined_hz := np.r_[centre_hz, new_hz])
        centre_hz, width_hz = joined_hz[order], np.r_[width_hz, np.full(len(new_hz), own_hz)][order]
    if len(centre_hz) > MOST_CHANNELS:
        raise BandcastError(
            f"A map takes {MOST_CHANNELS:,} frequencies, not {len(centre_hz):,}; name a band."
        )
    return centre_hz, width_hz


def _width_hz(bins_hz: np.ndarray) -> float:
    """The step of a sweep, or 0 for spot frequencies, which say nothing of what lies between them."""
    steps_hz = np.diff(bins_hz)
    even = len(steps_hz) >= 3 and np.mean(steps_hz < 1.05 * steps_hz.min()) >= 0.5
    return float(np.median(steps_hz[steps_hz < 1.05 * steps_hz.min()])) if even else 0.0


def nearest_channel(
    centre_hz: np.ndarray, width_hz: np.ndarray, freq_hz: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest channel to each frequency, and how far outside that channel it lies."""
    code, own_hz = pd.factorize(freq_hz)
    channel = np.searchsorted((centre_hz[1:] + centre_hz[:-1]) / 2, own_hz)
    reach_hz = np.where(width_hz > 0, 0.501 * width_hz, _SAME * centre_hz)[channel]
    return channel[code], (abs(own_hz - centre_hz[channel]) - reach_hz).clip(0)[code]


def common_step_s(sensor: np.ndarray, freq_hz: np.ndarray, time_s: np.ndarray) -> float:
    """The pace of the middle sensor, each timed on the frequency that it reports most."""
    series, first = distinct(sensor, freq_hz)
    fullest = pd.Series(np.bincount(series)).groupby(sensor[first]).idxmax().to_numpy()[:_MOST_CLOCKS]
    chosen = np.isin(series, fullest)
    clocks = [np.unique(own) for _, own in pd.Series(time_s[chosen]).groupby(series[chosen])]
    running = [clock for clock in clocks if len(clock) > 1]
    steps_s = sorted(_step_s(running[one]) for one in evenly(len(running), _MOST_TIMED))
    if not steps_s:
        return 1.0
    step_s, ticks_s = steps_s[(len(steps_s) - 1) // 2], np.unique(time_s[chosen])
    # Lost readings slow a sensor's own clock, but not the ticks that sensors share.
    # Sensors that each keep their own time share ticks too, by chance, but then seldom report twice running.
    if chosen.sum() > len(ticks_s) * max(len(clocks) / 4, 1.5):
        shared_s, intervals_s = _step_s(ticks_s), np.concatenate([np.diff(clock) for clock in clocks])
        if shared_s > step_s / 4 and np.mean(intervals_s < 1.4 * shared_s) > 0.1:
            return shared_s
    return step_s


def _step_s(clock_s: np.ndarray) -> float:
    return find_step_s(((clock_s - clock_s[0]) * 1e6).round().astype("M8[us]")) or 1e-6

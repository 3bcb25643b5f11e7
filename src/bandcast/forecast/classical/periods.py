"""Periods that a log may have: those of its autocorrelation, the day and the week."""

import numpy as np
from scipy import fft

from bandcast.forecast.slots import Slots, evenly

_CALENDAR_S = [86400.0, 604800.0]
_MOST_SLOTS, _MOST_CHANNELS, _MOST_FOUND = 1 << 14, 96, 8


def candidates_s(slots: Slots, mean_db: np.ndarray) -> list[float]:
    """`mean_db` is the mean level of each channel."""
    covered_s = len(slots) * slots.step_s
    periods_s = [p for p in _CALENDAR_S if covered_s > 1.2 * p and p >= 2 * slots.step_s]
    # Clock time, unlike the slots, keeps the phase across long gaps.
    back = ((slots.time_s[-1] - slots.time_s) / slots.step_s).round().astype(int)
    recent = back < min(_MOST_SLOTS, 4 * len(slots))
    some = evenly(len(mean_db), _MOST_CHANNELS)
    anomaly_db = np.nan_to_num(slots.level_db[recent.argmax() :].take(some, 1) - mean_db[some])
    correlation = _autocorrelation(back[recent], anomaly_db)
    peaks = [_peak(row, 4.5 / np.sqrt(recent.sum())) for row in correlation]
    found: list[float] = []
    for _, lag in sorted(filter(None, peaks), reverse=True):
        if len(found) < _MOST_FOUND and all(abs(lag / other - 1) > 1e-3 for other in found):
            found.append(lag)
    return periods_s + [lag * slots.step_s for lag in found]


def _autocorrelation(position: np.ndarray, anomaly_db: np.ndarray) -> np.ndarray:
    """(channel, lag), up to half the span, over the pairs of sweeps that exist."""
    span = position.max() + 1
    series = np.zeros((anomaly_db.shape[1] + 1, span), np.float32)
    series[:-1, position], series[-1, position] = anomaly_db.T, 1
    size = fft.next_fast_len(2 * span, real=True)
    products = fft.irfft(np.abs(fft.rfft(series, size)) ** 2, size)[:, : span // 2 + 1]
    covariance = products[:-1] / products[-1].clip(0.25 * len(position))
    return covariance / covariance[:, :1].clip(1e-12)


def _peak(correlation: np.ndarray, least: float) -> tuple[float, float] | None:
    """The height and the lag of the first peak that is nearly as high as any, if it is more than chance."""
    rise = np.minimum(correlation, correlation - np.minimum.accumulate(correlation))[:-1]
    if len(rise) < 3 or rise.max() < max(least, 0.1):
        return None
    # A beacon whose period is no whole number of slots splits its peak between two lags.
    is_peak = (rise >= 0.45 * rise.max()) & (correlation[:-1] >= correlation[1:])
    if not is_peak.any():
        return None
    first = int(is_peak.argmax())
    lag, multiple = float(first), 1
    while (centre := round(lag * multiple)) + (reach := max(1, first // 4)) < len(correlation):
        near = np.arange(centre - reach, centre + reach + 1)
        weight = (correlation[near] - 0.3 * correlation[near].max() - 0.7 * correlation[near].min()).clip(0)
        if correlation[near].max() < 0.3 * rise.max() or not weight.any():
            break
        lag, multiple = float(near @ weight / weight.sum()) / multiple, 2 * multiple
    whole = abs(lag - round(lag)) * len(correlation) / lag < 0.25
    return (float(rise.max()), float(round(lag)) if whole else lag) if lag >= 1.9 else None

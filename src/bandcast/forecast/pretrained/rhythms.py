"""What repeats in a log: echoes at fixed lags, and the cycle of the day or the week."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, ndimage, sparse

from bandcast.forecast.interface import Training
from bandcast.forecast.slots import CONTEXT, Slots
from bandcast.learn import scores

_N_ECHOES, _MOST_SLOTS, _CHANNELS_AT_ONCE = 12, 1 << 14, 512
_CALENDAR = {604800.0: 672, 86400.0: 288}  # seconds, and the most phases


@dataclass(frozen=True)
class Rhythms:
    echo_lag: np.ndarray  # (channel, echo), in slots
    echo_weight: np.ndarray  # (channel, echo): the strongest first, 0 where there is none
    period_s: float
    cycle: np.ndarray  # (channel, phase, 2): departures of the level in dB, and of the duty
    cycle_mean: np.ndarray  # (channel, 2): what they depart from
    cycle_share: np.ndarray  # (channel,): of the level's variance

    @classmethod
    def find(cls, training: Training) -> Self:
        slots = training.slots
        covered_s = len(slots) * slots.step_s
        period_s = next((p for p in _CALENDAR if covered_s > 1.9 * p and p > 4 * slots.step_s), 0.0)
        fold = _fold(slots, period_s) if period_s else None

        def found(level_db: np.ndarray, some: slice) -> tuple[np.ndarray, ...]:
            seen, mean_db = ~np.isnan(level_db), np.nan_to_num(scores.mean(level_db, axis=0))
            anomaly_db = np.where(seen, level_db - mean_db.astype(np.float32), 0)
            busy, n_seen = level_db > training.threshold_db[some], seen.sum(0).clip(1)
            duty, variance = busy.sum(0) / n_seen, np.einsum("tc,tc->c", anomaly_db, anomaly_db) / n_seen
            parts = *_echoes(slots.slot, anomaly_db), np.c_[mean_db, duty].astype(np.float32), variance
            if fold is None:
                return parts
            series = anomaly_db, (busy - duty.astype(np.float32)) * seen, seen.astype(np.float32)
            return *parts, *((fold @ values).T for values in series)

        lag, weight, usual, variance, *folded = training.in_blocks(found)
        cycle = np.zeros((len(lag), folded[0].shape[1] // 2 if folded else 1, 2), np.float32)
        for start in range(0, len(lag), _CHANNELS_AT_ONCE) if folded else []:
            some = slice(start, start + _CHANNELS_AT_ONCE)
            cycle[some] = np.stack([_cycle(total[some], folded[-1][some]) for total in folded[:-1]], -1)
        share = (cycle[..., 0].var(1) / variance.clip(1e-9)).clip(max=1).astype(np.float32)
        return cls(lag, weight, period_s or 1.0, cycle, usual, share)

    @classmethod
    def none(cls, n_channels: int) -> Self:
        zeros = np.zeros((n_channels, 1, 2), np.float32)
        return cls(np.ones((n_channels, 1), np.int16), zeros[..., 0], 1.0, zeros, zeros[:, 0], zeros[:, 0, 0])

    def cycle_at(self, channel: np.ndarray, time_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The departures of the level and of the duty, like `time_s`: (time, example)."""
        n_phases = self.cycle.shape[1]
        position = time_s / self.period_s
        position = (position - np.floor(position)) * n_phases
        phase = position.astype(int)
        before = channel * n_phases + phase
        after, share = before + 1 - n_phases * (phase == n_phases - 1), (position - phase).astype(np.float32)
        values = self.cycle.ravel()
        level_db, duty = (
            values.take(2 * before + k) * (1 - share) + values.take(2 * after + k) * share for k in (0, 1)
        )
        return level_db, duty


def _fold(slots: Slots, period_s: float) -> sparse.csr_array:
    """(phase, sweep): it sums the sweeps of each phase of the even cycles, and then of the odd ones."""
    n_phases = min(_CALENDAR[period_s], round(period_s / slots.step_s))
    turn, phase = np.divmod((slots.time_s / period_s * n_phases).round().astype(int), n_phases)
    rows = turn % 2 * n_phases + phase, np.arange(len(phase))
    return sparse.csr_array((np.ones(len(phase), np.float32), rows), (2 * n_phases, len(phase)))


def _cycle(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    """(channel, phase): the average cycle, each harmonic kept as far as odd and even cycles agree on it."""
    n_phases = total.shape[1] // 2
    total, count = (part.T.reshape(2, n_phases, -1) for part in (total, count))
    if count.min() == 0:  # a phase that was missed borrows from those beside it
        total, count = (
            part + 0.02 * ndimage.uniform_filter1d(part, 5, axis=1, mode="wrap") for part in (total, count)
        )
    halves, whole = total / count.clip(1e-3), fft.rfft(total.sum(0) / count.sum(0).clip(1e-3), axis=0)
    noise = np.abs(fft.rfft(halves[0] - halves[1], axis=0)) ** 2 / 4
    noise = ndimage.uniform_filter1d(noise, 9, axis=0, mode="mirror")
    gain = (1 - 3 * noise / (np.abs(whole) ** 2).clip(1e-12)).clip(0)
    return fft.irfft(whole * gain, n_phases, axis=0).T


def _echoes(slot: np.ndarray, anomaly_db: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lags at which a channel resembles itself more than at those around, in both halves of the log."""
    first = np.searchsorted(slot, slot[-1] - _MOST_SLOTS, "right")
    series = np.zeros((anomaly_db.shape[1], slot[-1] - slot[first] + 1), np.float32)
    series[:, slot[first:] - slot[first]] = anomaly_db[first:].T
    excess = np.minimum(*map(_excess, np.array_split(series, 2, axis=1)))
    lag = np.zeros((len(series), _N_ECHOES), int)
    some = excess.max(1) > 0
    lag[some] = np.argsort(-excess[some])[:, :_N_ECHOES]
    return lag.clip(1).astype(np.int16), np.take_along_axis(excess, lag, 1).clip(0).astype(np.float32)


def _excess(series: np.ndarray) -> np.ndarray:
    """(channel, lag): how far the autocorrelation's peaks, sharp or broad, stand out beyond chance."""
    n = max(series.shape[1], 1)
    size = fft.next_fast_len(n + CONTEXT + 3, real=True)
    spectrum = fft.rfft(series - series.sum(1, keepdims=True) / n, size)
    r = fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[:, : CONTEXT + 3]
    r /= r[:, :1].clip(1e-9)
    beside = np.c_[r[:, 2:0:-1], r]
    sharp = r[:, :-2] - (beside[:, :-4] + beside[:, 1:-3] + beside[:, 3:-1] + beside[:, 4:]) / 4
    sharp /= sharp[:, :1].clip(1e-6)
    # Bartlett's variance of an autocorrelation, from the short lags.
    sharp -= 3 * np.sqrt((2 * (sharp[:, :4] ** 2).sum(1, keepdims=True)).clip(1) / n)
    lag = np.arange(CONTEXT + 1)
    broad = r[:, :-2] - r[:, :-2].take(lag // 2, 1).clip(0)
    broad -= 0.1 + 2.2 * np.sqrt(2 * (r[:, :16] ** 2).sum(1, keepdims=True) / n)
    excess = np.maximum(sharp, broad)
    excess[:, :2] = 0
    return excess

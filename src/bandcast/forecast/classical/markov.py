"""`markov`: each channel is a two-state chain, free or busy, with its own levels in each state."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bandcast.forecast import estimates
from bandcast.forecast.interface import Forecast, Past, Training
from bandcast.learn import scores

_LEVELS = (np.arange(20) + 0.5) / 20


def chain(training: Training) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's chance of turning busy in a slot, and of turning free."""
    free, busy = training.level_db <= training.threshold_db, training.level_db > training.threshold_db
    adjacent = (np.diff(training.slots.slot) == 1)[:, None]

    def leaving(state: np.ndarray, other: np.ndarray) -> np.ndarray:
        left, stayed = ((state[:-1] & after[1:] & adjacent).sum(0) for after in (other, state))
        # A state that was hardly seen is a false alarm or a fade, and ends at once.
        unseen = np.where(state.sum(0) < 2, 0.5 * np.minimum(other.sum(0), 20), 0)
        return estimates.rates(left + unseen, left + stayed + unseen)

    return leaving(free, busy), leaving(busy, free)


def chances(p_start: np.ndarray, p_stop: np.ndarray, past: Past) -> tuple[np.ndarray, np.ndarray]:
    """`p_busy` and `p_clear` of each channel's chain, over (example, step)."""
    start, stop = p_start[past.channel, None], p_stop[past.channel, None]
    duty, steps = start / (start + stop), np.arange(past.horizon)
    now = np.where(np.isnan(past.last_db), duty[:, 0], past.last_db > past.threshold_db)[:, None]
    p_busy = duty + (now - duty) * (1 - start - stop) ** (past.age[:, None] + 1 + steps)
    p_busy = p_busy.astype(np.float32).clip(1e-7, 1 - 1e-7)
    return p_busy, (1 - p_busy[:, :1]) * (1 - start) ** steps


@dataclass(frozen=True)
class Markov:
    p_start: np.ndarray  # (channel,): busy in the slot after a free one
    p_stop: np.ndarray  # (channel,): free in the slot after a busy one
    state_mean_db: np.ndarray  # (channel, state)
    state_quantiles_db: np.ndarray  # (channel, state, level)

    @classmethod
    def fit(cls, training: Training) -> Self:
        level_db, threshold_db = training.level_db, training.threshold_db
        free, busy = level_db <= threshold_db, level_db > threshold_db
        means_db, quantiles_db = [], []
        for state, side in [(free, -np.inf), (busy, np.inf)]:
            within_db = np.where(state, level_db, np.float32(np.nan))
            edge_db = np.nextafter(threshold_db, np.float32(side))
            never = state.sum(0) == 0
            means_db.append(np.where(never, edge_db, scores.mean(within_db, axis=0)))
            quantiles_db.append(
                np.where(never[:, None], edge_db[:, None], estimates.quantiles(within_db.T, _LEVELS))
            )
        return cls(*training.once(chain), np.stack(means_db, 1), np.stack(quantiles_db, 1))

    def predict(self, past: Past) -> Forecast:
        p_busy, p_clear = chances(self.p_start, self.p_stop, past)
        free_db, busy_db = self.state_mean_db[past.channel].T[..., None]

        # Every free level lies below every busy one, so each decile is a quantile of one state.
        p_free, deciles = 1 - p_busy[..., None], scores.DECILES.astype(np.float32)
        rank = np.where(deciles <= p_free, deciles / p_free * 0.9999, 1 + (deciles - p_free) / (1 - p_free))
        table_db = self.state_quantiles_db[past.channel].reshape(len(past), 1, -1)
        deciles_db = np.take_along_axis(table_db, (rank * len(_LEVELS)).astype(int), -1)
        return Forecast(free_db + p_busy * (busy_db - free_db), deciles_db, p_busy, p_clear)

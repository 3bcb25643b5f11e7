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
    adjacent = (np.diff(training.slots.slot) == 1)[:, None]

    def leaving(state: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        left, stayed = ((state[:-1] & after[1:] & adjacent).sum(0) for after in (other, state))
        # A state that was hardly seen is a false alarm or a fade, and ends at once.
        unseen = np.where(state.sum(0) < 2, 0.5 * np.minimum(other.sum(0), 20), 0)
        return left + unseen, left + stayed + unseen

    def counted(level_db: np.ndarray, some: slice) -> tuple[np.ndarray, ...]:
        free, busy = level_db <= training.threshold_db[some], level_db > training.threshold_db[some]
        return *leaving(free, busy), *leaving(busy, free)

    starts, n_free, stops, n_busy = training.in_blocks(counted)
    return estimates.rates(starts, n_free), estimates.rates(stops, n_busy)


def chances(p_start: np.ndarray, p_stop: np.ndarray, past: Past) -> tuple[np.ndarray, np.ndarray]:
    """`p_busy` and `p_clear` of each channel's chain, over (example, step)."""
    start, stop = p_start[past.channel, None], p_stop[past.channel, None]
    duty, steps = start / (start + stop), np.arange(past.horizon)
    now = np.where(np.isnan(past.last_db), duty[:, 0], past.last_db > past.threshold_db)[:, None]
    p_busy = duty + (now - duty) * (1 - start - stop) ** (past.age[:, None] + 1 + steps)
    p_busy = p_busy.astype(np.float32).clip(1e-7, 1 - 1e-7)
    return p_busy, (1 - p_busy[:, :1]) * (1 - start) ** steps


def _states_db(level_db: np.ndarray, threshold_db: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the quantiles of each state. One that never came sits at the threshold."""
    ordered_db, threshold_db = np.sort(level_db.T), threshold_db[:, None]
    means_db, quantiles_db, first = [], [], 0
    for state, side in [(ordered_db <= threshold_db, -np.inf), (ordered_db > threshold_db, np.inf)]:
        count, edge_db = state.sum(1), np.nextafter(threshold_db, np.float32(side))
        mean_db = ordered_db.sum(1, dtype=float, where=state) / count.clip(1)
        means_db.append(np.where(count > 0, mean_db, edge_db[:, 0]))
        within_db = estimates.of_ordered(ordered_db, first, count, _LEVELS)
        quantiles_db.append(np.where(count[:, None] > 0, within_db, edge_db))
        first = count
    return np.stack(means_db, 1), np.stack(quantiles_db, 1)


@dataclass(frozen=True)
class Markov:
    p_start: np.ndarray  # (channel,): busy in the slot after a free one
    p_stop: np.ndarray  # (channel,): free in the slot after a busy one
    state_mean_db: np.ndarray  # (channel, state)
    state_quantiles_db: np.ndarray  # (channel, state, level)

    @classmethod
    def fit(cls, training: Training) -> Self:
        states_db = training.in_blocks(
            lambda level_db, some: _states_db(level_db, training.threshold_db[some])
        )
        return cls(*training.once(chain), *states_db)

    def predict(self, past: Past) -> Forecast:
        p_busy, p_clear = chances(self.p_start, self.p_stop, past)
        free_db, busy_db = self.state_mean_db[past.channel].T[..., None]

        # Every free level lies below every busy one, so each decile is a quantile of one state.
        p_free, deciles = 1 - p_busy[..., None], scores.DECILES.astype(np.float32)
        rank = np.where(deciles <= p_free, deciles / p_free * 0.9999, 1 + (deciles - p_free) / (1 - p_free))
        table_db = self.state_quantiles_db[past.channel].reshape(len(past), 1, -1)
        deciles_db = np.take_along_axis(table_db, (rank * len(_LEVELS)).astype(int), -1)
        return Forecast(free_db + p_busy * (busy_db - free_db), deciles_db, p_busy, p_clear)

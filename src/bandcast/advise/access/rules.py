"""The simple rules that bandcast's policy stands beside, each worked out for a whole log at once."""

from collections.abc import Callable

import numpy as np

from bandcast.advise.access.trace import Trace

Rule = Callable[[np.ndarray, int, np.random.Generator], Trace]  # takes (slot, channel) levels and the budget


def random_choice(excess_db: np.ndarray, budget: int, rng: np.random.Generator) -> Trace:
    """Senses nothing, and takes every channel for free."""
    nothing = np.zeros(excess_db.shape, bool)
    return Trace(rng.integers(excess_db.shape[1], size=len(excess_db)), nothing, nothing)


def quietest_last(excess_db: np.ndarray, budget: int, rng: np.random.Generator) -> Trace:
    """The lowest level when last sensed. Under a budget it senses the channels in turn."""
    sensed = _in_turn(excess_db, budget)
    last_db = _last_db(excess_db, sensed)
    return Trace(last_db.argmin(1), sensed, last_db > 0)


def quietest_on_average(excess_db: np.ndarray, budget: int, rng: np.random.Generator) -> Trace:
    """The lowest mean level so far. It expects a channel to be as it mostly was."""
    sensed = _in_turn(excess_db, budget)
    seen = sensed & ~np.isnan(excess_db)
    n_seen, mean_db = _sum_before(seen, np.int32), _sum_before(np.where(seen, excess_db, 0), float)
    mean_db[n_seen == 0] = np.inf
    mean_db /= n_seen.clip(1)
    return Trace(mean_db.argmin(1), sensed, 2 * _sum_before(seen & (excess_db > 0), np.int32) > n_seen)


def stay_until_busy(excess_db: np.ndarray, budget: int, rng: np.random.Generator) -> Trace:
    """Keeps its channel until that is busy, then takes the quietest. It always senses its own."""
    n_channels, own, turn = excess_db.shape[1], 0, 0
    channel, sensed = np.empty(len(excess_db), int), np.zeros(excess_db.shape, bool)
    last_db, ring = np.full(n_channels, np.inf), np.arange(2 * n_channels) % n_channels
    for slot, (now_db, asked, observed) in enumerate(
        zip(excess_db, sensed, ~np.isnan(excess_db), strict=True)
    ):
        if last_db[own] > 0:
            own = int(last_db.argmin())
        count = budget - ((own - turn) % n_channels >= budget)
        asked[ring[turn : turn + count]] = asked[own] = True
        channel[slot], turn = own, (turn + count) % n_channels
        np.copyto(last_db, now_db, where=asked & observed)
    return Trace(channel, sensed, _last_db(excess_db, sensed) > 0)


def oracle(excess_db: np.ndarray, budget: int, rng: np.random.Generator) -> Trace:
    """Knows the future. It takes the channel that stays free longest, which needs the fewest switches."""
    busy, free, slots = excess_db > 0, excess_db <= 0, np.arange(len(excess_db), dtype=np.int32)
    busy_at = np.minimum.accumulate(np.where(busy, slots[:, None], len(slots))[::-1])[::-1]
    channel, own = np.empty(len(slots), int), 0
    for slot, now in enumerate(free):
        if not now[own] and now.any():
            own = int((busy_at[slot] * now).argmax())
        channel[slot] = own
    return Trace(channel, np.ones(excess_db.shape, bool), busy)


RULES: dict[str, Rule] = {
    "random": random_choice,
    "quietest last": quietest_last,
    "quietest on average": quietest_on_average,
    "stay until busy": stay_until_busy,
}


def _in_turn(excess_db: np.ndarray, budget: int) -> np.ndarray:
    n_slots, n_channels = excess_db.shape
    sensed = np.zeros((n_slots, n_channels), bool)
    np.put_along_axis(sensed, np.arange(n_slots * budget).reshape(n_slots, budget) % n_channels, True, 1)
    return sensed


def _last_db(excess_db: np.ndarray, sensed: np.ndarray) -> np.ndarray:
    """Before each slot, each channel's level when it was last sensed; infinite if it never was."""
    levels_db = np.vstack([np.full_like(excess_db[:1], np.inf), excess_db[:-1]])
    row = np.arange(len(sensed), dtype=np.int32)[:, None] * np.roll(sensed & ~np.isnan(excess_db), 1, 0)
    return np.take_along_axis(levels_db, np.maximum.accumulate(row), 0)


def _sum_before(values: np.ndarray, dtype: type) -> np.ndarray:
    return np.cumulative_sum(values[:-1], axis=0, dtype=dtype, include_initial=True)

"""Recursions of a hidden Markov model of any order, over symbols; -1 is a slot that was not observed.

A history is the last `order` hidden states as one number in base `n_states`, with the newest as its lowest
digit. `move` is (history, next state, lane) and `emit` is (symbol, state, lane). A lane is one series with
its own model. Lanes come last, so that the processor's vectors work on several at once.
"""

import numpy as np
from numba import njit

from bandcast.jit import kernel


@njit
def _advance(belief: np.ndarray, move: np.ndarray, weight: np.ndarray, after: np.ndarray) -> None:
    """Fill `after` with `belief` one slot on, times the `weight` of each newest state."""
    n_histories, n_states, n_lanes = move.shape
    n_kept = n_histories // n_states
    for kept in range(n_kept):
        for state in range(n_states):
            later = kept * n_states + state
            for lane in range(n_lanes):
                after[later, lane] = belief[kept, lane] * move[kept, state, lane]
            for oldest in range(1, n_states):
                history = oldest * n_kept + kept
                for lane in range(n_lanes):
                    after[later, lane] += belief[history, lane] * move[history, state, lane]
            for lane in range(n_lanes):
                after[later, lane] *= weight[state, lane]


@njit
def _filter(
    symbols: np.ndarray, move: np.ndarray, emit: np.ndarray, beliefs: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The belief after the last slot, from a flat start.

    Fills `beliefs` (slot + 1, history, lane), and `weights` (slot, state, lane) with P(symbol | state) over
    P(symbol | earlier ones). If they are shorter, they are gone round.
    """
    n_histories, n_states, n_lanes = move.shape
    total = np.empty(n_lanes)
    beliefs[0] = 1 / n_histories
    for slot in range(len(symbols)):
        after, weight = beliefs[(slot + 1) % len(beliefs)], weights[slot % len(weights)]
        for lane in range(n_lanes):
            symbol, total[lane] = symbols[slot, lane], 0
            for state in range(n_states):
                weight[state, lane] = emit[symbol, state, lane] if symbol >= 0 else 1
        _advance(beliefs[slot % len(beliefs)], move, weight, after)
        for history in range(n_histories):
            for lane in range(n_lanes):
                total[lane] += after[history, lane]
        for lane in range(n_lanes):
            total[lane] = 1 / total[lane]
        for scaled in (after, weight):
            for row in range(len(scaled)):
                for lane in range(n_lanes):
                    scaled[row, lane] *= total[lane]
    return beliefs[len(symbols) % len(beliefs)]


@kernel(error_model="numpy")
def expected_counts(symbols: np.ndarray, move: np.ndarray, emit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Baum-Welch: how often each move and each emission happened. `symbols` is (slot, lane)."""
    n_histories, n_states, n_lanes = move.shape
    n_slots, n_kept = len(symbols), n_histories // n_states
    moves, emissions = np.zeros(move.shape), np.zeros(emit.shape)
    beliefs, weights = np.empty((n_slots + 1, n_histories, n_lanes)), np.empty((n_slots, n_states, n_lanes))
    _filter(symbols, move, emit, beliefs, weights)
    later, ahead = np.ones((n_histories, n_lanes)), np.empty((n_histories, n_lanes))
    p_state = np.zeros((n_states, n_lanes))
    for slot in range(n_slots - 1, -1, -1):
        for history in range(n_histories):
            state = history % n_states
            for lane in range(n_lanes):
                p_state[state, lane] += beliefs[slot + 1, history, lane] * later[history, lane]
            for lane in range(n_lanes):
                ahead[history, lane] = later[history, lane] * weights[slot, state, lane]
                later[history, lane] = 0
        for lane in range(n_lanes):
            for state in range(n_states):
                if symbols[slot, lane] >= 0:
                    emissions[symbols[slot, lane], state, lane] += p_state[state, lane]
                p_state[state, lane] = 0
        for history in range(n_histories):
            for state in range(n_states):
                following = history % n_kept * n_states + state
                for lane in range(n_lanes):
                    moves[history, state, lane] += beliefs[slot, history, lane] * ahead[following, lane]
                for lane in range(n_lanes):
                    later[history, lane] += move[history, state, lane] * ahead[following, lane]
    return moves * move, emissions


@kernel(error_model="numpy")
def states_ahead(
    symbols: np.ndarray, move: np.ndarray, emit: np.ndarray, free: np.ndarray, horizon: int
) -> tuple[np.ndarray, np.ndarray]:
    """P(state) over (step, state, lane), and the chance of being free at every step up to each.

    `free` is (state, lane): the chance that a state emits a free level.
    """
    n_histories, n_states, n_lanes = move.shape
    p_state, p_clear = np.zeros((horizon, n_states, n_lanes)), np.zeros((horizon, n_lanes))
    belief = _filter(
        symbols, move, emit, np.empty((2, n_histories, n_lanes)), np.empty((1, n_states, n_lanes))
    )
    clear, after, ones = belief.copy(), belief.copy(), np.ones((n_states, n_lanes))
    for step in range(horizon):
        _advance(belief, move, ones, after)
        belief, after = after, belief
        _advance(clear, move, free, after)
        clear, after = after, clear
        for history in range(n_histories):
            for lane in range(n_lanes):
                p_state[step, history % n_states, lane] += belief[history, lane]
                p_clear[step, lane] += clear[history, lane]
    return p_state, p_clear

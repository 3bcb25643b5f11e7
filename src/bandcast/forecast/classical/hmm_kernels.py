"""Recursions of a hidden Markov model of any order, over symbols; -1 is a slot that was not observed.

A history is the last `order` hidden states as one number in base `n_states`, with the newest as its lowest
digit. `move` is (history, next state) and `emit` is (symbol, state).
"""

import numpy as np
from numba import njit

from bandcast.jit import kernel


@njit(inline="always")
def _advance(belief: np.ndarray, move: np.ndarray, after: np.ndarray) -> None:
    n_histories, n_states = move.shape
    n_kept = n_histories // n_states
    for kept in range(n_kept):
        for state in range(n_states):
            total = 0.0
            for history in range(kept, n_histories, n_kept):
                total += belief[history] * move[history, state]
            after[kept * n_states + state] = total


@kernel()
def forward(symbols: np.ndarray, move: np.ndarray, emit: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """Fill `beliefs` (slot + 1, history), from a flat start. Returns P(symbol | earlier ones)."""
    n_histories, n_states = move.shape
    chance = np.ones(len(symbols))
    for history in range(n_histories):
        beliefs[0, history] = 1 / n_histories
    for slot, symbol in enumerate(symbols):
        after = beliefs[slot + 1]
        _advance(beliefs[slot], move, after)
        if symbol >= 0:
            total = 0.0
            for first in range(0, n_histories, n_states):
                for state in range(n_states):
                    after[first + state] *= emit[symbol, state]
                    total += after[first + state]
            chance[slot] = total
            for history in range(n_histories):
                after[history] *= 1 / total
    return chance


@kernel()
def expected_counts(symbols: np.ndarray, move: np.ndarray, emit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Baum-Welch: how often each move and each emission happened. All arrays lead with the channel."""
    n_channels, n_histories, n_states = move.shape
    n_slots, n_kept = symbols.shape[1], n_histories // n_states
    moves, emissions = np.zeros(move.shape), np.zeros(emit.shape)
    beliefs, ahead = np.empty((n_slots + 1, n_histories)), np.empty(n_histories)
    for channel in range(n_channels):
        chance = forward(symbols[channel], move[channel], emit[channel], beliefs)
        later = np.ones(n_histories)
        for slot in range(n_slots - 1, -1, -1):
            symbol, scale = symbols[channel, slot], 1 / chance[slot]
            for first in range(0, n_histories, n_states):
                for state in range(n_states):
                    history = first + state
                    ahead[history] = later[history]
                    if symbol >= 0:
                        emissions[channel, symbol, state] += beliefs[slot + 1, history] * later[history]
                        ahead[history] *= emit[channel, symbol, state] * scale
            for kept in range(n_kept):
                for history in range(kept, n_histories, n_kept):
                    total = 0.0
                    for state in range(n_states):
                        way = move[channel, history, state] * ahead[kept * n_states + state]
                        moves[channel, history, state] += beliefs[slot, history] * way
                        total += way
                    later[history] = total
    return moves, emissions


@kernel()
def states_ahead(
    symbols: np.ndarray,
    channel: np.ndarray,
    move: np.ndarray,
    emit: np.ndarray,
    free: np.ndarray,
    horizon: int,
) -> tuple[np.ndarray, np.ndarray]:
    """For each example: P(state) at each step, and the chance of being free at every step up to it.

    `free` is (channel, state): the chance that a state emits a free level.
    """
    _, n_histories, n_states = move.shape
    p_state, p_clear = np.zeros((len(channel), horizon, n_states)), np.zeros((len(channel), horizon))
    beliefs, after = np.empty((symbols.shape[1] + 1, n_histories)), np.empty(n_histories)
    for example, own in enumerate(channel):
        forward(symbols[example], move[own], emit[own], beliefs)
        belief, clear = beliefs[-1].copy(), beliefs[-1].copy()
        for step in range(horizon):
            _advance(belief, move[own], after)
            belief, after = after, belief
            _advance(clear, move[own], after)
            for history in range(n_histories):
                clear[history] = after[history] * free[own, history % n_states]
                p_state[example, step, history % n_states] += belief[history]
                p_clear[example, step] += clear[history]
    return p_state, p_clear

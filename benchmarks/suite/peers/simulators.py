"""Chaotic maps, as plain loops."""

import math

import numpy as np


def chaotic(scale):
    """A Python loop."""
    state = 0.3
    return np.array([state := 3.9 * state * (1 - state) for _ in range(5000 * scale)])


def lyapunov():
    """A Python loop of 100,000 steps."""
    state, total = 0.3, 0.0
    for _ in range(100_000):
        state = 3.9 * state * (1 - state)
        total += math.log(abs(3.9 * (1 - 2 * state)))
    return total / 100_000

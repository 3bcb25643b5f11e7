"""Sharpen a map until it has an orbit that passes through every channel that was heard.

A regression on the channels' middles errs by a tenth of a channel, which a filter cannot afford. Few maps
have such an orbit, so Gauss-Newton steps on the orbit and the map together do much better. A logarithmic
barrier keeps each state in its channel, and a step that will not fit, as at a wrong hop, lets go.
"""

import numpy as np
from scipy import linalg

from bandcast.hops.chaos.curve import Shape

_SLACKS = 0.2, 0.002  # how far a step of the orbit may miss in the first and the last turn, in channels
_NUDGE = 1e-4


def sharpened(
    shape: Shape, weights: np.ndarray, middles: np.ndarray, slots: np.ndarray, turns: int
) -> np.ndarray:
    """Better weights, from the middle of the channel of each hop."""
    back = 2 if shape.memory else 1
    linked = slots[2:] - slots[2 - back : -back] == back
    off = np.zeros(len(middles))
    for slack in np.geomspace(*_SLACKS, turns):
        x = middles + off
        basis = shape.basis(x[1:-1], x[:-2])
        mapped = basis @ weights
        # How the miss of each step changes with its three states, the oldest first.
        slopes = [
            (mapped - shape.basis(x[1:-1], x[:-2] + _NUDGE) @ weights) / _NUDGE if back > 1 else 0 * mapped,
            (mapped - shape.basis(x[1:-1] + _NUDGE, x[:-2]) @ weights) / _NUDGE,
            np.ones(len(mapped)),
        ]
        slopes = [slope.clip(-100, 100) * linked for slope in slopes]
        miss, basis = (x[2:] - mapped) * linked, basis * linked[:, None]
        room = 0.25 - off**2
        give = room**2 / (0.5 + 2 * off**2)  # one over the barrier's curvature
        inward = -2 * off / room * give
        covariance = _bands(slopes, give)
        covariance[0] += slack**2 + miss**4 + miss**2 / 100
        expected = miss + sum(slope * _from(inward, k) for k, slope in enumerate(slopes))
        solved = linalg.solveh_banded(covariance, np.column_stack([basis, expected]), lower=True)
        normal = basis.T @ solved
        change = np.linalg.solve(normal[:, :-1] + 1e-6 * np.eye(len(weights)), normal[:, -1])
        weights, pull = weights + change, solved[:, -1] - solved[:, :-1] @ change
        move = inward.copy()
        for k, slope in enumerate(slopes):
            _from(move, k)[:] -= _from(give, k) * slope * pull
        off += move.clip(-0.8 * (0.5 + off), 0.8 * (0.5 - off))
        off = off.clip(-0.4999, 0.4999)
    return weights


def _from(values: np.ndarray, k: int) -> np.ndarray:
    """Of each step's three states, the k-th."""
    return values[k : len(values) - 2 + k]


def _bands(slopes: list[np.ndarray], give: np.ndarray) -> np.ndarray:
    """The lower bands of J·diag(give)·Jᵀ: neighbouring steps share states."""
    count = len(slopes[0])
    bands = np.zeros((3, count))
    for apart in range(3):
        for k in range(apart, 3):
            older = slopes[k] * _from(give, k)
            bands[apart, : count - apart] += older[: count - apart] * slopes[k - apart][apart:]
    return bands

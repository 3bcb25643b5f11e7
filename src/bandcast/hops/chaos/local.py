"""A plane through the nearest earlier states. It follows the kinks and jumps of tent and shift maps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from bandcast.hops.chaos.delay import DelayMap
from bandcast.learn.settings import Setting

_DIMS = 1, 2, 3, 4, 6, 8
_MOST_TRIED = 1000
_FLAT = 1e-9  # a scaled miss that rounding explains


@dataclass(frozen=True, eq=False)
class Local(DelayMap):
    MOST_DIMS: ClassVar = _DIMS[-1]
    SETTINGS: ClassVar = {"dims": Setting(0, 0, 0, most=32), "neighbours": Setting(0, 0, 0, most=200)}

    neighbours: int
    states: np.ndarray
    following: np.ndarray
    piecewise: bool = False  # whether the map is made of exact planes

    @classmethod
    def search(cls, x: np.ndarray, y: np.ndarray, dims: float = 0, neighbours: float = 0, **_: float) -> dict:
        cut, least = max(int(0.75 * len(y)), len(y) - _MOST_TRIED), np.inf
        for d in [int(dims)] if dims else [d for d in _DIMS if d <= x.shape[1]]:
            counts = [int(neighbours)] if neighbours else [2 * d + 2, 5 * d + 5, 12 * d + 12]
            nearest = _nearest(KDTree(x[:cut, :d]), x[cut:, :d], counts[-1])
            for count in counts:
                rows = nearest[:, :count]
                misses = np.abs(_Planes.through(x[rows, :d], y[rows]).near(x[cut:, :d]) - y[cut:])
                # The mean miss, not its square: one state astride a jump must not decide.
                if misses.mean() < 0.95 * least:
                    least, best = misses.mean(), {"dims": d, "neighbours": count}
                if np.quantile(misses, 0.9) < _FLAT and len(np.unique(y)) > len(y) / 2:
                    return {"dims": d, "neighbours": count, "piecewise": True}
        return best

    @classmethod
    def learn(cls, x: np.ndarray, y: np.ndarray, **settings: Any) -> dict[str, Any]:
        return {**settings, "states": x, "following": y}

    def step(self, x: np.ndarray) -> np.ndarray:
        rows = _nearest(self._tree, x, int(self.neighbours))
        planes = self._planes(rows)
        if not self.piecewise:
            return planes.near(x)
        flat = planes.worst_miss < _FLAT
        guess = np.where(flat, planes.at(x), planes.near(x))
        if not flat.all():
            guess[~flat] = self._beside_edge(x[~flat], rows[~flat], guess[~flat])
        return guess

    def _beside_edge(self, x: np.ndarray, rows: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """The plane on the nearest state's side, unless that of another side crosses it on the way to `x`."""
        nearest, axes = self.states[rows[:, 0]], np.eye(x.shape[1])
        reach = 2 * np.linalg.norm(self.states[rows[:, -1]] - x, axis=1, keepdims=True)
        sides = [
            self._planes(_nearest(self._tree, x + reach * way, rows.shape[1])) for way in (*axes, *-axes)
        ]
        flat = np.array([side.worst_miss < _FLAT for side in sides])
        here = np.array([side.at(x) for side in sides])
        off = np.array([side.at(nearest) for side in sides]) - self.following[rows[:, 0]]
        own, each = flat & (np.abs(off) < _FLAT), np.arange(len(x))
        guess = np.where(own.any(axis=0), here[own.argmax(axis=0), each], guess)
        crosses = flat & ~own & own.any(axis=0) & (off * (here - guess) < 0)
        return np.where(crosses.any(axis=0), here[crosses.argmax(axis=0), each], guess)

    def _planes(self, rows: np.ndarray) -> "_Planes":
        return _Planes.through(self.states[rows], self.following[rows])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.states)


def _nearest(tree: KDTree, x: np.ndarray, count: int) -> np.ndarray:
    return tree.query(x, min(count, tree.n))[1].reshape(len(x), -1)


class _Planes(NamedTuple):
    """One for each example, by least squares."""

    centre: np.ndarray
    level: np.ndarray
    slope: np.ndarray
    span: np.ndarray  # of the values that it was fitted to
    worst_miss: np.ndarray

    @classmethod
    def through(cls, states: np.ndarray, following: np.ndarray) -> Self:
        """From (example, neighbour) points."""
        centre, level = states.mean(axis=1), following.mean(axis=1)
        off, rise = states - centre[:, None], (following - level[:, None])[..., None]
        gram = off.mT @ off
        ridge = 1e-9 * np.trace(gram, axis1=1, axis2=2) + 1e-24
        slope = np.linalg.solve(gram + ridge[:, None, None] * np.eye(states.shape[2]), off.mT @ rise)
        worst_miss = np.abs(off @ slope - rise).max(axis=(1, 2))
        return cls(centre, level, slope[..., 0], np.ptp(following, axis=1), worst_miss)

    def at(self, x: np.ndarray) -> np.ndarray:
        return self.level + ((x - self.centre) * self.slope).sum(axis=1)

    def near(self, x: np.ndarray) -> np.ndarray:
        """The same, but not far outside its values: a plane through noisy points may be steep."""
        return self.at(x).clip(self.level - 2 * self.span, self.level + 2 * self.span)

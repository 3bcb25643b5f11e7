"""A plane through the nearest earlier states. It follows the kinks and jumps of tent and shift maps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.spatial import KDTree

from bandcast.hops.exact.delay import DelayMap
from bandcast.learn.settings import Setting

_DIMS = 1, 2, 3, 4, 6, 8
_MOST_TRIED = 1000


@dataclass(frozen=True, eq=False)
class Local(DelayMap):
    MOST_DIMS: ClassVar = _DIMS[-1]
    SETTINGS: ClassVar = {"dims": Setting(0, 0, 0, most=32), "neighbours": Setting(0, 0, 0, most=200)}

    neighbours: int
    states: np.ndarray
    following: np.ndarray

    @classmethod
    def search(cls, x: np.ndarray, y: np.ndarray, dims: float = 0, neighbours: float = 0, **_: float) -> dict:
        cut, least = max(int(0.75 * len(y)), len(y) - _MOST_TRIED), np.inf
        for d in [int(dims)] if dims else [d for d in _DIMS if d <= x.shape[1]]:
            counts = [int(neighbours)] if neighbours else [2 * d + 2, 5 * d + 5, 12 * d + 12]
            nearest = _nearest(KDTree(x[:cut, :d]), x[cut:, :d], counts[-1])
            for count in counts:
                rows = nearest[:, :count]
                misses = np.abs(_plane(x[rows, :d], y[rows], x[cut:, :d]) - y[cut:])
                # The mean miss, not its square: one state astride a jump must not decide.
                if misses.mean() < 0.95 * least:
                    least, best = misses.mean(), {"dims": d, "neighbours": count}
        return best

    @classmethod
    def learn(cls, x: np.ndarray, y: np.ndarray, **settings: Any) -> dict[str, Any]:
        return {**settings, "states": x, "following": y}

    def step(self, x: np.ndarray) -> np.ndarray:
        rows = _nearest(self._tree, x, int(self.neighbours))
        return _plane(self.states[rows], self.following[rows], x)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.states)


def _nearest(tree: KDTree, x: np.ndarray, count: int) -> np.ndarray:
    return tree.query(x, min(count, tree.n))[1].reshape(len(x), -1)


def _plane(states: np.ndarray, following: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The least-squares plane through (example, neighbour) points, at `x`."""
    centre, level = states.mean(axis=1), following.mean(axis=1)
    off = (states - centre[:, None]).transpose(0, 2, 1)
    gram = off @ off.transpose(0, 2, 1)
    ridge = 1e-9 * np.trace(gram, axis1=1, axis2=2) + 1e-24
    gram += ridge[:, None, None] * np.eye(x.shape[1])
    slope = np.linalg.solve(gram, off @ (following - level[:, None])[..., None])[..., 0]
    reach = 2 * np.ptp(following, axis=1)
    return level + ((x - centre) * slope).sum(axis=1).clip(-reach, reach)

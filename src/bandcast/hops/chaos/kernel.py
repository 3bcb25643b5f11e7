"""Kernel ridge regression on a delay embedding, for smooth dynamics that no small polynomial follows.

The centres are spread as far apart as they can be, so rare states get their own. The settings are chosen one
at a time, by the leave-one-out error.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import linalg

from bandcast.hops.chaos.delay import DelayMap
from bandcast.learn.settings import Setting

_CHOICES: dict[str, list[float]] = {
    "dims": [1, 2, 3, 4, 6, 8, 12, 16, 24],
    "length": [0.125, 0.25, 0.5, 1, 2, 4, 8, 16],
    "bend": [-0.75, 0, 3, 10, 30],  # stretches the low values, or the high ones
    "fade": [1, 0.5, 0.25, 0.1],  # the weight of the oldest value
}
_RIDGES = 10.0 ** np.arange(-11, 3)
_SEARCH_CENTRES, _CENTRES = 300, 1000
_MOST_ROWS = 8000
_HOPELESS = 0.95  # of the variance left


@dataclass(frozen=True, eq=False)
class Kernel(DelayMap):
    MOST_DIMS: ClassVar = 24
    SETTINGS: ClassVar = {"dims": Setting(0, 0, 0, most=64)}  # 0 searches

    length: float
    bend: float
    fade: float
    centres: np.ndarray
    weights: np.ndarray
    level: float

    @classmethod
    def search(cls, x: np.ndarray, y: np.ndarray, dims: float = 0, **_: float) -> dict:
        x, y = x[-_MOST_ROWS:], y[-_MOST_ROWS:] - y[-_MOST_ROWS:].mean()
        choices = _CHOICES | {"dims": [dims] if dims else [d for d in _CHOICES["dims"] if d <= x.shape[1]]}
        tried: dict[tuple, tuple[float, float]] = {}

        def error(at: dict[str, Any]) -> float:
            if (key := tuple(at.values())) not in tried:
                states = _states(x[:, : int(at["dims"])], at["length"], at["bend"], at["fade"])
                tried[key] = _left_out(states, y)
            return tried[key][0]

        starts = [{"dims": choices["dims"][:k][-1], "length": 2, "bend": 0, "fade": 0.5} for k in (2, 6)]
        best = min(starts, key=error)
        for name in [*choices, "dims", "length"] if error(best) < _HOPELESS * y.var() else []:
            for direction in (1, -1):
                while 0 <= (place := choices[name].index(best[name]) + direction) < len(choices[name]):
                    if error(trial := best | {name: choices[name][place]}) >= 0.98 * error(best):
                        break
                    best = trial
        return best | {"dims": int(best["dims"]), "ridge": tried[tuple(best.values())][1]}

    @classmethod
    def learn(cls, x: np.ndarray, y: np.ndarray, **settings: Any) -> dict[str, Any]:
        ridge = settings.pop("ridge")
        states = _states(x, **settings)
        centres, whiten, features = _features(states, _CENTRES if ridge < 10 else _SEARCH_CENTRES)
        gram = features.T @ features + ridge * np.eye(len(centres))
        weights = whiten @ np.linalg.solve(gram, features.T @ (y - y.mean()))
        return {**settings, "centres": centres, "weights": weights, "level": y.mean()}

    def step(self, x: np.ndarray) -> np.ndarray:
        states = _states(x, self.length, self.bend, self.fade)
        return self.level + _matern(states, self.centres) @ self.weights


def _states(x: np.ndarray, length: float, bend: float, fade: float) -> np.ndarray:
    if bend:
        x = 2 * np.log1p(bend * ((x + 1) / 2).clip(0, 1.1)) / np.log1p(bend) - 1
    return x * fade ** np.linspace(0, 1, x.shape[1]) / length


def _matern(states: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Of order 5/2."""
    squares = (states**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * states @ centres.T
    reach = np.sqrt(5 * np.maximum(squares, 0))
    return (1 + reach + squares * (5 / 3)) * np.exp(-reach)


def _features(states: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centres, and the kernel at them in a basis where the ridge penalty is a plain sum of squares."""
    norms, away, rows = (states**2).sum(axis=1), np.full(len(states), np.inf), [0]
    while len(rows) < count:
        np.minimum(away, norms + norms[rows[-1]] - 2 * (states @ states[rows[-1]]), out=away)
        if away.max() < 1e-12:
            break
        rows.append(int(away.argmax()))
    centres = states[rows]
    upper = linalg.cholesky(_matern(centres, centres) + 1e-11 * np.eye(len(rows)))
    whiten = linalg.solve_triangular(upper, np.eye(len(rows)))
    return centres, whiten, linalg.blas.dtrmm(1.0, whiten, _matern(centres, states).T, side=1)


def _left_out(states: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The least leave-one-out error, and the ridge that gives it."""
    features = _features(states, _SEARCH_CENTRES)[2]
    power, axes = np.linalg.eigh(features.T @ features)
    features = features @ axes
    gain = 1 / (np.maximum(power, 0)[:, None] + _RIDGES)
    misses = y[:, None] - features @ (gain * (y @ features)[:, None])
    # Where a point decides its own fit, both parts are only rounding, and must not pass for a small error.
    errors = np.mean(((np.abs(misses) + 1e-10) / np.maximum(1 - features**2 @ gain, 1e-12)) ** 2, axis=0)
    return float(errors.min()), float(_RIDGES[errors.argmin()])

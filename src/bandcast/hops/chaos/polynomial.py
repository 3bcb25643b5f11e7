"""A polynomial of the last few values. It is exact for the logistic, Hénon and Chebyshev maps."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from math import comb
from typing import Any, ClassVar

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from bandcast.errors import BandcastError
from bandcast.hops.chaos.delay import DelayMap
from bandcast.learn.settings import Setting

_DEGREES = 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20
_MOST_TERMS, _MOST_TERMS_ASKED = 130, 1000
_MOST_ROWS = 4000
_EXACT = 1e-27  # a mean square error that rounding explains
_MOST_TERMS_TRIMMED, _LEAST_KEPT = 30, 0.8


@dataclass(frozen=True, eq=False)
class Polynomial(DelayMap):
    MOST_DIMS: ClassVar = 6
    SETTINGS: ClassVar = {"dims": Setting(0, 0, 0, most=6), "degree": Setting(0, 0, 0, most=20)}  # 0 searches

    degree: int
    weights: np.ndarray

    @classmethod
    def search(cls, x: np.ndarray, y: np.ndarray, dims: float = 0, degree: float = 0, **_: float) -> dict:
        x, y = x[-_MOST_ROWS:], y[-_MOST_ROWS:]
        shapes = product(
            [int(dims)] if dims else range(1, x.shape[1] + 1), [int(degree)] if degree else _DEGREES
        )
        by_size = sorted((comb(d + k, k), d, k) for d, k in shapes)
        if by_size[0][0] > _MOST_TERMS_ASKED:
            raise BandcastError(f"That polynomial has {by_size[0][0]:,} terms; lower dims or degree.")
        cut, least = max(int(0.75 * len(y)), 1), np.inf
        for terms, d, k in by_size:
            if least < np.inf and (terms > min(_MOST_TERMS, cut / 2) or least < _EXACT):
                break
            basis = _basis(x[:, :d], k)
            weights, trimmed = _fitted(basis[:cut], y[:cut])
            error = (np.median if trimmed else np.mean)((basis[cut:] @ weights - y[cut:]) ** 2)
            if error < 0.95 * least:  # more terms must earn their place
                least, best = error, {"dims": d, "degree": k}
        return best

    @classmethod
    def learn(cls, x: np.ndarray, y: np.ndarray, **settings: Any) -> dict[str, Any]:
        return {**settings, "weights": _fitted(_basis(x, settings["degree"]), y)[0]}

    def step(self, x: np.ndarray) -> np.ndarray:
        return _basis(x, int(self.degree)) @ self.weights


@cache
def _powers(dims: int, degree: int) -> np.ndarray:
    """(term, dim): every way to share at most `degree` among the dimensions."""
    if not dims:
        return np.zeros((1, 0), int)
    return np.array([(own, *rest) for own in range(degree + 1) for rest in _powers(dims - 1, degree - own)])


def _basis(x: np.ndarray, degree: int) -> np.ndarray:
    """Products of Chebyshev polynomials, which stay well conditioned at high degrees."""
    dims = x.shape[1]
    return chebvander(x, degree)[:, np.arange(dims), _powers(dims, degree)].prod(axis=-1)


def _fitted(basis: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, bool]:
    """The weights, and whether strays were left out: only if the rest then fit a thousand times better."""
    plain = weights = _solved(basis, y)
    first = usual = np.median(misses := np.abs(basis @ weights - y))
    while basis.shape[1] <= _MOST_TERMS_TRIMMED and _LEAST_KEPT < (kept := misses < 8 * usual).mean() < 1:
        weights, before = _solved(basis[kept], y[kept]), usual
        if (usual := np.median(misses := np.abs(basis @ weights - y))) > 0.7 * before:
            break
    return (weights, True) if usual < 1e-3 * first else (plain, False)


def _solved(basis: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(basis, y, rcond=1e-12)[0]

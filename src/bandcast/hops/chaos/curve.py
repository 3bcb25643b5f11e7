"""The likely forms of the map behind quantised hops, x[n] = f(x[n-1], x[n-2]), from the channels' middles.

Positions run from 0 to `cells`, and channel k holds those from k to k + 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

FINE = 256  # table entries in a channel
_DEGREES = 1, 2, 3, 4, 5, 6, 8, 10, 13, 16
_KNOTTED_DEGREES = (1, 2, 6), (1,), ()  # for each memory
_MOST_KNOTS, _KNOT_PLACES = 12, 512
_COARSE = 24
_WORSE = 1.5  # times the least mean square error
_PRICE = 3  # of a term, as a multiple of the Bayesian criterion's: rounding errors are not independent


class Shape(NamedTuple):
    cells: int
    degree: int
    memory: int  # 0: none; 1: a multiple of the older value; 2: also its square, and products with the latest
    knots: tuple[float, ...] = ()  # where the curve may kink and jump

    def basis(self, x: np.ndarray, older: np.ndarray, width: float = 0) -> np.ndarray:
        """(point, term), with the kinks and jumps averaged over `width`."""
        scaled, older = 2 * x / self.cells - 1, 2 * older[:, None] / self.cells - 1
        columns = [chebvander(scaled, self.degree), *_pieces(x, self.knots, width) / self.cells]
        if self.memory:
            columns.append(older * chebvander(scaled, 2 * self.memory - 2))
        return np.hstack([*columns, older**2] if self.memory == 2 else columns)

    def table(self, weights: np.ndarray) -> np.ndarray:
        """(power of the older value, scaled to ±1; fine position of the latest)."""
        x = (np.arange(self.cells * FINE) + 0.5) / FINE
        older = np.linspace(-1, 1, self.memory + 1)
        curves = [self.basis(x, np.full(len(x), self.cells * (each + 1) / 2)) @ weights for each in older]
        return np.linalg.solve(np.vander(older, increasing=True), curves).astype(np.float32)


def shapes(x: np.ndarray, older: np.ndarray, y: np.ndarray, cells: int) -> list[tuple[Shape, np.ndarray]]:
    """Smooth and piecewise forms, with and without memory, and their weights. `older` may be NaN."""
    common = _common(x, y, cells)
    found: dict[Shape, np.ndarray] = {}
    for memory in (0, 1, 2):
        rows = common & ~np.isnan(older) if memory else common
        if memory and rows.sum() <= 40:
            break
        points = _Points(x[rows], np.nan_to_num(older[rows]), y[rows])
        smooth = min((Shape(cells, degree, memory) for degree in _DEGREES), key=points.cost)
        # High degrees also fit the bias of the middles, so the low ones get their chance too.
        lower = [Shape(cells, degree, 0) for degree in (2, 3, 4, 6) if degree < smooth.degree and not memory]
        knotted = [points.knotted(Shape(cells, degree, memory)) for degree in _KNOTTED_DEGREES[memory]]
        # Sharpening is slow, so more memory must fit better than less, and no form may fit far worse.
        to_beat = min(map(points.cost, found), default=np.inf)
        costs = {shape: points.cost(shape) for shape in [*lower, smooth, *knotted]}
        most = min(to_beat, min(costs.values()) + rows.sum() * np.log(_WORSE))
        found |= {shape: points.weights(shape) for shape, cost in costs.items() if cost <= most}
    return list(found.items())


def solved(basis: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.linalg.solve(basis.T @ basis + 1e-9 * np.eye(basis.shape[1]), y @ basis)


def _common(x: np.ndarray, y: np.ndarray, cells: int) -> np.ndarray:
    """Pairs that are not strays, on a coarse grid: a wrong hop lies far from the curve."""
    column, row = ((each * min(_COARSE / cells, 1)).astype(int) for each in (x, y))
    cell = column * _COARSE + row
    return np.bincount(cell)[cell] >= 0.03 * np.bincount(column)[column]


def _pieces(x: np.ndarray, knots: Sequence[float] | np.ndarray, width: float) -> np.ndarray:
    """(step or ramp, point, knot), as means over `width` around each x."""
    beyond = x[:, None] - np.asarray(knots, float)
    step = (beyond / width + 0.5).clip(0, 1) if width else 1.0 * (beyond > 0)
    return np.array([step, np.where(step < 1, step**2 * width / 2, beyond)])


class _Points(NamedTuple):
    x: np.ndarray
    older: np.ndarray
    y: np.ndarray

    def cost(self, shape: Shape) -> float:
        basis, count = shape.basis(self.x, self.older, 1), len(self.y)
        error = np.mean((self.y - basis @ solved(basis, self.y)) ** 2) + 1e-3
        terms = basis.shape[1] + len(shape.knots)
        return count * np.log(error) + _PRICE * terms * np.log(count) + 1e9 * (3 * terms > count)

    def weights(self, shape: Shape) -> np.ndarray:
        basis, kept = shape.basis(self.x, self.older, 1), np.ones(len(self.y), bool)
        for _ in range(3):
            weights = solved(basis[kept], self.y[kept])
            misses = np.abs(self.y - basis @ weights)
            kept = misses <= max(8 * np.median(misses), 2)
        return weights

    def knotted(self, shape: Shape) -> Shape:
        """Add the knot that helps most, for as long as one does, and move the earlier ones to suit."""
        places = np.linspace(0, shape.cells, min(8 * shape.cells, _KNOT_PLACES) + 1)[1:-1]
        pairs = _pieces(np.arange(shape.cells) + 0.5, places, 1)
        least = self.cost(shape)
        for _ in range(_MOST_KNOTS):
            trial = shape
            for turn in range(2 * len(shape.knots) + 2):
                others = trial._replace(knots=trial.knots[turn > 0 :])
                trial = others._replace(knots=(*others.knots, places[self._best_knot(others, pairs)]))
            if (cost := self.cost(trial)) >= least:
                break
            shape, least = trial, cost
        return shape

    def _best_knot(self, shape: Shape, pairs: np.ndarray) -> int:
        """The place whose step and ramp explain most of what `shape` leaves. Sums by channel are quick."""
        basis, cell = shape.basis(self.x, self.older, 1), self.x.astype(int)
        inverse = np.linalg.pinv(basis.T @ basis, hermitian=True)
        misses = self.y - basis @ (inverse @ (self.y @ basis))
        shared = np.array([np.bincount(cell, column, shape.cells) for column in basis.T]) @ pairs
        gram = np.einsum("acp,bcp->pab", pairs * np.bincount(cell, None, shape.cells)[:, None], pairs)
        gram -= np.einsum("atp,btp->pab", inverse @ shared, shared)
        pull = (np.bincount(cell, misses, shape.cells) @ pairs).T[..., None]
        return int((pull * np.linalg.solve(gram + 1e-3 * np.eye(2), pull)).sum(axis=(1, 2)).argmax())

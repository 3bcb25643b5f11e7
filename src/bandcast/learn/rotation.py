"""The principal axes of each weight matrix's gradients, along which Adam converges much further.

Adam scales each weight alone, and so crawls where inputs are correlated. Turning the gradient first undoes
that. The method is known as SOAP.
"""

from typing import Any

import jax
import numpy as np

from bandcast.learn import compiled
from bandcast.learn.compiled import Layout

Sides = dict[int, tuple[Any, Any]]  # by a matrix's place in the layout: one square for rows, one for columns

_LONGEST_SIDE = 256  # beyond this, turning costs more than it saves
_MEMORY = 0.99


def start(layout: Layout) -> Sides:
    """The scatter of no gradients."""
    return {
        place: (np.zeros((shape[0],) * 2, np.float32), np.zeros((shape[1],) * 2, np.float32))
        for place, shape in enumerate(layout[1])
        if len(shape) == 2 and max(shape) <= _LONGEST_SIDE
    }


def gather(scatter: Sides, gradient: Any, layout: Layout) -> Sides:
    parts = _parts(gradient, layout) if scatter else []
    return {
        i: (_MEMORY * rows + parts[i] @ parts[i].T, _MEMORY * columns + parts[i].T @ parts[i])
        for i, (rows, columns) in scatter.items()
    }


def principal(scatter: Sides) -> Sides:
    return jax.tree.map(lambda square: np.linalg.eigh(square.astype(float))[1].astype(np.float32), scatter)


def turned(vector: Any, layout: Layout, axes: Sides, *, back: bool = False) -> Any:
    """A vector of all weights along `axes`, or `back` from them."""
    if not axes:
        return vector
    parts = _parts(vector, layout)
    for i, (rows, columns) in axes.items():
        parts[i] = rows @ parts[i] @ columns.T if back else rows.T @ parts[i] @ columns
    return vector.__array_namespace__().concatenate([part.ravel() for part in parts])


def _parts(vector: Any, layout: Layout) -> list[Any]:
    return jax.tree.leaves(compiled.unflatten(vector, layout))

"""Lattice reduction (Lenstra, Lenstra and Lovász), which finds short whole-number relations."""

import numpy as np

from bandcast.jit import kernel

_LOVASZ = 0.99


def reduced(basis: np.ndarray) -> np.ndarray:
    """Short, nearly orthogonal rows that span the same lattice as the rows of `basis`."""
    basis = basis.astype(float)
    _reduce(basis, np.ascontiguousarray(np.linalg.qr(basis.T).R.T))
    return basis


@kernel()
def _reduce(basis: np.ndarray, lower: np.ndarray) -> None:
    """`lower` is the basis in axes that make it triangular. A rotation restores that after each swap."""
    size, k, turns = len(basis), 1, 0
    while k < size and turns < 200 * size * size:  # rounding could otherwise make it cycle
        turns += 1
        for j in range(k - 1, -1, -1):
            times = np.rint(lower[k, j] / lower[j, j])
            if times != 0:
                for i in range(j + 1):
                    lower[k, i] -= times * lower[j, i]
                for i in range(size):
                    basis[k, i] -= times * basis[j, i]
        length = np.hypot(lower[k, k - 1], lower[k, k])
        if length**2 >= _LOVASZ * lower[k - 1, k - 1] ** 2:
            k += 1
            continue
        cos, sin = lower[k, k - 1] / length, lower[k, k] / length
        for i in range(size):
            basis[k - 1, i], basis[k, i] = basis[k, i], basis[k - 1, i]
            lower[k - 1, i], lower[k, i] = lower[k, i], lower[k - 1, i]
        for i in range(k - 1, size):
            first, second = lower[i, k - 1], lower[i, k]
            lower[i, k - 1], lower[i, k] = cos * first + sin * second, cos * second - sin * first
        k = max(k - 1, 1)

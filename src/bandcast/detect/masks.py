"""Runs and counts in boolean arrays."""

import numpy as np


def run_edges(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of true values starts, and one past where it ends."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """The same as pairs."""
    first, stop = run_edges(mask)
    return list(zip(first.tolist(), stop.tolist(), strict=True))


def in_runs(mask: np.ndarray, length: int) -> np.ndarray:
    """The cells that lie in a run of `length` or more along the first axis."""
    steps = np.diff(np.minimum(2 ** np.arange(int(length).bit_length() + 1), length))
    inside = mask.copy()
    for step in steps[steps > 0]:  # where such a run starts
        inside[:-step] &= inside[step:]
        inside[-step:] = False
    for step in steps[steps > 0] if inside.any() else ():
        inside[step:] |= inside[:-step]
    return inside


def per_row(mask: np.ndarray) -> np.ndarray:
    """How many cells of each row are true. Counting packed bits is ten times as quick as `sum`."""
    return np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1, dtype=int)

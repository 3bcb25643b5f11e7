"""Choose a sample of sweeps, frames or cells."""

from functools import lru_cache

import numpy as np

_GOLDEN = 0.6180339887


def thinned(size: int, most: int) -> np.ndarray:
    """At most `most` rising indices below `size`, one from each of as many equal parts.

    Its place in each part is erratic, since even steps could fall in time with a periodic sender.
    """
    if size <= most:
        return np.arange(size)
    edges = np.arange(most + 1) * size // most
    return edges[:-1] + (_places(most) * np.diff(edges)).astype(int)


@lru_cache(4)
def _places(count: int) -> np.ndarray:
    turns = np.arange(count, dtype=float) ** 2 * _GOLDEN
    return turns - np.floor(turns)

"""Choose a sample of sweeps, frames or cells."""

import numpy as np

_GOLDEN = 0.6180339887


def thinned(size: int, most: int) -> np.ndarray:
    """At most `most` rising indices below `size`, one from each of as many equal parts.

    Its place in each part is erratic, since even steps could fall in time with a periodic sender.
    """
    if size <= most:
        return np.arange(size)
    edges = np.arange(most + 1) * size // most
    turns = np.arange(most, dtype=float) ** 2 * _GOLDEN
    return edges[:-1] + ((turns - np.floor(turns)) * np.diff(edges)).astype(int)

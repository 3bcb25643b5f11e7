"""Continuous values rounded to a few levels, for whatever needs channel labels."""

import numpy as np

from bandcast.hops.interface import Hops

_USUAL, _MOST_RECURRING = 64, 1024


def of(values: np.ndarray, count: int | None = None) -> np.ndarray:
    """The values themselves if a few recur, or else the middles of `count` equal bins."""
    distinct = np.unique(values)
    if len(distinct) <= (count or max(min(_MOST_RECURRING, 0.7 * len(values)), 1)):
        return distinct
    count = count or _USUAL
    return distinct[0] + np.ptp(distinct) * (np.arange(count) + 0.5) / count


def nearest(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, values)


def rounded(hops: Hops, levels: np.ndarray) -> Hops:
    """The same hops as labels: the number of the nearest level."""
    return Hops(nearest(hops.values, levels).astype(float), hops.slots, np.arange(len(levels), dtype=float))

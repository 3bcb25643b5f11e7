"""Steady signals that an overloaded receiver mixes from two stronger ones."""

from itertools import combinations

import numpy as np

from bandcast.detect.masks import runs
from bandcast.detect.receiver.floor_jumps import STRONG_DB

_WEAKER_DB = 15.0  # a product, than either parent
_SLACK_DB = 5.0
_MOST_PARENTS = 6
_FALSE_PAIRS = 0.05


def third_order(freq_hz: np.ndarray, height_db: np.ndarray, steady: np.ndarray) -> list[int]:
    """The strongest bin of each signal at 2a − b that has its twin at 2b − a.

    The twins differ in level as a and b do. On a crowded raster such pairs occur by chance, and none is told.
    """
    spans = runs(steady & np.isfinite(height_db))
    if len(spans) < 4:
        return []
    peak = np.array([first + height_db[first:stop].argmax() for first, stop in spans])
    low_hz, high_hz = freq_hz[np.array(spans) - [0, 1]].T
    centre_hz, level_db = (low_hz + high_hz) / 2, height_db[peak]
    slack_hz = 2 * np.median(np.diff(freq_hz)) + (high_hz - low_hz) / 4
    parents = [i for i in np.argsort(-level_db)[:_MOST_PARENTS] if level_db[i] >= STRONG_DB]
    pairs = list(combinations(parents, 2))
    raster_hz = max(np.diff(centre_hz).min(), 2 * np.median(slack_hz))
    crowding = (len(spans) - 3.5) * raster_hz / (freq_hz[-1] - freq_hz[0])
    if len(pairs) * crowding**2 > _FALSE_PAIRS:
        return []
    found = []
    for a, b in pairs:
        miss_hz = abs(centre_hz - np.array([[2, -1], [-1, 2]]) @ centre_hz[[a, b], None])
        twins = miss_hz.argmin(1)
        placed = (miss_hz.min(1) <= slack_hz[twins]).all()
        weaker = level_db[twins].max() <= level_db[[a, b]].min() - _WEAKER_DB
        alike = abs(np.diff(level_db[twins] - level_db[[a, b]])[0]) <= _SLACK_DB
        if placed and weaker and alike:
            found += peak[twins].tolist()
    return found

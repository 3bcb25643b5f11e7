"""Extra examples in which the level has left its usual range, which a short log may never show.

A network that has seen only noise expects every departure to end at once, however long it has lasted.
"""

from dataclasses import replace

import numpy as np

from bandcast.forecast.interface import Examples, Training
from bandcast.forecast.slots import evenly
from bandcast.learn import scores

_MOST_SWEEPS, _MOST_CHANNELS = 8192, 96
_SETTLED = 4  # sweeps into a departure before it makes examples, so that bursts stay as the log has them


def departures(training: Training, most: int) -> Examples:
    """Examples from within swells and plateaus that are added to a copy of the log. It may have none."""
    rng, slots = np.random.default_rng(training.seed), training.slots
    channels, recent = evenly(len(training.threshold_db), _MOST_CHANNELS), slice(-_MOST_SWEEPS, None)
    level_db = slots.level_db[recent, channels].copy()
    spread_db = scores.rms(level_db - scores.mean(level_db, axis=0), axis=0)
    inside = np.zeros(level_db.shape, bool)
    first = 0
    while first < len(channels):
        group, start = slice(first, first + int(2 ** rng.uniform(0, 4))), rng.integers(20, 400)
        while start < len(level_db):
            length = int(2 ** rng.uniform(5, 9))
            shape = np.sin(np.linspace(0, np.pi, length)) ** rng.choice([0, 0.5, 1, 2])
            size = 2 ** rng.uniform(1, 3.5) * rng.choice([1, -1], p=[0.8, 0.2])
            part = level_db[start : start + length, group]
            part += shape[: len(part), None] * np.clip(size * spread_db[group], -40, 40)
            settled = np.cumsum(abs(size) * shape > 1.5) > _SETTLED
            inside[start : start + length, group] = settled[: len(part), None]
            start += length + rng.integers(200, 800)
        first = group.stop
    origin, channel = np.nonzero(inside[:-1])
    picked = np.sort(rng.choice(len(origin), min(most, len(origin)), replace=False))
    copy = replace(
        slots,
        sweeps_db=level_db,
        time_s=slots.time_s[recent],
        slot=slots.slot[recent],
        bins=np.arange(len(channels)),
    )
    altered = replace(training, slots=copy, threshold_db=training.threshold_db[channels])
    return Examples.at(altered, origin[picked], channel[picked])

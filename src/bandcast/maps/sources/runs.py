"""Whether a source will be on, from how long its earlier runs lasted and how old the present one is.

On and off times are taken to be log-normal, and a grid of medians and spreads is weighed by the runs so
far. That covers a timetable and bursty traffic alike, and needs only a few runs.
"""

from functools import cache

import numpy as np
from scipy import special

LONGEST = 512  # slots; longer runs count as this long
FARTHEST = 128  # further ahead, only the duty counts
_MEDIANS, _SPREADS = np.geomspace(0.5, 1000, 230), np.array([0.02, 0.05, 0.1, 0.17, 0.3, 0.5, 0.75, 1, 1.4])
_STRAY = 0.005  # the share of runs that follow no law, such as those cut by a missed slot
_WIDEST_GAP = 3  # slots unheard, in a run whose length still counts
_MOST_UPDATES = 16


@cache
def _laws() -> tuple[np.ndarray, np.ndarray]:
    """(law, length - 1): the chance of each length, and its logarithm."""
    below = special.ndtr(np.log(np.arange(1, LONGEST) / _MEDIANS[:, None]) / _SPREADS[:, None, None])
    chance = np.diff(below.reshape(-1, LONGEST - 1), prepend=0, append=1)
    stray = 1 / np.arange(1, LONGEST + 1)
    chance = (1 - _STRAY) * chance + _STRAY * stray / stray.sum()
    return chance.astype(np.float32), np.log(chance).astype(np.float32)


def tally(on: np.ndarray, slot: np.ndarray, rows: np.ndarray, after: float = -np.inf) -> np.ndarray:
    """(row, off or on, length - 1): how many whole runs ended after the slot `after`, and by each row."""
    starts = np.flatnonzero(np.diff(on)) + 1
    gaps = np.r_[0, np.cumsum(np.diff(slot) > _WIDEST_GAP + 1)]
    whole = (gaps[starts[1:]] == gaps[starts[:-1] - 1]) & (slot[starts[1:]] > after)
    start, end = starts[:-1][whole], starts[1:][whole]
    counts = np.zeros((len(rows) + 1, 2, LONGEST), np.float32)
    length = np.minimum(slot[end] - slot[start], LONGEST)
    np.add.at(counts, (np.searchsorted(rows, end), on[start].astype(int), length - 1), 1)
    return counts.cumsum(0)[:-1]


def chance_on(
    on: np.ndarray, slot: np.ndarray, row: np.ndarray, lead: np.ndarray, earlier: np.ndarray, after: float
) -> np.ndarray:
    """`lead` slots after each `row` of `on`, from nothing later. `earlier` tallies the runs to `after`."""
    updates = np.unique(row)
    updates = updates[:: -(-len(updates) // _MOST_UPDATES)]
    update = np.searchsorted(updates, row, "right") - 1
    laws, log_laws = _laws()
    counts = (earlier + tally(on, slot, updates, after)).reshape(-1, LONGEST)
    weight = special.softmax(counts @ log_laws.T, axis=1)
    lasts = ((weight * (weight > 1e-12)) @ laws).reshape(-1, 2, LONGEST).astype(float)
    outlasts = lasts[..., ::-1].cumsum(-1)[..., ::-1]  # [..., n]: longer than n slots

    # fresh[:, s, h] is the chance of being on h slots after a switch to s.
    reach = int(lead.max())
    fresh = outlasts[..., :reach] * np.array([0, 1])[:, None]
    for h in range(1, reach):
        fresh[..., h] += (lasts[..., :h] * fresh[:, ::-1, h - 1 :: -1]).sum(-1)

    starts = np.r_[0, np.flatnonzero(np.diff(on)) + 1]
    age = slot[row] - slot[starts[np.searchsorted(starts, row, "right") - 1]]
    age, state = np.minimum(age, LONGEST - 1 - FARTHEST), on[row].astype(int)
    step, own = np.arange(reach), (update[:, None], state[:, None])
    since = lead[:, None] - 1 - step
    switched = lasts[*own, age[:, None] + step] * fresh[own[0], 1 - own[1], since] * (since >= 0)
    chance = (state * outlasts[update, state, age + lead] + switched.sum(1)) / outlasts[update, state, age]
    return np.clip(chance, 0, 1)

"""The context of some examples, relative to each one's recent level.

Long arrays are (example, slot). Short ones have examples last, where NumPy is several times faster with them.
"""

import numpy as np

from bandcast.forecast.estimates import ratio
from bandcast.forecast.interface import Past
from bandcast.forecast.slots import CONTEXT

_N_RECENT = 20
_RANKS = {
    256: [0, 0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98, 1],
    64: [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1],
    16: [0, 0.2, 0.5, 0.8, 1],
}


def blocks(*edges: int) -> np.ndarray:
    """(block, slot): 1 where a slot's age lies between two edges."""
    age, edge = np.arange(edges[-1])[::-1], np.array(edges)[:, None]
    return ((age >= edge[:-1]) & (age < edge[1:])).astype(np.float32)


def squash(values: np.ndarray) -> np.ndarray:
    """arcsinh, several times faster than NumPy's."""
    return np.copysign(np.log(np.abs(values) + np.sqrt(values * values + 1)), values)


_MEMORIES = np.array([2, 5, 12, 30, 100, 1000])  # slots
N_FADING, _MEDIUM, LONG = len(_MEMORIES), 3, 5  # the first windows fade; the rest are blocks
WINDOWS = np.vstack(
    [
        np.exp(-(np.arange(CONTEXT)[::-1] / _MEMORIES[:, None]).clip(max=30)),
        blocks(0, 4, 8, 16, 28, 44, 64, 96, 160, 288, CONTEXT),
    ],
    dtype=np.float32,
)


class Context:
    def __init__(self, past: Past) -> None:
        missing = np.isnan(past.level_db)
        gaps = missing.any()
        self.seen, self.busy = ~missing, past.level_db > past.threshold_db[:, None]
        self.weight, self.on = self.seen.astype(np.float32), self.busy.astype(np.float32)
        recent_db = past.level_db[:, -_N_RECENT:].T.copy()
        if gaps:  # for the network's eyes only, a gap holds the next level seen
            later_db = np.nan_to_num(past.last_db)
            for row_db in recent_db[::-1]:
                np.copyto(row_db, later_db, where=np.isnan(row_db))
                later_db = row_db
        self.centre_db = np.sort(recent_db[-7:], axis=0)[3]
        self.level, self.recent = past.level_db - self.centre_db[:, None], recent_db - self.centre_db
        self.threshold = np.nan_to_num(past.threshold_db - self.centre_db, posinf=1e3, neginf=-1e3)
        self.ranks = np.vstack([self._ranks(n_slots, at) for n_slots, at in _RANKS.items()])
        change, fading = np.abs(np.diff(self.level)), WINDOWS[:N_FADING, 1:]
        if gaps:
            lost = np.isnan(change)
            self.level[missing], self.ranks[np.isnan(self.ranks)], change[lost] = 0, 0, 0
            self.count, n_pairs = WINDOWS @ self.weight.T, fading @ (~lost).astype(np.float32).T
        else:
            self.count, n_pairs = WINDOWS.sum(1)[:, None].repeat(len(past), 1), fading.sum(1)[:, None]
        self.jitter = ratio(fading @ change.T, n_pairs)
        self.mean = ratio(WINDOWS @ self.level.T, self.count)
        self.spread = np.sqrt((ratio(WINDOWS @ np.square(self.level).T, self.count) - self.mean**2).clip(0))
        self.scale = 0.5 * self.jitter[_MEDIUM] + 0.25 * self.spread[_MEDIUM] + 0.1 * self.spread[LONG] + 0.02
        self.anomaly = self.level - self.mean[LONG, :, None]
        if gaps:
            self.anomaly *= self.weight

    def _ranks(self, n_slots: int, at: list[float]) -> np.ndarray:
        """The observed levels nearest to these quantiles."""
        n_seen = self.weight[:, -n_slots:] @ np.ones(n_slots, np.float32)
        cell = (np.outer(at, n_seen) - 1e-3).astype(int) + n_slots * np.arange(len(n_seen))
        return np.sort(self.level[:, -n_slots:]).take(cell)

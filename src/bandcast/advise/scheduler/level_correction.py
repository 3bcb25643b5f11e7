"""Each channel's chance of being busy: the model of its spells, corrected by its levels and its record.

Spells know only busy and free. A level that creeps up to the threshold, or a band that fills, says more,
and a logistic regression that all channels share learns how much.
"""

import numpy as np
from scipy import special

_RATES = np.array([1 / 4, 1 / 32, 1 / 512])[:, None]
_SCALES_DB = np.array([2.0, 10.0])[:, None, None]
_BLOCK = 16
_MEMORY = 4000  # slots
_STIFFNESS = 10.0  # of the prior, which trusts the spells alone
_N_CUES = 7 + len(_RATES) + len(_SCALES_DB) * (1 + len(_RATES))


class LevelCorrection:
    def __init__(self, n_channels: int) -> None:
        self.n_seen, self.unheard = np.zeros((2, n_channels))
        self._share = np.zeros((len(_RATES), n_channels))
        self._level_db = np.zeros((1 + len(_RATES), n_channels))  # the last, and moving means
        self._band_share, self._surprise = 0.5, np.zeros(n_channels)
        self._weight, self._curvature = np.zeros(_N_CUES), np.zeros((_N_CUES, _N_CUES))
        self._cues = np.zeros((_N_CUES, n_channels))
        self._lessons: list[tuple[np.ndarray, np.ndarray]] = []

    def p_busy(self, by_spells: np.ndarray) -> np.ndarray:
        """For the coming slot. Call it once before each `hear`."""
        doubt = 0.5 / np.minimum(self.n_seen + 1, 1 / _RATES)
        cues = self._cues
        cues[0] = special.logit(by_spells.clip(1e-7, 1 - 1e-7))
        cues[1], cues[2] = 1, self._band_share
        cues[3 : 3 + len(_RATES)] = special.logit((self._share + doubt) / (1 + 2 * doubt))
        cues[3 + len(_RATES) : -4] = np.tanh(self._level_db / _SCALES_DB).reshape(-1, len(by_spells))
        # Channels fail together, so those that were sensed speak for those that were not.
        stale = self.unheard / (1 + self.unheard)
        cues[-4] = stale
        cues[-3:] = stale * [
            self._surprise,
            np.full(len(stale), self._surprise.mean()),
            cues[2 + len(_RATES)],
        ]
        return special.expit(cues[0] + self._weight @ cues)

    def hear(self, excess_db: np.ndarray) -> None:
        self.unheard += 1
        if not (seen := np.flatnonzero(~np.isnan(excess_db))).size:
            return
        level_db = excess_db[seen].clip(-60, 60)
        busy = level_db > 0
        self._lessons.append((self._cues[:, seen], busy))
        if len(self._lessons) == _BLOCK:
            self._learn()
        self._surprise = np.interp(np.arange(len(excess_db)), seen, busy - self._share[-1, seen])
        self.n_seen[seen] += 1
        # A channel that is seldom sensed forgets by the clock, or its record would never be current.
        rate = np.maximum(1 - (1 - _RATES) ** np.sqrt(self.unheard[seen]), 1 / self.n_seen[seen])
        self._share[:, seen] += rate * (busy - self._share[:, seen])
        self._level_db[0, seen] = level_db
        self._level_db[1:, seen] += rate * (level_db - self._level_db[1:, seen])
        self._band_share, self.unheard[seen] = busy.mean(), 0

    def _learn(self) -> None:
        """Newton's method on the new slots, with the old ones summed up as a Gaussian prior."""
        cues, busy = (np.concatenate(part, axis=-1) for part in zip(*self._lessons, strict=True))
        self._lessons = []
        self._curvature *= 1 - _BLOCK / _MEMORY
        prior, before = self._curvature + _STIFFNESS * np.eye(_N_CUES), self._weight.copy()
        for _ in range(3):
            chance = special.expit(cues[0] + self._weight @ cues)
            # The squared error keeps a step short where the chances were confident and wrong.
            curvature = (cues * np.maximum(chance * (1 - chance), (busy - chance) ** 2 / 2)) @ cues.T
            slope = cues @ (busy - chance) - prior @ (self._weight - before)
            self._weight += np.linalg.solve(prior + curvature, slope)
        self._curvature += curvature

"""Each channel's chance of being busy: the model of its spells, corrected by its levels and its record.

Spells know only busy and free. A level that creeps up to the threshold, or a band that fills, says more,
and a logistic regression that all channels share learns how much.
"""

import numpy as np
from scipy import special

_RATES = np.array([1 / 4, 1 / 32, 1 / 512])[:, None]
_SCALES_DB = np.array([2.0, 10.0])[:, None, None]
_MOST_DB = 60.0
_BLOCK = 16
_MEMORY = 4000  # slots
_N_CUES = 18
_STIFFNESS = 10 * np.eye(_N_CUES)  # of the prior, which trusts the spells alone

# The rows of a record, which has a column for each channel. Levels and shares are moving means at each rate.
_N_SEEN, _UNHEARD, _SURPRISE, _BAND_SURPRISE, _BAND_SHARE, _LAST_DB = range(6)
_LEVELS_DB, _SHARES = slice(6, 9), slice(9, 12)


class LevelCorrection:
    def __init__(self, n_channels: int) -> None:
        self._record = np.zeros((_SHARES.stop, n_channels))
        self._record[_BAND_SHARE] = 0.5
        self._weight, self._curvature = np.zeros(_N_CUES), np.zeros((_N_CUES, _N_CUES))
        self._cues = np.zeros((_N_CUES, n_channels))
        self._lessons: list[tuple[np.ndarray, np.ndarray]] = []

    @property
    def n_seen(self) -> np.ndarray:
        return self._record[_N_SEEN]

    @property
    def unheard(self) -> np.ndarray:
        """The slots since each channel was last sensed."""
        return self._record[_UNHEARD]

    def p_busy(self, by_spells: np.ndarray) -> np.ndarray:
        """For the coming slot. Call it once before each `hear`."""
        self._cues = _cues(by_spells, self._record)
        return special.expit(self._cues[0] + self._weight @ self._cues)

    def hear(self, excess_db: np.ndarray) -> None:
        record = self._record
        record[_UNHEARD] += 1
        if not (seen := (~np.isnan(excess_db)).nonzero()[0]).size:
            return
        level_db, own = _bounded(excess_db[seen]), record.take(seen, 1)
        busy = level_db > 0
        self._learn(self._cues.take(seen, 1), busy)
        surprise = np.interp(np.arange(len(excess_db)), seen, busy - own[-1])
        own[_N_SEEN] += 1
        rate = _rate(own[_UNHEARD], own[_N_SEEN])
        own[_SHARES] += rate * (busy - own[_SHARES])
        own[_LEVELS_DB] += rate * (level_db - own[_LEVELS_DB])
        own[_LAST_DB], own[_UNHEARD] = level_db, 0
        record[:, seen] = own
        record[_SURPRISE], record[_BAND_SURPRISE] = surprise, surprise.sum() / len(surprise)
        record[_BAND_SHARE] = np.count_nonzero(busy) / len(busy)

    def hear_all(self, by_spells: np.ndarray, excess_db: np.ndarray) -> None:
        """`p_busy` and `hear` for each row of these (slot, channel) arrays, but several times as fast."""
        slots = np.flatnonzero(~np.isnan(excess_db).all(1))
        seen, level_db = ~np.isnan(excess_db[slots]), _bounded(np.nan_to_num(excess_db[slots]))
        busy, n_heard = level_db > 0, seen.sum(1)
        records = np.empty((len(slots) + 1, *self._record.shape))
        records[0], before, after = self._record, records[:-1], records[1:]
        after[:, _N_SEEN] = self.n_seen + seen.cumsum(0)
        latest = np.maximum.accumulate(np.r_[[-1 - self.unheard], np.where(seen, slots[:, None], -np.inf)])
        records[:, _UNHEARD] = np.r_[slots, len(excess_db)][:, None] - 1 - latest

        rate = _rate(before[:, _UNHEARD, None] + 1, after[:, _N_SEEN, None].clip(1))
        rate = np.hstack([np.ones_like(rate[:, :1]), rate, rate]) * seen[:, None]
        news = np.stack([level_db, busy], 1).repeat([1 + len(_RATES), len(_RATES)], 1)
        means = records[:, _LAST_DB:]
        for old, new, kept, added in zip(means, means[1:], 1 - rate, rate * news, strict=False):
            np.add(old * kept, added, out=new)

        surprise, channel = busy - before[:, -1], np.arange(seen.shape[1])
        for row in np.flatnonzero(n_heard < len(channel)):
            surprise[row] = np.interp(channel, channel[seen[row]], surprise[row, seen[row]])
        after[:, _SURPRISE], after[:, _BAND_SURPRISE] = surprise, surprise.mean(1, keepdims=True)
        after[:, _BAND_SHARE] = (busy.sum(1) / n_heard)[:, None]
        self._record = records[-1].copy()

        cells = before.swapaxes(0, 1).reshape(len(self._record), -1).compress(seen.ravel(), 1)
        cues, happened, ends = _cues(by_spells[slots][seen], cells), busy[seen], n_heard.cumsum()
        for start, end in zip((ends - n_heard).tolist(), ends.tolist(), strict=True):
            self._learn(cues[:, start:end], happened[start:end])

    def _learn(self, cues: np.ndarray, busy: np.ndarray) -> None:
        """Newton's method on each block of slots, with the old ones summed up as a Gaussian prior."""
        self._lessons.append((cues, busy))
        if len(self._lessons) < _BLOCK:
            return
        cues, busy = (np.concatenate(part, axis=-1) for part in zip(*self._lessons, strict=True))
        self._lessons = []
        self._curvature *= 1 - _BLOCK / _MEMORY
        prior, before = self._curvature + _STIFFNESS, self._weight.copy()
        for _ in range(3):
            chance = special.expit(cues[0] + self._weight @ cues)
            error = busy - chance
            # The squared error keeps a step short where the chances were confident and wrong.
            curvature = (cues * np.maximum(chance * (1 - chance), error * error / 2)) @ cues.T
            self._weight += np.linalg.solve(prior + curvature, cues @ error - prior @ (self._weight - before))
        self._curvature += curvature


def _bounded(level_db: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(level_db, -_MOST_DB), _MOST_DB)  # `clip` takes twice as long on a few


def _rate(unheard: np.ndarray, n_seen: np.ndarray) -> np.ndarray:
    """A channel that is seldom sensed forgets by the clock, or its record would never be current."""
    return np.maximum(1 - (1 - _RATES) ** np.sqrt(unheard), 1 / n_seen)


def _cues(by_spells: np.ndarray, record: np.ndarray) -> np.ndarray:
    """(cue, column of the record). The first is the log odds that the spells give."""
    cues = np.empty((_N_CUES, len(by_spells)))
    doubt = 0.5 * np.maximum(1 / (record[_N_SEEN] + 1), _RATES)
    np.minimum(np.maximum(by_spells, 1e-7), 1 - 1e-7, out=cues[0])
    np.divide(record[_SHARES] + doubt, 1 + 2 * doubt, out=cues[1:4])
    np.log(cues[:4] / (1 - cues[:4]), out=cues[:4])
    cues[4], cues[5] = 1, record[_BAND_SHARE]
    cues[6:14] = np.tanh(record[_LAST_DB : _LEVELS_DB.stop] / _SCALES_DB).reshape(8, len(by_spells))
    # Channels fail together, so those that were sensed speak for those that were not.
    stale = np.divide(record[_UNHEARD], 1 + record[_UNHEARD], out=cues[14])
    np.multiply(stale, record[_SURPRISE : _BAND_SURPRISE + 1], out=cues[15:17])
    np.multiply(stale, cues[3], out=cues[17])
    return cues

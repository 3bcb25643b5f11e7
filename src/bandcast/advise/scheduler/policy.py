"""bandcast's access policy: use the channel least likely to be busy, and sense where that may change."""

from typing import NamedTuple, Self

import numpy as np

from bandcast.advise.policies import Choice
from bandcast.advise.scheduler.level_correction import LevelCorrection
from bandcast.advise.scheduler.spells import BUSY, FREE, LEADS, Spells

_LEAD_WEIGHTS = 0.8 ** np.arange(LEADS) / (0.8 ** np.arange(LEADS)).sum()
_CURIOSITY = 0.03  # collisions that doubt about a promising channel is taken to cost
_CHECK_SLOTS = 4  # the channel in use is sensed at least this often, and more often under a larger budget
_LOYALTY, _TRIFLE = 1.1, 2e-4  # a switch must cut the risk by this factor, and by this much
_RISK_RATE = 0.01  # of the moving mean of the least risk
_CACHED_CELLS = 2**13


class Worth(NamedTuple):
    """Of sensing each channel in the coming slot."""

    doubt: np.ndarray  # from 0 to 1
    value: np.ndarray


class Scheduler:
    """Chooses the channel to use and the channels to sense, slot by slot, and learns from what it senses.

    Args:
        n_channels: They are numbered from 0.
        budget: How many may be sensed in a slot.
        rng: Not used; every policy is made with one.
        most_risk: It stays silent if a collision is likelier than this on every channel.
    """

    def __init__(
        self, n_channels: int, budget: int, rng: np.random.Generator | None = None, most_risk: float = 1.0
    ) -> None:
        self.budget, self.most_risk = budget, most_risk
        self.spells, self.correction = Spells(n_channels), LevelCorrection(n_channels)
        self.p_busy = self.correction.p_busy(self.spells.p_busy)
        self._channel, self._usual_risk = 0, 0.1
        self._asked = np.zeros(0, int)
        self._in_vain = np.zeros(n_channels)  # looks in a row that brought no reading

    def choose(self) -> Choice:
        """The plan for the coming slot."""
        risk = np.where(self._in_vain > 0, 1.0, self.p_busy)  # unknown is never free
        best = int(risk.argmin())
        if risk[self._channel] > min(_LOYALTY * risk[best] + _TRIFLE, max(self.most_risk, risk[best])):
            self._channel = best
        if self.budget < len(risk):
            value = self.worth().value / (1 + self._in_vain) ** 2
            if (
                self.correction.unheard[self._channel] >= _CHECK_SLOTS // self.budget
                and not self._in_vain[self._channel]
            ):
                value[self._channel] = np.inf  # the model may be wrong, and here that costs the most
            self._asked = (-value).argpartition(self.budget)[: self.budget]
        else:
            self._asked = np.arange(len(risk))
        channel = self._channel if risk[self._channel] <= self.most_risk else None
        return Choice(channel, self._asked, self.p_busy > 0.5)

    def hear(self, excess_db: np.ndarray) -> None:
        """Take in the slot: each channel's dB over the threshold, NaN where it was not sensed."""
        if not (unheard := np.isnan(excess_db)).all():  # a lost sweep says nothing about any one channel
            self._in_vain[self._asked] += 1
            self._in_vain *= unheard
        self._usual_risk += _RISK_RATE * (self.p_busy.min() - self._usual_risk)
        self.spells.hear(excess_db)
        self.correction.hear(excess_db)
        self.p_busy = self.correction.p_busy(self.spells.p_busy)

    @classmethod
    def after(cls, excess_db: np.ndarray, budget: int) -> Self:
        """A scheduler that has heard these (slot, channel) levels, much sooner than by `hear` for each."""
        self = cls(excess_db.shape[1], budget)
        by_spells = self.spells.hear_history(excess_db)
        batch = max(_CACHED_CELLS // excess_db.shape[1], 1)
        for start in range(0, len(by_spells), batch):
            slots = slice(start, start + batch)
            self.correction.hear_all(by_spells[slots].astype(float), excess_db[slots])
        self.p_busy = self.correction.p_busy(self.spells.p_busy)
        # The spells' own chances stand in for the corrected ones, which were not worked out.
        fading = (1 - _RISK_RATE) ** np.arange(len(by_spells))[::-1]
        self._usual_risk += _RISK_RATE * fading @ (by_spells.min(1) - self._usual_risk)
        return self

    def worth(self) -> Worth:
        """The collisions that a look is expected to save in the next slots, plus what it may teach."""
        spells, correction = self.spells, self.correction
        joint, p_busy = spells.outlook(), spells.p_busy
        risk = joint[:, FREE] + joint[:, BUSY]
        least, second = np.partition(risk, 1, axis=0)[:2] if len(risk) > 1 else (risk[0], 1.0)
        elsewhere = np.where(risk == least, second, least)
        if_busy = p_busy[:, None] * elsewhere
        saved = least - np.minimum(elsewhere - if_busy, joint[:, FREE]) - np.minimum(if_busy, joint[:, BUSY])

        # The model may be wrong, the more so the less and the longer ago it heard a channel.
        evidence = np.minimum(4 * correction.n_seen, 4000)
        doubt = 1 - (1 - 2 * self.p_busy) ** 2 * evidence / (1 + correction.unheard + evidence)
        promise = self._usual_risk / (self._usual_risk + spells.early_hazard)
        hope = (promise + spells.novelty) * (1 - self.p_busy * (1 - doubt))
        return Worth(doubt, saved @ _LEAD_WEIGHTS + _CURIOSITY / 4 * doubt * hope)

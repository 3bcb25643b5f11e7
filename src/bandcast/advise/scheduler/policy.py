"""bandcast's access policy: use the channel least likely to be busy, and sense where that may change."""

from typing import NamedTuple

import numpy as np

from bandcast.advise.policies import Choice
from bandcast.advise.scheduler.level_correction import LevelCorrection
from bandcast.advise.scheduler.spells import FREE, LEADS, Spells

_LEAD_WEIGHTS = 0.8 ** np.arange(LEADS) / (0.8 ** np.arange(LEADS)).sum()
_CURIOSITY = 0.03  # collisions that doubt about a promising channel is taken to cost
_CHECK_SLOTS = 4  # the channel in use is sensed at least this often, and more often under a larger budget
_LOYALTY, _TRIFLE = 1.1, 2e-4  # a switch must cut the risk by this factor, and by this much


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
            self._asked = np.argpartition(-value, self.budget)[: self.budget]
        else:
            self._asked = np.arange(len(risk))
        channel = self._channel if risk[self._channel] <= self.most_risk else None
        return Choice(channel, self._asked, self.p_busy > 0.5)

    def hear(self, excess_db: np.ndarray) -> None:
        """Take in the slot: each channel's dB over the threshold, NaN where it was not sensed."""
        if not (unheard := np.isnan(excess_db)).all():  # a lost sweep says nothing about any one channel
            self._in_vain[self._asked] += 1
            self._in_vain *= unheard
        self._usual_risk += 0.01 * (self.p_busy.min() - self._usual_risk)
        self.spells.hear(excess_db)
        self.correction.hear(excess_db)
        self.p_busy = self.correction.p_busy(self.spells.p_busy)

    def worth(self) -> Worth:
        """The collisions that a look is expected to save in the next slots, plus what it may teach."""
        spells, correction = self.spells, self.correction
        joint, p_busy = spells.outlook(), spells.p_busy
        risk = joint.sum(1)
        lowest = np.partition(np.vstack([risk, np.ones(LEADS)]), 1, axis=0)
        elsewhere = np.where(risk == lowest[0], lowest[1], lowest[0])
        chances = np.column_stack([1 - p_busy, p_busy])[..., None]
        saved = np.minimum(elsewhere, risk) - np.minimum(chances * elsewhere[:, None], joint).sum(1)

        # The model may be wrong, the more so the less and the longer ago it heard a channel.
        unsure = (1 + correction.unheard) / (1 + correction.unheard + 4 * correction.n_seen.clip(max=1000))
        doubt = 1 - (1 - 4 * self.p_busy * (1 - self.p_busy)) * (1 - unsure)
        promise = self._usual_risk / (self._usual_risk + spells.hazard[:, FREE, :LEADS].mean(1))
        novelty = 1 / np.sqrt(1 + spells.ends.sum((1, 2)))
        hope = (promise + novelty) * (1 - self.p_busy * (1 - doubt))
        return Worth(doubt, saved @ _LEAD_WEIGHTS + _CURIOSITY * doubt / 4 * hope)

"""Each channel's whole record, as a second opinion on when it will be busy.

The network sees 512 slots, which hold one or two packets of a quiet channel: too few to tell its rate.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from bandcast.forecast.classical.markov import chain, chances
from bandcast.forecast.estimates import ratio
from bandcast.forecast.interface import Past, Training
from bandcast.forecast.pretrained.net import Targets
from bandcast.forecast.slots import CONTEXT

_EVIDENCE_SLOTS = CONTEXT // 2  # what the network's hazard is worth
_BY_CHANCE = 4.0  # nats by which it may differ from a true record
_N_STRETCHES, _SIGNIFICANCE = 8, 0.02


@dataclass(frozen=True)
class Record:
    p_start: np.ndarray  # (channel,): these two are the chain of `markov`
    p_stop: np.ndarray
    share: np.ndarray  # (channel,): its weight where the network sees nothing new

    @classmethod
    def fit(cls, training: Training, hazard: np.ndarray, truth: Targets) -> tuple[Self | None, np.ndarray]:
        """The record that best mends the network's `hazard` on held-out sweeps, if any, and the result."""
        if len(training.slots) < 2 * CONTEXT:
            return None, hazard
        weight, own = cls._of(training.earlier, 1.0)._opinion(hazard, training.validation.past)
        (at_risk, started), middle = truth.starts(training.horizon), (own + hazard) / 2
        move, variance = weight * (own - hazard), middle * (1 - middle) + 1e-6
        gain = (move * (started - at_risk * hazard) / variance).sum()
        if not gain > 0:
            return None, hazard
        share = min(gain / (move**2 * at_risk / variance).sum(), 1)
        return cls._of(training, share), hazard + share * move

    @classmethod
    def _of(cls, training: Training, share: float) -> Self:
        steady = _is_steady(training)
        # In a band where many channels change, the rest may only have had too few users to show it.
        return cls(*training.once(chain), (share * steady.mean() * steady).astype(np.float32))

    def mixed(
        self, hazard: np.ndarray, p_busy: np.ndarray, p_clear: np.ndarray, past: Past
    ) -> tuple[np.ndarray, np.ndarray]:
        """The network's `p_busy` and `p_clear`, moved towards the record's."""
        weight = self._opinion(hazard, past)[0]
        own_busy, own_clear = chances(self.p_start, self.p_stop, past)
        # A hazard is a mean over the slots between leads, and hides a beacon that `p_busy` shows.
        p_busy = p_busy + weight * _agreement(p_busy, own_busy) * (own_busy - p_busy)
        return p_busy, p_clear + weight * (own_clear - p_clear)

    def _opinion(self, hazard: np.ndarray, past: Past) -> tuple[np.ndarray, np.ndarray]:
        """The record's weight (example, 1), and its own hazard (example, lead)."""
        own = self.p_start[past.channel, None].repeat(hazard.shape[1], 1).astype(float)
        own[:, 0] = chances(self.p_start, self.p_stop, past)[0][:, 0]
        return self.share[past.channel, None] * _agreement(hazard, own), own


def _agreement(chance: np.ndarray, recorded: np.ndarray) -> np.ndarray:
    """(example, 1): near 0 where the network differs by more than chance, for a new user or a rhythm."""
    apart = special.rel_entr(chance, recorded) + special.rel_entr(1 - chance, 1 - recorded)
    return special.expit(_BY_CHANCE - _EVIDENCE_SLOTS * apart.mean(1, keepdims=True))


def _is_steady(training: Training) -> np.ndarray:
    """(channel,): whether it turned busy at one rate all through the log, by Pearson's test."""

    def counted(level_db: np.ndarray, some: slice) -> tuple[np.ndarray, ...]:
        free, busy = level_db[:-1] <= training.threshold_db[some], level_db[1:] > training.threshold_db[some]
        return tuple(
            np.stack([part.sum(0) for part in np.array_split(cells, _N_STRETCHES)], 1)
            for cells in (free, free & busy)
        )

    n_free, n_starts = (counts.T for counts in training.in_blocks(counted))
    rate = ratio(n_starts.sum(0), n_free.sum(0))
    misfit = ratio((n_starts - rate * n_free) ** 2, n_free * rate * (1 - rate)).sum(0)
    return special.chdtrc(_N_STRETCHES - 1, misfit) > _SIGNIFICANCE

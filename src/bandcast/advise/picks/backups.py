"""Channels that fail separately, and the chance that at least one of several stays clear.

The forecast gives each channel's own chance. The record says how their failures go together, as the
correlations of a Gaussian copula.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from bandcast.advise import ranking
from bandcast.advise.evidence import Evidence, blocked
from bandcast.channels import Channels

MOST_TOGETHER = 64
_SAMPLES = 8192
_MOST_WINDOWS = 8192
_ANGLES = 128
_TIE = 0.02  # backups whose chances, once they are needed, lie this close are equally good
_EACH_ROUND = 8


@dataclass(frozen=True)
class Failures:
    chance: np.ndarray  # of staying clear
    correlation: np.ndarray

    @classmethod
    def of(cls, chance: np.ndarray, windows: np.ndarray, found: Channels) -> Self:
        """`windows` is (horizon, channel): 1 if the channel was busy in it, 0 if not, NaN if unheard."""
        failed, heard = (windows == 1).astype(np.float32), (~np.isnan(windows)).astype(np.float32)
        both, total = (failed.T @ failed).astype(float), (heard.T @ heard).clip(1).astype(float)
        measured = _tetrachoric((failed.T @ heard) / total, both / total)
        # A channel that seldom failed says little of its company. It is taken to share a good part of its
        # risks with the others, and most with its neighbours.
        spells = (np.diff(failed, axis=0, prepend=0) > 0).sum(0)
        spells = np.minimum(spells, heard.sum(0) - failed.sum(0))
        weight = 1 - 4 / (np.minimum.outer(spells, spells) ** 2 + 4)
        widths = abs(np.subtract.outer(found.freq_hz, found.freq_hz)) / max(found.bandwidth_hz.max(), 1)
        correlation = weight * measured + (1 - weight) * (0.3 + 0.5 * np.exp(-widths / 8))
        np.fill_diagonal(correlation, 1)
        return cls(chance.clip(1e-6, 1 - 1e-6), correlation)

    def p_any(self, seed: int) -> np.ndarray:
        """For each channel, the chance that it or one before it stays clear."""
        all_failed = np.logical_and.accumulate(self._once_one_fails(np.arange(1), seed), axis=1).mean(0)
        p_any = 1 - (1 - self.chance[0]) * np.maximum(all_failed, 1 / _SAMPLES)
        return np.maximum(p_any, np.maximum.accumulate(self.chance))

    def backups(
        self, mains: np.ndarray, count: int, found: Channels, score: np.ndarray, seed: int
    ) -> np.ndarray:
        """Each is the likeliest to be clear when a main channel and the backups before it are not."""
        failed, chosen = self._once_one_fails(mains, seed), list(mains)
        for _ in range(count):
            if not (free := np.flatnonzero(ranking.apart_from(found, chosen))).size:
                break
            helps = ((~failed[:, free]).sum(0) + self.chance[free]) / (len(failed) + 1)
            tied = free[helps >= helps.max() - _TIE]
            chosen.append(tied[score[tied].argmax()])
            failed = failed[failed[:, chosen[-1]]]
        return np.array(chosen[len(mains) :], int)

    def _once_one_fails(self, given: np.ndarray, seed: int) -> np.ndarray:
        """(sample, channel): which channels fail, when one of `given` does."""
        rng = np.random.default_rng(seed)
        values, vectors = np.linalg.eigh(self.correlation)
        factors = vectors * np.sqrt(values.clip(0))  # pairwise estimates need not fit together
        factors /= np.linalg.norm(factors, axis=1, keepdims=True)
        z = rng.standard_normal((_SAMPLES, len(factors))) @ factors.T
        risk = 1 - self.chance
        first = rng.choice(given, _SAMPLES, p=risk[given] / risk[given].sum())
        failing_z = -special.ndtri(risk[first] * (np.arange(_SAMPLES) + 0.5) / _SAMPLES)
        z += (factors @ factors.T)[first] * (failing_z - z[np.arange(_SAMPLES), first])[:, None]
        return z > special.ndtri(self.chance)


def windows(evidence: Evidence, horizon: int, columns: np.ndarray) -> np.ndarray:
    """The record as `Failures.of` takes it."""
    over_db = evidence.excess_db.to_numpy()[:, columns]
    rows = slice(None, None, 1 + len(over_db) // _MOST_WINDOWS)
    failed = blocked(over_db, horizon)[rows]
    return np.where(np.isnan(over_db[rows]) & ~failed, np.float32(np.nan), failed)


def shortlist(record: np.ndarray, found: Channels, score: np.ndarray, count: int, backups: int) -> np.ndarray:
    """The candidates that were clear when the best ones were not. The best alone may all fail together."""
    chosen, listed = list(ranking.best_apart(found, score, count)), [np.zeros(0, int)]
    needed = record[(record[:, chosen] == 1).any(1)]
    for _ in range(backups):
        if not (free := np.flatnonzero(ranking.apart_from(found, chosen))).size:
            break
        helps = ((needed[:, free] == 0).sum(0) + score[free]) / (len(needed) + 1)
        listed.append(free[ranking.best_apart(found[free], helps, _EACH_ROUND)])
        chosen.append(listed[-1][0])
        needed = needed[needed[:, chosen[-1]] != 0]
    return np.concatenate(listed)


def _tetrachoric(share: np.ndarray, both: np.ndarray) -> np.ndarray:
    """The correlation, from 0 to 1, of normal values that pass two limits together as often as `both`.

    By Plackett's identity, that share grows with the correlation at the rate of the joint density.
    """
    h = special.ndtri(share.clip(1e-9, 1 - 1e-9))
    squares, product, step = h**2 + h.T**2, 2 * h * h.T, np.pi / 2 / _ANGLES
    lacking, angle = both - share * share.T, np.zeros(share.shape)
    for middle in step * (np.arange(_ANGLES) + 0.5):
        gain = step / (2 * np.pi) * np.exp((product * np.sin(middle) - squares) / (2 * np.cos(middle) ** 2))
        angle += step * (lacking.clip(0, gain) / gain.clip(1e-300))
        lacking = lacking - gain
    return np.sin(angle)

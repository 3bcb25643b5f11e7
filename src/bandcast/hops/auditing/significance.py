"""The statistics of an audit."""

import numpy as np
from scipy import special

from bandcast.hops.interface import MOST_CHANNELS

_BLOCKS = 20


def at_least(right: int, count: int, chance: float) -> float:
    """The binomial chance of so many right guesses or more."""
    return float(special.bdtrc(right - 1, count, chance)) if right else 1.0


def as_sharp(bits: float, counts: np.ndarray) -> float:
    """A bound on the chance that independent hops, with these counts, are predicted with so little surprise.

    It is the likelihood of their own channel shares over the predictor's, by Markov's inequality.
    """
    entropy_bits = special.entr(counts / counts.sum()).sum() / np.log(2)
    return float(2 ** min((bits - entropy_bits) * counts.sum(), 0))


def interval(hits: np.ndarray, risk: float) -> tuple[float, float]:
    """Clopper and Pearson's, on as many independent guesses as these are worth (after Korn and Graubard).

    Hits come in runs where a pattern comes and goes. Their spread between blocks shows how much.
    """
    rate, count = float(hits.mean()), float(len(hits))
    spread = np.var([block.mean() for block in np.array_split(hits, _BLOCKS)], ddof=1) / _BLOCKS
    if spread > 0:
        unsure = (special.ndtri(risk / 2) / special.stdtrit(_BLOCKS - 1, risk / 2)) ** 2
        count = min(count, rate * (1 - rate) / spread * unsure)
    right, wrong = rate * count, (1 - rate) * count
    low = special.betaincinv(right, wrong + 1, risk / 2) if right else 0
    high = special.betaincinv(right + 1, wrong, 1 - risk / 2) if wrong else 1
    return float(low), float(high)


def uniformity(counts: np.ndarray, channels: int, seed: int) -> float:
    """The p-value of Pearson's χ², by simulation where the counts are too small for its formula."""
    total, squares = int(counts.sum()), float((counts**2).sum())
    if channels == 1:
        return 1.0
    if total >= 5 * channels or channels > MOST_CHANNELS:
        return float(special.chdtrc(channels - 1, squares * channels / total - total))
    drawn = np.random.default_rng(seed).multinomial(total, np.full(channels, 1 / channels), 999)
    return float(1 + ((drawn**2).sum(axis=1) >= squares).sum()) / 1000

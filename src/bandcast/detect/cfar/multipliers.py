"""CFAR threshold multipliers, solved from the false-alarm rate.

Noise cells are independent and gamma distributed, each the mean of `averages` exponential powers. A cell
alarms when it exceeds the multiplier times a statistic Z of its training cells. All counts may be arrays.
Training cells that overlap each other are worth only `trained` averages each.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

Rate = Callable[[np.ndarray], np.ndarray]

# Expectations over Z are sums over its quantiles at these normal scores.
_SCORES = np.arange(-14, 7, 0.125)
_QUANTILES = special.ndtr(_SCORES)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def mean_scale(n: np.ndarray, pfa: float, averages: float = 1, trained: float | None = None) -> np.ndarray:
    """CA: Z is the mean of n cells. The ratio is F distributed; for exponential cells n (pfa^(-1/n) - 1)."""
    worth = n * (trained or averages)
    return worth / averages * (1 / special.betaincinv(worth, averages, pfa) - 1)


def sided_scale(
    n1: np.ndarray,
    n2: np.ndarray,
    pfa: float,
    averages: float = 1,
    trained: float | None = None,
    *,
    greatest: bool,
) -> np.ndarray:
    """GO and SO: Z is the greater or the smaller of the means of n1 and of n2 cells."""
    trained = trained or averages
    (n1, n2), pair = np.unique(np.sort([n1, n2], axis=0), axis=1, return_inverse=True)  # the sides may swap

    def chosen(own: np.ndarray, other: np.ndarray) -> Rate:
        """The rate of alarms in which the side of `own` cells sets the threshold."""
        if averages == trained == 1:
            beats = special.betainc if greatest else special.betaincc
            return lambda scale: (1 + scale / own) ** -own * beats(other, own, other / (own + other + scale))
        counts, where = np.unique(own, return_inverse=True)
        z = special.gammaincinv(counts[:, None] * trained, _QUANTILES)[where] / own[:, None]
        beats = special.gammainc if greatest else special.gammaincc
        return _expected(z / trained, averages, beats(other[:, None] * trained, other[:, None] * z))

    left, right = chosen(n1, n2), chosen(n2, n1)
    return _solve(lambda scale: left(scale) + right(scale), pfa, len(n1))[pair.ravel()]


def ranked_scale(
    n: np.ndarray, rank: np.ndarray, pfa: float, averages: float = 1, trained: float | None = None
) -> np.ndarray:
    """OS: Z is the `rank`-th smallest of n cells."""
    rest, trained = n - rank + 1, trained or averages
    if averages == trained == 1:  # the product of (n - i) / (n - i + scale) over i < rank
        return _solve(
            lambda a: np.exp(special.betaln(rest + a, rank) - special.betaln(rest, rank)), pfa, len(n)
        )
    apart = min(trained / averages, 1)  # overlap leaves each cell's spread, but fewer independent cells
    ranks = special.betaincinv(apart * rank[:, None], apart * rest[:, None], _QUANTILES)
    z = np.nan_to_num(special.gammaincinv(averages, ranks)) / averages
    return _solve(_expected(z, averages, 1.0), pfa, len(n))


def _expected(z: np.ndarray, averages: float, share: np.ndarray | float) -> Rate:
    weights = share * _WEIGHTS
    return lambda scale: (special.gammaincc(averages, averages * scale[:, None] * z) * weights).sum(1)


def _solve(rate: Rate, pfa: float, size: int) -> np.ndarray:
    """Every multiplier at once: bisect its logarithm, then interpolate over the last short step."""

    def miss(log_scale: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(rate(np.exp(log_scale)), 1e-300) / pfa)

    middle, step = np.zeros(size), 40.0
    while step > 0.004:
        middle += np.where(miss(middle) > 0, step, -step)
        step /= 2
    ends = np.array([middle - 2 * step, middle + 2 * step])
    misses = np.array([miss(end) for end in ends])
    for _ in range(3):
        share = np.clip(misses[0] / np.maximum(misses[0] - misses[1], 1e-300), 0, 1)
        middle = ends[0] + share * (ends[1] - ends[0])
        missed = miss(middle)
        replaced = [missed > 0, missed <= 0]
        ends, misses = np.where(replaced, middle, ends), np.where(replaced, missed, misses)
    return np.exp(middle)

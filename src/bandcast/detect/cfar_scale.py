"""CFAR threshold multipliers, solved from the false-alarm rate.

Noise cells are independent and gamma distributed, each the mean of `averages` exponential powers. A cell
alarms when it exceeds the multiplier times a statistic Z of its training cells. All counts may be arrays.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

Rate = Callable[[np.ndarray], np.ndarray]

# Expectations over Z are sums over its quantiles at these normal scores.
_SCORES = np.arange(-14, 7, 0.125)
_QUANTILES = special.ndtr(_SCORES)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def mean_scale(n: np.ndarray, pfa: float, averages: float = 1) -> np.ndarray:
    """CA: Z is the mean of n cells. The ratio is F distributed; for exponential cells n (pfa^(-1/n) - 1)."""
    return n * (1 / special.betaincinv(n * averages, averages, pfa) - 1)


def sided_scale(
    n1: np.ndarray, n2: np.ndarray, pfa: float, averages: float = 1, *, greatest: bool
) -> np.ndarray:
    """GO and SO: Z is the greater or the smaller of the means of n1 and of n2 cells."""

    def chosen(own: np.ndarray, other: np.ndarray) -> Rate:
        """The rate of alarms in which the side of `own` cells sets the threshold."""
        if averages == 1:
            beats = special.betainc if greatest else special.betaincc
            return lambda scale: (1 + scale / own) ** -own * beats(other, own, other / (own + other + scale))
        z = special.gammaincinv(own[:, None] * averages, _QUANTILES) / own[:, None]
        beats = special.gammainc if greatest else special.gammaincc
        return _expected(z, averages, beats(other[:, None] * averages, other[:, None] * z))

    left, right = chosen(n1, n2), chosen(n2, n1)
    return _solve(lambda scale: left(scale) + right(scale), pfa, len(n1))


def ranked_scale(n: np.ndarray, rank: np.ndarray, pfa: float, averages: float = 1) -> np.ndarray:
    """OS: Z is the `rank`-th smallest of n cells."""
    rest = n - rank + 1
    if averages == 1:  # the product of (n - i) / (n - i + scale) over i < rank
        return _solve(
            lambda a: np.exp(special.betaln(rest + a, rank) - special.betaln(rest, rank)), pfa, len(n)
        )
    z = special.gammaincinv(averages, special.betaincinv(rank[:, None], rest[:, None], _QUANTILES))
    return _solve(_expected(np.nan_to_num(z), averages, 1.0), pfa, len(n))


def _expected(z: np.ndarray, averages: float, share: np.ndarray | float) -> Rate:
    return lambda scale: (special.gammaincc(averages, scale[:, None] * z) * share * _WEIGHTS).sum(1)


def _solve(rate: Rate, pfa: float, size: int) -> np.ndarray:
    """Bisect the logarithm of every multiplier at once; the rate falls as the multiplier grows."""
    log_scale = np.zeros(size)
    for step in 40 * 0.5 ** np.arange(40):
        log_scale += np.where(rate(np.exp(log_scale)) > pfa, step, -step)
    return np.exp(log_scale)

"""Whether channels turn busy and free at random, as the packets of many independent devices make them.

A two-state Markov chain is the true model of such a channel, so any richer one can only add error and time.
"""

import numpy as np
from scipy import fft, special

_LEAST_SWEEPS = 500  # a shorter record passes every test, whatever its users do
_SIGNIFICANCE = 0.05  # for all channels and tests together
_LATEST_SPELLS = 16
_ENOUGH_SPELLS, _BRIEF_SWEEPS = 30, 3  # so do fewer busy spells, unless they are as brief as packets
_STRETCHES = 24
_FITTED_RATE = 1.25  # a law whose rate was fitted lies about this much nearer to its sample (Lilliefors)


def is_memoryless(over_db: np.ndarray) -> bool:
    """Whether no column of (sweep, channel) levels over the threshold shows rhythm, clustering or change.

    One that does speaks for the band: its neighbours may have a pattern too, and too few spells to show it.
    """
    least_p = _SIGNIFICANCE / (over_db.shape[1] + 1)
    if any(_p_value(column[~np.isnan(column)] > 0) <= least_p / 2 for column in over_db.T):
        return False
    begins = (over_db[1:] > 0) & (over_db[:-1] <= 0)
    return _p_steady(begins.sum(1) > 0) > least_p and all(_p_no_rhythm(own) > least_p / 2 for own in begins.T)


def _p_steady(begins: np.ndarray) -> float:
    """Of one rate all through. A day's rise and fall shows in the band before it does in any one channel."""
    if not (share := begins.mean()) or share == 1:
        return 1.0
    stretches = np.array_split(begins, _STRETCHES)
    misfit = sum(len(part) * (part.mean() - share) ** 2 for part in stretches) / (share * (1 - share))
    return float(special.chdtrc(_STRETCHES - 1, misfit))


def _p_no_rhythm(begins: np.ndarray) -> float:
    """Of spells that begin at no favoured distance. It finds a beacon among other packets."""
    if (n := int(begins.sum())) < 3:
        return 1.0
    size, lags = fft.next_fast_len(3 * len(begins) // 2 + 2, real=True), np.arange(2, len(begins) // 2)
    pairs = fft.irfft(abs(fft.rfft(begins, size)) ** 2, size).round()
    expected = n * (n - 1) * (len(begins) - lags) / len(begins) ** 2
    # At each distance, and within a sweep of it.
    found = np.r_[pairs[lags], pairs[lags - 1] + pairs[lags] + pairs[lags + 1]]
    expected = np.r_[expected, 3 * expected]
    many = found > expected + 3 * np.sqrt(expected)
    return len(found) * float(special.gammainc(found[many], expected[many]).min(initial=1))


def _p_value(busy: np.ndarray) -> float:
    """Of the hypothesis that every free spell ends at one constant rate, and every busy spell at another."""
    if len(busy) < _LEAST_SWEEPS:
        return 0.0
    lengths = np.diff(np.flatnonzero(np.diff(busy)), prepend=-1, append=len(busy) - 1)
    on = lengths[int(not busy[0]) :: 2]
    if len(lengths) > 1 and len(on) < _ENOUGH_SPELLS and on.max() > _BRIEF_SWEEPS:
        return 0.0
    tests = [*_tests(lengths[-3::-2], lengths[-1]), *_tests(lengths[-2::-2], 0)]
    return min(len(tests) * min(tests), 1.0) if tests else 1.0


def _tests(ended: np.ndarray, running: int) -> list[float]:
    """P-values for the spells of one state: those that `ended`, latest first, and the one still `running`."""
    if not (n := len(ended)):
        return []
    back = running + np.cumsum(ended)  # time in this state, counted back from the end of the log
    rate, rank, ordered = n / back[-1], np.arange(n), np.sort(ended)
    lasts = 1 - rate
    # Kolmogorov's distances: of the lengths from a geometric law, and of the ends from an even spread.
    shape = max(((rank + 1) / n - 1 + lasts**ordered).max(), (1 - lasts ** (ordered - 1) - rank / n).max())
    spread = abs(back / back[-1] - (rank + 1) / n).max()
    latest = special.gammainc(rank[:_LATEST_SPELLS] + 1, rate * (back - ended + 1)[:_LATEST_SPELLS])
    return [
        2 * np.exp(-2 * n * (_FITTED_RATE * shape) ** 2),
        2 * np.exp(-2 * n * spread**2),
        (n + 1) * lasts ** (max(ordered[-1], running) - 1),
        latest.min() * (1 + np.log(len(latest))),  # the windows overlap, and count as fewer tests
    ]

"""A value that was measured on some channels, such as their mean level, carried over to the others."""

from itertools import product

import numpy as np
from scipy import ndimage

from bandcast.forecast.slots import evenly

_N_SIDE = 6  # known channels used on each side
_N_TRIALS = 2048
_MOST_TRUST = 0.75
_APART = 8  # trials within the width of one gap that count as independent
# Range in bins, exponent and nugget. The first is linear interpolation.
_VARIOGRAMS = list(product([1e4, 12, 4, 1.5], [1, 1.7], [1e-3, 0.15, 1, 10]))


def krige(position: np.ndarray, values: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`values` with the unknown ones estimated, and the variance of each estimate's error.

    Ordinary kriging, averaged over variograms by how well each recovers known channels across like gaps.
    """
    result, variance = values.astype(np.float32), np.zeros(len(values), np.float32)
    at, given, wanted = position[known], values[known].astype(float), position[~known]
    if not len(wanted):
        return result, variance
    after = np.searchsorted(at, wanted)
    # Each trial hides a known channel, and its neighbours as far as a real gap reaches.
    trial = evenly(len(at), _N_TRIALS).repeat(max(1, min(4, 512 // len(at))))
    gap = np.random.default_rng(0).integers(len(wanted), size=len(trial))
    edges = np.r_[-np.inf, at, np.inf]
    reach = (wanted - edges[after])[gap] * 0.99, (edges[after + 1] - wanted)[gap] * 0.99
    ends = np.searchsorted(at, at[trial] - reach[0]), np.searchsorted(at, at[trial] + reach[1])
    usable = (ends[0] > 0) | (ends[1] < len(at))
    # Where a trial meets a real gap it is wider than any, which would favour too smooth a curve.
    alike = np.isinf(reach[0]) | (at[trial] - edges[ends[0]] < 1.1 * reach[0])
    alike &= np.isinf(reach[1]) | (edges[ends[1] + 1] - at[trial] < 1.1 * reach[1])
    if (usable & alike).sum() >= 16:
        usable &= alike
    if usable.sum() < 4:
        result[~known], variance[~known] = np.interp(wanted, at, given), given.var()
        return result, variance
    trial, ends = trial[usable], (ends[0][usable], ends[1][usable])

    tried = [_solve(at, given, at[trial], *ends, variogram) for variogram in _VARIOGRAMS]
    square = np.array([(estimate - given[trial]) ** 2 for estimate, _ in tried]) + 1e-12
    weight = (square.mean(1).min() / square.mean(1)) ** min(len(at) / 4, 100)
    weight = np.where(weight > 0.05, weight, 0)
    # A few peaks can decide the trials, so linear interpolation yields only to a gain that is beyond chance.
    gain = square[0] - weight @ square / weight.sum()
    # Trials across a wide gap overlap, and say much the same.
    n_apart = min(len(np.unique(trial)), _APART * len(at) / np.mean(ends[1] - ends[0]))
    sureness = gain.mean() / (gain.std() + 1e-12) * np.sqrt(n_apart)
    trust = _MOST_TRUST * np.clip(sureness / 2 - 0.5, 0, 1)
    result[~known] = (1 - trust) * np.interp(wanted, at, given)
    for index in np.flatnonzero(weight):
        estimate, relative = _solve(at, given, wanted, after, after, _VARIOGRAMS[index])
        share = weight[index] / weight.sum()
        result[~known] += trust * share * estimate
        variance[~known] += share * relative * square[index].mean() / tried[index][1].mean()
    # Errors gather at edges and spurs, so a flat stretch of the band is surer than the mean.
    nearby = ndimage.gaussian_filter1d(weight @ square, 3 * len(trial) / len(np.unique(trial)))
    variance[~known] *= 0.1 + 0.9 * np.interp(wanted, at[trial], nearby / nearby.mean())
    return result, variance


def _solve(
    at: np.ndarray,
    given: np.ndarray,
    wanted: np.ndarray,
    stop: np.ndarray,
    start: np.ndarray,
    variogram: tuple,
) -> tuple[np.ndarray, np.ndarray]:
    """Estimates, and variances up to a factor, from the known channels before `stop` and from `start` on."""
    span, power, nugget = variogram

    def gamma(distance: np.ndarray) -> np.ndarray:
        rise = np.expm1(-((np.abs(distance) / span) ** power)) / np.expm1(-(span**-power))
        return rise + nugget * (distance != 0)

    index = np.c_[stop[:, None] - 1 - np.arange(_N_SIDE), start[:, None] + np.arange(_N_SIDE)]
    exists = np.pad((index >= 0) & (index < len(at)), [(0, 0), (0, 1)], constant_values=True)
    index = index.clip(0, len(at) - 1)
    system = np.pad(gamma(at[index, None] - at[index][:, None]), [(0, 0), (0, 1), (0, 1)], constant_values=1)
    system[:, -1, -1] = 0
    system = np.where(exists[:, None] & exists[..., None], system, np.eye(2 * _N_SIDE + 1))
    target = np.c_[gamma(at[index] - wanted[:, None]), np.ones(len(wanted))] * exists
    weights = np.linalg.solve(system, target[..., None])[..., 0]
    return (weights[:, :-1] * given[index]).sum(1), (weights * target).sum(1)

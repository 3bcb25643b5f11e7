"""Fit the law of the noise to levels that also hold signals."""

from collections.abc import Callable
from itertools import product

import numpy as np

from bandcast.detect.noise import sampling
from bandcast.detect.noise.law import DB_PER_NEPER, Law
from bandcast.detect.noise.sampling import Sample

_FITTED_SHARE = 0.975  # signals are mixed into the levels above this quantile, so the fit ignores those
_SKEW_EVIDENCE = 8.0  # the log-likelihood by which a free skew must beat averaged noise
_LEAST_CELLS = 16
_CELLS_PER_GUESS = 100_000


def first_guess(sample: Sample) -> tuple[Law, bool]:
    """A law to start from, and whether any noise shows above the level at which the log is clipped."""
    rows = slice(None, None, 1 + sample.levels_db.size // _CELLS_PER_GUESS)
    varying_db = sample.levels_db[rows]
    if sample.rounding_db <= sampling.FINE_ROUNDING_DB:
        varying_db = np.where(sample.clipped[rows], np.nan, varying_db)
    law = _from_steps(varying_db)
    if not sample.mostly_clipped:
        return law, True
    limit_db = sample.clipping_db + 0.51 * sample.rounding_db + 1e-4
    top = _fit_top(sampling.observed(sample.levels_db) - limit_db, law)
    return top or Law.averaged(0, 0), top is not None


def _from_steps(power_db: np.ndarray) -> Law:
    """A rough law, from the steps between neighbouring cells where the level is lowest."""
    guesses_db = []
    for rows_db, lag in product((power_db, power_db.T), (1, 2)):  # two apart, for what alternates
        steps_db, sums_db = np.abs(rows_db[lag:] - rows_db[:-lag]), rows_db[lag:] + rows_db[:-lag]
        steps_db, sums_db = steps_db.ravel("K"), sums_db.ravel("K")
        steps_db, sums_db = steps_db[steps_db > 0], sums_db[steps_db > 0]
        if steps_db.size < max(power_db.size / 1000, min(power_db.size - 1, 8), 1):
            continue
        low_db = np.quantile(np.sort(sums_db), np.clip(12 / steps_db.size, 0.25, 1))  # sorted, it is quicker
        steps_db = np.sort(steps_db.compress(sums_db <= low_db))
        typical_db = steps_db[steps_db.size // 4]
        for _ in range(8):  # the median of the steps up to three times itself
            typical_db = steps_db[np.searchsorted(steps_db, 3 * typical_db) // 2]
        guesses_db.append(float(typical_db) / 0.9)
    return Law.averaged(0.0, min(min(guesses_db, default=0.0), 4.4))


def fit(residual_db: np.ndarray, start: Law, *, clipped_at_db: float | None = None) -> Law:
    """The most likely law of levels about their floor.

    Levels far below the floor, and those up to `clipped_at_db`, count only as "at most this".
    """
    if residual_db.size < _LEAST_CELLS:
        return start
    ordered_db, law = np.sort(residual_db), start
    for _ in range(8):
        low_db = float(law.exceeded_db(0.98)) if clipped_at_db is None else clipped_at_db
        high_db = max(float(law.exceeded_db(1 - _FITTED_SHARE)), low_db + law.scale_db)
        edges_db = np.linspace(low_db, high_db, 25)
        counts = np.diff(np.searchsorted(ordered_db, edges_db.astype(ordered_db.dtype), "right"), prepend=0)
        before, law = law, _most_likely(edges_db, counts, law)
        if abs(law.exceeded_db(1e-3) - before.exceeded_db(1e-3)) < 0.05 * law.scale_db:
            break
    return law


def _fit_top(over_db: np.ndarray, start: Law) -> Law | None:
    """The law of mostly clipped noise, from heights over the clipping level. None if no noise shows."""
    shown_db = np.sort(over_db[over_db > 0])
    if not _thins_out(shown_db):
        return None
    scale_db = max(start.scale_db, min(np.median(shown_db[:200]), DB_PER_NEPER))
    return fit(over_db, Law.averaged(0, scale_db), clipped_at_db=0)


def _thins_out(over_db: np.ndarray) -> bool:
    """Whether sorted levels above a clipping level are the top of the noise. Signals grow denser instead."""
    counts = np.unique(np.geomspace(1, max(len(over_db), 1), 24).astype(int))[: len(over_db)]
    in_lower_half = np.searchsorted(over_db, over_db[counts - 1] / 2) / counts
    doubt = 1.25 / np.sqrt(counts)
    thinning, thickening = in_lower_half - doubt > 0.5, in_lower_half + doubt < 0.42
    return bool(thinning[np.argmax(thinning | thickening)] if thickening.any() else len(over_db))


def _most_likely(edges_db: np.ndarray, counts: np.ndarray, start: Law) -> Law:
    """The law that best explains the `counts` of levels up to each edge and above the one before."""
    unit_db = start.scale_db

    def build(x: np.ndarray) -> Law:
        scale_db = unit_db * np.exp(x[1])
        law = Law.averaged(edges_db[0] + scale_db * x[0], scale_db)
        return law if len(x) == 2 else Law(law.centre_db, law.scale_db, max(law.skew - x[2], -1.0))

    def shares(x: np.ndarray) -> np.ndarray:
        below = build(x).below(edges_db)
        below[1:] -= below[:-1].copy()
        return np.maximum(below / max(below.sum(), 1e-12), 0) + 1e-9

    # The bounds keep a window that holds little noise from flinging the fit away.
    highest = (edges_db[-1] - edges_db[0]) / unit_db
    first = np.clip((start.centre_db - edges_db[0]) / unit_db, -2, highest)
    low = np.array([-4.5, -1.5, 0])
    high = np.array([2 * highest, min(1.0, np.log(1.5 * DB_PER_NEPER / unit_db)), 2])
    plain, plain_fit = _climb(shares, counts, np.array([first, 0]), low[:2], high[:2])
    skewed, skewed_fit = _climb(shares, counts, np.r_[plain, 0.1], low, high)
    return build(skewed if skewed_fit - plain_fit > _SKEW_EVIDENCE else plain)


def _climb(
    shares: Callable[[np.ndarray], np.ndarray],
    counts: np.ndarray,
    x: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> tuple[np.ndarray, float]:
    """The most likely parameters between the bounds, and their log-likelihood, by damped Fisher scoring.

    Importing scipy.optimize would take longer than finding the floor of most logs.
    """
    x, total, damping, nudge = x.clip(low, high), max(counts.sum(), 1), 1e-4, 1e-5
    expected = shares(x)
    likelihood = counts @ np.log(expected)
    for _ in range(60):
        slopes = np.array([shares(x + step) - expected for step in nudge * np.eye(len(x))]) / nudge
        rise = slopes @ (counts / expected) / total
        free = ~((x <= low) & (rise < 0) | (x >= high) & (rise > 0))
        information = (slopes[free] / expected) @ slopes[free].T
        before = likelihood
        while likelihood == before and damping < 1e4:
            tried = x.copy()
            tried[free] += np.linalg.solve(information + damping * np.eye(free.sum()), rise[free])
            own = shares(tried := tried.clip(low, high))
            if (reached := counts @ np.log(own)) > likelihood:
                x, expected, likelihood, damping = tried, own, reached, damping / 10
            else:
                damping = max(10 * damping, 1e-4)
        if likelihood - before < 1e-3:
            break
    return x, float(likelihood)

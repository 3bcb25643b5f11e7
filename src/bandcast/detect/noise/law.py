"""The law of noise levels in dB, and its fit to data that also hold signals.

A level is `centre + scale * ln(G / a) / skew`, with G gamma-distributed of shape a = 1 / skew^2: the
log-gamma family. The mean of k exponential powers is the member with skew = 1 / sqrt(k) and
scale = skew * 10 / ln 10. A negative skew gives the longer upper tail of peak-held noise.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

DB_PER_NEPER = 10 / np.log(10)
_LEAST_SCALE_DB = 0.01
_FITTED_SHARE = 0.975  # signals are mixed into the levels above this quantile, so the fit ignores those
_SKEW_EVIDENCE = 8.0  # the log-likelihood by which a free skew must beat averaged noise
_LEAST_CELLS = 16


@dataclass(frozen=True)
class Law:
    centre_db: float
    scale_db: float
    skew: float

    @classmethod
    def averaged(cls, centre_db: float, scale_db: float) -> "Law":
        scale_db = max(scale_db, _LEAST_SCALE_DB)
        return cls(centre_db, scale_db, min(scale_db / DB_PER_NEPER, 1.0))

    @property
    def _tilt(self) -> float:
        return self.skew if abs(self.skew) > 0.005 else 0.005  # zero, the normal law, is a limit

    def below(self, level_db: np.ndarray) -> np.ndarray:
        shape = self._tilt**-2
        gamma = shape * np.exp(np.minimum(self._tilt * (level_db - self.centre_db) / self.scale_db, 50))
        return special.gammainc(shape, gamma) if self._tilt > 0 else special.gammaincc(shape, gamma)

    def exceeded_db(self, chance: ArrayLike) -> np.ndarray:
        """The level that noise exceeds with this chance."""
        shape = self._tilt**-2
        inverse = special.gammainccinv if self._tilt > 0 else special.gammaincinv
        return self.centre_db + self.scale_db * np.log(inverse(shape, chance) / shape) / self._tilt

    @property
    def median_db(self) -> float:
        return float(self.exceeded_db(0.5))

    @property
    def sd_db(self) -> float:
        return float(self.scale_db * np.sqrt(special.polygamma(1, self._tilt**-2)) / abs(self._tilt))

    @property
    def mean_power_db(self) -> float:
        levels_db = self.exceeded_db((np.arange(400) + 0.5) / 400)
        return float(DB_PER_NEPER * special.logsumexp(levels_db / DB_PER_NEPER, b=1 / 400))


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


def fit_top(over_db: np.ndarray, start: Law) -> Law | None:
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
    total, unit_db = max(counts.sum(), 1), start.scale_db

    def build(x: np.ndarray) -> Law:
        scale_db = unit_db * np.exp(x[1])
        law = Law.averaged(edges_db[0] + scale_db * x[0], scale_db)
        return law if len(x) == 2 else Law(law.centre_db, law.scale_db, max(law.skew - x[2], -1.0))

    def cost(x: np.ndarray) -> float:
        below = build(x).below(edges_db)
        shares = np.diff(below, prepend=0) / max(below[-1], 1e-12)
        return -float(counts @ np.log(np.maximum(shares, 0) + 1e-9)) / total

    # The bounds keep a window that holds little noise from flinging the fit away.
    highest = (edges_db[-1] - edges_db[0]) / unit_db
    first = np.clip((start.centre_db - edges_db[0]) / unit_db, -2, highest)
    bounds = [(-4.5, 2 * highest), (-1.5, min(1.0, np.log(1.5 * DB_PER_NEPER / unit_db))), (0.0, 2.0)]
    plain = optimize.minimize(cost, [first, 0.0], method="L-BFGS-B", bounds=bounds[:2])
    skewed = optimize.minimize(cost, np.r_[plain.x, 0.1], method="L-BFGS-B", bounds=bounds)
    return build(skewed.x if total * (plain.fun - skewed.fun) > _SKEW_EVIDENCE else plain.x)

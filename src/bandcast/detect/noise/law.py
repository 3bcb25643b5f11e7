"""The law of noise levels in dB.

A level is `centre + scale * ln(G / a) / skew`, with G gamma-distributed of shape a = 1 / skew^2: the
log-gamma family. The mean of k exponential powers is the member with skew = 1 / sqrt(k) and
scale = skew * 10 / ln 10. A negative skew gives the longer upper tail of peak-held noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

DB_PER_NEPER = 10 / np.log(10)
_LEAST_SCALE_DB = 0.01


@dataclass(frozen=True)
class Law:
    centre_db: float
    scale_db: float
    skew: float

    @classmethod
    def averaged(cls, centre_db: float, scale_db: float) -> "Law":
        """Noise that is the mean of several FFTs, whose skew follows from its scale."""
        scale_db = max(scale_db, _LEAST_SCALE_DB)
        return cls(centre_db, scale_db, min(scale_db / DB_PER_NEPER, 1.0))

    @property
    def _tilt(self) -> float:
        return self.skew if abs(self.skew) > 0.005 else 0.005  # zero, the normal law, is a limit

    def below(self, level_db: np.ndarray) -> np.ndarray:
        """The chance that noise is at most this level."""
        shape = self._tilt**-2
        gamma = shape * np.exp(np.minimum(self._tilt * (level_db - self.centre_db) / self.scale_db, 50))
        return special.gammainc(shape, gamma) if self._tilt > 0 else special.gammaincc(shape, gamma)

    def exceeded_db(self, chance: ArrayLike) -> np.ndarray:
        """The level that noise exceeds with this chance."""
        shape = self._tilt**-2
        inverse = special.gammainccinv if self._tilt > 0 else special.gammaincinv
        return self.centre_db + self.scale_db * np.log(inverse(shape, chance) / shape) / self._tilt

    @cached_property
    def median_db(self) -> float:
        return float(self.exceeded_db(0.5))

    @cached_property
    def sd_db(self) -> float:
        return float(self.scale_db * np.sqrt(special.polygamma(1, self._tilt**-2)) / abs(self._tilt))

    @cached_property
    def mean_power_db(self) -> float:
        levels_db = self.exceeded_db((np.arange(400) + 0.5) / 400) - self.centre_db
        return float(self.centre_db + DB_PER_NEPER * np.log(np.exp(levels_db / DB_PER_NEPER).mean()))

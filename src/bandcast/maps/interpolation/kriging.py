"""`kriging`: Gaussian processes, fitted by likelihood, of the mean levels and the deviations from them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bandcast.maps.interface import Cells, Estimate, Readings, Training
from bandcast.maps.interpolation import holdout, mean_levels
from bandcast.maps.interpolation.deviations import Deviations
from bandcast.maps.interpolation.kernel import Kernel
from bandcast.maps.interpolation.samples import LEAST_SD_DB, Samples, Usual


@dataclass(frozen=True)
class Kriging:
    usual: Usual
    kernel: Kernel
    unexplained: np.ndarray  # (channel,), in dB²
    passing: Deviations | None = None  # only where fixed sensors report more than once
    stretch: np.ndarray | None = None  # (situation,): levels that switch are far from normal

    @classmethod
    def fit(cls, training: Training) -> Self:
        plain = cls.on(Samples.of(training.readings, Usual.of(training)), training.seed)
        return replace(plain, stretch=holdout.stretch_for(plain.estimate, training, plain.usual))

    @classmethod
    def on(cls, samples: Samples, seed: int) -> Self:
        kernel = mean_levels.fit(samples, samples.mean_db - samples.level_db, seed)
        repeated = (samples.count[: samples.n_stations] > 1).any()
        return cls(
            samples.usual,
            kernel,
            mean_levels.unexplained(kernel, samples),
            Deviations.fit(samples, seed) if repeated else None,
        )

    def predict(self, known: Readings, at: Cells) -> Estimate:
        return self.estimate(Samples.of(known, self.usual), at)

    def estimate(self, samples: Samples, at: Cells) -> Estimate:
        mean_db, variance = mean_levels.krige(self.kernel, samples, samples.mean_db - samples.level_db, at)
        mean_db += samples.level_db[at.channel]
        scale = samples.sd_db()[at.channel] ** 2
        variance, noise = scale * variance + self.unexplained[at.channel], scale * self.kernel.noise
        if self.passing:
            station, remembered = samples.station(at), samples.remembers(at)
            own_db = np.where(
                station < 0, self.usual.site_db[at.site, at.channel], samples.mean_db[station, at.channel]
            )
            away_db, noise = self.passing.krige(samples, at)
            mean_db, variance = np.where(remembered, own_db, mean_db) + away_db, variance * ~remembered
        stretch = 1 if self.stretch is None else self.stretch[holdout.situation(samples, at)]
        return Estimate(mean_db, (stretch * np.sqrt(variance + noise)).clip(LEAST_SD_DB))

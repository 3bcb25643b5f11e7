"""`kriging`: a Gaussian process fitted by likelihood, as the sum of a standing and a passing part."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bandcast.maps import standing, trials
from bandcast.maps.interface import Cells, Estimate, Readings, Training
from bandcast.maps.passing import Passing
from bandcast.maps.process import Kernel
from bandcast.maps.scene import LEAST_SD_DB, Scene, Usual


@dataclass(frozen=True)
class Kriging:
    usual: Usual
    kernel: Kernel
    unexplained: np.ndarray  # (channel,), in dB²
    passing: Passing | None = None  # only where fixed sensors report more than once
    stretch: np.ndarray | None = None  # (situation,): levels that switch are far from normal

    @classmethod
    def fit(cls, training: Training) -> Self:
        plain = cls.on(Scene.of(training.readings, Usual.of(training)), training.seed)
        return replace(plain, stretch=trials.stretch_for(plain.estimate, training, plain.usual))

    @classmethod
    def on(cls, scene: Scene, seed: int) -> Self:
        kernel = standing.fit(scene, scene.mean_db - scene.level_db, seed)
        repeated = (scene.count[: scene.n_stations] > 1).any()
        return cls(
            scene.usual,
            kernel,
            standing.unexplained(kernel, scene),
            Passing.fit(scene, seed) if repeated else None,
        )

    def predict(self, known: Readings, at: Cells) -> Estimate:
        return self.estimate(Scene.of(known, self.usual), at)

    def estimate(self, scene: Scene, at: Cells) -> Estimate:
        mean_db, variance = standing.krige(self.kernel, scene, scene.mean_db - scene.level_db, at)
        mean_db += scene.level_db[at.channel]
        scale = scene.sd_db()[at.channel] ** 2
        variance, noise = scale * variance + self.unexplained[at.channel], scale * self.kernel.noise
        if self.passing:
            station, remembered = scene.station(at), scene.remembers(at)
            own_db = np.where(
                station < 0, self.usual.site_db[at.site, at.channel], scene.mean_db[station, at.channel]
            )
            away_db, noise = self.passing.krige(scene, at)
            mean_db, variance = np.where(remembered, own_db, mean_db) + away_db, variance * ~remembered
        stretch = 1 if self.stretch is None else self.stretch[trials.situation(scene, at)]
        return Estimate(mean_db, (stretch * np.sqrt(variance + noise)).clip(LEAST_SD_DB))

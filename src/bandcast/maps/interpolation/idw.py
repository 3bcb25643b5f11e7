"""`idw`: the nearest readings, weighted by their inverse distance."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.spatial import KDTree

from bandcast.learn.settings import Setting
from bandcast.maps.arrays import distinct
from bandcast.maps.interface import Cells, Estimate, Readings, Training
from bandcast.maps.interpolation import holdout, mean_levels
from bandcast.maps.interpolation.samples import LEAST_SD_DB, Samples, Usual
from bandcast.parallel import slices


@dataclass(frozen=True)
class Idw:
    """A fixed sensor gives its reading nearest in time. The spread of the readings gives the uncertainty."""

    SETTINGS: ClassVar = {
        "power": Setting(2.0, 0.5, 4.0, least=0.1, most=8),
        "neighbours": Setting(20, 3, 64, least=1),
    }

    usual: Usual
    power: float = 2.0
    neighbours: int = 20
    stretch: np.ndarray | None = None  # (situation,): makes the intervals hold on hidden readings

    @classmethod
    def fit(cls, training: Training, **settings: float) -> Self:
        plain = cls(Usual.of(training), **settings)  # type: ignore[arg-type]
        return replace(plain, stretch=holdout.stretch_for(plain.estimate, training, plain.usual))

    def predict(self, known: Readings, at: Cells) -> Estimate:
        return self.estimate(Samples.of(known, self.usual), at)

    def estimate(self, samples: Samples, at: Cells) -> Estimate:
        mean_db, variance = samples.level_db[at.channel], samples.sd_db()[at.channel] ** 2
        for points, rows in mean_levels.alike(samples, at):
            which, first = distinct(at.place[rows])
            ranks = [*range(1, min(self.neighbours, len(points)) + 1)]
            apart_m, index = KDTree(samples.xy_m[points]).query(at.place_m[at.place[rows[first]]], ranks)
            weight = np.hypot(apart_m, self.usual.square_m) ** -self.power
            weight /= weight.sum(1, keepdims=True)
            remote = np.vecdot(weight, apart_m) / (apart_m.mean(1) + self.usual.square_m)
            for part in slices(len(rows), 8192):
                cells, own = rows[part], weight[which[part]]
                level_db = _levels_db(samples, points[index[which[part]]], at.only(cells))
                mean_db[cells] = np.vecdot(own, level_db)
                spread = 0.1 * variance[cells] + np.mean((level_db - mean_db[cells, None]) ** 2, 1)
                ahead = at.slot[cells] > samples.known.slot[-1]
                variance[cells] = spread * (
                    0.1 + remote[which[part]] + 0.5 * ahead * (samples.n_stations > 0)
                )
        stretch = 1 if self.stretch is None else self.stretch[holdout.situation(samples, at)]
        return Estimate(mean_db, (stretch * np.sqrt(variance)).clip(LEAST_SD_DB))


def _levels_db(samples: Samples, point: np.ndarray, at: Cells) -> np.ndarray:
    """(cell, neighbour)"""
    moment, first = distinct(at.channel, at.slot)
    if len(first) * len(samples.xy_m) < point.size / 2:  # the cells of a grid share what they look up
        every = np.broadcast_to(np.arange(n := len(samples.xy_m)), (len(first), n))
        return _levels_db(samples, every, at.only(first)).take(moment[:, None] * n + point)
    level_db = samples.mean_db[point, at.channel[:, None]]
    if not samples.n_stations:
        return level_db
    latest_db, lead = samples.series.nearest(point, at.channel[:, None], at.slot[:, None])
    return np.where(np.isfinite(lead), latest_db, level_db)

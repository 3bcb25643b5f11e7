"""Kriging around the strongest source of a survey: a law of path loss, and shadows that fall away from it."""

from dataclasses import astuple, dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from bandcast.detect.noise import DB_PER_NEPER
from bandcast.maps import standing
from bandcast.maps.geography import span_m
from bandcast.maps.interface import Cells, Estimate
from bandcast.maps.observations import distinct
from bandcast.maps.process import Kernel
from bandcast.maps.scene import LEAST_SD_DB, Scene

_MOST_CHANNELS = 8
_LEAST_POINTS, _MOST_POINTS = 100, 2000
_SHADOWED_DB = 12.0  # nearer to the floor than this, noise hides part of the shadowing
_AROUND = 30  # points that tell how near to the floor a position is


class Law(NamedTuple):
    """Distances are in units of a thirtieth of the survey."""

    floor_db: float
    east: float
    north: float
    unit_db: float  # at a distance of one unit
    decade_db: float
    log_height: float

    @classmethod
    def fit(cls, xy: np.ndarray, level_db: np.ndarray) -> Self:
        """Least squares, starting where the highest levels crowd."""
        top = np.argsort(level_db)[-max(len(xy) // 50, 5) :]
        start = top[np.exp(-np.linalg.norm(xy[top, None] - xy[top], axis=-1)).sum(1).argmax()]
        first = [np.quantile(level_db, 0.05), *xy[start], level_db[start] - 3, 30, -1]
        bounds = [level_db.min() - 20, -np.inf, -np.inf, -np.inf, 0, -3], [np.inf] * 4 + [60, 2]
        found = least_squares(
            lambda x: cls(*x).level_db(xy) - level_db, first, bounds=bounds, ftol=1e-4, max_nfev=30
        )
        return cls(*found.x)

    def level_db(self, xy: np.ndarray) -> np.ndarray:
        square = (xy[:, 0] - self.east) ** 2 + (xy[:, 1] - self.north) ** 2 + np.exp(2 * self.log_height)
        signal_db = self.unit_db - self.decade_db * np.log10(square) / 2
        return DB_PER_NEPER * np.logaddexp(self.floor_db / DB_PER_NEPER, signal_db / DB_PER_NEPER)

    def warped(self, xy: np.ndarray) -> np.ndarray:
        """The distance from the source as its square root: shadows are long, and widen as they go."""
        away = xy - [self.east, self.north]
        return 100 * away / np.sqrt(np.hypot(*away.T) + 0.5)[:, None]


class _Survey(NamedTuple):
    """One channel's points."""

    law: Law
    xy: np.ndarray
    level_db: np.ndarray
    count: np.ndarray

    def shown(self, xy: np.ndarray) -> np.ndarray:
        """The share of the shadowing that shows above the floor."""
        ranks = [*range(1, min(_AROUND, len(self.xy)) + 1)]
        around_db = self.level_db[KDTree(self.xy).query(xy, ranks)[1]].mean(1)
        return np.clip((around_db - np.quantile(self.level_db, 0.03)) / _SHADOWED_DB, 0.15, 1) ** 0.7

    def shadow_db(self) -> np.ndarray:
        return (self.level_db - self.law.level_db(self.xy)) / self.shown(self.xy)


@dataclass(frozen=True)
class PathLoss:
    """For surveys of a few channels."""

    unit_m: float
    laws: np.ndarray  # (channel, field of `Law`)
    kernels: np.ndarray  # (channel, field of `Kernel`)
    sd_db: np.ndarray  # (channel,): of the shadowing

    @classmethod
    def fit(cls, scene: Scene, seed: int) -> Self | None:
        seen, rng = scene.count > 0, np.random.default_rng(seed)
        if seen.shape[1] > _MOST_CHANNELS or seen.sum(0).min() < _LEAST_POINTS:
            return None
        unit_m, found = span_m(scene.xy_m) / 30, []
        for channel, own in enumerate(seen.T):
            xy, level_db, count = (
                scene.xy_m[own] / unit_m,
                scene.mean_db[own, channel],
                scene.count[own, channel],
            )
            some = rng.permutation(len(xy))[:_MOST_POINTS]
            law = Law.fit(xy[some], level_db[some])
            shadow_db = _Survey(law, xy, level_db, count).shadow_db()
            sd_db = max(np.sqrt(np.mean(shadow_db**2)), LEAST_SD_DB)
            kernel = standing.fit_kernel(
                law.warped(xy), shadow_db[:, None] / sd_db, count[:, None], np.ones(1), seed
            )
            found.append((law, astuple(kernel), sd_db))
        return cls(unit_m, *map(np.array, zip(*found, strict=True)))

    def estimate(self, scene: Scene, at: Cells) -> Estimate:
        mean_db, sd_db = np.full((2, len(at)), np.nan)
        for rows in standing.groups(at.channel):
            if (own := scene.count[:, channel := at.channel[rows[0]]] > 0).sum() < _AROUND:
                continue
            law, kernel = Law(*self.laws[channel]), Kernel(*self.kernels[channel].tolist())
            survey = _Survey(
                law, scene.xy_m[own] / self.unit_m, scene.mean_db[own, channel], scene.count[own, channel]
            )
            which, first = distinct(at.place[rows])
            xy = at.place_m[at.place[rows[first]]] / self.unit_m
            index, weight, variance = standing.neighbours(
                kernel, law.warped(survey.xy), 1 / survey.count, law.warped(xy)
            )
            shown = survey.shown(xy)
            mean_db[rows] = (law.level_db(xy) + shown * np.vecdot(weight, survey.shadow_db()[index]))[which]
            sd_db[rows] = (shown * self.sd_db[channel] * np.sqrt(variance + kernel.noise))[which]
        return Estimate(mean_db, sd_db.clip(LEAST_SD_DB))

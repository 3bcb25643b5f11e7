"""Kriging around the strongest source of a survey: a law of path loss, and shadows that fall away from it."""

from dataclasses import astuple, dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from bandcast.detect.noise.law import DB_PER_NEPER
from bandcast.learn import scores
from bandcast.maps.arrays import distinct, groups
from bandcast.maps.geography import span_m
from bandcast.maps.interface import Cells, Estimate
from bandcast.maps.interpolation import mean_levels
from bandcast.maps.interpolation.kernel import Kernel
from bandcast.maps.interpolation.samples import LEAST_SD_DB, Samples
from bandcast.parallel import side_by_side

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
    """One channel's points, as a base level and the shadowing around it."""

    law: Law
    lawful: bool
    xy: np.ndarray
    level_db: np.ndarray
    share: np.ndarray  # 1 / the number of readings

    @classmethod
    def of(cls, law: Law, lawful: bool, samples: Samples, channel: int, unit_m: float) -> Self:
        own = samples.count[:, channel] > 0
        return cls(
            law,
            lawful,
            samples.xy_m[own] / unit_m,
            samples.mean_db[own, channel],
            1 / samples.count[own, channel],
        )

    def base(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The base level, and the share of the shadowing that shows above the floor."""
        if not self.lawful:
            return np.full(len(xy), self.level_db.mean()), np.ones(len(xy))
        around_db = self.level_db[KDTree(self.xy).query(xy, _AROUND)[1]].mean(1)
        shown = np.clip((around_db - np.quantile(self.level_db, 0.03)) / _SHADOWED_DB, 0.15, 1) ** 0.7
        return self.law.level_db(xy), shown

    def shadow_db(self) -> np.ndarray:
        base_db, shown = self.base(self.xy)
        return (self.level_db - base_db) / shown


@dataclass(frozen=True)
class PathLoss:
    """For surveys of a few channels."""

    lawful: bool  # if not, the law only says where the source is, which serves where it fits badly
    unit_m: float
    laws: np.ndarray  # (channel, field of `Law`)
    kernels: np.ndarray  # (channel, field of `Kernel`)
    sd_db: np.ndarray  # (channel,): of the shadowing

    @classmethod
    def fit(cls, samples: Samples, seed: int) -> list["PathLoss"]:
        """The lawful one and the other; none if the points are too few."""
        seen, rng = samples.count > 0, np.random.default_rng(seed)
        if seen.shape[1] > _MOST_CHANNELS or seen.sum(0).min() < _LEAST_POINTS:
            return []
        unit_m, laws = span_m(samples.xy_m) / 30, []
        for channel, own in enumerate(seen.T):
            some = rng.permutation(np.flatnonzero(own))[:_MOST_POINTS]
            laws.append(Law.fit(samples.xy_m[some] / unit_m, samples.mean_db[some, channel]))

        def shadowing(survey: _Survey) -> tuple[tuple, float]:
            shadow_db = survey.shadow_db()[:, None]
            sd_db = max(float(scores.rms(shadow_db)), LEAST_SD_DB)
            xy, count = survey.law.warped(survey.xy), 1 / survey.share[:, None]
            return astuple(mean_levels.fit_kernel(xy, shadow_db / sd_db, count, np.ones(1), seed)), sd_db

        def fitted(lawful: bool) -> "PathLoss":
            surveys = [_Survey.of(law, lawful, samples, channel, unit_m) for channel, law in enumerate(laws)]
            kernels, sd_db = zip(*map(shadowing, surveys), strict=True)
            return cls(lawful, unit_m, np.array(laws), np.array(kernels), np.array(sd_db))

        return list(side_by_side(fitted, [True, False]))

    def estimate(self, samples: Samples, at: Cells) -> Estimate:
        mean_db, sd_db = np.full((2, len(at)), np.nan)
        for rows in groups(at.channel):
            channel = at.channel[rows[0]]
            law, kernel = Law(*self.laws[channel]), Kernel(*self.kernels[channel].tolist())
            survey = _Survey.of(law, self.lawful, samples, channel, self.unit_m)
            if len(survey.xy) < _AROUND:
                continue
            which, first = distinct(at.place[rows])
            xy = at.place_m[at.place[rows[first]]] / self.unit_m
            index, weight, variance = mean_levels.neighbours(
                kernel, law.warped(survey.xy), survey.share, law.warped(xy), samples.usual.all_up_to
            )
            base_db, shown = survey.base(xy)
            mean_db[rows] = (base_db + shown * np.vecdot(weight, survey.shadow_db()[index]))[which]
            sd_db[rows] = (shown * self.sd_db[channel] * np.sqrt(variance + kernel.noise))[which]
        return Estimate(mean_db, sd_db.clip(LEAST_SD_DB))

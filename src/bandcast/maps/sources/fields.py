"""Powers that were measured at the stations, carried over to any position.

Each field is a fall with the logarithm of the distance from some point, or none, plus Gaussian shadowing.
The point and the slope are never chosen: answers are averaged over a grid of both, by their likelihood.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

_SIDE = 26  # points along the grid
_SLOPES_DB = np.array([22.0, 31.0, 40.0])  # per decade of distance
_FLAT = 0.1  # the prior chance of no fall at all
_PRIOR_COUNT, _PRIOR_DB = 4, 5.0  # what is assumed of the shadowing, and as how many stations that counts
_UNKNOWN_MEAN = 1e3
_REACHES = 0.04, 0.08, 0.16, 0.3, 0.6  # shares of the stations' extent
_NUGGETS = 0.01, 0.1, 0.5
_MOST_TRIED = 64


@dataclass(frozen=True)
class Fields:
    """`values_db` is (field, station), with NaN where a station did not measure a field."""

    station_m: np.ndarray
    values_db: np.ndarray
    reach_m: float
    nugget: float

    @classmethod
    def fit(cls, station_m: np.ndarray, values_db: np.ndarray) -> "Fields":
        """With the shadowing that is likeliest for the most varied fields."""
        spread_db = np.nanstd(values_db, 1)
        order = np.argsort(-spread_db)[:_MOST_TRIED]
        varied = values_db[order[spread_db[order] >= spread_db.max() / 4]]  # a flat floor has no shadows
        trials = [
            cls(station_m, varied, share * _extent_m(station_m), nugget)
            for share, nugget in product(_REACHES, _NUGGETS)
        ]
        best = max(trials, key=lambda trial: sum(group.evidence for group in trial._groups()))
        return cls(station_m, values_db, best.reach_m, best.nugget)

    def at(self, xy_m: np.ndarray, fields: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of some fields, over (field, position)."""
        mean_db, variance = np.zeros((2, len(fields), len(xy_m)))
        apart_m, decades = cdist(self.station_m, xy_m), self._decades(xy_m, np.float32)
        shadow = np.exp(-apart_m / self.reach_m) + self.nugget * (apart_m < 1) + _UNKNOWN_MEAN
        for group, (slope_db, left_db) in self._trends:
            asked = np.isin(fields, group.fields)
            own, weight = np.searchsorted(group.fields, fields[asked]), group.precision @ shadow[group.seen]
            mean_db[asked] = (
                group.mean_db[own, None] + left_db[own] @ weight - slope_db[own].astype(np.float32) @ decades
            )
            share = 1 + self.nugget + _UNKNOWN_MEAN - (weight * shadow[group.seen]).sum(0)
            variance[asked] = group.variance[own, None] * np.maximum(share, 0)
        return mean_db, variance

    def hidden(self) -> tuple[np.ndarray, np.ndarray]:
        """What `at` gives at each station when that station is left out."""
        mean_db, variance = np.full((2, *self.values_db.shape), np.nan)
        for group in self._groups():
            own, pulled = np.diag(group.precision), group.trend_db @ group.precision
            for index, field in enumerate(group.fields):
                pull = group.centred_db[index] @ group.precision - pulled
                square = np.maximum(group.square[index, :, None] - pull**2 / own, group.prior[index])
                chance = special.softmax(_log_prior()[:, None] - (group.count - 1) / 2 * np.log(square), 0)
                mean_db[field, group.seen] = self.values_db[field, group.seen] - (chance * pull).sum(0) / own
                variance[field, group.seen] = (chance * square).sum(0) / (group.count - 1) / own
        return mean_db, variance

    @cached_property
    def _trends(self) -> list[tuple["_Group", tuple[np.ndarray, np.ndarray]]]:
        """Each field's mean slope from each point, and what its mean fall leaves at the stations."""

        def trend(group: _Group) -> tuple[np.ndarray, np.ndarray]:
            slope_db = _SLOPES_DB @ group.chance[:, 1:].reshape(-1, len(_SLOPES_DB), _SIDE**2)
            return slope_db, group.centred_db - group.chance @ group.trend_db

        return [(group, trend(group)) for group in self._groups()]

    def _groups(self) -> Iterator["_Group"]:
        patterns, which = np.unique(~np.isnan(self.values_db), axis=0, return_inverse=True)
        for index, seen in enumerate(patterns):
            xy_m, fields = self.station_m[seen], np.flatnonzero(which == index)
            shadow = np.exp(-cdist(xy_m, xy_m) / self.reach_m) + self.nugget * np.eye(len(xy_m))
            fall_db = (-_SLOPES_DB[:, None, None] * self._decades(xy_m)).reshape(-1, len(xy_m))
            trend_db = np.r_[np.zeros((1, len(xy_m))), fall_db]
            yield _Group(fields, seen, self.values_db[fields][:, seen], shadow + _UNKNOWN_MEAN, trend_db)

    def _decades(self, xy_m: np.ndarray, dtype: type = float) -> np.ndarray:
        """(point, position): the logarithm of the distance, in extents."""
        extent_m, along = _extent_m(self.station_m), np.linspace(-0.65, 0.65, _SIDE)
        middle_m = (self.station_m.min(0) + self.station_m.max(0)) / 2
        apart = ((xy_m - middle_m) / extent_m).T[:, None] - along[:, None]
        east, north = (apart**2 + (0.65 / _SIDE) ** 2 / 2).astype(dtype)
        square = (east[:, None] + north).reshape(_SIDE**2, -1)
        return np.multiply(np.log(square, out=square), 0.5 / math.log(10), out=square)


class _Group:
    """Fields that were measured at the same stations, and how likely each trend is for each."""

    def __init__(
        self,
        fields: np.ndarray,
        seen: np.ndarray,
        values_db: np.ndarray,
        kernel: np.ndarray,
        trend_db: np.ndarray,
    ) -> None:
        self.fields, self.seen, self.trend_db, self.precision = fields, seen, trend_db, np.linalg.inv(kernel)
        self.mean_db, self.count = values_db.mean(1), len(kernel) - 1 + _PRIOR_COUNT
        self.centred_db = values_db - self.mean_db[:, None]
        typical_db = np.clip(values_db.std(1), 0.1, _PRIOR_DB) if len(kernel) > 2 else _PRIOR_DB
        self.prior = _PRIOR_COUNT * np.broadcast_to(typical_db, len(fields)) ** 2
        pull = self.centred_db @ self.precision
        self.square = (
            ((pull * self.centred_db).sum(1) + self.prior)[:, None]
            - 2 * pull @ trend_db.T
            + (trend_db @ self.precision * trend_db).sum(1)
        )
        # With the shadowing's variance integrated out, the likelihood is Student's.
        fit = _log_prior() - self.count / 2 * np.log(self.square)
        self.chance = special.softmax(fit, 1)
        self.variance = (self.chance * self.square).sum(1) / self.count
        self.evidence = special.logsumexp(fit, 1).sum() - len(fields) * np.linalg.slogdet(kernel)[1] / 2


def _log_prior() -> np.ndarray:
    n_falls = len(_SLOPES_DB) * _SIDE**2
    return np.log(np.r_[_FLAT, np.full(n_falls, (1 - _FLAT) / n_falls)])


def _extent_m(xy_m: np.ndarray) -> float:
    return max(float(np.ptp(xy_m, axis=0).max()), 1.0)

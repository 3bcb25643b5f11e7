"""How much higher each receiver reads than the others.

A fixed sensor's gain cannot be told from the shadow that it stands in, so levels alone say nothing.
Two things do: another sensor at the same position, and the noise floor.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr
from scipy.spatial import KDTree

from bandcast.maps.arrays import distinct
from bandcast.maps.fusion import floors
from bandcast.maps.fusion.floors import Evidence
from bandcast.maps.interface import Readings

BY_FLOOR, BY_POSITION, CALIBRATED = "noise floor", "shared position", "calibration"
_FLOOR_ERROR_DB = 1.0  # noise figures differ too
_CALIBRATION_ERROR_DB = 0.01
_USUAL_GAIN_DB, _ASSUMED_RECEIVERS = 4.0, 3  # the spread of uncalibrated gains, and as how many that counts
_LEAST_SHARED, _MOST_ERROR_DB = 8, 1.5
_MOST_READINGS = 20_000  # of one sensor, for its floor


@dataclass(frozen=True)
class Offsets:
    offset_db: np.ndarray  # (sensor,): 0 where it is unknown
    basis: np.ndarray  # (sensor,): what it was learnt from, or ""
    floor_db: float  # on the common scale; NaN if the floors told nothing
    assumed_db: float = 0.0  # how much receivers are taken to differ until enough of them show otherwise

    @classmethod
    def learn(cls, raw: Readings, centre_m: np.ndarray, near_m: float, calibrated: np.ndarray) -> Self:
        """Least squares over all the evidence.

        Among linked sensors, those that are `calibrated` set the scale, and otherwise the middle one does.
        """
        n = len(centre_m)
        if n < 2 or calibrated.all():
            return cls(np.zeros(n), np.where(calibrated, CALIBRATED, ""), np.nan)
        floor_db = _floors_db(raw, centre_m)
        seen, pairs = np.flatnonzero(np.isfinite(floor_db)), _shared(raw, near_m)
        # The common floor and the true scale are two more unknowns, numbered n and n + 1.
        links = np.r_[
            pairs,
            np.reshape([(one, n, floor_db[one], _FLOOR_ERROR_DB) for one in seen], (-1, 4)),
            np.reshape(
                [(one, n + 1, 0, _CALIBRATION_ERROR_DB) for one in np.flatnonzero(calibrated)], (-1, 4)
            ),
        ]
        ends, difference_db, weight = links[:, :2].astype(int), links[:, 2], 1 / links[:, 3]
        equation = np.arange(len(ends)).repeat(2)
        system = sparse.csr_array(
            (np.outer(weight, [1, -1]).ravel(), (equation, ends.ravel())), (len(ends), n + 2)
        )
        solved_db = lsqr(system, weight * difference_db, atol=1e-10, btol=1e-10)[0]
        group = connected_components(system.T @ system, directed=False)[1]
        middle_db = pd.Series(solved_db[:n]).groupby(group[:n]).median().reindex(group).to_numpy()
        offset_db = solved_db - np.where(group == group[n + 1], solved_db[n + 1], middle_db)
        evidence = [calibrated, np.isin(np.arange(n), pairs[:, :2]), np.isfinite(floor_db)]
        basis = np.select(evidence, [CALIBRATED, BY_POSITION, BY_FLOOR], "")
        return cls(np.where(calibrated, 0, offset_db[:n]), basis, float(-offset_db[n]), _USUAL_GAIN_DB)

    @property
    def scale_sd_db(self) -> float:
        """How far off the middle receiver may be: the standard error of a median of such gains."""
        learnt_db = self.offset_db[self.basis != ""]
        if CALIBRATED in self.basis or (n := len(learnt_db)) < 2:
            return 0.0
        variance = np.pi / 2 * (abs(learnt_db).sum() / (n - 1)) ** 2
        # A few receivers may agree by chance, and all be wrong.
        variance += max(self.assumed_db**2 - variance, 0) * _ASSUMED_RECEIVERS / (n - 1 + _ASSUMED_RECEIVERS)
        return float(np.sqrt(np.pi / 2 * variance / n))

    def of_newcomer(self, level_db: np.ndarray, channel: np.ndarray) -> float:
        """For a sensor that was not fitted on; NaN if its floor does not tell."""
        floor = floors.floor_of(level_db, channel)
        return floor.level_db - self.floor_db if floor.evidence == Evidence.SURE else np.nan


def _floors_db(raw: Readings, centre_m: np.ndarray) -> np.ndarray:
    """NaN where a floor does not show, or may be a steady signal, whose level is what a map is for."""
    found = []
    for rows in pd.Series(raw.site).groupby(raw.site).indices.values():
        if len(rows) > _MOST_READINGS:
            rows = np.random.default_rng(0).choice(rows, _MOST_READINGS, replace=False)
        found.append(floors.floor_of(raw.level_db[rows], raw.channel[rows]))
    floor_db, evidence = np.array(found).T
    sure = (evidence == Evidence.SURE).sum() >= 2
    shown = evidence >= (Evidence.LOWEST if sure else Evidence.LIKELY)
    n = np.count_nonzero(shown)
    # Gains have nothing to do with position. A signal is alike at neighbouring sensors.
    alike = _likeness(floor_db[shown], centre_m[shown]) if n >= 6 else 0
    trusted = alike < max(0.5, 2 / np.sqrt(n)) if sure else n >= 8 and alike < 0.2
    floor_db = np.where(shown & trusted, floor_db, np.nan)
    return floor_db if _lifts_the_rest(floor_db, raw) else np.full(len(floor_db), np.nan)


def _lifts_the_rest(floor_db: np.ndarray, raw: Readings) -> bool:
    """A gain raises a sensor's signals with its floor. Where they clearly lag, the floor is a signal."""
    if np.isfinite(floor_db).sum() < 3:
        return True
    above_db = pd.Series(raw.level_db - floor_db[raw.site]).groupby([raw.site, raw.channel]).mean().dropna()
    above_db = (above_db - above_db.groupby(level=1).transform("mean")).groupby(level=0).mean()
    higher_db = floor_db[above_db.index] - np.nanmean(floor_db)
    if higher_db.std() < _FLOOR_ERROR_DB:
        return True
    slope = higher_db @ above_db / (square := higher_db @ higher_db)
    error = np.sqrt(np.var(above_db - slope * higher_db, ddof=2) / square)
    return slope > -max(special.stdtrit(len(above_db) - 2, 0.99) * error, 0.2)


def _likeness(values: np.ndarray, xy_m: np.ndarray) -> float:
    """The correlation of each value with the mean of its two nearest neighbours."""
    if values.std() < 0.5:
        return 0.0
    near = KDTree(xy_m + 1e-6 * np.arange(len(xy_m))[:, None])
    beside = values[near.query(near.data, [2, 3])[1]].mean(1)
    return float(np.corrcoef(values, beside)[0, 1]) if beside.std() > 0 else 0.0


def _shared(raw: Readings, near_m: float) -> np.ndarray:
    """(pair, 4): two sensors, how much higher the first reads where both were, and the error of that."""
    square_m, fixed = raw.place_m.copy(), np.flatnonzero(raw.place_fixed)
    if len(fixed):  # so that no edge of a square runs between two sensors on one mast
        square_m[fixed] = square_m[
            fixed[
                [min(near) for near in KDTree(square_m[fixed]).query_ball_point(square_m[fixed], near_m / 2)]
            ]
        ]
    square = distinct(*np.floor(square_m / near_m).T)[0]
    visitors = np.bincount(square[distinct(square, raw.place_site)[1]])
    some = raw.only((visitors > 1)[square[raw.place]])
    # Fixed sensors are compared slot by slot. Drivers rarely meet, so their passes count whenever they were.
    has_fixed = np.bincount(square, raw.place_fixed)[square[some.place]] > 0
    cell = distinct(square[some.place], some.channel, np.where(has_fixed, some.slot, 0))[0]
    table = pd.DataFrame({"cell": cell, "site": some.site, "db": some.level_db})
    table = table.groupby(["cell", "site"], as_index=False).mean()
    # Each sensor is compared with the next in its cell, which links them all at a cost that stays linear.
    both = table.join(table.shift(-1).add_suffix("_next")).query("cell == cell_next")
    apart_db = (both["db"] - both["db_next"]).groupby([both["site"], both["site_next"]])
    found = apart_db.agg(["median", "sem", "size"]).query("size >= @_LEAST_SHARED and sem <= @_MOST_ERROR_DB")
    return np.c_[found.index.to_frame().to_numpy(float), found["median"], np.hypot(1.25 * found["sem"], 0.2)]

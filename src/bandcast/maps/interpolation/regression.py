"""A silent sensor's level from what the others hear, as learnt while they all reported together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bandcast.forecast.slots import evenly
from bandcast.learn import scores
from bandcast.maps.arrays import distinct, groups
from bandcast.maps.interface import Cells, Estimate
from bandcast.maps.interpolation.samples import LEAST_SD_DB, Samples
from bandcast.parallel import slices

_WINDOWS_SLOTS = np.array([0.5, 1.5, 10])  # on each side; means over the longer ones average out fading
_WINDOW_WEIGHTS = np.array([1, 1.4, 1])
_LEAST_MOMENTS, _MOST_MOMENTS, _LANDMARKS = 50, 4000, 320
_MOST_STATIONS = 64
_RIDGE, _RANGE = 0.5, 2.0


@dataclass(frozen=True)
class Regression:
    """A Gaussian process over the levels of the sensors that report. It is solved when those are known."""

    site: np.ndarray  # (station,)
    sd_db: np.ndarray  # (station,)
    away_db: np.ndarray  # (moment, station, window): from the sensor's mean; NaN where it was silent
    step_s: float

    @classmethod
    def fit(cls, samples: Samples, step_s: float, seed: int) -> Self | None:
        known = samples.known.only(samples.point < samples.n_stations)
        if not 2 <= samples.n_stations <= _MOST_STATIONS:
            return None
        moments = distinct(known.slot, known.channel)[1]
        if len(moments) < _LEAST_MOMENTS:
            return None
        moments = np.sort(np.random.default_rng(seed).permutation(moments)[:_MOST_MOMENTS])
        away_db = _away_db(samples, np.arange(samples.n_stations), known.only(moments), step_s)
        sd_db = np.nan_to_num(scores.rms(away_db[..., 0], 0))
        return cls(samples.site, np.maximum(sd_db, np.median(sd_db) / 3).clip(LEAST_SD_DB), away_db, step_s)

    def estimate(self, samples: Samples, at: Cells) -> Estimate:
        """NaN unless the cell names a sensor that was fitted on, and others report at its time."""
        mean_db, sd_db = np.full((2, len(at)), np.nan)
        rows = np.flatnonzero(samples.remembers(at) & np.isin(at.site, self.site))
        _, stations, columns = np.intersect1d(samples.site, self.site, return_indices=True)
        if not len(rows) or not len(stations):
            return Estimate(mean_db, sd_db)
        moment, first = distinct(at.time_s[rows], at.channel[rows])
        away_db = _away_db(samples, stations, at.only(rows[first]), self.step_s)
        target = np.argmax(at.site[rows, None] == self.site, 1)
        # Only sensors that are silent around the cell: kriging and its own readings serve the others.
        own = np.full(len(self.site), -1)
        own[columns] = np.arange(len(columns))
        silent = (own[target] < 0) | np.isnan(away_db[moment, own[target], -1])
        silent &= np.isfinite(away_db[moment, :, 0]).any(1)
        for some in groups(np.where(silent, own[target], -2)):
            if silent[some[0]]:
                asked_db = away_db[moment[some]]
                heard = np.isfinite(asked_db[..., 0]).mean(0) > 0.05
                cells = rows[some]
                mean_db[cells], sd_db[cells] = self._regressed(
                    columns[heard], asked_db[:, heard], target[some]
                )
        station = samples.station(at)
        usual_db = np.where(
            station < 0, samples.usual.site_db[at.site, at.channel], samples.mean_db[station, at.channel]
        )
        return Estimate(usual_db + mean_db, sd_db)

    def _regressed(self, columns: np.ndarray, asked_db: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Kernel ridge regression on landmarks, of each target's level and then of its squared error."""
        learnt, asked = (self._features(part, columns) for part in (self.away_db[:, columns], asked_db))
        scale = float(np.sqrt(learnt.var(0).sum()) * _RANGE + 1e-6)
        marks = learnt[evenly(len(learnt), _LANDMARKS)]

        def likeness(rows: np.ndarray) -> np.ndarray:
            result = rows @ (-2 * marks.T)
            result += np.vecdot(rows, rows)[:, None]
            result += np.vecdot(marks, marks)
            np.sqrt(np.abs(result, out=result), out=result)
            return np.exp(np.divide(result, -scale, out=result), out=result)

        basis, prior = likeness(learnt), _RIDGE * likeness(marks) + 1e-2 * np.eye(len(marks))
        sensors, sensor = np.unique(target, return_inverse=True)
        level_db = self.away_db[:, sensors, 0].T  # (sensor, moment)
        seen = np.isfinite(level_db)
        # Without its mean, the basis is small enough for products in single precision.
        middle = basis.mean(0)
        basis -= middle
        gram, middle = basis.T @ basis + prior, middle.astype(float)

        def system(seen: np.ndarray) -> np.ndarray:
            missing = basis[~seen]
            ends = np.array([middle, seen.sum() / 2 * middle + seen.astype(np.float32) @ basis])
            return gram - missing.T @ missing + ends.T @ ends[::-1]

        def solved(systems: np.ndarray, values: np.ndarray) -> np.ndarray:
            values = np.nan_to_num(values).astype(np.float32)
            moments = values @ basis + np.outer(values.sum(1, dtype=float), middle)
            return np.linalg.solve(systems, moments[..., None])[..., 0]

        systems = np.array([system(own) for own in seen])
        weight = solved(systems, level_db)
        square = (level_db - weight.astype(np.float32) @ basis.T - (weight @ middle)[:, None]) ** 2
        usual = np.where(seen.sum(1) < _LEAST_MOMENTS, np.nan, scores.mean(square, 1))
        spread = solved(systems + 20 * prior, square - usual[:, None])
        result = np.zeros((2, len(target)))
        for part in slices(len(target), 8192):
            near, own = likeness(asked[part]), sensor[part]
            result[0, part] = np.vecdot(near, weight[own])
            result[1, part] = np.sqrt(np.maximum(usual[own] + np.vecdot(near, spread[own]), usual[own] / 4))
        result[:, np.isnan(usual[sensor])] = np.nan
        return result.clip([[-np.inf], [LEAST_SD_DB]])

    def _features(self, away_db: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A missing mean gives way to the next longer one. Peaks are squeezed, so that none decides alone."""
        filled = np.nan_to_num(away_db[..., -1:]).repeat(len(_WINDOWS_SLOTS), -1)
        for window in range(len(_WINDOWS_SLOTS) - 2, -1, -1):
            filled[..., window] = np.where(
                np.isnan(away_db[..., window]), filled[..., window + 1], away_db[..., window]
            )
        squeezed = np.arcsinh(filled / self.sd_db[columns, None]) * _WINDOW_WEIGHTS
        return squeezed.reshape(len(filled), -1).astype(np.float32)


def _away_db(samples: Samples, stations: np.ndarray, at: Cells, step_s: float) -> np.ndarray:
    """(cell, station, window): each station's mean level around the cell's time, less its usual one."""
    series = samples.series
    result = np.full((len(at), len(stations), len(_WINDOWS_SLOTS)), np.nan, np.float32)
    total_db = np.r_[0, np.cumsum(series.level_db)]
    for rows in groups(at.channel):
        channel = at.channel[rows[0]]
        edges_s = at.time_s[rows, None] + np.multiply.outer([-step_s, step_s], _WINDOWS_SLOTS)[:, None]
        for column, station in enumerate(stations):
            own = series.rows(station, channel)
            low, high = own.start + np.searchsorted(series.time_s[own], edges_s)
            mean_db = (total_db[high] - total_db[low]) / np.where(high > low, high - low, np.nan)
            result[rows, column] = mean_db - samples.mean_db[station, channel]
    return result

"""What is usual in a band: the noise and the signals that later sweeps are judged against."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr
from scipy import ndimage

from bandcast import spectrum
from bandcast.advise.evidence import beyond_false_alarms, limit_db
from bandcast.channels import Channels
from bandcast.detect.activity.busy import excess_db
from bandcast.detect.noise.floor import NoiseFloor, noise_floor
from bandcast.forecast.slots import evenly
from bandcast.live.options import Options

RARE = 1e-9  # in a cell; 10,000 bins a second then give a false event a day at worst
_BEYOND_DB = 2.0  # the law of the noise is not known that far out
_LEAST_SNR_DB = 3.0  # well-averaged noise swells by a dB or two, which is no news
_LEAST_BINS, _MOST_BINS = 8, 256  # that tell the floor
_SKIRT_BINS = 2


@dataclass(frozen=True)
class Usual:
    options: Options
    noise: NoiseFloor
    floor_db: float  # of the typical bin
    quiet: np.ndarray  # the bins that tell the floor
    reference_db: np.ndarray  # their levels at that floor
    threshold_db: np.ndarray
    signal_db: np.ndarray  # a run of levels above this is a signal
    certain_db: np.ndarray  # one level above this is a signal
    known: np.ndarray  # the bins that have held a signal

    @classmethod
    def of(cls, log: xr.DataArray, options: Options) -> Self:
        noise, power_db = noise_floor(log, floor_db=options.floor_db), spectrum.levels_db(log)
        still = _drifting(noise, np.zeros(1))
        threshold_db = still.threshold_db(options.pfa)
        signal_db = np.maximum(threshold_db, noise.level_db + _LEAST_SNR_DB)
        certain_db = np.maximum(still.threshold_db(RARE), signal_db) + _BEYOND_DB
        if (fixed_db := limit_db(log, options.threshold_db, noise)) is not None:
            threshold_db = signal_db = certain_db = fixed_db
        hits = (power_db > noise.tracking_db(options.pfa)).sum(0)
        heard = np.flatnonzero(np.isfinite(noise.level_db))
        quiet = heard[hits[heard] <= np.median(hits[heard]) + 1] if heard.size else heard
        quiet = quiet[evenly(len(quiet), _MOST_BINS)]
        floor_db = float(np.median(noise.level_db[heard])) if heard.size else np.nan
        usual = cls(
            options,
            noise,
            floor_db,
            quiet,
            noise.level_db[quiet],
            threshold_db,
            signal_db,
            certain_db,
            hits < 0,
        )

        lift_db = usual.lift_db(power_db)
        bias_db = np.nan_to_num(row_quantile((lift_db - noise.drift_db)[None], 0.5)[0])
        level_db = power_db - usual.allowance_db(noise.drift_db, lift_db - bias_db)
        often = beyond_false_alarms((level_db > signal_db).sum(0), len(log), 3 * options.pfa) > 2
        known = often | (level_db > certain_db).any(0) | np.isnan(noise.level_db)
        return replace(usual, reference_db=usual.reference_db + bias_db, known=widened(known))

    @property
    def follows_floor(self) -> bool:
        return self.options.threshold_db is None and self.options.floor_db is None

    def lift_db(self, power_db: np.ndarray) -> np.ndarray:
        """How far each sweep's quiet bins lie above their usual level; NaN if there are too few to tell."""
        over_db = power_db[:, self.quiet] - self.reference_db
        if len(self.quiet) < _LEAST_BINS:
            return np.full(len(power_db), np.nan)
        return np.where(np.isfinite(over_db).sum(1) >= _LEAST_BINS, row_quantile(over_db, 0.25), np.nan)

    def allowance_db(self, drift_db: np.ndarray, lift_db: np.ndarray) -> np.ndarray:
        """What to take off each sweep, so that a lift of the whole band passes for no signal."""
        return (np.fmax(drift_db, lift_db) * self.follows_floor).astype(np.float32)[:, None]

    def drift_db(self, floor_db: np.ndarray) -> np.ndarray:
        return np.nan_to_num(floor_db - self.floor_db) * self.follows_floor

    def excess_db(self, log: xr.DataArray, found: Channels, pfa: float, drift_db: np.ndarray) -> xr.DataArray:
        fixed_db = None if self.options.threshold_db is None else self.threshold_db
        return excess_db(
            log, pfa, threshold_db=fixed_db, channels=found, noise=_drifting(self.noise, drift_db)
        )


def _drifting(noise: NoiseFloor, drift_db: np.ndarray) -> NoiseFloor:
    drift_db = drift_db.astype(np.float32)
    return replace(
        noise, ranges=tuple((bins, replace(part, drift_db=drift_db)) for bins, part in noise.ranges)
    )


def widened(marked: np.ndarray) -> np.ndarray:
    return ndimage.maximum_filter1d(marked, 2 * _SKIRT_BINS + 1)


def row_quantile(rows: np.ndarray, share: float) -> np.ndarray:
    """Of each row's observed values. `np.nanquantile` is slow, and warns of rows without any."""
    place = (np.isfinite(rows).sum(1) * share).astype(int)
    return np.sort(rows, axis=1)[np.arange(len(rows)), place]

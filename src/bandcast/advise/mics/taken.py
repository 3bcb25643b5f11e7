"""Which frequencies a scan shows to be taken, even if it is a single trace."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage

from bandcast import spectrum
from bandcast.advise.evidence import Evidence, beyond_false_alarms
from bandcast.channels import Channels
from bandcast.detect.noise import smoothing
from bandcast.detect.noise.floor import NoiseFloor, noise_floor

_MOST_BUSY = 0.05  # of the sweeps; a frequency that was busier is never handed out
_RAISED_DB = 3.0  # a steady signal may lift a whole channel and yet pass no bin's threshold
_PLATEAU_DB = 4.0
_TUNING_HZ, _AROUND_HZ = 3e6, 60e6  # wider than a receiver's hop; several TV channels


def judged(
    log: xr.DataArray, found: Channels, pfa: float, threshold_db: float | None, floor_db: float | None
) -> pd.DataFrame:
    """The evidence on each frequency. Those that cover the same bins are judged once."""
    _, first, same = np.unique(found.first * log.sizes["freq"] + found.stop, True, True)
    distinct = found[first]
    noise = noise_floor(log, floor_db=floor_db)
    evidence = Evidence.of(log, distinct, noise, 1, pfa, threshold_db)
    over_db, table = evidence.excess_db.to_numpy(), evidence.table
    hits, sweeps = (over_db > 0).sum(0), np.maximum(np.isfinite(over_db).sum(0), 1)
    table["occupancy"] = hits / sweeps
    table["used"] = beyond_false_alarms(hits, sweeps, pfa if threshold_db is None else 0) / sweeps
    table["peak_db"] = distinct.reduce(np.fmax, np.fmax.reduce(spectrum.levels_db(log)))
    on_now = (over_db[-3:] > 0).all(0)
    plateau_db, dip_db = (distinct.reduce(np.fmax, db) for db in _relief_db(log, noise))
    raised = ((table["level_db"] > _RAISED_DB) & (hits == 0)) | (plateau_db > _PLATEAU_DB)
    raised &= threshold_db is None
    table["level_db"] = table["level_db"].clip(0) + (plateau_db - 1).clip(0)
    table["sag_db"] = np.minimum(table["sag_db"], dip_db)
    table["taken"] = (table["used"] > _MOST_BUSY) | on_now | raised
    return table.iloc[same].reset_index(drop=True)


def _relief_db(log: xr.DataArray, noise: NoiseFloor) -> tuple[np.ndarray, np.ndarray]:
    """How far each bin's floor lies on a plateau, and how far in a dip no wider than a tuning.

    In one noisy trace a weak TV station passes for the floor, and the free channel beside it for a deaf spot.
    """
    floor_db = smoothing.bridge(noise.level_db - noise.correction_db - noise.masked_db)
    bin_hz = max(np.median(spectrum.bin_width_hz(log["freq"])), 1)
    tuning = int(min(_TUNING_HZ / bin_hz, len(floor_db))) | 1
    wide_db = ndimage.uniform_filter1d(floor_db, tuning)
    around = int(min(_AROUND_HZ / bin_hz, 2 * len(floor_db))) | 1
    lowest_db = pd.Series(wide_db).rolling(around, min_periods=1, center=True).quantile(0.05).to_numpy()
    return (np.minimum(floor_db, wide_db) - lowest_db).clip(0), (wide_db - floor_db).clip(0) + noise.masked_db

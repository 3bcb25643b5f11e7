"""A scan as Shure Wireless Workbench imports it: rows of `MHz,dBm`, no header, at least 25 kHz apart."""

from pathlib import Path

import numpy as np
import xarray as xr

from bandcast import spectrum
from bandcast.errors import BandcastError, warn

_LEAST_STEP_KHZ = 25


def write(log: xr.DataArray, path: Path) -> None:
    """The highest level of each point over all sweeps, so that no brief or narrow signal is lost."""
    peak_db = spectrum.peak_db(spectrum.check_observed(log))
    seen = ~np.isnan(peak_db)
    freq_khz, peak_db = log["freq"].to_numpy()[seen] / 1e3, peak_db[seen]
    if freq_khz[0] <= 0:
        raise BandcastError("These frequencies are offsets from an unknown centre; give it with --center.")
    point_khz = freq_khz.round()
    if (np.diff(point_khz) < _LEAST_STEP_KHZ).any():
        point_khz = np.floor(freq_khz / _LEAST_STEP_KHZ + 0.5) * _LEAST_STEP_KHZ
    point_khz, first = np.unique(point_khz, return_index=True)
    if (unit := spectrum.unit(log)) != "dBm" and "correction_db" not in log.coords:
        warn(f"Workbench takes these levels as dBm, and they are {unit}; convert them with --correction.")
    np.savetxt(path, np.c_[point_khz / 1e3, np.maximum.reduceat(peak_db, first)], ["%.3f", "%.1f"], ",")

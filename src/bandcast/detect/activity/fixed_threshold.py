"""A fixed threshold in a log whose receiver makes lines of its own."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import spectrum
from bandcast.detect.noise.floor import per_bin_db

_OVER_LINE_DB = 6.0  # a line wanders, and noise rides on it


def fixed_db(log: xr.DataArray, threshold_db: ArrayLike) -> np.ndarray:
    """The user's threshold for each bin. A single level steps over the lines that a baseline showed."""
    levels_db = per_bin_db("threshold_db", threshold_db, log.sizes["freq"])
    if np.ndim(threshold_db):
        return levels_db
    line_db = spectrum.per_bin(log, "spur_db", np.nan) + spectrum.per_bin(log, "correction_db")
    return np.fmax(levels_db, line_db + _OVER_LINE_DB)

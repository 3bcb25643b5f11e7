"""Each channel's chance of staying clear for a whole horizon, from a model of single bins."""

import numpy as np
import xarray as xr

from bandcast.channels import Channels
from bandcast.detect.activity import per_bin_pfa
from bandcast.detect.floor import NoiseFloor
from bandcast.errors import BandcastError
from bandcast.forecast.model import Model

_PATH_CELLS = 6_000_000


def n_paths(model: Model) -> int:
    return int(np.clip(_PATH_CELLS // (model.horizon * len(model.freq_hz)), 100, 4000))


def from_bins(
    model: Model,
    log: xr.DataArray,
    found: Channels,
    horizon: int,
    noise: NoiseFloor,
    pfa: float,
    threshold_db: np.ndarray | None,
) -> np.ndarray:
    """The share of a per-bin model's joint paths in which no bin of a channel is busy; NaN if it knows none.

    A bin is busy above the model's own threshold, raised where needed for `pfa` to hold for the channel.
    """
    if horizon > model.horizon:
        raise BandcastError(f"The model forecasts {model.horizon} slots, and the horizon is {horizon}.")
    peak_db = model.predict(log, paths=n_paths(model))["paths_db"].to_numpy()[:, :horizon].max(1)
    ceiling = 1.0
    if threshold_db is None:
        wide_db = noise.threshold_db(per_bin_pfa(pfa, np.median(found.n_bins)))
        if found.n_bins.max() > 1:
            ceiling = (1 - pfa) ** horizon  # the paths hold too few of the highest noise peaks
        threshold_db = np.fmax(model.threshold_db, wide_db) if ceiling < 1 else model.threshold_db
    over_db = found.reduce(np.fmax, peak_db - threshold_db)
    chance = ((over_db <= 0).sum(0) + 0.5) / (len(over_db) + 1)
    return np.where(np.isnan(over_db).all(0), np.nan, np.minimum(chance, ceiling))

"""Search a forecaster's settings, on the sweeps that a backtest would train on."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import files, registry, spectrum, units
from bandcast.errors import BandcastError
from bandcast.forecast import horizon as horizons
from bandcast.forecast import settings as known
from bandcast.forecast.backtest import TRAINING_SHARE, backtest, sweeps_to_test
from bandcast.forecast.model import checked, pace, threshold_for
from bandcast.learn import tuning
from bandcast.learn.settings import Values

_LEAST_BRIER = 1e-3  # keeps a handful of busy cells from deciding


def tune(
    log: xr.DataArray,
    model: str,
    horizon: int | str = 12,
    threshold_db: ArrayLike | None = None,
    *,
    trials: int | None = None,
    time_s: float | str | None = None,
    journal: files.PathLike | None = None,
    band_hz: units.Range | None = None,
    pfa: float = 1e-3,
    seed: int = 0,
    **settings: float | str,
) -> pd.DataFrame:
    """Try settings of a model by Bayesian optimisation. `attrs["best"]` holds the best, for `fit`.

    Returns a row for each trial; the first has the defaults. The loss is the mean of the CRPS and the Brier
    score, each over that of climatology. The last 30% of the log are never seen, so a backtest stays fair.
    The budget is `trials` (20 by default), `time_s` or both. `journal` is a file that keeps the finished
    trials, so that the same call resumes. `settings` are held fixed.
    """
    log, model, seed = spectrum.check(log), registry.check(model), checked(seed)
    fixed = known.shared_out([model], settings)[model]
    seen = log.isel(time=slice(int(TRAINING_SHARE * log.sizes["time"])))
    n_slots = pace(seen, horizon)[1]
    horizons.require(log, int(sweeps_to_test(n_slots) / TRAINING_SHARE) + 1, f"Tuning for {n_slots:,} slots")
    threshold_db = threshold_for(
        seen.isel(time=slice(int(TRAINING_SHARE * len(seen)))), threshold_db, pfa, band_hz
    )
    seen = spectrum.within(seen, band_hz)

    def scores(name: str, **values: Any) -> np.ndarray:
        row = backtest(seen, name, n_slots, threshold_db, pfa=pfa, seed=seed, **values).iloc[0]
        if row["failure"]:
            raise BandcastError(row["failure"])
        return np.array([row["crps_db"] + 1e-6, row["brier"] + _LEAST_BRIER])

    def loss(values: Values) -> float:
        return float(np.mean(scores(model, **values, **fixed) / reference))

    reference, digest = scores("climatology"), hashlib.sha256()
    for part in (seen, seen["time"].astype("int64"), threshold_db):
        digest.update(np.ascontiguousarray(part).data)
    space = {name: setting for name, setting in known.of(model).items() if name not in fixed}
    subject = f"{model} {sorted(fixed.items())}, {n_slots} slots, {digest.hexdigest()}"
    table = tuning.search(
        loss, space, trials=trials, time_s=time_s, seed=seed, journal=journal, subject=subject
    )
    table.attrs = {"model": model, "best": table.attrs["best"] | fixed}
    return table

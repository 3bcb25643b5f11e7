"""`infer`: what the receiver skipped, now or ahead."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import registry, spectrum, units
from bandcast.errors import BandcastError
from bandcast.forecast.interface import is_busy
from bandcast.forecast.model import Model, checked, fit, one_blas_thread, threshold_for
from bandcast.forecast.unmeasured.filling import MODELS, Filler, everywhere, fill_ahead


def infer(
    log: xr.DataArray,
    model: str | Model = "auto",
    horizon: int | str | None = None,
    threshold_db: ArrayLike | None = None,
    *,
    band_hz: units.Range | None = None,
    pfa: float = 1e-3,
    seed: int = 0,
) -> xr.Dataset:
    """`log` with its unmeasured cells inferred; or, with a horizon or a fitted model, a forecast of them all.

    Holds `power_db`, `sd_db`, `p_busy`, `threshold_db` and `inferred`, which marks the filled cells.
    Measured cells stay as they are, and a sweep with no measured channel stays NaN. A forecast holds what
    `Model.predict` gives, and `inferred`.
    """
    whole = spectrum.check(log)
    log = spectrum.within(whole, band_hz)
    if isinstance(model, Model):
        if threshold_db is not None:
            raise BandcastError("A fitted model keeps its threshold; drop threshold_db.")
        if model.view:
            raise BandcastError("Unmeasured cells are inferred by bin, and the model is one of a plan.")
        steps = model.horizon if horizon is None else model.steps_in(horizon)
        with one_blas_thread():
            return fill_ahead(model.predict(log).isel(time=slice(steps)), log, model.seed)
    if horizon not in (None, 0, "0"):
        return infer(log, fit(whole, model, horizon, threshold_db, band_hz=band_hz, pfa=pfa, seed=seed))
    if (name := registry.check(model)) not in MODELS:
        raise BandcastError(f"{name} cannot infer unmeasured channels; choose from {', '.join(MODELS)}.")
    level_db = spectrum.levels_db(log)
    threshold_db = everywhere(log, threshold_for(whole, threshold_db, pfa, band_hz))
    power_db, sd_db, p_busy = level_db.copy(), abs(0 * level_db), is_busy(level_db, threshold_db)
    inferred = np.isnan(level_db)
    inferred &= ~inferred.all(1, keepdims=True)
    if inferred.any():
        with one_blas_thread():
            Filler.fit(log, name, threshold_db, checked(seed)).fill(level_db, power_db, sd_db, p_busy)
    cells = {"power_db": power_db, "sd_db": sd_db, "p_busy": p_busy, "inferred": inferred}
    variables = {key: (log.dims, values) for key, values in cells.items()}
    attrs = log.attrs | {"model": name}
    return xr.Dataset({**variables, "threshold_db": ("freq", threshold_db)}, log.coords, attrs)

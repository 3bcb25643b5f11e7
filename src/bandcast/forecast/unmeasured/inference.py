"""`infer`: what the receiver skipped, now or ahead."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import registry, spectrum, units
from bandcast.errors import BandcastError, check_count
from bandcast.forecast.fitting import threshold_for
from bandcast.forecast.interface import is_busy
from bandcast.forecast.model import Model, fit
from bandcast.forecast.unmeasured.filling import MODELS, Filler, everywhere, fill_ahead
from bandcast.learn.threads import one_blas_thread


def infer(
    log: xr.DataArray,
    model: Any = "auto",
    horizon: int | str | None = None,
    threshold_db: ArrayLike | None = None,
    *,
    band_hz: units.Range | None = None,
    pfa: float = 1e-3,
    seed: int = 0,
) -> xr.Dataset:
    """Infer the cells of the spectrum `log` that the receiver skipped, or forecast all its channels.

    Without a `horizon`, `model` is "auto", "mlp" or "lstm-2d", and the result is a Dataset over (time, freq)
    with `power_db`, `sd_db`, `p_busy`, `threshold_db` and `inferred`, which marks the filled cells. Measured
    cells stay as they are, and a sweep with no measured channel stays NaN. With a `horizon` or a fitted
    model, any forecaster will do, and the result is what `Model.predict` gives, and `inferred`. The other
    options are those of `fit`.
    """
    whole = spectrum.check(log)
    check_count("seed", seed, least=0)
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
            Filler.fit(log, name, threshold_db, seed).fill(level_db, power_db, sd_db, p_busy)
    cells = {"power_db": power_db, "sd_db": sd_db, "p_busy": p_busy, "inferred": inferred}
    variables = {key: (log.dims, values) for key, values in cells.items()}
    attrs = log.attrs | {"model": name}
    return xr.Dataset({**variables, "threshold_db": ("freq", threshold_db)}, log.coords, attrs)

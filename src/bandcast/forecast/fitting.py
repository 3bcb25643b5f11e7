"""The steps of a fit that `fit`, `backtest` and `tune` share."""

from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import spectrum, units
from bandcast.detect.activity.fixed_threshold import fixed_db
from bandcast.detect.noise.floor import noise_floor
from bandcast.errors import BandcastError, check_pfa
from bandcast.forecast.horizon import sweeps_to_fit
from bandcast.forecast.interface import Forecaster, Training
from bandcast.forecast.joint import Joint
from bandcast.forecast.own import Own
from bandcast.learn.family import Family


def threshold_for(
    log: xr.DataArray, threshold_db: ArrayLike | None, pfa: float, band_hz: units.Range | None = None
) -> np.ndarray:
    """The threshold of each bin in the band: the one given, or else from the noise of the whole log."""
    check_pfa(pfa)
    bins = spectrum.bins_within(log, band_hz)
    if not any(np.isfinite(sweep_db[bins]).any() for sweep_db in log.to_numpy()):
        raise BandcastError("The log holds no observed level to learn from.")
    if threshold_db is None:
        return noise_floor(log).threshold_db(pfa)[bins].astype(np.float32)
    return fixed_db(log.isel(freq=bins), threshold_db).astype(np.float32)


def fitted(
    family: Family, training: Training, recent: float = 1, **values: float
) -> tuple[str, Forecaster, Joint]:
    """The name of the family that it came to, which `auto` chooses, and the two parts of the model."""
    latest, name = training, family.name
    if recent < 1:
        n_sweeps = max(round(recent * len(training.slots)), sweeps_to_fit(training.horizon))
        latest = replace(training, slots=training.slots.last(n_sweeps))
    if family.is_own:
        return name, Own.fit(family, latest, values), training.once(Joint.fit)
    if hasattr(family.source, "choose"):
        family = Family.of(latest.once(family.source.choose))
    forecaster = family.fit(latest, **values) if values else latest.once(family.source.fit)
    # The network stands by behind a model that knows only the record, and behind any other choice of `auto`.
    watchful = family.name in ("markov", "seasonal") or family.name not in (name, "pretrained")
    return family.name, forecaster, replace(training.once(Joint.fit), watchful=watchful)

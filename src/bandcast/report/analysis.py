"""Everything that the report on a sweep log shows, each part worked out once."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import progress, registry
from bandcast.advise.recommend import recommend
from bandcast.detect import activity
from bandcast.detect.floor import noise_floor
from bandcast.detect.occupancy import occupancy
from bandcast.detect.signals import signals
from bandcast.forecast.backtest import backtest
from bandcast.forecast.horizon import in_slots
from bandcast.forecast.model import TooShort, fit, named_or_saved

_QUICK = ["persistence", "climatology", "seasonal", "smoothing", "markov"]


@dataclass(frozen=True)
class Findings:
    """`ahead` or `scores` is None if the log is too short for it, and `too_short` then says why."""

    log: xr.DataArray
    pfa: float | None  # None if the user set the threshold
    threshold_db: np.ndarray
    excess_db: xr.DataArray
    band: pd.Series
    channels: pd.DataFrame
    hours: pd.DataFrame
    signals: pd.DataFrame
    picks: pd.DataFrame
    calibration: pd.DataFrame  # of the chances that the picks state; it may be empty
    model_name: str | None
    ahead: xr.Dataset | None
    scores: pd.DataFrame | None
    scored_as: str  # the row of `scores` that tests the way this forecast was made
    too_short: str | None


def analyse(
    log: xr.DataArray,
    *,
    bandwidth_hz: str | float | None,
    count: int,
    horizon: int | str,
    ignore_hz: Sequence[Any],
    model: Any,
    pfa: float,
    threshold_db: float | None,
    floor_db: float | None,
    seed: int,
) -> Findings:
    model = named_or_saved(os.fspath(model)) if isinstance(model, str | os.PathLike) else model
    with progress.task("Finding the noise floor and the signals"):
        noise = noise_floor(log, floor_db=floor_db)
        detector: dict[str, Any] = {"pfa": pfa, "threshold_db": threshold_db, "noise": noise}
        found = signals(log, **detector)
        limit_db = noise.threshold_db(pfa) if threshold_db is None else np.full(log.shape[1], threshold_db)

    ahead = scores = too_short = None
    name = model if isinstance(model, str) else model.name
    try:
        fitted = fit(log, model, horizon, limit_db, seed=seed) if isinstance(model, str) else model
        ahead = fitted.predict(log).isel(time=slice(in_slots(horizon, fitted.step_s)))
        # The backtest sets its own threshold, from the sweeps before those that it scores.
        test_db: ArrayLike | None = threshold_db
        if threshold_db is None and floor_db is not None:
            test_db = noise_floor(log[: len(log) // 2 + 1], floor_db=floor_db).threshold_db(pfa)
        names = registry.built_in() if name == "auto" else [*_QUICK, name]  # auto tries them all anyway
        scores = backtest(log, names, horizon, test_db, pfa=pfa, seed=seed)
    except TooShort as error:
        too_short = str(error)
    picks = recommend(
        log,
        bandwidth_hz=bandwidth_hz,
        count=count,
        horizon=horizon,
        model=model,
        ignore_hz=ignore_hz,
        seed=seed,
        **detector,
    )
    with progress.task("Measuring occupancy"):
        return Findings(
            log=log,
            pfa=pfa if threshold_db is None else None,
            threshold_db=limit_db,
            excess_db=activity.excess_db(log, **detector),
            band=occupancy(log, "band", **detector).iloc[0],
            channels=occupancy(log, "channel", **detector),
            hours=occupancy(log, "hour", **detector),
            signals=found,
            picks=picks,
            calibration=pd.DataFrame(picks.attrs["calibration"], columns=["predicted", "observed", "count"]),
            model_name=None if ahead is None else ahead.attrs["model"],
            ahead=ahead,
            scores=scores,
            scored_as=name,
            too_short=too_short,
        )

"""Everything that the report on a sweep log shows, each part worked out once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import progress, registry, spectrum, units
from bandcast.advise.by_channel import outlook
from bandcast.advise.recommend import recommend
from bandcast.detect import activity
from bandcast.detect.faults import flags
from bandcast.detect.floor import noise_floor
from bandcast.detect.occupancy import occupancy
from bandcast.detect.signals import signals
from bandcast.forecast.backtest import backtest
from bandcast.forecast.horizon import in_slots
from bandcast.forecast.model import TooShort, fit
from bandcast.plans import Plan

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
    flags: pd.DataFrame
    planned: pd.DataFrame | None  # the occupancy and the forecast of each channel of a plan
    picks: pd.DataFrame
    calibration: pd.DataFrame  # of the chances that the picks state; it may be empty
    model_name: str | None
    ahead: xr.Dataset | None
    scores: pd.DataFrame | None
    scored_as: str  # the row of `scores` that tests the way this forecast was made
    too_short: str | None


def analyse(
    whole: xr.DataArray,
    *,
    band_hz: units.Range | None = None,
    bandwidth_hz: str | float | None,
    plan: Plan | None = None,
    guard_hz: str | float = 0,
    count: int,
    backups: int = 0,
    horizon: int | str,
    ignore_hz: Sequence[Any],
    model: Any,
    pfa: float,
    threshold_db: float | None,
    floor_db: float | None,
    seed: int,
) -> Findings:
    with progress.task("Finding the noise floor and the signals"):
        bins, everywhere = spectrum.bins_within(whole, band_hz), noise_floor(whole, floor_db=floor_db)
        log, noise = whole.isel(freq=bins), everywhere.part(bins)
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
            test_db = noise_floor(whole[: len(log) // 2 + 1], floor_db=floor_db).threshold_db(pfa)[bins]
        names = registry.built_in() if name == "auto" else [*_QUICK, name]  # auto tries them all anyway
        scores = backtest(whole, names, horizon, test_db, band_hz=band_hz, pfa=pfa, seed=seed)
    except TooShort as error:
        too_short = str(error)
    named = isinstance(model, str)  # a fitted model knows only the bins in the band
    picks = recommend(
        whole if named else log,
        band_hz=band_hz,
        floor_db=floor_db,
        bandwidth_hz=bandwidth_hz,
        plan=plan,
        guard_hz=guard_hz,
        count=count,
        backups=backups,
        horizon=horizon,
        model=model,
        ignore_hz=ignore_hz,
        seed=seed,
        pfa=pfa,
        threshold_db=threshold_db,
        noise=everywhere if named else noise,
    )
    with progress.task("Measuring occupancy"):
        planned = None
        if plan is not None:
            rules: dict[str, Any] = {"guard_hz": guard_hz, "band_hz": band_hz, "pfa": pfa}
            rules |= {"threshold_db": threshold_db, "floor_db": floor_db}
            planned = occupancy(whole, plan=plan, noise=everywhere, **rules).assign(p_busy=np.nan)
            if ahead is not None:
                with suppress(TooShort):  # a fitted model forecasts from fewer sweeps than a fit needs
                    coming = outlook(whole, plan, len(ahead["time"]), model=ahead.model, seed=seed, **rules)
                    planned["p_busy"] = coming["p_busy"].mean("time").to_numpy()
        return Findings(
            log=log,
            pfa=pfa if threshold_db is None else None,
            threshold_db=limit_db,
            excess_db=activity.excess_db(log, **detector),
            band=occupancy(log, "band", **detector).iloc[0],
            channels=occupancy(log, "channel", **detector),
            hours=occupancy(log, "hour", **detector),
            signals=found,
            flags=flags(whole, band_hz=band_hz, noise=everywhere),
            planned=planned,
            picks=picks,
            calibration=pd.DataFrame(picks.attrs["calibration"], columns=["predicted", "observed", "count"]),
            model_name=None if ahead is None else ahead.attrs["model"],
            ahead=ahead,
            scores=scores,
            scored_as=name,
            too_short=too_short,
        )

"""Everything that the report on a sweep log shows, each part worked out once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import progress, registry, spectrum, tiles, units
from bandcast.advise.by_channel import outlook
from bandcast.advise.picks.recommend import recommend
from bandcast.detect.activity.busy import Detector
from bandcast.detect.activity.occupancy import Counts, occupancy
from bandcast.detect.noise.floor import noise_floor
from bandcast.detect.receiver.flags import flags
from bandcast.detect.signals.listing import signals
from bandcast.errors import TooShort
from bandcast.forecast.backtest import backtest
from bandcast.forecast.horizon import in_slots, pace
from bandcast.forecast.model import fit
from bandcast.plans import Plan
from bandcast.report import recent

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
        detector = Detector.of(log, pfa, threshold_db, floor_db, noise)
        found = signals(log, pfa=pfa, threshold_db=threshold_db, noise=noise)
        limit_db = noise.threshold_db(pfa) if detector.threshold_db is None else detector.threshold_db

    # What looks ahead needs its sweeps in memory, so it gets only the last ones of a large log.
    named = isinstance(model, str)  # a fitted model knows only the bins in the band
    n_slots = pace(whole[-512:, :1], horizon)[1] if tiles.is_large(whole) and len(whole) > 1 else 1
    late, note = recent.of(whole, band_hz, n_slots, merge=named)
    late_noise = everywhere if late is whole else noise_floor(late, floor_db=floor_db)
    late_bins = spectrum.bins_within(late, band_hz)
    late_log, own_noise = late.isel(freq=late_bins), late_noise.part(late_bins)
    late_db = (
        own_noise.threshold_db(pfa)
        if threshold_db is None
        else Detector.of(late_log, pfa, threshold_db, None, None).threshold_db
    )

    ahead = scores = too_short = None
    name = model if isinstance(model, str) else model.name
    try:
        fitted = fit(late_log, model, horizon, late_db, seed=seed) if isinstance(model, str) else model
        ahead = fitted.predict(late_log).isel(time=slice(in_slots(horizon, fitted.step_s)))
        # The backtest sets its own threshold, from the sweeps before those that it scores.
        test_db: ArrayLike | None = threshold_db
        if threshold_db is None and floor_db is not None:
            test_db = noise_floor(late[: len(late) // 2 + 1], floor_db=floor_db).threshold_db(pfa)[late_bins]
        names = registry.built_in() if name == "auto" else [*_QUICK, name]  # auto tries them all anyway
        scores = backtest(late, names, horizon, test_db, band_hz=band_hz, pfa=pfa, seed=seed)
    except TooShort as error:
        too_short = str(error)
    picks = recommend(
        late if named else late_log,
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
        noise=late_noise if named else own_noise,
    )
    picks.attrs["cautions"] += [note] if note else []
    if ahead is not None and ahead.sizes["freq"] != log.sizes["freq"]:
        ahead = ahead[["power_db", "p_busy"]].reindex(freq=log["freq"].to_numpy(), method="nearest")
    with progress.task("Measuring occupancy"):
        counts, planned = Counts.of(log, detector), None
        if plan is not None:
            rules: dict[str, Any] = {"guard_hz": guard_hz, "band_hz": band_hz, "pfa": pfa}
            rules |= {"threshold_db": threshold_db, "floor_db": floor_db}
            planned = occupancy(whole, plan=plan, noise=everywhere, **rules).assign(p_busy=np.nan)
            if ahead is not None:
                with suppress(TooShort):  # a fitted model forecasts from fewer sweeps than a fit needs
                    coming = outlook(late, plan, len(ahead["time"]), model=ahead.model, seed=seed, **rules)
                    planned["p_busy"] = coming["p_busy"].mean("time").to_numpy()
        return Findings(
            log=log,
            pfa=pfa if threshold_db is None else None,
            threshold_db=limit_db,
            excess_db=detector.excess_of(log),
            band=counts.table("band").iloc[0],
            channels=counts.table("channel"),
            hours=counts.table("hour"),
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

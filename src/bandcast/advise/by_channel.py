"""A forecast for each channel of a plan, and the block list that follows from it."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum, units
from bandcast.advise import wording
from bandcast.errors import BandcastError, check_count
from bandcast.forecast.model import Model, TooShort, fit_view, named_or_saved
from bandcast.forecast.plan_view import PlanView
from bandcast.io.plan_table import PlanLike

_BLE_ADVERTISING = ["37", "38", "39"]  # no hop goes there


def outlook(
    log: xr.DataArray,
    plan: "PlanLike | None" = None,
    horizon: int | str | None = None,
    *,
    model: str | Model = "auto",
    seed: int = 0,
    **options: Any,
) -> xr.Dataset:
    """What `Model.predict` gives, for each channel of a plan or of `bandwidth_hz`; NaN where not covered.

    The other options are `guard_hz`, `band_hz`, `pfa`, `threshold_db` and `floor_db`.
    """
    return _predict(log, *_view_and_model(log, plan, model, options), horizon, seed)


def blocklist(
    log: xr.DataArray,
    plan: "PlanLike | None" = None,
    horizon: int | str | None = None,
    *,
    max_busy: str | float = 0.1,
    keep: int = 2,
    model: str | Model = "auto",
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Every channel, and whether a hopper should skip it: it is unknown, or forecast busier than `max_busy`.

    The `keep` least busy ones stay in use, whatever their share. The other options are those of `outlook`.
    """
    check_count("keep", keep, least=0)
    most, log = units.parse_share(max_busy), spectrum.check_observed(log)
    view, model = _view_and_model(log, plan, model, options)
    table, cautions = view.plan.table(), []
    try:
        ahead = _predict(log, view, model, horizon, seed)
        table["p_busy"] = ahead["p_busy"].mean("time").to_numpy().astype(float)
        about = {"model": ahead.attrs["model"], "horizon_s": ahead.attrs["step_s"] * ahead.sizes["time"]}
    except TooShort as error:
        busy = pd.DataFrame(
            np.heaviside(view.levels(log).to_numpy() - view.threshold_db, 0), None, view.found.row
        )
        table["p_busy"], about = busy.mean().astype(float), {"model": None, "horizon_s": np.nan}
        cautions.append(f"Nothing is forecast, and the list follows the record alone. {error}")

    hopped = ~table["name"].isin(_BLE_ADVERTISING if view.plan.name == "ble" else [])
    clear = table["p_busy"] <= most
    kept = table.index.isin(table.loc[hopped, "p_busy"].dropna().nsmallest(keep).index) & ~clear
    table["blocked"] = ~(clear | kept)
    table["reason"] = np.select([clear, kept, table["p_busy"].isna()], ["clear", "kept", "unknown"], "busy")
    if kept.any():
        cautions.append(f"Kept although busy, to leave {keep:,} in use: {', '.join(table['name'][kept])}.")
    if (left := int((hopped & ~table["blocked"]).sum())) < keep:
        cautions.append(f"Only {left:,} channels are known, and {keep:,} should stay in use.")
    cautions += wording.unknown(table["name"][table["p_busy"].isna()].tolist())
    numbered = all(name.isdecimal() and len(name) < 4 for name in table["name"])
    mask = (
        hex(sum({1 << int(name) for name in table["name"][hopped & ~table["blocked"]]})) if numbered else None
    )
    blocked = table["name"][table["blocked"]].tolist()
    table.attrs = {"blocked": blocked, "mask": mask, "cautions": cautions, "notice": wording.NOTICE, **about}
    return table


def _view_and_model(
    log: xr.DataArray, plan: "PlanLike | None", model: str | Model, options: dict[str, Any]
) -> tuple[PlanView, str | Model]:
    model = model if isinstance(model, Model) else named_or_saved(str(model), of_plan=True)
    if not isinstance(model, Model):
        return PlanView.of(log, plan, **options), model
    if model.view is None:
        raise BandcastError("The model was fitted on bins, and not on channels; fit it with the plan.")
    others = [value for name, value in options.items() if name not in ("guard_hz", "pfa")]
    model.view.check(plan, options.get("guard_hz", 0), *others)
    return model.view, model


def _predict(
    log: xr.DataArray, view: PlanView, model: str | Model, horizon: int | str | None, seed: int
) -> xr.Dataset:
    if not isinstance(model, Model):
        model = fit_view(log, view, model, 12 if horizon is None else horizon, seed)
    return model.predict(log).isel(time=slice(model.steps_in(model.horizon if horizon is None else horizon)))

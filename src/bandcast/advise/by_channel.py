"""A forecast for each channel of a plan, and the block list that follows from it."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum, units
from bandcast.advise import wording
from bandcast.advise.memoryless import is_memoryless
from bandcast.errors import BandcastError, TooShort, check_count
from bandcast.forecast.model import Model, fit_view, named_or_saved
from bandcast.forecast.plan_view import PlanView
from bandcast.io.plan_table import PlanLike

_BLE_ADVERTISING = ["37", "38", "39"]  # no hop goes there
_WITH_SUB_BANDS = "lorawan-us915", "lorawan-au915"


def outlook(
    log: xr.DataArray,
    plan: "PlanLike | None" = None,
    horizon: int | str | None = None,
    *,
    model: str | Model = "auto",
    seed: int = 0,
    **options: Any,
) -> xr.Dataset:
    """A forecast for each channel of a plan.

    Args:
        log: A spectrum.
        plan: A plan's name, file or table. Without one, give `bandwidth_hz` for channels side by side.
        horizon: Slots, or a time such as "2h". The default is 12 slots, or a fitted model's own.
        model: A forecaster's name, a model fitted on the plan, or the file of one.
        seed: For everything random.
        **options: `bandwidth_hz`, `guard_hz`, `band_hz`, `pfa`, `threshold_db` and `floor_db`, as in
            `recommend`.

    Returns:
        What `Model.predict` gives, with `name` and `bandwidth_hz` along `freq`. A channel that the log does
        not cover is NaN.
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
    """Every channel, and whether a hopper should skip it.

    Args:
        log, plan, horizon, model, seed, **options: As in `outlook`.
        max_busy: Block a channel that is forecast to be busy in more than this share of the slots.
        keep: So many of the least busy channels stay in use, whatever their share.

    Returns:
        A row for each channel: `name`, `freq_hz`, `bandwidth_hz`, `p_busy`, `blocked`, and the `reason`:
        clear, busy, kept or unknown. `attrs` holds the `blocked` names, the `mask` of numbered channels to
        use, and for US915 and AU915 the `sub_bands` with their mean `p_busy`, least busy first.
    """
    check_count("keep", keep, least=0)
    most, log = units.parse_share(max_busy), spectrum.check_observed(log)
    view, model = _view_and_model(log, plan, model, options)
    table, cautions = view.plan.table(), []
    if model == "auto" and is_memoryless(_over_db(log, view)):
        model = "markov"
    try:
        ahead = _predict(log, view, model, horizon, seed)
        table["p_busy"] = ahead["p_busy"].mean("time").to_numpy().astype(float)
        about = {"model": ahead.attrs["model"], "horizon_s": ahead.attrs["step_s"] * ahead.sizes["time"]}
    except TooShort as error:
        busy = pd.DataFrame(np.heaviside(_over_db(log, view), 0), columns=view.found.row)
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
    table.attrs = {
        "blocked": table["name"][table["blocked"]].tolist(),
        "mask": _mask(table["name"], hopped & ~table["blocked"]),
        **({"sub_bands": _sub_bands(table)} if view.plan.name in _WITH_SUB_BANDS else {}),
        "cautions": cautions,
        "notice": wording.NOTICE,
        **about,
    }
    return table


def _over_db(log: xr.DataArray, view: PlanView) -> np.ndarray:
    return view.levels(log).to_numpy() - view.threshold_db


def _mask(names: pd.Series, used: pd.Series) -> str | None:
    """Bit n for channel n, if the channels are numbered."""
    if not all(name.isdecimal() and len(name) < 4 for name in names):
        return None
    return hex(sum({1 << int(name) for name in names[used]}))


def _sub_bands(table: pd.DataFrame) -> dict[int, float]:
    """Sub-band n, from 1, is the 125 kHz channels 8n − 8 to 8n − 1. One with any unknown is left out."""
    number = table["name"].astype(int)
    shares = table["p_busy"][number < 64].groupby(number // 8 + 1)
    return shares.mean()[shares.count() == 8].sort_values(kind="stable").to_dict()


def _view_and_model(
    log: xr.DataArray, plan: "PlanLike | None", model: str | Model, options: dict[str, Any]
) -> tuple[PlanView, str | Model]:
    model = named_or_saved(model, of_plan=True)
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

"""A forecast for each channel of a plan, and the block list that follows from it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import spectrum, units
from bandcast.advise import wording
from bandcast.channels import Channels
from bandcast.detect import activity
from bandcast.detect.floor import noise_floor, per_bin_db
from bandcast.detect.occupancy import layout
from bandcast.errors import BandcastError, check_count
from bandcast.forecast.model import Model, TooShort, fit, named_or_saved
from bandcast.io.plan_table import PlanLike
from bandcast.plans import Plan

_BLE_ADVERTISING = ["37", "38", "39"]  # no hop goes there


@dataclass(frozen=True)
class ByChannel:
    """A log with a column for each channel that it covers: the strongest bin, once the floor is levelled."""

    plan: Plan
    found: Channels
    log: xr.DataArray
    threshold_db: np.ndarray

    @classmethod
    def of(
        cls,
        log: xr.DataArray,
        plan: "PlanLike | None",
        *,
        bandwidth_hz: str | float | None = None,
        guard_hz: str | float = 0,
        band_hz: units.Range | None = None,
        pfa: float = 1e-3,
        threshold_db: ArrayLike | None = None,
        floor_db: ArrayLike | None = None,
    ) -> Self:
        log = spectrum.check_observed(log)
        activity.check_overrides(threshold_db, floor_db)
        plan, found = layout(log, plan, bandwidth_hz, guard_hz, band_hz)
        noise = noise_floor(log, floor_db=floor_db) if threshold_db is None else None
        over = activity.excess_db(
            log, pfa, threshold_db=threshold_db, channels=found, noise=noise, frozen=True
        )
        limit_db = np.empty(len(found), np.float32)
        for size in np.unique(found.n_bins):
            if noise:
                bins_db = noise.threshold_db(activity.per_bin_pfa(pfa, size))
            else:
                bins_db = per_bin_db("threshold_db", threshold_db, log.sizes["freq"])  # type: ignore[arg-type]
            alike = found.n_bins == size
            limit_db[alike] = np.nanmedian(bins_db[found.first[alike, None] + np.arange(size)], axis=1)
        return cls(plan, found, over.copy(data=over.to_numpy() + limit_db), limit_db)

    def fit(self, model: str | Model, horizon: int | str | None, seed: int, **settings: Any) -> Model:
        """A model of these channels. A fitted one is only checked."""
        model = model if isinstance(model, Model) else named_or_saved(str(model))
        if not isinstance(model, Model):
            return fit(self.log, model, horizon or 12, self.threshold_db, seed=seed, **settings)
        if len(model.freq_hz) != len(self.found):
            raise BandcastError(
                f"The model was fitted on {len(model.freq_hz):,} bins or channels, and not on these "
                f"{len(self.found):,}; fit it with the same plan."
            )
        return model

    def predict(self, model: Model, horizon: int | str | None = None) -> xr.Dataset:
        ahead = model.predict(self.log).isel(time=slice(model.steps_in(horizon or model.horizon)))
        every = ahead.assign_coords(freq=self.found.row).reindex(freq=np.arange(len(self.plan)))
        return every.assign_coords(
            freq=self.plan.freq_hz,
            name=("freq", self.plan.names.astype(str)),
            bandwidth_hz=("freq", self.plan.bandwidth_hz),
        ).assign_attrs(plan=self.plan.name)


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
    channels = ByChannel.of(log, plan, **options)
    return channels.predict(channels.fit(model, horizon, seed), horizon)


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
    most, channels = units.parse_share(max_busy), ByChannel.of(log, plan, **options)
    table, cautions = channels.plan.table(), []
    over_db = channels.log.to_numpy() - channels.threshold_db
    seen = (over_db > 0).sum(0) / np.maximum(np.isfinite(over_db).sum(0), 1)
    try:
        ahead = channels.predict(channels.fit(model, horizon, seed), horizon)
        table["p_busy"] = ahead["p_busy"].mean("time").to_numpy().astype(float)
        about = {"model": ahead.attrs["model"], "horizon_s": ahead.attrs["step_s"] * ahead.sizes["time"]}
    except TooShort as error:
        table["p_busy"], about = pd.Series(seen, channels.found.row), {"model": None, "horizon_s": np.nan}
        cautions.append(f"Nothing is forecast, and the list follows the record alone. {error}")

    hopped = ~table["name"].isin(_BLE_ADVERTISING if channels.plan.name == "ble" else [])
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

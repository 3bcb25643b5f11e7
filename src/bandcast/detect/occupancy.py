"""How much of the time each channel, the band, or the band at each hour of the day is busy."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import channels, spectrum, units
from bandcast.channels import Channels
from bandcast.detect import activity, watch
from bandcast.detect.floor import NoiseFloor
from bandcast.detect.shares import busy_share
from bandcast.errors import BandcastError
from bandcast.io import plan_table
from bandcast.plans import Plan


def occupancy(
    log: xr.DataArray,
    by: str = "channel",
    *,
    bandwidth_hz: str | float | None = None,
    plan: "plan_table.PlanLike | None" = None,
    guard_hz: str | float = 0,
    band_hz: str | tuple[float, float] | None = None,
    pfa: float = 1e-3,
    threshold_db: ArrayLike | None = None,
    floor_db: ArrayLike | None = None,
    noise: NoiseFloor | None = None,
) -> pd.DataFrame:
    """The busy share of the time watched: `occupancy`, its 95% interval `low` to `high`, and `sweeps`.

    `by` is "channel" (each bin, side-by-side channels of `bandwidth_hz`, or those of a `plan`), "band" (their
    mean) or "hour" (that mean at each hour of the day that the log covers; no rows if its times are made up).
    A channel that the log does not cover, with `guard_hz` on either side, is NaN.
    `attrs["revisit_s"]` is the time between sweeps: anything shorter can pass unseen.
    """
    if by not in ("channel", "band", "hour"):
        raise BandcastError(f"Occupancy is by channel, band or hour, not by '{by}'.")
    log = spectrum.check_observed(log)
    # The floor comes from the whole log, because a narrow band may hold nothing but signal.
    options: dict[str, Any] = {"threshold_db": threshold_db, "floor_db": floor_db, "noise": noise}
    if plan is None and bandwidth_hz is None and not channels.parse_guard_hz(guard_hz):
        inside = spectrum.bins_within(log, band_hz)
        found, busy = (
            channels.bins(log["freq"])[inside],
            activity.busy(log, pfa, **options).to_numpy()[:, inside],
        )
        listed = pd.DataFrame({"freq_hz": found.freq_hz, "bandwidth_hz": found.bandwidth_hz})
    else:
        every, found = layout(log, plan, bandwidth_hz, guard_hz, band_hz)
        busy = np.full((len(log), len(every)), np.nan, np.float32)
        busy[:, found.row] = activity.busy(log, pfa, channels=found, **options).to_numpy()
        listed = every.table().drop(columns=[] if plan is not None else "name")
    span_s, _ = watch.spans_s(spectrum.elapsed_s(log))
    if by == "channel":
        table = listed.join(busy_share(busy, span_s))
    else:
        heard = (~np.isnan(busy)).sum(1)
        mean = np.where(heard > 0, (busy > 0).sum(1) / np.maximum(heard, 1), np.nan)[:, None]
        span_s = span_s * heard  # a sweep that lost rows counts for the part that it covers
        table = busy_share(mean, span_s, channels=len(found))
        if by == "band":
            half_hz = found.bandwidth_hz / 2
            low_hz, high_hz = (found.freq_hz - half_hz).min(), (found.freq_hz + half_hz).max()
            table.insert(0, "freq_hz", (low_hz + high_hz) / 2)
            table.insert(1, "bandwidth_hz", high_hz - low_hz)
        else:
            hour = log.indexes["time"].hour.to_numpy()
            hours = hour[:0] if log.attrs.get("nominal_time") else np.unique(hour)
            rows = [busy_share(mean[hour == h], span_s[hour == h], channels=len(found)) for h in hours]
            table = pd.concat(rows or [table[:0]], ignore_index=True)
            table.insert(0, "hour", hours)
    table.attrs["revisit_s"] = spectrum.revisit_s(log)
    return table


def layout(
    log: xr.DataArray,
    plan: "plan_table.PlanLike | None",
    bandwidth_hz: str | float | None,
    guard_hz: str | float,
    band_hz: units.Range | None,
) -> tuple[Plan, Channels]:
    """A plan's channels in the band, or side-by-side ones numbered from 0; and those that the log heard."""
    plan_table.check_alone(plan, bandwidth_hz)
    bin_hz = log["freq"].to_numpy()
    if plan is not None:
        every = plan_table.plan(plan).within(band_hz)
        found = every.on(bin_hz, guard_hz)
        found = found[found.cover(np.isfinite(log.to_numpy()).any(0))]
    else:
        inside = spectrum.bins_within(log, band_hz)
        tiles = (
            channels.bins(bin_hz)[inside]
            if bandwidth_hz is None
            else channels.tile(bin_hz[inside], bandwidth_hz)
        )
        every = Plan("", np.arange(len(tiles)).astype(str).astype(object), tiles.freq_hz, tiles.bandwidth_hz)
        found = channels.at(bin_hz, tiles.freq_hz, tiles.bandwidth_hz, guard_hz=guard_hz)
        found = replace(found, row=np.searchsorted(tiles.freq_hz, found.freq_hz))
        found = found[found.reduce(np.logical_or, np.isfinite(log.to_numpy()).any(0))]
    if not len(found):
        raise BandcastError("The log observed none of those channels.")
    return every, found

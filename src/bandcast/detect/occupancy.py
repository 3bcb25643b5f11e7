"""How much of the time each channel, the band, or the band at each hour of the day is busy."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import channels, spectrum
from bandcast.detect import activity, watch
from bandcast.detect.floor import NoiseFloor
from bandcast.detect.shares import busy_share
from bandcast.errors import BandcastError


def occupancy(
    log: xr.DataArray,
    by: str = "channel",
    *,
    bandwidth_hz: str | float | None = None,
    band_hz: str | tuple[float, float] | None = None,
    pfa: float = 1e-3,
    threshold_db: ArrayLike | None = None,
    floor_db: ArrayLike | None = None,
    noise: NoiseFloor | None = None,
) -> pd.DataFrame:
    """The busy share of the time watched: `occupancy`, its 95% interval `low` to `high`, and `sweeps`.

    `by` is "channel" (each bin, or side-by-side channels of `bandwidth_hz`), "band" (their mean) or "hour"
    (that mean at each hour of the day that the log covers; no rows if its times are made up).
    `attrs["revisit_s"]` is the time between sweeps: anything shorter can pass unseen.
    """
    if by not in ("channel", "band", "hour"):
        raise BandcastError(f"Occupancy is by channel, band or hour, not by '{by}'.")
    log = spectrum.check_observed(log)
    # The floor comes from the whole log, because a narrow band may hold nothing but signal.
    bin_hz, inside_hz = log["freq"].to_numpy(), spectrum.within(log, band_hz)["freq"].to_numpy()
    skipped = int(np.searchsorted(bin_hz, inside_hz[0]))
    options: dict[str, Any] = {"threshold_db": threshold_db, "floor_db": floor_db, "noise": noise}
    if bandwidth_hz is None:
        inside = slice(skipped, skipped + len(inside_hz))
        plan, busy = channels.bins(bin_hz)[inside], activity.busy(log, pfa, **options).to_numpy()[:, inside]
    else:
        plan = channels.tile(inside_hz, bandwidth_hz)
        plan = replace(plan, first=plan.first + skipped, stop=plan.stop + skipped)
        busy = activity.busy(log, pfa, channels=plan, **options).to_numpy()
    span_s, _ = watch.spans_s(spectrum.elapsed_s(log))
    if by == "channel":
        table = busy_share(busy, span_s)
        table.insert(0, "freq_hz", plan.freq_hz)
        table.insert(1, "bandwidth_hz", plan.bandwidth_hz)
    else:
        heard = (~np.isnan(busy)).sum(1)
        mean = np.where(heard > 0, (busy > 0).sum(1) / np.maximum(heard, 1), np.nan)[:, None]
        span_s = span_s * heard  # a sweep that lost rows counts for the part that it covers
        table = busy_share(mean, span_s, channels=len(plan))
        if by == "band":
            low_hz, high_hz = (
                plan.freq_hz[i] + side * plan.bandwidth_hz[i] / 2 for i, side in [(0, -1), (-1, 1)]
            )
            table.insert(0, "freq_hz", (low_hz + high_hz) / 2)
            table.insert(1, "bandwidth_hz", high_hz - low_hz)
        else:
            hour = log.indexes["time"].hour.to_numpy()
            hours = hour[:0] if log.attrs.get("nominal_time") else np.unique(hour)
            rows = [busy_share(mean[hour == h], span_s[hour == h], channels=len(plan)) for h in hours]
            table = pd.concat(rows or [table[:0]], ignore_index=True)
            table.insert(0, "hour", hours)
    table.attrs["revisit_s"] = spectrum.revisit_s(log)
    return table

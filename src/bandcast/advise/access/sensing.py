"""Which channels to measure next."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import progress, spectrum, units
from bandcast.advise.access.slot_levels import SlotLevels, budget_in_channels, channels_of
from bandcast.advise.scheduler import Scheduler
from bandcast.io import plan_table

_MOST_SWEEPS = 8000  # the scheduler has forgotten earlier ones


def sense(
    log: xr.DataArray,
    budget: int | str = "25%",
    *,
    plan: "plan_table.PlanLike | None" = None,
    guard_hz: str | float = 0,
    bandwidth_hz: str | float | None = None,
    band_hz: units.Range | None = None,
    pfa: float = 1e-3,
    threshold_db: ArrayLike | None = None,
    floor_db: ArrayLike | None = None,
) -> pd.DataFrame:
    """The channels most worth measuring in the slot after the log, best first.

    Args:
        log: A spectrum, with NaN for whatever was not measured.
        budget: The channels that may be sensed in a slot: a number, or a share such as "25%".
        plan, guard_hz, bandwidth_hz, band_hz, pfa, threshold_db, floor_db: As in `recommend`, but channels
            of a width lie side by side.

    Returns:
        A row for each channel to measure: `name` (with a plan), `freq_hz`, `bandwidth_hz`, `p_free` in the
        next slot, `doubt` from 0 to 1, `unheard_s`, and `value`, the collisions per slot that a look should
        save. `attrs["use_hz"]` is the heard channel most likely to be free, and `attrs["use_p_free"]` its
        chance.
    """
    log = spectrum.check_observed(spectrum.check(log)[-_MOST_SWEEPS:])
    found, names, unknown = channels_of(log, plan, guard_hz, bandwidth_hz, band_hz)
    series = SlotLevels.of(log, found, len(log), pfa, threshold_db, floor_db)
    count = budget_in_channels(budget, len(found))
    with progress.task("Learning the channels"):
        scheduler = Scheduler.after(series.excess_db, count)
    seen, elapsed_s = ~np.isnan(series.excess_db[series.slot]), spectrum.elapsed_s(log)
    heard, worth = seen.any(0), scheduler.worth()
    table = pd.DataFrame({
        **({} if names is None else {"name": names}),
        "freq_hz": found.freq_hz.round(2),
        "bandwidth_hz": found.bandwidth_hz,
        "p_free": np.where(heard, 1 - scheduler.p_busy, np.nan),
        "doubt": worth.doubt,
        "unheard_s": np.where(heard, elapsed_s[-1] - elapsed_s[::-1][seen[::-1].argmax(0)], np.nan),
        "value": worth.value,
    })  # fmt: skip
    use = table.sort_values("p_free", ascending=False, kind="stable").iloc[0]
    table = table.iloc[np.lexsort((-worth.value, heard))[:count]].reset_index(drop=True)
    table.attrs = {
        "channels": len(found),
        "unknown": list(unknown),
        "step_s": series.step_s,
        "use_hz": float(use["freq_hz"]) if heard.any() else np.nan,
        "use_p_free": float(use["p_free"]),
    }
    return table

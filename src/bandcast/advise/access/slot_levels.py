"""A log as a radio meets it: a fixed set of channels, slot after slot."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import channels, spectrum, units
from bandcast.advise import candidates
from bandcast.advise.evidence import channel_excess_db
from bandcast.channels import Channels
from bandcast.detect.activity.busy import Detector, check_overrides
from bandcast.detect.noise.floor import noise_floor
from bandcast.errors import BandcastError, check_count
from bandcast.forecast.horizon import place
from bandcast.forecast.slots import Slots, find_step_s
from bandcast.io import plan_table

MOST_CHANNELS = 4096


@dataclass(frozen=True)
class SlotLevels:
    """The channels' levels on an even clock."""

    excess_db: np.ndarray  # (slot, channel): the level over the threshold; a lost sweep is a slot of NaN
    slot: np.ndarray  # of each sweep
    step_s: float

    @classmethod
    def of(
        cls,
        log: xr.DataArray,
        found: Channels,
        n_known: int,
        pfa: float,
        threshold_db: ArrayLike | None,
        floor_db: ArrayLike | None,
    ) -> Self:
        """The noise is judged from the first `n_known` sweeps, and the threshold then stays fixed."""
        check_overrides(threshold_db, floor_db)
        if len(found) > MOST_CHANNELS:
            raise BandcastError(
                f"{place(log)}That makes {len(found):,} channels, and the most is {MOST_CHANNELS:,}; "
                "give a wider --bandwidth or a narrower --band."
            )
        noise = None if threshold_db is not None else noise_floor(log[:n_known], floor_db=floor_db)
        over = channel_excess_db(log, found, Detector.of(log, pfa, threshold_db, None, noise, frozen=True))
        step_s = find_step_s(log["time"].to_numpy()) if len(log) > 1 else np.nan
        moved = np.diff(Slots.of(over, step_s, horizon=1).slot).clip(1)
        slot = np.r_[0, np.cumsum(moved)]
        over_db = np.full((slot[-1] + 1, len(found)), np.nan, np.float32)
        over_db[slot] = over.to_numpy()
        return cls(over_db, slot, step_s)


def budget_in_channels(budget: int | str | None, n_channels: int) -> int:
    """A count, or a share such as "25%", which is rounded down but allows one channel. None is all."""
    if budget is None:
        return n_channels
    if isinstance(budget, str):
        if budget.strip().endswith("%") and (share := units.parse_share(budget)):
            return max(int(share * n_channels + 1e-9), 1)
        if not budget.strip().isdecimal():
            raise BandcastError(f"'{budget}' is not a budget; give channels per slot, such as 4 or 25%.")
        budget = int(budget)
    check_count("The budget", budget)
    return min(int(budget), n_channels)


class Offered(NamedTuple):
    """The channels that a radio may choose from."""

    found: Channels
    names: np.ndarray | None = None
    unknown: tuple[str, ...] = ()  # the plan's channels that the log does not cover


def channels_of(
    log: xr.DataArray,
    plan: "plan_table.PlanLike | None",
    guard_hz: str | float,
    bandwidth_hz: str | float | None,
    band_hz: units.Range | None,
) -> Offered:
    """The plan's channels that the log covers, or else channels side by side."""
    plan_table.check_alone(plan, bandwidth_hz)
    bin_hz = log["freq"].to_numpy().astype(float)
    if plan is not None:
        wanted = plan_table.plan(plan).within(band_hz)
        found = wanted.on(bin_hz, guard_hz)
        covered = np.asarray(found.row)
        return Offered(found, wanted.names[covered], tuple(np.delete(wanted.names, covered).tolist()))
    inside_hz = bin_hz[spectrum.bins_within(log, band_hz)]
    if bandwidth_hz is not None:
        width_hz = channels.parse_width_hz(bandwidth_hz, bin_hz)
    elif not (width_hz := candidates.default_bandwidth_hz(bin_hz, band_hz)):
        return Offered(channels.bins(bin_hz))
    tiles = channels.tile(inside_hz, width_hz + 2 * channels.parse_guard_hz(guard_hz))
    return Offered(channels.at(bin_hz, tiles.freq_hz, width_hz, guard_hz=guard_hz))

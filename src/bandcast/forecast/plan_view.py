"""A log as the channels of a plan: each is its strongest bin, once the bins' floors are levelled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import channels, spectrum, units
from bandcast.channels import Channels
from bandcast.detect.activity.busy import check_overrides, per_bin_pfa
from bandcast.detect.activity.fixed_threshold import fixed_db
from bandcast.detect.activity.occupancy import layout
from bandcast.detect.noise.floor import noise_floor
from bandcast.errors import BandcastError, check_pfa
from bandcast.forecast.slots import stretches
from bandcast.io import plan_table
from bandcast.io.plan_table import PlanLike
from bandcast.parallel import side_by_side
from bandcast.plans import Plan

NEEDS_PLAN = "A guard band lies around a channel, so it needs a plan."


@dataclass(frozen=True, eq=False)
class PlanView:
    """It is taken from one log and then frozen, so a later log is measured on the same scale."""

    plan: Plan
    found: Channels  # those that the log covered
    bin_hz: np.ndarray
    limit_db: np.ndarray  # the threshold of each bin of each channel, one channel after another
    threshold_db: np.ndarray  # of each channel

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
        check_pfa(pfa)
        check_overrides(threshold_db, floor_db)
        plan, found = layout(log, plan, bandwidth_hz, guard_hz, band_hz)
        bins, starts = _gathered(found)
        if threshold_db is None:
            noise, limit_db = noise_floor(log, floor_db=floor_db), np.empty(len(bins))
            for size in np.unique(found.n_bins):
                alike = np.repeat(found.n_bins == size, found.n_bins)
                limit_db[alike] = noise.threshold_db(per_bin_pfa(pfa, size))[bins[alike]]
        else:
            limit_db = fixed_db(log, threshold_db)[bins]
        middle_db = np.array([np.nanmedian(own_db) for own_db in np.split(limit_db, starts[1:])], np.float32)
        plan = replace(plan, names=plan.names.astype(str))
        return cls(plan, found, log["freq"].to_numpy().astype(float), limit_db.astype(np.float32), middle_db)

    def levels(self, log: xr.DataArray) -> xr.DataArray:
        """A column for each channel. One with most of its bins unobserved is NaN, unless it is busy."""
        check_bins(self.bin_hz, log)
        bins_db, (bins, starts) = spectrum.levels_db(log), _gathered(self.found)
        in_a_row = replace(self.found, first=starts, stop=starts + self.found.n_bins)

        def strongest_db(sweeps: slice) -> np.ndarray:
            cells_db = bins_db[sweeps].take(bins, axis=1) - self.limit_db
            over_db = in_a_row.reduce(np.fmax, cells_db)
            if (missing := np.isnan(cells_db)).any():
                unseen = in_a_row.reduce(np.add, missing.astype(np.int32))
                over_db[(unseen > self.found.n_bins / 2) & (over_db <= 0)] = np.nan
            return over_db + self.threshold_db

        level_db = np.concatenate([*side_by_side(strongest_db, stretches(*log.shape))])
        return spectrum.build(level_db, time=log["time"], freq_hz=self.found.freq_hz, **log.attrs)

    def named(self, ahead: xr.Dataset) -> xr.Dataset:
        """A forecast of `levels` for the whole plan, with NaN for the channels that were not covered."""
        every = ahead.assign_coords(freq=self.found.row).reindex(freq=np.arange(len(self.plan)))
        return every.assign_coords(
            freq=self.plan.freq_hz,
            name=("freq", self.plan.names),
            bandwidth_hz=("freq", self.plan.bandwidth_hz),
        ).assign_attrs(plan=self.plan.name)

    def check(self, plan: "PlanLike | None", guard_hz: str | float = 0, *others: object) -> None:
        """Refuse another plan or guard than a fitted model's, and any of the `others` that is not None."""
        asked = self.plan if plan is None else plan_table.plan(plan)
        own, given = (set(zip(one.freq_hz, one.bandwidth_hz, strict=True)) for one in (self.plan, asked))
        other_guard = channels.parse_guard_hz(guard_hz) not in (0, self.found.guard_hz)
        if not own <= given or other_guard or any(other is not None for other in others):
            raise BandcastError(
                f"The model was fitted on the plan {self.plan.name}, and keeps its channels, guard and "
                "threshold; drop the options that would change them."
            )


def check_bins(known_hz: np.ndarray, log: xr.DataArray) -> None:
    """Refuse a log of other frequencies than a model was fitted on."""
    freq_hz = log["freq"].to_numpy()
    slack_hz = np.maximum(0.01 * spectrum.bin_width_hz(known_hz), 1.0)
    if freq_hz.shape != known_hz.shape or (np.abs(freq_hz - known_hz) > slack_hz).any():
        raise BandcastError(
            f"The model was fitted on other frequencies ({_span(known_hz)}) "
            f"than the log has ({_span(freq_hz)})."
        )


def _span(freq_hz: np.ndarray) -> str:
    return f"{len(freq_hz):,} bins from {units.format_hz(freq_hz[0])} to {units.format_hz(freq_hz[-1])}"


def _gathered(found: Channels) -> tuple[np.ndarray, np.ndarray]:
    """The bins of one channel after another, since channels may overlap, and where each channel starts."""
    starts = np.cumsum(found.n_bins) - found.n_bins
    return np.arange(found.n_bins.sum()) + np.repeat(found.first - starts, found.n_bins), starts

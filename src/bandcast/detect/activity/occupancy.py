"""How much of the time each channel, the band, or the band at each hour of the day is busy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import channels, cluster, progress, spectrum, tiles, units
from bandcast.channels import Channels
from bandcast.detect.activity import durations, intervals
from bandcast.detect.activity.busy import Detector
from bandcast.detect.activity.intervals import Tally, busy_share
from bandcast.detect.noise.floor import NoiseFloor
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
    scheduler: Any = None,
) -> pd.DataFrame:
    """Measure the share of the time watched in `log` that each channel, the band or each hour was busy.

    `by` is "channel" (each bin, side-by-side channels of `bandwidth_hz`, or those of a `plan`), "band" (their
    mean) or "hour" (that mean at each hour of the day; no rows if the log's times are made up). `guard_hz`
    widens each channel on both sides, and `band_hz`, such as `"433M:435M"`, keeps those inside it. `pfa`,
    `threshold_db`, `floor_db` and `noise` are those of `busy`. `scheduler` is the address of a Dask cluster,
    whose workers then share the tiles of a large log.

    The columns are `freq_hz` and `bandwidth_hz` (and a plan's `name`) or `hour`, then `occupancy` from 0 to
    1, its 95% interval `low` to `high`, and the `sweeps` that observed it. A channel that the log does not
    cover is NaN. `attrs["revisit_s"]` is the time between sweeps: anything shorter can pass unseen.
    """
    if by not in ("channel", "band", "hour"):
        raise BandcastError(f"Occupancy is by channel, band or hour, not by '{by}'.")
    log = spectrum.check_observed(log)
    with cluster.on(scheduler):
        # The floor comes from the whole log, because a narrow band may hold nothing but signal.
        detector = Detector.of(log, pfa, threshold_db, floor_db, noise)
        return Counts.of(log, detector, plan, bandwidth_hz, guard_hz, band_hz).table(by)


@dataclass(frozen=True)
class Counts:
    """What one pass over a log finds, from which every table of occupancy follows."""

    log: xr.DataArray
    found: Channels
    by_channel: pd.DataFrame
    span_s: np.ndarray  # these three are for each sweep
    n_heard: np.ndarray
    n_busy: np.ndarray

    @classmethod
    def of(
        cls,
        log: xr.DataArray,
        detector: Detector,
        plan: "plan_table.PlanLike | None" = None,
        bandwidth_hz: str | float | None = None,
        guard_hz: str | float = 0,
        band_hz: units.Range | None = None,
    ) -> "Counts":
        if as_bins := plan is None and bandwidth_hz is None and not channels.parse_guard_hz(guard_hz):
            found = channels.bins(log["freq"])[spectrum.bins_within(log, band_hz)]
            listed = pd.DataFrame({"freq_hz": found.freq_hz, "bandwidth_hz": found.bandwidth_hz})
        else:
            every, found = layout(log, plan, bandwidth_hz, guard_hz, band_hz)
            listed = every.table().drop(columns=[] if plan is not None else "name")
        span_s, per_sweep = durations.spans_s(spectrum.elapsed_s(log))[0], np.zeros((2, len(log)), np.int32)
        strips = list(_strips(log, found))

        def tallies(some: Channels, bins: slice, stretches: list[slice]) -> Iterator[Tally]:
            own = (
                None if as_bins else replace(some, first=some.first - bins.start, stop=some.stop - bins.start)
            )
            tasks = (
                (
                    tiles.portable(log[sweeps, bins]),
                    detector.on(sweeps, bins),
                    own,
                    span_s[sweeps],
                    sweeps.start,
                    len(log),
                )
                for sweeps in stretches
            )
            for sweeps, (tally, counts) in zip(stretches, cluster.spread(_count, tasks), strict=True):
                per_sweep[:, sweeps] += counts
                advance()
                yield tally

        with progress.task("Counting what was busy", sum(len(strip[2]) for strip in strips)) as advance:
            share = intervals.of_tallies(tallies(*strip) for strip in strips)
        if found.row is not None:  # the others were not heard
            share = share.set_axis(found.row).reindex(listed.index).fillna({"low": 0, "high": 1, "sweeps": 0})
        return cls(log, found, listed.join(share.astype({"sweeps": int})), span_s, *per_sweep)

    def table(self, by: str) -> pd.DataFrame:
        """The table of `occupancy` by "channel", "band" or "hour"."""
        log, found, table = self.log, self.found, self.by_channel
        if by != "channel":
            mean = np.where(self.n_heard > 0, self.n_busy / np.maximum(self.n_heard, 1), np.nan)[:, None]
            span_s = self.span_s * self.n_heard  # a sweep that lost rows counts for the part that it covers
            table = busy_share(mean, span_s, channels=len(found))
        if by == "band":
            half_hz = found.bandwidth_hz / 2
            low_hz, high_hz = (found.freq_hz - half_hz).min(), (found.freq_hz + half_hz).max()
            table.insert(0, "freq_hz", (low_hz + high_hz) / 2)
            table.insert(1, "bandwidth_hz", high_hz - low_hz)
        elif by == "hour":
            hour = log.indexes["time"].hour.to_numpy()
            hours = hour[:0] if log.attrs.get("nominal_time") else np.unique(hour)
            rows = [busy_share(mean[hour == h], span_s[hour == h], channels=len(found)) for h in hours]
            table = pd.concat(rows or [table[:0]], ignore_index=True)
            table.insert(0, "hour", hours)
        table.attrs["revisit_s"] = spectrum.revisit_s(log)
        return table


def _strips(log: xr.DataArray, found: Channels) -> Iterator[tuple[Channels, slice, list[slice]]]:
    """Runs of channels, the bins that each run covers, and its stretches of sweeps."""
    strip = np.maximum.accumulate(found.first) // tiles.STRIP_BINS * tiles.is_large(log)
    for first, stop in pairwise([0, *np.flatnonzero(np.diff(strip)) + 1, len(found)]):
        some = found[first:stop]
        bins = slice(int(some.first.min()), int(some.stop.max()))
        whole = [slice(0, len(log))]
        yield some, bins, tiles.stretches(len(log), bins.stop - bins.start) if tiles.is_large(log) else whole


def _count(
    tile: xr.DataArray,
    detector: Detector,
    found: Channels | None,
    span_s: np.ndarray,
    first: int,
    n_sweeps: int,
) -> tuple[Tally, np.ndarray]:
    excess_db = detector.excess_db(tile, found)
    on, unseen = excess_db > 0, np.isnan(excess_db)
    busy = on.astype(np.float32)
    busy[unseen] = np.nan
    counts = np.array(
        [on.shape[1] - np.count_nonzero(unseen, axis=1), np.count_nonzero(on, axis=1)], np.int32
    )
    return Tally.of(busy, span_s, first, n_sweeps), counts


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
        found = found[found.cover(np.isfinite(spectrum.peak_db(log)))]
    else:
        inside = spectrum.bins_within(log, band_hz)
        row = (
            channels.bins(bin_hz)[inside]
            if bandwidth_hz is None
            else channels.tile(bin_hz[inside], bandwidth_hz)
        )
        every = Plan("", np.arange(len(row)).astype(str).astype(object), row.freq_hz, row.bandwidth_hz)
        found = channels.at(bin_hz, row.freq_hz, row.bandwidth_hz, guard_hz=guard_hz)
        found = replace(found, row=np.searchsorted(row.freq_hz, found.freq_hz))
        found = found[found.reduce(np.logical_or, np.isfinite(spectrum.peak_db(log)))]
    if not len(found):
        raise BandcastError("The log observed none of those channels.")
    return every, found

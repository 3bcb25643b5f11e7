"""Where a channel may go: anywhere that its width fits, or on a plan."""

from dataclasses import replace
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from bandcast import channels, spectrum, units
from bandcast.advise.evidence import UNHEARD, heard_enough
from bandcast.channels import Channels, parse_width_hz
from bandcast.errors import BandcastError
from bandcast.plans import Plan
from bandcast.units import Range

SLACK = 1e-6  # of a channel's width: edges this close together meet


def default_bandwidth_hz(bin_hz: np.ndarray, band_hz: Range | None) -> float:
    """A round width near a hundredth of the band, or one bin where that would be under two."""
    width_hz = spectrum.bin_width_hz(bin_hz)
    low_hz, high_hz = (-np.inf, np.inf) if band_hz is None else units.parse_range_hz(band_hz)
    span_hz = width_hz[(low_hz <= bin_hz) & (bin_hz <= high_hz)].sum()
    if span_hz < 200 * np.median(width_hz) or not span_hz:
        return float(np.median(width_hz))
    return _round_down_hz(span_hz / 60)


def raster_hz(bandwidth_hz: float) -> float:
    """The round step of centres that are easy to tune to: 100 kHz for 200 kHz channels."""
    return _round_down_hz(bandwidth_hz / 2) if bandwidth_hz else 1.0


def in_all(
    logs: list[xr.DataArray],
    plan: Plan | None,
    bandwidth_hz: str | float | None,
    guard_hz: str | float,
    band_hz: Range | None,
    ignore_hz: Any,
) -> tuple[list[Channels], list[str]]:
    """The same candidates on the bins of each log, and the names of the plan's that some log did not hear."""
    axes_hz = [log["freq"].to_numpy().astype(float) for log in logs]
    by_bin_width = sorted(axes_hz, key=lambda hz: np.median(spectrum.bin_width_hz(hz)))
    finest_hz, coarsest_hz = by_bin_width[0], by_bin_width[-1]
    guard_hz, ignored = channels.parse_guard_hz(guard_hz), ignored_ranges(ignore_hz, finest_hz)
    if plan is None:
        width_hz = (
            default_bandwidth_hz(coarsest_hz, band_hz)
            if bandwidth_hz is None
            else parse_width_hz(bandwidth_hz, finest_hz)
        )
        some = slide(finest_hz, width_hz, band_hz, ignored, guard_hz)
        found = [channels.at(bin_hz, some.freq_hz, width_hz, guard_hz=guard_hz) for bin_hz in axes_hz]
    else:
        wanted = np.flatnonzero(allowed(plan, band_hz, ignored, guard_hz))
        if not wanted.size:
            raise BandcastError(f"No channel of the plan {plan.name} lies {_limits(band_hz, ignored)}.")
        found = [plan[wanted].on(bin_hz, guard_hz) for bin_hz in axes_hz]
        found = [replace(own, row=wanted[own.row]) for own in found]
    found = [
        own[heard_enough(np.isfinite(log.to_numpy()).sum(0), own)]
        for log, own in zip(logs, found, strict=True)
    ]
    if not (common_hz := reduce(np.intersect1d, [own.freq_hz for own in found])).size:
        raise BandcastError(UNHEARD if len(logs) == 1 else "No channel was observed in all of the logs.")
    found = [own[np.isin(own.freq_hz, common_hz)] for own in found]
    return found, [] if plan is None else plan.names[np.setdiff1d(wanted, found[0].row)].tolist()  # type: ignore[arg-type]


def ignored_ranges(ignore_hz: Any, bin_hz: np.ndarray) -> np.ndarray:
    """None, one range or several, as rows of low and high."""
    given = [] if ignore_hz is None else [ignore_hz] if isinstance(ignore_hz, str) else list(ignore_hz)
    if len(given) == 2 and isinstance(given[0], Real):  # one range, as a pair
        given = [tuple(given)]
    ignored = np.reshape([units.parse_range_hz(part) for part in given], (-1, 2))
    for start_hz, stop_hz in ignored:
        if stop_hz * 1e3 < bin_hz[0] < stop_hz * 1e6 and start_hz * 1e6 < bin_hz[-1]:
            raise BandcastError(
                f"The ignored range {start_hz:g} Hz to {stop_hz:g} Hz lies far below the log; "
                f"give it a unit, as in {start_hz:g}M:{stop_hz:g}M."
            )
    return ignored


def allowed(
    found: Channels | Plan, band_hz: Range | None, ignored: np.ndarray, guard_hz: float
) -> np.ndarray:
    """Which channels lie wholly inside the band, and a guard away from every ignored range."""
    band = (-np.inf, np.inf) if band_hz is None else units.parse_range_hz(band_hz)
    half_hz = found.bandwidth_hz * (0.5 - SLACK)
    low_hz, high_hz = found.freq_hz - half_hz, found.freq_hz + half_hz
    inside = (band[0] <= low_hz) & (high_hz <= band[1])
    for start_hz, stop_hz in ignored:
        inside &= (high_hz + guard_hz <= start_hz) | (stop_hz <= low_hz - guard_hz)
    return inside


def slide(
    bin_hz: np.ndarray, bandwidth_hz: float, band_hz: Range | None, ignored: np.ndarray, guard_hz: float
) -> Channels:
    """Overlapping channels that the log covers, and that are allowed."""
    own = channels.bins(bin_hz)
    centres_hz, pitch_hz = bin_hz, bandwidth_hz + guard_hz
    if len(own) > 1 and bandwidth_hz > own.bandwidth_hz.min() * 1.02:  # logs round their bin steps
        bin_width_hz = float(np.median(own.bandwidth_hz))
        step_hz = bin_width_hz * max(bandwidth_hz // (8 * bin_width_hz), 1)
        on_bins_hz = channels.tile(bin_hz, bandwidth_hz + 2 * guard_hz, step_hz=step_hz).freq_hz
        round_hz = np.round(on_bins_hz / raster_hz(bandwidth_hz)) * raster_hz(bandwidth_hz)
        # Side by side from each lower limit, so that as many as fit can be had.
        lowest_hz = bin_hz[0] - own.bandwidth_hz[0] / 2 + guard_hz
        starts_hz = np.r_[
            -np.inf if band_hz is None else units.parse_range_hz(band_hz)[0], ignored[:, 1] + guard_hz
        ]
        limits_hz = np.unique(np.maximum(starts_hz, lowest_hz)) + bandwidth_hz / 2
        below_hz = limits_hz[(np.searchsorted(limits_hz, on_bins_hz + step_hz) - 1).clip(0)]
        packed_hz = below_hz + np.round((on_bins_hz - below_hz) / pitch_hz) * pitch_hz
        centres_hz = np.unique(np.r_[on_bins_hz, round_hz, packed_hz])
    found = channels.at(bin_hz, centres_hz, bandwidth_hz, guard_hz=guard_hz)
    return fitting(found[allowed(found, band_hz, ignored, guard_hz)], bin_hz, bandwidth_hz, band_hz, ignored)


def fitting(
    found: Channels, bin_hz: np.ndarray, bandwidth_hz: float, band_hz: Range | None, ignored: np.ndarray
) -> Channels:
    """`found`, or an error if it is empty."""
    if not len(found):
        raise BandcastError(
            f"No channel of {units.format_hz(bandwidth_hz)} fits {_limits(band_hz, ignored)}".strip()
            + f"; the log covers {units.format_hz(bin_hz[0])} to {units.format_hz(bin_hz[-1])}."
        )
    return found


def _limits(band_hz: Range | None, ignored: np.ndarray) -> str:
    limits = [("inside the band", band_hz is not None), ("outside the ignored ranges", ignored.size)]
    return " and ".join(text for text, given in limits if given)


def _round_down_hz(hz: float) -> float:
    decade_hz = 10.0 ** np.floor(np.log10(hz * (1 + SLACK)))
    return float(max(step for step in (1, 2, 5) if step * decade_hz <= hz * (1 + 2 * SLACK)) * decade_hz)

"""Frequencies for wireless microphones: quiet, apart, and clear of one another's products."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import channels, plans, progress, spectrum, units
from bandcast.advise import candidates, ranking, several_logs, wording
from bandcast.advise.evidence import combined, heard_enough
from bandcast.advise.mics import intermod
from bandcast.advise.mics.taken import judged
from bandcast.channels import Channels
from bandcast.detect.activity.busy import check_overrides
from bandcast.errors import BandcastError, check_count, check_pfa
from bandcast.units import Range

_MOST_TRANSMITTERS = 120
_MOST_STEPS = 1_000_000
_WIDEST_TUNING_HZ = 75e6  # few transmitters tune further
_DISTANCES = "spacing_hz", "margin2_hz", "margin3_hz"

Hz = str | float


def microphones(
    log: several_logs.Logs,
    count: int = 4,
    *,
    band_hz: Range | None = None,
    step_hz: Hz = 25e3,
    bandwidth_hz: Hz = 200e3,
    spacing_hz: Hz = 400e3,
    in_use_hz: Hz | Iterable[Hz] | None = (),
    spares: int = 0,
    margin2_hz: Hz = 100e3,
    margin3_hz: Hz = 50e3,
    guard_hz: Hz = 0,
    ignore_hz: Range | Iterable[Range] | None = (),
    pfa: float = 1e-3,
    threshold_db: float | None = None,
    floor_db: float | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Frequencies for wireless microphones that are quiet and clear of one another's third-order products.

    Args:
        log: A trace, a log or a file, or several, in all of which a frequency must be quiet.
        count: How many microphones.
        band_hz: The transmitters' tuning range, such as "470M:516M". The default is the whole scan.
        step_hz: Their tuning step, counted from the lower end of the range.
        bandwidth_hz: What must be quiet around a carrier.
        spacing_hz: The least distance between two carriers.
        in_use_hz: Transmitters that stay where they are, and make products with the new ones.
        spares: More frequencies, which keep every margin with all the others.
        margin2_hz: The least distance from any product 2a − b.
        margin3_hz: The same from any a + b − c; 0 turns it off.
        guard_hz, ignore_hz, pfa, threshold_db, floor_db, seed: As in `recommend`.

    Returns:
        A row for each frequency that could be placed: `freq_hz`, `role` (main or spare), its channel's
        `occupancy`, `peak_db`, `level_db` and `sag_db`, and the distances that it really has: `spacing_hz`,
        `margin2_hz` and `margin3_hz`. Show `attrs["cautions"]` and `attrs["notice"]` with it.
    """
    check_count("count", count)
    check_count("spares", spares, least=0)
    check_count("seed", seed, least=0)
    check_pfa(pfa)
    check_overrides(threshold_db, floor_db)
    width_hz, fixed_hz = channels.parse_width_hz(bandwidth_hz), _in_use_hz(in_use_hz)
    least_hz = [units.parse_hz(hz) for hz in (spacing_hz, margin2_hz, margin3_hz)]
    _check_distances(least_hz, width_hz, step_hz := units.parse_hz(step_hz))
    if (total := count + spares + len(fixed_hz)) > _MOST_TRANSMITTERS:
        raise BandcastError(f"At most {_MOST_TRANSMITTERS} transmitters can be coordinated, not {total:,}.")
    margins = intermod.Margins(max(least_hz[0], width_hz), *least_hz[1:])
    heard = [spectrum.check_observed(one) for one in several_logs.listed(log)]
    tunable_hz = _tunable_hz(heard[0], band_hz, step_hz)

    with progress.task("Coordinating"):
        found = [_covered(one, tunable_hz, width_hz, guard_hz, band_hz, ignore_hz) for one in heard]
        covered = np.all([np.isin(found[0].freq_hz, own.freq_hz) for own in found], axis=0)
        if not len(common := found[0][covered]):
            raise BandcastError("No frequency was observed in all of the logs.")
        tables = [
            judged(one, own[np.isin(own.freq_hz, common.freq_hz)], pfa, threshold_db, floor_db)
            for one, own in zip(heard, found, strict=True)
        ]
        table = combined(tables)
        quiet = np.flatnonzero(table["taken"] == 0)
        cost = ranking.cost_db(table, common) + 200 * table["used"].to_numpy()
        chosen = quiet[
            intermod.choose(common.freq_hz[quiet], cost[quiet], fixed_hz, count + spares, margins, seed)
        ]

    chosen = np.r_[np.sort(chosen[:count]), np.sort(chosen[count:])]
    distances_hz = intermod.distances_hz(np.r_[common.freq_hz[chosen], fixed_hz])
    picks = pd.DataFrame({
        "freq_hz": common.freq_hz[chosen],
        "role": np.where(np.arange(len(chosen)) < count, "main", "spare"),
        **{name: table[name].to_numpy()[chosen] for name in ("occupancy", "peak_db", "level_db", "sag_db")},
        **{name: hz[: len(chosen)] for name, hz in zip(_DISTANCES, distances_hz, strict=True)},
    })  # fmt: skip
    cautions = _cautions(len(chosen), count + spares, len(quiet), fixed_hz, margins)
    if band_hz is not None and (lacking := _uncovered(tunable_hz, heard, width_hz)) > 0.02:
        cautions.append(f"The scan misses {lacking:.0%} of the tuning range; nothing was placed there.")
    if band_hz is None and np.ptp(tunable_hz) > _WIDEST_TUNING_HZ:
        cautions.append("These come from the whole scan; --range keeps them to what the transmitters tune.")
    if any(np.median(np.isfinite(one.to_numpy()).sum(0)) <= 1 for one in heard):  # traces side by side too
        cautions.append("One trace shows one moment: whatever was off just then is not avoided.")
    picks.attrs = {"notice": wording.NOTICE, "cautions": cautions, "unit": spectrum.unit(heard[0])}
    return picks


def _in_use_hz(given: Any) -> np.ndarray:
    several: list = [] if given is None else [given] if isinstance(given, str | Real) else list(given)
    typed = [hz for one in several for hz in (one.split(",") if isinstance(one, str) else [one])]
    fixed_hz = np.unique([units.parse_hz(hz) for hz in typed if str(hz).strip()]).astype(float)
    if fixed_hz.size and fixed_hz[0] < 1e6:
        raise BandcastError(f"The frequency in use {fixed_hz[0]:g} needs a unit, as in {fixed_hz[0]:g}M.")
    return fixed_hz


def _check_distances(least_hz: list[float], width_hz: float, step_hz: float) -> None:
    """A maker's figures are in kHz. Taken as Hz, they would leave no margin at all."""
    if min(least_hz) < 0:
        raise BandcastError("The spacing and the margins cannot be negative.")
    names = "spacing", "margin", "margin", "bandwidth", "tuning step"
    for name, hz in zip(names, [*least_hz, width_hz, step_hz], strict=True):
        if 0 < hz < 1e3:
            raise BandcastError(f"The {name} {hz:g} needs a unit, as in {hz:g}{'k' if hz > 5 else 'M'}.")


def _tunable_hz(log: xr.DataArray, band_hz: Range | None, step_hz: float) -> np.ndarray:
    if step_hz <= 0:
        raise BandcastError(f"The tuning step must be above zero, not {step_hz:g} Hz.")
    if band_hz is None:
        low_hz, high_hz = log["freq"].to_numpy()[[0, -1]]
        low_hz = np.ceil(low_hz / step_hz) * step_hz
    else:
        low_hz, high_hz = units.parse_range_hz(band_hz)
        if high_hz < 1e4:
            raise BandcastError(f"The tuning range needs a unit, as in {low_hz:g}M:{high_hz:g}M.")
    if (steps := int((high_hz - low_hz) / step_hz + 1e-6)) > _MOST_STEPS:
        raise BandcastError(
            f"That range holds {steps:,} steps of {units.format_hz(step_hz)}; the most is {_MOST_STEPS:,}."
        )
    return low_hz + step_hz * np.arange(steps + 1)


def _covered(
    log: xr.DataArray, tunable_hz: np.ndarray, width_hz: float, guard_hz: Hz, band_hz: Any, ignore_hz: Any
) -> Channels:
    bin_hz = log["freq"].to_numpy().astype(float)
    found, ignored = (
        channels.at(bin_hz, tunable_hz, width_hz, guard_hz=guard_hz),
        candidates.ignored_ranges(ignore_hz, bin_hz),
    )
    usable = candidates.allowed(found, None, ignored, found.guard_hz)
    found = found[usable & heard_enough(np.isfinite(log.to_numpy()).sum(0), found)]
    plans.warn_if_coarse(bin_hz, found)
    return candidates.fitting(found, bin_hz, width_hz, band_hz, ignored)


def _uncovered(tunable_hz: np.ndarray, heard: list[xr.DataArray], width_hz: float) -> float:
    return 1 - min(len(channels.at(log["freq"], tunable_hz, width_hz / 8)) for log in heard) / len(tunable_hz)


def _cautions(
    placed: int, asked: int, n_quiet: int, fixed_hz: np.ndarray, margins: intermod.Margins
) -> list[str]:
    said = []
    if not n_quiet:
        said.append("Every frequency in the tuning range is busy or raised; --threshold sets your own limit.")
    elif placed < asked:
        said.append(
            f"Only {placed} of the {asked} frequencies could be placed; widen the range or lower the margins."
        )
    limits_hz = np.array([margins.spacing_hz, margins.two_hz, margins.three_hz])[:, None]
    if (clash := (np.array(intermod.distances_hz(fixed_hz)) < limits_hz - 1e-3).any(0)).any():
        names = ", ".join(units.format_hz(hz) for hz in fixed_hz[clash])
        said.append(f"The frequencies in use already break these margins among themselves: {names}.")
    return said

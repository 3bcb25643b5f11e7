"""`flags`: what in a log may come from the receiver and not from the air."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import cluster, progress, spectrum, tiles, units
from bandcast.detect.noise.floor import NoiseFloor, noise_floor
from bandcast.detect.receiver import floor_jumps, intermodulation, spurs

_COLUMNS = {
    "kind": "object",
    "evidence": "object",
    **dict.fromkeys(["freq_hz", "spacing_hz", "size_db"], "float64"),
    **dict.fromkeys(["sweep", "sweeps"], "int64"),
}
_PROFILE_SWEEPS = 256
_HOP_BINS = 32  # a narrower tuning cannot show its own floor
_HOP_LIFT_DB = 6.0
_NAMED = 5
_SHARED_SWEEPS = 16  # of neighbouring stretches, so that a step between them shows
Flag = dict[str, Any]


def flags(
    log: xr.DataArray, *, band_hz: units.Range | None = None, noise: NoiseFloor | None = None
) -> pd.DataFrame:
    """Suspected spurs, gain steps and overload, one a row; `attrs["summary"]` has them as sentences.

    `sweep` is the first sweep affected, counted from 0, and `sweeps` their number. Nothing is removed.
    """
    log = spectrum.check_observed(log)
    noise = noise or noise_floor(log)
    rows: list[Flag] = []
    for bins, _ in noise.ranges:
        part, own = log.isel(freq=bins), noise.part(bins)
        middle_db = spectrum.median_db(tiles.levels(part, slice(None, None, 1 + len(log) // _PROFILE_SWEEPS)))
        rows += [{"kind": "spur", **flag} for flag in _spurs(part, middle_db, own)]
        rows += [{"kind": "overload", **flag} for flag in _products(part, middle_db, own)]
        rows += _events(
            part,
            own,
            tiles.stretches(*part.shape) if tiles.is_large(log) else [slice(0, len(log))],
            middle_db,
        )
    whole = {"sweep": 0, "sweeps": len(log)}
    table = pd.DataFrame([whole | row for row in rows], columns=list(_COLUMNS)).astype(_COLUMNS)
    if band_hz is not None:  # overload from outside the band harms it too
        table = table[(table["kind"] != "spur") | table["freq_hz"].between(*units.parse_range_hz(band_hz))]
    table = table.drop_duplicates(["kind", "sweep", "freq_hz"])
    table = table.sort_values(["kind", "sweep", "freq_hz"], ignore_index=True)
    table["time"] = log["time"].to_numpy()[table["sweep"]]
    table.attrs["summary"] = list(_summary(table))
    return table


def _events(
    log: xr.DataArray, noise: NoiseFloor, stretches: list[slice], middle_db: np.ndarray
) -> list[Flag]:
    """Overloads and gain steps. One that lasts to the end of a stretch goes on into the next."""
    spans = [slice(max(own.start - _SHARED_SWEEPS, 0), own.stop + _SHARED_SWEEPS) for own in stretches]
    tasks = ((tiles.portable(log[own]), noise.during(own), middle_db) for own in spans)
    found: list[Flag] = []
    with progress.task("Looking for receiver faults", len(spans)) as advance:
        for own, span, flags in zip(stretches, spans, cluster.spread(_events_in, tasks), strict=True):
            going_on = [one for one in found if one["sweep"] + one["sweeps"] > own.start]
            for flag in flags:
                flag["sweep"] += span.start
                if own.start <= flag["sweep"] < own.stop:
                    found.append(flag)
                for one in going_on if flag["sweep"] < own.start and flag["kind"] == "overload" else []:
                    if (one["kind"], one["evidence"], one.get("freq_hz")) == (
                        "overload",
                        flag["evidence"],
                        flag["freq_hz"],
                    ):
                        one["sweeps"] = flag["sweep"] + flag["sweeps"] - one["sweep"]
            steps = [
                flag["sweep"] for flag in flags if flag["kind"] == "gain step" and flag["sweep"] >= own.start
            ]
            for one in going_on:
                if one["kind"] == "gain step" and one["sweep"] + one["sweeps"] >= own.start + _SHARED_SWEEPS:
                    one["sweeps"] = min([*steps, span.stop, len(log)]) - one["sweep"]
            advance()
    return found


def _events_in(log: xr.DataArray, noise: NoiseFloor, middle_db: np.ndarray) -> list[Flag]:
    power_db = tiles.levels(log)
    overloads = [{"kind": "overload", **flag} for flag in _overloads(log, power_db, middle_db, noise)]
    return overloads + [{"kind": "gain step", **flag} for flag in _gain_steps(power_db, noise, overloads)]


def _spurs(log: xr.DataArray, middle_db: np.ndarray, noise: NoiseFloor) -> Iterator[Flag]:
    freq_hz = log["freq"].to_numpy()
    for first, stop in floor_jumps.runs(noise.masked_db > 0):
        place = first + noise.masked_db[first:stop].argmax()
        height_db = middle_db[place] - noise.level_db[place] + noise.masked_db[place]
        yield {"evidence": "baseline", "freq_hz": freq_hz[place], "size_db": height_db}
    bins, height_db = spurs.lines(np.where(noise.masked_db > 0, np.nan, middle_db), noise.level_db)
    line_hz, bin_hz = freq_hz[bins], float(np.median(spectrum.bin_width_hz(freq_hz)))
    for comb in spurs.combs(line_hz, bin_hz, freq_hz[-1] - freq_hz[0]):
        for line in comb.teeth:
            tooth = {"freq_hz": line_hz[line], "spacing_hz": comb.spacing_hz, "size_db": height_db[line]}
            yield {"evidence": "comb", **tooth}
    if "rtl_power" in log.attrs.get("format", ""):
        for line in np.flatnonzero(spurs.on_rtl_clock(line_hz, bin_hz)):
            yield {"evidence": "clock", "freq_hz": line_hz[line], "size_db": height_db[line]}


def _products(log: xr.DataArray, middle_db: np.ndarray, noise: NoiseFloor) -> Iterator[Flag]:
    freq_hz, height_db = log["freq"].to_numpy(), middle_db - noise.level_db
    for place in intermodulation.third_order(freq_hz, height_db, noise.steady):
        yield {"evidence": "products", "freq_hz": freq_hz[place], "size_db": height_db[place]}


def _free(noise: NoiseFloor) -> np.ndarray:
    return ~noise.steady & np.isfinite(noise.level_db) & (noise.masked_db == 0)


def _tunings(log: xr.DataArray) -> list[slice]:
    edges = [0, *np.flatnonzero(np.diff(spectrum.per_bin(log, "hop"))) + 1, log.sizes["freq"]]
    return [slice(*ends) for ends in pairwise(edges) if ends[1] - ends[0] >= _HOP_BINS and len(edges) > 2]


def _overloads(
    log: xr.DataArray, power_db: np.ndarray, middle_db: np.ndarray, noise: NoiseFloor
) -> Iterator[Flag]:
    freq_hz, free, tunings = log["freq"].to_numpy(), _free(noise), _tunings(log)
    over_db = power_db - noise.level_db.astype(np.float32)

    def flag(evidence: str, event: floor_jumps.Event, bins: slice) -> Flag:
        peak_db = np.fmax.reduce(over_db[event.first : event.first + event.sweeps, bins])
        when = {"sweep": event.first, "sweeps": event.sweeps, "size_db": event.size_db}
        return {"evidence": evidence, "freq_hz": freq_hz[bins][np.nanargmax(peak_db)], **when}

    told, common_db = np.zeros(len(log), bool), np.zeros((len(log), 1), np.float32)
    for number, bins in enumerate([slice(None), *tunings]):
        watched = floor_jumps.sample(free[bins], 96 if number else 512)
        if len(watched) >= floor_jumps.LEAST_BINS:
            free_db = over_db[:, bins][:, watched] - common_db
            peak_db = np.fmax.reduce(over_db[:, bins], axis=1) - common_db[:, 0]
            if not number:  # what moves the whole band is no fault of one tuning
                (floor_db,) = floor_jumps.quantiles_db(free_db, 0.15)
                common_db = np.nan_to_num(floor_db - spectrum.median_db(floor_db[:, None]))[:, None]
            for event in floor_jumps.overloads(free_db, peak_db):
                if not told[event.first : event.first + event.sweeps].all():
                    told[event.first : event.first + event.sweeps] |= not number
                    yield flag("floor", event, bins)
    # A signal that never stops lifts its own tuning for good.
    floors_db = [floor_jumps.quantiles_db(middle_db[None, bins], 0.1)[0][0] for bins in tunings]
    for before_db, own_db, after_db, bins in zip(
        floors_db, floors_db[1:], floors_db[2:], tunings[1:], strict=False
    ):
        lift_db = own_db - np.maximum(before_db, after_db)
        if lift_db >= _HOP_LIFT_DB and np.nanmax(middle_db[bins]) - own_db >= 30:
            yield flag("floor", floor_jumps.Event(0, len(log), lift_db), bins)
    raw_db = (power_db - noise.correction_db).round(3) if noise.correction_db.any() else power_db
    if np.isfinite(noise.level_db).any():
        for first, stop in floor_jumps.runs(
            floor_jumps.at_ceiling(raw_db, noise.level_db - noise.correction_db)
        ):
            yield flag("ceiling", floor_jumps.Event(first, stop - first, np.nan), slice(None))


def _gain_steps(power_db: np.ndarray, noise: NoiseFloor, overloads: list[Flag]) -> Iterator[Flag]:
    if len(watched := floor_jumps.sample(_free(noise))) < floor_jumps.LEAST_BINS:
        return
    explained = np.zeros(len(power_db), bool)
    for flag in overloads:
        if flag["evidence"] == "floor" and flag["sweeps"] < len(power_db):
            explained[flag["sweep"] : flag["sweep"] + flag["sweeps"]] = True
    over_db = power_db[:, watched] - noise.level_db[watched].astype(np.float32)
    for event in floor_jumps.gain_steps(over_db, explained):
        if not floor_jumps.leaves_a_gap(over_db, event):
            yield {
                "evidence": "floor",
                "sweep": event.first,
                "sweeps": event.sweeps,
                "size_db": event.size_db,
            }


def _summary(table: pd.DataFrame) -> Iterator[str]:
    def some(texts: list[str]) -> str:
        return ", ".join(texts[:_NAMED]) + (
            f" and {len(texts) - _NAMED:,} more" if len(texts) > _NAMED else ""
        )

    def at(rows: pd.DataFrame) -> str:
        return some([units.format_hz(hz, 6) for hz in rows["freq_hz"].unique()])

    def sweeps(row: Any) -> str:
        return str(row.sweep) if row.sweeps == 1 else f"{row.sweep} to {row.sweep + row.sweeps - 1}"

    for spacing_hz, teeth in table.groupby("spacing_hz"):
        low, high = (units.format_hz(hz, 5) for hz in teeth["freq_hz"].iloc[[0, -1]])
        yield (
            f"Suspected receiver spurs: a comb of {len(teeth):,} steady lines every "
            f"{units.format_hz(spacing_hz, 4)}, from {low} to {high}. They count as signals unless a scan "
            "with the input terminated (--baseline) shows them."
        )
    for (kind, evidence), rows in table[table["spacing_hz"].isna()].groupby(["kind", "evidence"]):
        when = some([sweeps(row) for row in rows.itertuples()])
        if evidence == "baseline":
            yield f"Receiver spurs, shown by the baseline and not counted as signals: {at(rows)}."
        elif evidence == "clock":
            yield f"Suspected receiver spurs, on harmonics of an RTL-SDR's clock: {at(rows)}."
        elif evidence == "products":
            yield (
                f"Suspected overload: the signals at {at(rows)} lie where two strong ones mix (2a - b). "
                "Lower the gain: if the receiver makes them, they fall faster than the others."
            )
        elif kind == "gain step":
            steps = some([f"{sweeps(row)} ({row.size_db:+.0f} dB)" for row in rows.itertuples()])
            yield (
                f"Suspected gain steps: every bin moves alike in sweeps {steps}, counted from 0. "
                "A burst as wide as the band looks the same. If there was none, record at a fixed gain."
            )
        else:
            sign = (
                "levels stop at a ceiling"
                if evidence == "ceiling"
                else "the floor moves with a strong signal"
            )
            yield (
                f"Suspected overload: {sign} at {at(rows)}, in sweeps {when}, counted from 0. "
                "Other signals may be false or hidden there; lower the gain."
            )

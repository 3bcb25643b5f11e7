"""`compare`: the signals that are new, gone or changed from one log to another."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import channels, spectrum, units
from bandcast.detect.receiver.flags import flags
from bandcast.detect.signals.measuring import Heard, Measured
from bandcast.errors import BandcastError

_COLUMNS = {
    "change": "object",
    **dict.fromkeys(["freq_hz", "bandwidth_hz", "duty_a", "duty_b", "level_a_db", "level_b_db"], "float64"),
    "rare": "bool",
    "what": "object",
}
_SAME_PLACE = 0.3  # of the span of two signals, which they share
_FLOOR_SHIFT_DB = 3.0
_LEAST_DUTY_CHANGE = 0.05
_RARE = "so rare"


def compare(
    a: xr.DataArray,
    b: xr.DataArray,
    *,
    change_db: float = 3.0,
    band_hz: units.Range | None = None,
    pfa: float = 1e-3,
    threshold_db: float | None = None,
) -> pd.DataFrame:
    """List the signals that differ between the earlier log `a` and the later log `b`, one a row.

    A level must move by `change_db`, both as it reads and against the noise, so a change of gain is none.
    `band_hz`, `pfa` and `threshold_db` are those of `signals`.

    `change` is "new", "gone", "changed", or "unknown" if one log could not show it. The other columns are
    `freq_hz`, `bandwidth_hz`, `duty_a`, `duty_b`, `level_a_db` and `level_b_db` (medians while on), `rare`
    (the other log may have missed it by chance) and `what`, in words. `attrs["same"]` counts the unchanged
    signals; show `attrs["cautions"]` with the result.
    """
    if not change_db > 0:
        raise BandcastError(f"The least change must be above 0 dB, not {change_db}.")
    first, second = (Heard.of(log, band_hz, pfa, threshold_db) for log in (a, b))
    cautions = _cautions(first, second, band_hz)
    places = _places(first.signals, second.signals)
    freq_hz = places["freq_hz"].to_numpy() + 1e-4 * np.arange(len(places))  # so that no two are equal
    width_hz = places["bandwidth_hz"].to_numpy()
    rows = []
    for place, before, after in zip(
        places.itertuples(), first.measure(freq_hz, width_hz), second.measure(freq_hz, width_hz), strict=True
    ):
        if before is None or after is None:
            change, what = "unknown", f"{'A' if before is None else 'B'} does not cover it"
        elif said := _only_in_one(place, before, after, change_db):
            change, what = said
        else:
            what = "; ".join(_changes(place, (first, second), before, after, change_db))
            change = "changed" if what else "same"
        duty, level_db = (
            [getattr(one, name, np.nan) for one in (before, after)] for name in ("duty", "level_db")
        )
        rows.append(
            (change, place.freq_hz, place.bandwidth_hz, *duty, *level_db, what.startswith(_RARE), what)
        )
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    same = table["change"] == "same"
    table = table[~same].reset_index(drop=True)
    table.attrs = {"same": int(same.sum()), "cautions": cautions}
    return table


def _places(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    """The signals of both logs by frequency. Two in the same place are one, measured where they overlap."""
    edges_a, edges_b = (
        table[["freq_hz"]].to_numpy() + np.maximum(table[["bandwidth_hz"]].to_numpy(), 1) * [-0.5, 0.5]
        for table in (a, b)
    )
    rows, unmatched = [], np.ones(len(b), bool)
    for own in edges_a:
        inner = np.c_[np.maximum(own[0], edges_b[:, 0]), np.minimum(own[1], edges_b[:, 1])]
        outer = np.c_[np.minimum(own[0], edges_b[:, 0]), np.maximum(own[1], edges_b[:, 1])]
        share = unmatched * (np.diff(inner) / np.diff(outer))[:, 0]
        if share.max(initial=0) < _SAME_PLACE:
            rows.append(("A", *own, *own))
        else:
            unmatched[j := share.argmax()] = False
            rows.append(("both", *inner[j], *outer[j]))
    rows += [("B", *own, *own) for own in edges_b[unmatched]]
    table = pd.DataFrame(rows, columns=["listed", "start_hz", "stop_hz", "low_hz", "high_hz"])
    start_hz, stop_hz = (table[name].to_numpy(float) for name in ("start_hz", "stop_hz"))
    return table.assign(freq_hz=(start_hz + stop_hz) / 2, bandwidth_hz=stop_hz - start_hz).sort_values(
        "freq_hz"
    )


def _rise_db(before_db: float, after_db: float, before: Measured, after: Measured) -> float:
    """The part of a rise or fall that shows both in the level and in the height over the floor."""
    rise_db = after_db - before_db
    return float(np.median([0, rise_db, rise_db - (after.floor_db - before.floor_db)]))


def _changes(
    place: Any, logs: tuple[Heard, Heard], before: Measured, after: Measured, change_db: float
) -> Iterator[str]:
    if not (before.on.any() and after.on.any()):
        return
    rise_db = _rise_db(before.level_db, after.level_db, before, after)
    doubt_db = 3 * np.sqrt(before.variance_db2 + after.variance_db2)
    if abs(rise_db) >= max(change_db, doubt_db):
        yield f"{abs(rise_db):.0f} dB {'stronger' if rise_db > 0 else 'weaker'}"
    seldom, often = sorted([before, after], key=lambda one: one.duty)
    if often.low > seldom.high and often.duty - seldom.duty >= _LEAST_DUTY_CHANGE:
        # A signal near the threshold is seen more or less often without having changed.
        rank = 1 - (often.duty + seldom.duty) / 2
        off_db, on_db = (float(np.quantile(one.strongest_db, rank)) for one in (seldom, often))
        if _rise_db(off_db, on_db, seldom, often) >= change_db:
            yield f"on {'more' if after is often else 'less'} often"
    if place.high_hz - place.low_hz > 1.3 * place.bandwidth_hz and np.isfinite(doubt_db):
        pairs = zip(logs, (before, after), strict=True)
        widths_hz = [heard.width_hz(one, place.low_hz, place.high_hz) for heard, one in pairs]
        bin_hz = max(np.median(spectrum.bin_width_hz(heard.log["freq"])) for heard in logs)
        if np.max(widths_hz) >= 1.4 * np.min(widths_hz) + 2 * bin_hz:
            yield "{} wide, then {}".format(*(units.format_hz(hz, 3) for hz in widths_hz))


def _only_in_one(place: Any, before: Measured, after: Measured, change_db: float) -> tuple[str, str] | None:
    """The verdict on a signal that one log lists, if the other has little or nothing in its place."""
    shown, other, missing = (after, before, "A") if place.listed == "B" else (before, after, "B")
    if place.listed == "both" or (other.duty > shown.duty / 4 and shown.on.any()):
        return None
    level_db = shown.level_db if shown.on.any() else float(shown.strongest_db.max())
    other_db = float(np.quantile(other.strongest_db, 1 - max(shown.duty, 1 / len(shown.on)) / 2))
    if _rise_db(other_db, level_db, other, shown) < change_db:
        hidden = other.floor_db - shown.floor_db >= _FLOOR_SHIFT_DB
        return ("unknown", f"the noise in {missing} could hide it") if hidden else ("same", "")
    # If the signal's spells fell on both logs alike, how often would they all fall on one?
    share = len(shown.on) / (len(shown.on) + len(other.on))
    rare = shown.duty < 0.05 and share ** max(shown.spells, 1) > 0.05
    rare |= (1 - shown.duty) ** len(other.on) > 0.05
    return "new" if missing == "A" else "gone", f"{_RARE} that {missing} may have missed it" if rare else ""


def _cautions(a: Heard, b: Heard, band_hz: units.Range | None) -> list[str]:
    hz_a, hz_b = (heard.log["freq"].to_numpy() for heard in (a, b))
    shared = channels.at(hz_b, hz_a, 1.0)
    if not len(shared):
        spans = (" to ".join(map(units.format_hz, hz[[0, -1]])) for hz in (hz_a, hz_b))
        raise BandcastError("The logs share no frequency: one covers {}, the other {}.".format(*spans))
    said = []
    shift_db = pd.Series(
        b.noise.level_db[shared.first] - a.noise.level_db[np.isin(hz_a, shared.freq_hz)]
    ).median()
    if abs(shift_db) >= _FLOOR_SHIFT_DB:
        said.append(
            f"The noise floor is {abs(shift_db):.0f} dB {'higher' if shift_db > 0 else 'lower'} in B. "
            "Only changes that neither the gain nor the noise explains are listed."
        )
    bin_a_hz, bin_b_hz = (np.median(spectrum.bin_width_hz(hz)) for hz in (hz_a, hz_b))
    if max(bin_a_hz, bin_b_hz) > 1.5 * min(bin_a_hz, bin_b_hz):
        widths = (units.format_hz(hz, 3) for hz in (bin_a_hz, bin_b_hz))
        said.append("The bins are {} wide in A and {} in B, so levels compare only roughly.".format(*widths))
    for name, heard in [("A", a), ("B", b)]:
        found = flags(heard.log, band_hz=band_hz, noise=heard.noise)
        said += [f"In {name}: {sentence}" for sentence in found.attrs["summary"]]
    return said

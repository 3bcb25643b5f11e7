"""`compare`: the signals that are new, gone or changed from one log to another."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import channels, spectrum, units
from bandcast.detect import activity, lifts, watch
from bandcast.detect.faults import flags
from bandcast.detect.floor import NoiseFloor, noise_floor
from bandcast.detect.shares import busy_share
from bandcast.detect.signals import signals
from bandcast.errors import BandcastError

_COLUMNS = {
    "change": "object",
    **dict.fromkeys(["freq_hz", "bandwidth_hz", "duty_a", "duty_b", "level_a_db", "level_b_db"], "float64"),
    "what": "object",
}
_SAME_PLACE = 0.3  # of the span of two signals, which they share
_FLOOR_SHIFT_DB = 3.0
_LEAST_DUTY_CHANGE = 0.05


class _Look(NamedTuple):
    """One range of frequencies in one log."""

    strongest_db: np.ndarray  # in each sweep that observed it
    floor_db: float
    on: np.ndarray
    duty: float
    low: float
    high: float

    @property
    def level_db(self) -> float:
        return float(np.median(self.strongest_db[self.on])) if self.on.any() else np.nan

    @property
    def spells(self) -> int:
        return len(lifts.runs(self.on))

    @property
    def variance_db2(self) -> float:
        """Of `level_db`. Each spell may come from another place, so it counts once."""
        return 1.6 * float(np.var(self.strongest_db[self.on])) / max(self.spells - 1, 1)


@dataclass(frozen=True)
class _Survey:
    log: xr.DataArray
    noise: NoiseFloor
    signals: pd.DataFrame
    power_db: np.ndarray
    excess_db: np.ndarray
    span_s: np.ndarray

    @classmethod
    def of(cls, log: xr.DataArray, band_hz: units.Range | None, **detector: Any) -> Self:
        log = spectrum.check_observed(log)
        noise = noise_floor(log)
        found = signals(log, band_hz=band_hz, noise=noise, **detector)
        excess_db = activity.excess_db(log, noise=noise, **detector).to_numpy()
        span_s, _ = watch.spans_s(spectrum.elapsed_s(log))
        return cls(log, noise, found, spectrum.levels_db(log), excess_db, span_s)

    def looks(self, freq_hz: np.ndarray, width_hz: np.ndarray) -> list[_Look | None]:
        """At the rising ranges; None where nobody listened."""
        found = channels.at(self.log["freq"], freq_hz, width_hz, spare_hz=width_hz / 4)
        found = found[found.cover(np.isfinite(self.noise.level_db))]
        looks: list[_Look | None] = [None] * len(freq_hz)
        if not len(found):
            return looks
        n_seen = found.reduce(np.add, np.isfinite(self.excess_db).astype(np.int32))
        on = found.reduce(np.add, (self.excess_db > 0).astype(np.int32)) >= np.maximum(0.3 * n_seen, 1)
        shares = busy_share(np.where(n_seen > 0, on, np.nan), self.span_s).to_numpy()
        strongest_db, floor_db = (found.reduce(np.fmax, db) for db in (self.power_db, self.noise.level_db))
        for i, place in enumerate(np.searchsorted(freq_hz, found.freq_hz)):
            seen = n_seen[:, i] > 0
            looks[place] = _Look(strongest_db[seen, i], floor_db[i], on[seen, i], *shares[i, :3])
        return looks


def compare(
    a: xr.DataArray,
    b: xr.DataArray,
    *,
    change_db: float = 3.0,
    band_hz: units.Range | None = None,
    pfa: float = 1e-3,
    threshold_db: float | None = None,
) -> pd.DataFrame:
    """A row for each signal that is "new" in `b`, "gone" from it or "changed", or that is "unknown" in one.

    A level must move by `change_db`, both as it reads and against the noise, so a change of gain is none.
    `attrs["same"]` counts the other signals; show `attrs["cautions"]` with the result.
    """
    if not change_db > 0:
        raise BandcastError(f"The least change must be above 0 dB, not {change_db}.")
    first, second = (_Survey.of(log, band_hz, pfa=pfa, threshold_db=threshold_db) for log in (a, b))
    cautions = _cautions(first, second, band_hz)
    places = _places(first.signals, second.signals)
    freq_hz = places["freq_hz"].to_numpy() + 1e-4 * np.arange(len(places))  # so that no two are equal
    width_hz = places["bandwidth_hz"].to_numpy()
    bin_hz = max(np.median(spectrum.bin_width_hz(survey.log["freq"])) for survey in (first, second))
    rows = []
    for place, before, after in zip(
        places.itertuples(), first.looks(freq_hz, width_hz), second.looks(freq_hz, width_hz), strict=True
    ):
        if before is None or after is None:
            change, what = "unknown", f"{'A' if before is None else 'B'} does not cover it"
        else:
            change, what = _verdict(place, before, after, change_db, bin_hz)
        duty, level_db = (
            [getattr(look, name, np.nan) for look in (before, after)] for name in ("duty", "level_db")
        )
        rows.append((change, place.freq_hz, place.bandwidth_hz, *duty, *level_db, what))
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    same = table["change"] == "same"
    table = table[~same].reset_index(drop=True)
    table.attrs = {"same": int(same.sum()), "cautions": cautions}
    return table


def _places(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    """The signals of both logs by frequency, with their width in each. Those in the same place are one."""
    (low_a, high_a), (low_b, high_b) = (
        [(table["freq_hz"] + side * np.maximum(table["bandwidth_hz"], 1) / 2).to_numpy() for side in (-1, 1)]
        for table in (a, b)
    )
    rows, unmatched = [], np.ones(len(b), bool)
    for low_hz, high_hz in zip(low_a, high_a, strict=True):
        shared_hz = np.minimum(high_hz, high_b) - np.maximum(low_hz, low_b)
        share = unmatched * shared_hz / (np.maximum(high_hz, high_b) - np.minimum(low_hz, low_b))
        if share.max(initial=0) < _SAME_PLACE:
            rows.append((low_hz, high_hz, high_hz - low_hz, np.nan))
            continue
        unmatched[j := share.argmax()] = False
        rows.append((max(low_hz, low_b[j]), min(high_hz, high_b[j]), high_hz - low_hz, high_b[j] - low_b[j]))
    rows += [
        (low, high, np.nan, high - low) for low, high in zip(low_b[unmatched], high_b[unmatched], strict=True)
    ]
    low_hz, high_hz, width_a_hz, width_b_hz = np.reshape(rows, (-1, 4)).T
    table = pd.DataFrame({"freq_hz": (low_hz + high_hz) / 2, "bandwidth_hz": high_hz - low_hz})
    return table.assign(width_a_hz=width_a_hz, width_b_hz=width_b_hz).sort_values("freq_hz")


def _rise_db(before_db: float, after_db: float, before: _Look, after: _Look) -> float:
    """The part of a rise or fall that shows both in the level and in the height over the floor."""
    rise_db = after_db - before_db
    return float(np.median([0, rise_db, rise_db - (after.floor_db - before.floor_db)]))


def _verdict(place: Any, before: _Look, after: _Look, change_db: float, bin_hz: float) -> tuple[str, str]:
    if np.isnan(place.width_a_hz + place.width_b_hz):
        new = np.isnan(place.width_a_hz)
        shown, other = (after, before) if new else (before, after)
        if other.duty <= shown.duty / 4 or not (other.on.any() and shown.on.any()):
            return _only_in_one(shown, other, new, change_db)
    if not (before.on.any() and after.on.any()):
        return "same", ""
    said = []
    rise_db = _rise_db(before.level_db, after.level_db, before, after)
    if abs(rise_db) >= max(change_db, 3 * np.sqrt(before.variance_db2 + after.variance_db2)):
        said.append(f"{abs(rise_db):.0f} dB {'stronger' if rise_db > 0 else 'weaker'}")
    apart = after.low > before.high or after.high < before.low
    if apart and abs(after.duty - before.duty) >= _LEAST_DUTY_CHANGE:
        # A signal near the threshold is seen more or less often without having changed.
        often, seldom = (after, before) if after.duty > before.duty else (before, after)
        rank = 1 - (often.duty + seldom.duty) / 2
        if (
            _rise_db(
                *np.quantile(seldom.strongest_db, [rank]),
                *np.quantile(often.strongest_db, [rank]),
                seldom,
                often,
            )
            >= change_db
        ):
            said.append(f"on {'more' if after is often else 'less'} often")
    narrow_hz, wide_hz = sorted([place.width_a_hz, place.width_b_hz])
    # Fading skirts narrow a signal too.
    if wide_hz >= 1.5 * narrow_hz + 2 * bin_hz and abs(after.floor_db - before.floor_db) < _FLOOR_SHIFT_DB:
        widths = (units.format_hz(hz, 3) for hz in (place.width_a_hz, place.width_b_hz))
        said.append("{} wide, then {}".format(*widths))
    return ("changed", "; ".join(said)) if said else ("same", "")


def _only_in_one(shown: _Look, other: _Look, new: bool, change_db: float) -> tuple[str, str]:
    """A signal that one log lists, in a place where the other has little or nothing."""
    rank, missing = 1 - max(shown.duty, 1 / len(shown.on)) / 2, "A" if new else "B"
    level_db = shown.level_db if shown.on.any() else float(shown.strongest_db.max())
    other_db = float(np.quantile(other.strongest_db, rank))
    if _rise_db(other_db, level_db, other, shown) < change_db:
        hidden = level_db - shown.floor_db - (other_db - other.floor_db) >= change_db
        return ("unknown", f"the noise in {missing} could hide it") if hidden else ("same", "")
    # If the signal's spells fell on both logs alike, how often would they all fall on one?
    share = len(shown.on) / (len(shown.on) + len(other.on))
    rare = shown.duty < 0.5 and share ** max(shown.spells, 1) > 0.05
    return "new" if new else "gone", f"so rare that {missing} may have missed it" if rare else ""


def _cautions(a: _Survey, b: _Survey, band_hz: units.Range | None) -> list[str]:
    hz_a, hz_b = (survey.log["freq"].to_numpy() for survey in (a, b))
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
    for name, survey in [("A", a), ("B", b)]:
        found = flags(survey.log, band_hz=band_hz, noise=survey.noise)
        said += [f"In {name}: {sentence}" for sentence in found.attrs["summary"]]
    return said

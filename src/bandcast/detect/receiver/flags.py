"""`flags`: what in a log may come from the receiver and not from the air."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum, tiles, units
from bandcast.detect import masks
from bandcast.detect.noise.floor import NoiseFloor, noise_floor
from bandcast.detect.receiver import episodes, intermodulation, spurs, wording
from bandcast.detect.receiver.episodes import Flag

_COLUMNS = {
    "kind": "object",
    "evidence": "object",
    **dict.fromkeys(["freq_hz", "spacing_hz", "size_db"], "float64"),
    **dict.fromkeys(["sweep", "sweeps"], "int64"),
}
_PROFILE_SWEEPS = 256


def flags(
    log: xr.DataArray, *, band_hz: units.Range | None = None, noise: NoiseFloor | None = None
) -> pd.DataFrame:
    """List the suspected spurs, gain steps and overload in `log`, one a row. Nothing is removed.

    `band_hz`, such as `"88M:108M"`, limits the spurs. `noise` reuses what `noise_floor` found in this log.
    The columns are `kind`, `evidence`, `freq_hz`, a comb's `spacing_hz`, `size_db`, the first `sweep`
    affected (from 0), the number of `sweeps`, and the first one's `time`. `attrs["summary"]` has the flags
    as sentences.
    """
    log = spectrum.check_observed(log)
    noise = noise or noise_floor(log)
    found: list[Flag] = []
    for bins, _ in noise.ranges:
        part, own = log.isel(freq=bins), noise.part(bins)
        middle_db = spectrum.median_db(tiles.levels(part, slice(None, None, 1 + len(log) // _PROFILE_SWEEPS)))
        stretches = tiles.stretches(*part.shape) if tiles.is_large(log) else [slice(0, len(log))]
        found += _steady(part, middle_db, own)
        found += episodes.find(part, own, stretches, middle_db)
    table = pd.DataFrame([vars(flag) for flag in found], columns=list(_COLUMNS)).astype(_COLUMNS)
    if band_hz is not None:  # overload from outside the band harms it too
        table = table[(table["kind"] != "spur") | table["freq_hz"].between(*units.parse_range_hz(band_hz))]
    table = table.drop_duplicates(["kind", "sweep", "freq_hz"])
    table = table.sort_values(["kind", "sweep", "freq_hz"], ignore_index=True)
    table["time"] = log["time"].to_numpy()[table["sweep"]]
    table.attrs["summary"] = list(wording.sentences(table))
    return table


def _steady(log: xr.DataArray, middle_db: np.ndarray, noise: NoiseFloor) -> Iterator[Flag]:
    """The faults that last throughout, which show in each bin's median level."""
    freq_hz, over_db = log["freq"].to_numpy(), middle_db - noise.level_db

    def flag(kind: str, evidence: str, place: int, size_db: float, spacing_hz: float = np.nan) -> Flag:
        return Flag(kind, evidence, 0, len(log), size_db, freq_hz[place], spacing_hz)

    for first, stop in masks.runs(noise.masked_db > 0):
        place = first + int(noise.masked_db[first:stop].argmax())
        yield flag("spur", "baseline", place, over_db[place] + noise.masked_db[place])
    bins, height_db = spurs.lines(np.where(noise.masked_db > 0, np.nan, middle_db), noise.level_db)
    line_hz, bin_hz = freq_hz[bins], float(np.median(spectrum.bin_width_hz(freq_hz)))
    for comb in spurs.combs(line_hz, bin_hz, freq_hz[-1] - freq_hz[0]):
        for line in comb.teeth:
            yield flag("spur", "comb", bins[line], height_db[line], comb.spacing_hz)
    for line in spurs.at_hop_centres(bins, spectrum.per_bin(log, "hop")) if "hop" in log.coords else ():
        yield flag("spur", "dc", bins[line], height_db[line])
    if "rtl_power" in log.attrs.get("format", ""):
        for line in np.flatnonzero(spurs.on_rtl_clock(line_hz, bin_hz)):
            yield flag("spur", "clock", bins[line], height_db[line])
    for place in intermodulation.third_order(freq_hz, over_db, noise.steady):
        yield flag("overload", "products", place, over_db[place])

"""The end of a log that is too large for memory. Its forecast and its advice are made from that."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from bandcast import spectrum, tiles, units
from bandcast.report import cells

_SWEEPS_PER_SLOT = 32  # of the horizon, where memory allows


class Recent(NamedTuple):
    log: xr.DataArray
    note: str | None  # what the reader must be told, unless `log` is the whole


def of(whole: xr.DataArray, band_hz: units.Range | None, n_slots: int, *, merge: bool) -> Recent:
    """The last sweeps that fit. If those are too few, neighbouring bins `merge` into their peak."""
    if not tiles.is_large(whole):
        return Recent(whole, None)
    most, n_bins = tiles.MEMORY_CELLS // 3, whole.shape[1]
    least = min(max(512, _SWEEPS_PER_SLOT * n_slots), len(whole), most // 16)
    # The bins around a narrow band stay, because it may hold nothing but signal.
    inside = spectrum.bins_within(whole, band_hz)
    spare = max(most // least - (inside.stop - inside.start), 0) // 2
    near = whole[:, max(inside.start - spare, 0) : min(inside.stop + spare, n_bins)]
    log = near[-max(most // near.shape[1], least if merge else 2) :]
    note = f"The forecast, its test and these channels rest on the last {len(log):,} of {len(whole):,} sweeps"
    if log.size <= most or not merge:
        return Recent(log.compute(), f"{note}." if len(log) < len(whole) else None)

    freq_hz = log["freq"].to_numpy()
    bins = cells.around(freq_hz, np.ones(freq_hz.size, bool), lead=0.5, lone=0).merge(most // len(log))
    sweeps = cells.Cells(row := np.arange(len(log)), row + 1, row)
    merged = spectrum.build(
        cells.pooled(log, sweeps, bins), time=log["time"], freq_hz=(bins.low + bins.high) / 2, **log.attrs
    )
    if "hop" in log.coords:
        merged = merged.assign_coords(hop=("freq", log["hop"].to_numpy()[bins.first]))
    for name in {"correction_db", "spur_db"} & set(log.coords):
        merged = merged.assign_coords({name: ("freq", bins.pool(log[name].to_numpy()))})
    width = units.format_hz(float(np.median(bins.high - bins.low)), 3)
    return Recent(
        merged, f"{note}, and on the peak level in each {width}; a narrower --band keeps every bin."
    )

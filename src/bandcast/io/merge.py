"""Several spectra as one, whatever their order, times and ranges."""

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum
from bandcast.errors import BandcastError
from bandcast.io import axis, clock, limits


def merge(parts: list[xr.DataArray]) -> xr.DataArray:
    """Sweeps of the same instant become one if they agree wherever both looked. Otherwise both stay."""
    if len(parts) == 1:
        return parts[0]
    parts = sorted(parts, key=lambda part: (part["time"].values[0], part["freq"].values[0], part.source))
    attrs = _attrs(parts)
    grids: dict[bytes, np.ndarray] = {}
    for part in parts:
        grids.setdefault(_grid(part), part["freq"].to_numpy())
    freq_hz = np.concatenate(list(grids.values()))
    chosen, column = axis.union(freq_hz, np.concatenate([spectrum.bin_width_hz(hz) for hz in grids.values()]))
    columns = dict(
        zip(grids, np.split(column, np.cumsum([hz.size for hz in grids.values()])[:-1]), strict=True)
    )

    times = [part["time"].to_numpy().astype("M8[ns]").view(np.int64) for part in parts]
    ns = np.unique(np.concatenate(times))
    limits.check_shape(attrs["source"], ns.size, chosen.size)
    power_db, taken = np.full((ns.size, chosen.size), np.nan, np.float32), np.zeros(ns.size, bool)
    extra_ns, extra_db = [], []
    for part, own_ns in zip(parts, times, strict=True):
        row, own, levels = np.searchsorted(ns, own_ns), columns[_grid(part)], part.to_numpy()
        if (shared := np.flatnonzero(taken[row])).size:
            there, here = power_db[row[shared, None], own], levels[shared]
            clash = ((there != here) & ~np.isnan(there) & ~np.isnan(here)).any(axis=1)
            levels = levels.copy()
            levels[shared] = np.where(clash[:, None] | np.isnan(here), there, here)
            extra_ns.append(own_ns[shared[clash]])
            limits.check_shape(attrs["source"], ns.size + sum(map(len, extra_ns)), chosen.size)
            extra_db.append(np.full((clash.sum(), chosen.size), np.nan, np.float32))
            extra_db[-1][:, own] = here[clash]
        if own[-1] - own[0] == own.size - 1:
            power_db[row, own[0] : own[-1] + 1] = levels
        else:
            power_db[row[:, None], own] = levels
        taken[row] = True
    if sum(map(len, extra_ns)):
        ns = np.concatenate([ns, *extra_ns])
        order = np.argsort(ns, kind="stable")
        ns, power_db = clock.spread(ns[order]), np.concatenate([power_db, *extra_db])[order]

    hop = None
    if all("hop" in part.coords for part in parts):
        hop = np.empty(chosen.size, np.int64)
        for number, part in reversed(list(enumerate(parts))):
            hop[columns[_grid(part)]] = pd.factorize(part["hop"].to_numpy())[0] * len(parts) + number
        hop = pd.factorize(hop)[0]
    return spectrum.build(power_db, time=ns.view("M8[ns]"), freq_hz=freq_hz[chosen], hop=hop, **attrs)


def _grid(part: xr.DataArray) -> bytes:
    return part["freq"].to_numpy().tobytes()


def _attrs(parts: list[xr.DataArray]) -> dict:
    zones = {part.attrs.get("timezone", "local"): part.source for part in parts}
    if len(zones) > 1:
        (one, first), (other, second) = list(zones.items())[:2]
        raise BandcastError(
            f"{first} is in {one} time and {second} in {other} time; name the local zone with --timezone."
        )
    units = {spectrum.unit(part): part.source for part in parts if spectrum.unit(part) != "dB"}
    if len(units) > 1:
        (one, first), (other, second) = list(units.items())[:2]
        raise BandcastError(f"{first} is in {one} and {second} in {other}, so they cannot be one log.")
    attrs = {
        key: value
        for key, value in parts[0].attrs.items()
        if all(key in part.attrs and np.array_equal(part.attrs[key], value) for part in parts)
    }
    sources = list(dict.fromkeys(part.source for part in parts))
    more = f" and {len(sources) - 3} more" if len(sources) > 3 else ""
    formats = ", ".join(dict.fromkeys(part.attrs["format"] for part in parts))
    return {"unit": "dB"} | attrs | {"format": formats, "source": ", ".join(sources[:3]) + more}

"""Several spectra as one, whatever their order, times and ranges."""

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum, tiles
from bandcast.errors import BandcastError
from bandcast.io import limits
from bandcast.io.assembly import clock, mosaic
from bandcast.io.assembly.mosaic import Mosaic, Patch


def merge(parts: list[xr.DataArray]) -> xr.DataArray:
    """Sweeps of the same instant become one if they agree wherever both looked. Otherwise both stay."""
    if len(parts) == 1:
        return parts[0]
    # By index, since a coordinate takes longer to look up than a trace does to read.
    axes = [
        (part.indexes["time"].to_numpy("M8[ns]").view(np.int64), part.indexes["freq"].to_numpy(), part)
        for part in parts
    ]
    axes.sort(key=lambda own: (own[0][0], own[1][0], own[2].attrs["source"]))
    times, grids, parts = map(list, zip(*axes, strict=True))
    attrs, (freq_hz, columns) = _attrs(parts), mosaic.columns(grids)
    ns = np.concatenate(times)
    ns = ns if (ns[1:] > ns[:-1]).all() else np.unique(ns)
    limits.check_shape(attrs["source"], ns.size, freq_hz.size, stored := sum(part.size for part in parts))

    laid, taken, extra = Mosaic(attrs["source"], []), np.zeros(ns.size, bool), []
    for part, own_ns, own in zip(parts, times, columns, strict=True):
        row, levels = (
            ns.searchsorted(own_ns),
            part.variable if tiles.is_deferred(part) else part.variable.data,
        )
        shared, column = np.flatnonzero(taken[row]), mosaic.places(own)
        if shared.size and (clash := _clashing(laid, part, shared, row, own)).size:
            extra.append((own_ns[clash], Patch(levels, clash, column, clash)))
            if (rest := np.delete(np.arange(row.size), clash)).size:
                laid.patches.append(Patch(levels, row[rest], column, rest))
        else:
            laid.patches.append(Patch(levels, mosaic.places(row), column))
        taken[row] = True
    if extra:
        ns = _with_extra(laid, ns, extra)
        limits.check_shape(attrs["source"], ns.size, freq_hz.size, stored)

    hop = None
    if all("hop" in part.coords for part in parts):
        hop = np.empty(freq_hz.size, np.int64)
        for number, part in reversed(list(enumerate(parts))):
            hop[columns[number]] = pd.factorize(part["hop"].to_numpy())[0] * len(parts) + number
        hop = pd.factorize(hop)[0]
    levels = tiles.deferred(laid, (ns.size, freq_hz.size))
    log = spectrum.build(levels, time=ns.view("M8[ns]"), freq_hz=freq_hz, hop=hop, **attrs)
    return log if any(map(tiles.is_deferred, parts)) else tiles.loaded(log)


def _clashing(
    laid: Mosaic, part: xr.DataArray, shared: np.ndarray, row: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """Which of the part's `shared` sweeps differ from what is already laid at their instants."""
    found = []
    for some in tiles.stretches(shared.size, own.size):
        there = laid(row[shared[some]], own)
        if not np.isnan(there).all():
            here = part.variable[shared[some]].to_numpy()
            found.append(shared[some][((there != here) & ~np.isnan(there) & ~np.isnan(here)).any(axis=1)])
    return np.concatenate([shared[:0], *found])


def _with_extra(laid: Mosaic, ns: np.ndarray, extra: list[tuple[np.ndarray, Patch]]) -> np.ndarray:
    """Give the sweeps that clash rows of their own, and return the times of all rows."""
    every_ns = np.concatenate([ns, *(own_ns for own_ns, _ in extra)])
    order = np.argsort(every_ns, kind="stable")
    rows = np.split(np.argsort(order), np.cumsum([ns.size, *(own_ns.size for own_ns, _ in extra)])[:-1])
    laid.patches = [patch._replace(rows=rows[0][np.asarray(patch.rows)]) for patch in laid.patches]
    laid.patches += [patch._replace(rows=own) for (_, patch), own in zip(extra, rows[1:], strict=True)]
    return clock.spread(every_ns[order])


def named(sources: list[str]) -> str:
    sources = list(dict.fromkeys(sources))
    return ", ".join(sources[:3]) + (f" and {len(sources) - 3} more" if len(sources) > 3 else "")


def _attrs(parts: list[xr.DataArray]) -> dict:
    zones = {part.attrs.get("timezone", "local"): part.attrs["source"] for part in parts}
    if len(zones) > 1:
        (one, first), (other, second) = list(zones.items())[:2]
        raise BandcastError(
            f"{first} is in {one} time and {second} in {other} time; name the local zone with --timezone."
        )
    units = {spectrum.unit(part): part.attrs["source"] for part in parts if spectrum.unit(part) != "dB"}
    if len(units) > 1:
        (one, first), (other, second) = list(units.items())[:2]
        raise BandcastError(f"{first} is in {one} and {second} in {other}, so they cannot be one log.")
    attrs = {
        key: value
        for key, value in parts[0].attrs.items()
        if all(
            key in part.attrs and (part.attrs[key] is value or np.array_equal(part.attrs[key], value))
            for part in parts
        )
    }
    formats = ", ".join(dict.fromkeys(part.attrs["format"] for part in parts))
    return (
        {"unit": "dB"}
        | attrs
        | {"format": formats, "source": named([part.attrs["source"] for part in parts])}
    )

"""The spectrum: an `xarray.DataArray` of float32 dB over (time, freq), with NaN where nothing was observed.

Both axes increase strictly and need not be even. Everything else is optional:

- `hop`, a coordinate along `freq`: the tuning that each bin came from;
- `correction_db` and `spur_db`, also along `freq`: what `bandcast.correct` added, and the receiver's lines;
- `unit`: "dB" unless the levels are known to be calibrated; "busy" if they are only 0 and 1;
- `timezone`: "UTC", or "local" for the receiver's wall clock;
- `nominal_time`: 1 if the file had no times and they were made up;
- `undated`: 1 if its times are no dates, though they do not start from zero;
- `format` and `source`: what was read.
"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import tiles, units
from bandcast.errors import BandcastError

BUSY = "busy"  # the unit of a table of occupancy


def build(
    power_db: ArrayLike, *, time: ArrayLike, freq_hz: ArrayLike, hop: ArrayLike | None = None, **attrs: Any
) -> xr.DataArray:
    """Make a spectrum from your own arrays.

    Args:
        power_db: Levels in dB as (sweep, bin), with NaN where nothing was observed.
        time: Each sweep's time, rising strictly, as anything that converts to datetime64.
        freq_hz: Each bin's centre, rising strictly.
        hop: The number of the tuning that each bin came from.
        attrs: Attributes, such as `unit="dBm"` or `timezone="UTC"`.

    Returns:
        The float32 `xarray.DataArray` over `time` and `freq` that every other function takes.
    """
    coords = {
        "time": pd.Index(np.asarray(time, "datetime64[ns]")),
        "freq": pd.Index(np.asarray(freq_hz, float)),
    }
    # Given a bare array, xarray loads all of Dask to ask whether it is one of Dask's.
    if hop is not None:
        coords["hop"] = xr.Variable("freq", np.asarray(hop), fastpath=True)
    levels = xr.Variable(("time", "freq"), power_db, fastpath=type(power_db) is np.ndarray)
    return check(xr.DataArray(levels, coords, name="power_db", attrs=attrs))


def check(log: xr.DataArray | xr.Dataset) -> xr.DataArray:
    """`log` as a float32 (time, freq) spectrum, or an error. A dataset gives its `power_db`."""
    if isinstance(log, xr.Dataset) and "power_db" in log:
        log = log["power_db"]
    if not isinstance(log, xr.DataArray) or set(log.dims) != {"time", "freq"}:
        raise BandcastError(
            "A spectrum is an xarray.DataArray with dims (time, freq); bandcast.read makes one from a file."
        )
    if log.size == 0:
        raise BandcastError("The spectrum is empty.")
    for axis, kinds, meaning in [("time", "M", "datetime64 values"), ("freq", "fiu", "bin centres in Hz")]:
        index = log.indexes.get(axis)
        if index is None or index.dtype.kind not in kinds:
            raise BandcastError(f"The spectrum's {axis} coordinate must hold {meaning}.")
        if index.hasnans or not (index.is_monotonic_increasing and index.is_unique):
            raise BandcastError(f"The spectrum's {axis} coordinate must increase strictly.")
    if zone := getattr(log.indexes["time"], "tz", None):
        log = log.assign_coords(time=log.indexes["time"].tz_localize(None)).assign_attrs(timezone=str(zone))
    if log.dims != ("time", "freq"):
        log = log.transpose("time", "freq")
    return log if log.dtype == np.float32 else log.astype(np.float32)


def levels_db(log: xr.DataArray) -> np.ndarray:
    """The values, with infinities (the logarithm of zero power) as unobserved. Do not write to them."""
    return tiles.without_infinities(log.to_numpy())


def per_bin(log: xr.DataArray, name: str, missing: float = 0.0) -> np.ndarray:
    """An optional coordinate along `freq`."""
    given = name in log.coords and log[name].dims == ("freq",)
    return log[name].to_numpy() if given else np.full(log.sizes["freq"], missing, np.float32)


def median_db(level_db: np.ndarray) -> np.ndarray:
    """The median along the first axis. NaN sorts last, and one sort is quicker than `np.nanmedian`."""
    ordered_db = np.moveaxis(level_db, 0, -1).copy()  # rows sort several times as fast as columns
    ordered_db.sort()
    count = np.isfinite(ordered_db).sum(axis=-1)
    return np.take_along_axis(ordered_db, np.stack([(count - 1) // 2, count // 2], -1), -1).mean(axis=-1)


def peak_db(log: xr.DataArray) -> np.ndarray:
    """Each bin's highest level; NaN if it was never observed."""
    highest_db = np.full(log.shape[1], np.nan, np.float32)
    for _, bins, tile in tiles.each(log):
        highest_db[bins] = np.fmax(highest_db[bins], np.fmax.reduce(tile))
    return highest_db


def elapsed_s(log: xr.DataArray) -> np.ndarray:
    """Seconds from the first sweep to each."""
    time = log["time"].to_numpy()
    return (time - time[0]) / np.timedelta64(1, "s")


def is_undated(log: xr.DataArray) -> bool:
    """Whether its times only count from the beginning of a file."""
    return bool(log.attrs.get("undated") or log["time"].to_numpy()[0] == np.datetime64(0, "ns"))


def revisit_s(log: xr.DataArray) -> float:
    """The typical time between sweeps; NaN for a single sweep."""
    return float(np.median(np.diff(elapsed_s(log)))) if log.sizes["time"] > 1 else np.nan


def bin_width_hz(freq_hz: ArrayLike) -> np.ndarray:
    """Each bin's width, so that a hole in the axis widens no bin. A lone bin has width 0."""
    spacing_hz = np.diff(np.asarray(freq_hz, float))
    if not spacing_hz.size:
        return np.zeros(1)
    return np.minimum(np.r_[spacing_hz[0], spacing_hz], np.r_[spacing_hz, spacing_hz[-1]])


def bins_within(log: xr.DataArray, band_hz: units.Range | None) -> slice:
    """The bins whose centres lie in a range such as `88M:108M`; all of them for None."""
    freq_hz = log["freq"].to_numpy()
    low_hz, high_hz = (-np.inf, np.inf) if band_hz is None else units.parse_range_hz(band_hz)
    first, stop = np.searchsorted(freq_hz, low_hz), np.searchsorted(freq_hz, high_hz, "right")
    if first == stop:
        raise BandcastError(
            f"No bin lies between {units.format_hz(low_hz)} and {units.format_hz(high_hz)}; "
            f"the log covers {units.format_hz(freq_hz[0])} to {units.format_hz(freq_hz[-1])}."
        )
    return slice(int(first), int(stop))


def within(log: xr.DataArray, band_hz: units.Range | None) -> xr.DataArray:
    """The part that `bins_within` names."""
    return log if band_hz is None else log.isel(freq=bins_within(log, band_hz))


def unit(log: xr.DataArray) -> str:
    return str(log.attrs.get("unit", "dB"))


def check_observed(log: xr.DataArray) -> xr.DataArray:
    """Like `check`, and an error if no cell was observed, which must not pass for an empty band."""
    log = check(log)
    if not any(np.isfinite(sweep).any() for *_, tile in tiles.each(log) for sweep in tile):
        source = log.attrs.get("source")
        raise BandcastError(f"{f'{source}: the' if source else 'The'} log holds no observed level.")
    return log

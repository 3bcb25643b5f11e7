"""NetCDF: the whole spectrum as the variable `power_db`, with its coordinates and attributes."""

import io
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr

from bandcast import spectrum, tiles
from bandcast.errors import BandcastError
from bandcast.io import limits
from bandcast.io.assembly import clock, mosaic
from bandcast.io.source import Source

VERSION = 1
VERSION_KEY = "bandcast_format_version"
_OPENING: dict[bytes, dict[str, Any]] = {
    b"\x89HDF\r\n\x1a\n": {"engine": "h5netcdf", "phony_dims": "access"},
    **{magic: {"engine": "scipy"} for magic in (b"CDF\x01", b"CDF\x02")},  # the classic format
}


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    if not (options := next((own for magic, own in _OPENING.items() if source.starts_with(magic)), None)):
        return None
    file = source.path or io.BytesIO(b"".join(source.chunks()))
    try:
        dataset = xr.open_dataset(file, cache=False, **options)
        log = opened(source.name, dataset, VERSION, source.stored_bytes)
        if not tiles.is_large(log):
            with dataset:
                log = log.load()
    except BandcastError:
        raise
    except Exception as error:  # HDF5 reports damage with almost any exception
        raise BandcastError(f"{source.name}: the NetCDF file is damaged or cut short.") from error
    return in_zone(source.name, log.assign_attrs({"format": "NetCDF"} | log.attrs), timezone)


def in_zone(name: str, log: xr.DataArray, timezone: ZoneInfo | None) -> xr.DataArray:
    if not timezone or log.attrs.get("timezone", "local") != "local":
        return log
    ns = log["time"].to_numpy().view(np.int64)
    time, _, zone = clock.settle(name, ns, np.zeros(ns.size, bool), np.arange(ns.size), timezone)
    return log.assign_coords(time=time).assign_attrs(timezone=zone)


def opened(name: str, dataset: xr.Dataset, latest: int, stored_bytes: int) -> xr.DataArray:
    """The spectrum in a NetCDF or Zarr dataset. Its levels stay on disk until they are asked for."""
    version = dataset.attrs.get(VERSION_KEY, latest)
    if version > latest:
        raise BandcastError(
            f"{name}: it has format version {version} and this bandcast reads up to {latest}; upgrade."
        )
    if "power_db" not in dataset or set(dataset["power_db"].dims) != {"time", "freq"}:
        raise BandcastError(f"{name}: it has no variable power_db over time and freq.")
    limits.check_shape(name, dataset.sizes["time"], dataset.sizes["freq"], stored_bytes)
    stored = dataset["power_db"].drop_encoding().transpose("time", "freq")
    levels = tiles.deferred(mosaic.Stored(name, stored.variable), stored.shape)
    coords = {key: coord.variable.load() for key, coord in stored.coords.items()}
    try:
        log = spectrum.check(xr.DataArray(levels, coords, stored.dims, "power_db", stored.attrs))
    except BandcastError as error:
        raise BandcastError(f"{name}: {str(error)[0].lower()}{str(error)[1:]}") from None
    log.attrs = {
        key: value.item() if isinstance(value, np.generic) else value for key, value in log.attrs.items()
    }
    return log.assign_coords(time=log["time"].to_numpy().astype("M8[ns]"))


def write(log: xr.DataArray, path: Path) -> None:
    import h5netcdf

    # NetCDF has no booleans and no None.
    attrs = {
        key: int(value) if isinstance(value, bool | np.bool_) else value
        for key, value in log.attrs.items()
        if value is not None
    }
    frame = xr.Dataset(coords=log.coords, attrs={VERSION_KEY: VERSION}).drop_encoding()
    if others := " ".join(str(name) for name in log.coords if name not in log.dims):
        attrs["coordinates"] = others
    try:
        frame.to_netcdf(path, engine="h5netcdf")
        with h5netcdf.File(path, "a") as file:
            file.attrs.pop("coordinates", None)
            levels = file.create_variable("power_db", log.dims, np.float32, fillvalue=np.float32(np.nan))
            levels.attrs.update(attrs)
            for sweeps, bins in tiles.grid(log):
                levels[sweeps, bins] = log.variable[sweeps, bins].to_numpy()
    except (TypeError, ValueError) as error:
        if isinstance(error, BandcastError):
            raise
        cause = str(error).split(". ")[0].rstrip(".")
        raise BandcastError(f"{path.name}: NetCDF cannot hold this spectrum ({cause}).") from error

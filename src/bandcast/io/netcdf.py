"""NetCDF: the whole spectrum as the variable `power_db`, with its coordinates and attributes."""

import io
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr

from bandcast import spectrum
from bandcast.errors import BandcastError
from bandcast.io import clock, limits
from bandcast.io.source import Source

VERSION = 1
_VERSION_KEY = "bandcast_format_version"


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    if not source.starts_with(b"\x89HDF\r\n\x1a\n"):
        return None
    file = source.path or io.BytesIO(b"".join(source.chunks()))
    try:
        with xr.open_dataset(file, engine="h5netcdf", phony_dims="access") as dataset:
            log = _load(source.name, dataset)
    except BandcastError:
        raise
    except Exception as error:  # HDF5 reports damage with almost any exception
        raise BandcastError(f"{source.name}: the NetCDF file is damaged or cut short.") from error
    if timezone and log.attrs.get("timezone", "local") == "local":
        ns = log["time"].to_numpy().view(np.int64)
        time, _, zone = clock.settle(source.name, ns, np.zeros(ns.size, bool), np.arange(ns.size), timezone)
        log = log.assign_coords(time=time).assign_attrs(timezone=zone)
    return log.assign_attrs({"format": "NetCDF"} | log.attrs)


def _load(name: str, dataset: xr.Dataset) -> xr.DataArray:
    version = dataset.attrs.get(_VERSION_KEY, VERSION)
    if version > VERSION:
        raise BandcastError(
            f"{name}: it has format version {version} and this bandcast reads up to {VERSION}; upgrade."
        )
    if "power_db" not in dataset or set(dataset["power_db"].dims) != {"time", "freq"}:
        raise BandcastError(f"{name}: it has no variable power_db over time and freq.")
    limits.check_shape(name, dataset.sizes["time"], dataset.sizes["freq"])
    try:
        log = spectrum.check(dataset["power_db"].load().drop_encoding())
    except BandcastError as error:
        raise BandcastError(f"{name}: {str(error)[0].lower()}{str(error)[1:]}") from None
    log.attrs = {
        key: value.item() if isinstance(value, np.generic) else value for key, value in log.attrs.items()
    }
    return log.assign_coords(time=log["time"].to_numpy().astype("M8[ns]"))


def write(log: xr.DataArray, path: Path) -> None:
    log = log.drop_encoding()
    # NetCDF has no booleans and no None.
    log.attrs = {
        key: int(value) if isinstance(value, bool | np.bool_) else value
        for key, value in log.attrs.items()
        if value is not None
    }
    dataset = xr.Dataset({"power_db": log}, attrs={_VERSION_KEY: VERSION})
    try:
        dataset.to_netcdf(path, engine="h5netcdf")
    except (TypeError, ValueError) as error:
        cause = str(error).split(". ")[0].rstrip(".")
        raise BandcastError(f"{path.name}: NetCDF cannot hold this spectrum ({cause}).") from error

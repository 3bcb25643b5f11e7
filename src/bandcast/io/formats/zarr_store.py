"""Zarr: a spectrum in chunks, which opens lazily and can be added to.

Readers take the number of sweeps from the store's consolidated metadata. That file is replaced last and in
one step, so whenever a writer is stopped, the store still holds what it held before.
"""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import xarray as xr

from bandcast import cluster, files, progress, tiles
from bandcast.errors import BandcastError
from bandcast.io import limits
from bandcast.io.formats import netcdf, zarr_additions

VERSION = 1
_CHUNK_CELLS = 2**20
_CHUNK_BINS, _WIDE_CHUNK_BINS = 2**11, 2**14
_TIME = {"units": "nanoseconds since 1970-01-01", "calendar": "proleptic_gregorian", "dtype": "int64"}


def is_store(path: Path) -> bool:
    return (path / "zarr.json").is_file() or (path / ".zgroup").is_file()


def read(path: Path) -> xr.DataArray:
    """No level is read until it is asked for."""
    try:
        with _quietly():
            dataset = xr.open_dataset(
                path.absolute(),
                engine=xr.backends.ZarrBackendEntrypoint,
                cache=False,
                create_default_indexes=False,
            )
            limits.check(str(path), "sweeps", dataset.sizes.get("time", 0), limits.LINES // 10)
            limits.check(str(path), "bins", dataset.sizes.get("freq", 0), limits.BINS)
            axes = {name: dataset[name].to_numpy() for name in ("time", "freq") if name in dataset.coords}
            log = netcdf.opened(str(path), dataset.assign_coords(axes), VERSION, limits.TEXT_BYTES)
    except BandcastError:
        raise
    except Exception as error:  # the codecs report damage with almost any exception
        raise BandcastError(f"{path}: the Zarr store is damaged.") from error
    return log.assign_attrs({"format": "Zarr"} | log.attrs | {"source": str(path)})


def write(log: xr.DataArray, path: Path) -> None:
    """Make a store, or add to the one that is there. Sweeps that it already holds are passed over."""
    from filelock import FileLock, Timeout

    files.check_output(path, store=True)
    with files.writing(path), _quietly():
        if is_store(path):
            _check_ours(path)
            try:
                with FileLock(path / ".lock", blocking=False):
                    _fill(path, *zarr_additions.of(log, read(path), path))
            except Timeout:
                raise BandcastError(f"{path}: another process is adding to it.") from None
        elif path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise BandcastError(f"{path}: it exists and is no Zarr store; choose another name.")
        else:
            with TemporaryDirectory(dir=path.parent, prefix=".bandcast-") as folder:
                _create(new := Path(folder, path.name), log)
                _fill(new, log, np.empty(0, "M8[ns]"))
                new.replace(path.resolve())


def _create(path: Path, log: xr.DataArray) -> None:
    """A store without sweeps. A row of chunks fits in memory, and no chunk is much over a million levels."""
    bins = min(n_bins := log.shape[1], _CHUNK_BINS if n_bins <= 8 * _CHUNK_BINS else _WIDE_CHUNK_BINS)
    sweeps = tiles.stretch_sweeps(max(bins * tiles.TILE_CELLS // _CHUNK_CELLS, n_bins // 8))
    coords = {name: coord.variable for name, coord in log[:0].coords.items() if coord.dims != ("time",)}
    attrs = json.loads(json.dumps(log.attrs, default=_for_json))
    attrs.pop("source", None)  # it would name only the first of the logs
    empty = xr.DataArray(
        np.empty((0, n_bins), np.float32), coords | {"time": np.empty(0, "M8[ns]")}, log.dims, attrs=attrs
    )
    dataset = xr.Dataset({"power_db": empty}, attrs={netcdf.VERSION_KEY: VERSION}).drop_encoding()
    encoding = {"time": _TIME | {"chunks": (2**16,)}, "power_db": {"chunks": (sweeps, bins)}}
    dataset.to_zarr(path, encoding=encoding, zarr_format=3)


def _for_json(value: Any) -> Any:
    numeric = np.ndim(value) or isinstance(value, np.number | np.bool_)
    return np.asarray(value).tolist() if numeric else str(value)


def _check_ours(path: Path) -> None:
    """A copy that xarray saved still has our version, but may count time otherwise or hold more."""
    import zarr

    read(path)
    group: Any = zarr.open_group(path, mode="r")
    if group.attrs.get(netcdf.VERSION_KEY) == VERSION and group.metadata.zarr_format == 3:
        levels, time = group["power_db"], group["time"]
        timed = {name for name, array in group.arrays() if "time" in (array.metadata.dimension_names or ())}
        if (
            timed == {"power_db", "time"}
            and (time.attrs.get("units"), time.dtype) == (_TIME["units"], np.int64)
            and (levels.metadata.dimension_names, levels.dtype) == (("time", "freq"), np.float32)
            and not {"scale_factor", "add_offset"} & set(levels.attrs)
        ):
            return
    raise BandcastError(
        f"{path}: another program made or changed this store, so bandcast does not add to it; "
        "convert it to a new one."
    )


def _fill(path: Path, log: xr.DataArray, earlier: np.ndarray) -> None:
    """Write `log` after the sweeps of the `earlier` times, and only then let readers see it."""
    import zarr

    group: Any = zarr.open_group(path, mode="r+", use_consolidated=False)
    levels, time = group["power_db"], group["time"]
    first, stop = earlier.size, earlier.size + len(log)
    levels.resize((stop, log.shape[1]))
    time.resize((stop,))
    ns = np.r_[earlier, log["time"].to_numpy().astype("M8[ns]")].view(np.int64)
    changed = int(np.r_[time[:first] != ns[:first], True].argmax())
    time[changed:] = ns[changed:]
    # No two tasks share a chunk.
    sweeps, bins = levels.chunks
    bins *= max(tiles.STRIP_BINS // bins, 1)
    sweeps *= max(tiles.TILE_CELLS // (sweeps * min(bins, log.shape[1])), 1)
    corners = list(product(range(first // sweeps * sweeps, stop, sweeps), range(0, log.shape[1], bins)))
    tasks = (
        (
            path.absolute(),
            max(at, first),
            low,
            tiles.portable(log[max(at - first, 0) : at + sweeps - first, low : low + bins]),
        )
        for at, low in corners
    )
    with progress.task("Writing", len(corners)) as advance:
        for _ in cluster.spread(_put, tasks):
            advance()
    zarr.consolidate_metadata(path)


def _put(path: Path, sweep: int, low: int, part: xr.DataArray) -> None:
    import zarr

    levels = zarr.open_array(path / "power_db", mode="r+")
    levels[sweep : sweep + part.shape[0], low : low + part.shape[1]] = part.to_numpy()


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Consolidated metadata|Object at|Failed to open Zarr store with consol"
        )
        yield

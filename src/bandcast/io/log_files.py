"""The logs that each file holds. Its content tells the format."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from bandcast import tiles
from bandcast.errors import BandcastError
from bandcast.io import unknown_format
from bandcast.io.assembly import clock, undated
from bandcast.io.assembly.mosaic import Mosaic, Patch
from bandcast.io.assembly.scratch import Scratch
from bandcast.io.formats import (
    binary_log,
    cef,
    fftw_matrix,
    fftw_text,
    long,
    matrix,
    netcdf,
    rf_explorer,
    sweep_log,
    trace,
    wide,
    zarr_store,
)
from bandcast.io.formats.trace_folder import Run
from bandcast.io.recordings import Reading
from bandcast.io.selection import Selection
from bandcast.io.source import Source, sources

# A format is a module with read(source, timezone), which gives None for another format's file.
# Those with a signature come first. Traces and matrices, which have none and take options, come after all.
FORMATS = (netcdf, fftw_matrix, binary_log, fftw_text, rf_explorer, cef, sweep_log, wide, long)


def read_all(
    files: list[tuple[Path, Path]], reading: Reading, selection: Selection
) -> Iterator[tuple[list[xr.DataArray], list[str]]]:
    """`read_one` for each file, and the path that named it. Traces that are alike come as one log."""
    scratch = Scratch()
    run: Run | None = None
    for number, (file, path) in enumerate(files, 1):
        parts: list[xr.DataArray] = []
        others: list[str] = []
        if not (run and run.takes(file)):
            ended = [_put_away(run.log(), scratch)] if run else []
            run = None
            parts, others = read_one(file, reading, selection, scratch, file != path)
            if number < len(files) and [(len(one), one.format[-5:]) for one in parts] == [(1, "trace")]:
                run = Run(parts.pop().load(), file)
            parts = ended + parts
        if run and number == len(files):
            parts.append(_put_away(run.log(), scratch))
        yield parts, others


def read_one(
    path: Path, reading: Reading, selection: Selection, scratch: Scratch, in_a_folder: bool
) -> tuple[list[xr.DataArray], list[str]]:
    """The logs in a file, and the names of whatever else it holds."""
    if path.is_dir():
        return [netcdf.in_zone(str(path), zarr_store.read(path), clock.zone(reading.get("timezone")))], []
    parts, others, cause = [], [], "it is empty"
    for source in sources(path):
        source.selection, source.scratch = selection, scratch
        if (log := _read_source(source, reading)) is None:
            others.append(source.name)
            if not in_a_folder and len(others) == 1:
                cause = unknown_format.cause(path, source)
            continue
        log.attrs.setdefault("source", source.name)
        if log.attrs["format"].startswith("wide") and np.array_equal(log["time"], undated.nominal(len(log))):
            log.attrs["nominal_time"] = 1  # a table cannot say so, but these are the times that were made up
        parts.append(_put_away(log, scratch))
    if not parts and not in_a_folder:
        raise BandcastError(f"{path}: {cause}.")
    return parts, others


def _put_away(log: xr.DataArray, scratch: Scratch) -> xr.DataArray:
    """Many files that each fit in memory may not do so together."""
    if tiles.is_deferred(log) or isinstance(levels := scratch.kept(log.variable.data), np.ndarray):
        return log
    laid = Mosaic(log.attrs["source"], [Patch(levels, *map(range, log.shape))])  # type: ignore[arg-type]
    return xr.DataArray(tiles.deferred(laid, log.shape), log.coords, log.dims, log.name, log.attrs)


def _read_source(source: Source, reading: Reading) -> xr.DataArray | None:
    zone, freqs_hz = clock.zone(reading.get("timezone")), reading.get("freqs_hz")
    if freqs_hz is not None or matrix.is_npy(source):
        return matrix.read(source, freqs_hz, zone)
    for module in FORMATS:
        if (log := module.read(source, zone)) is not None:
            if reading.get("channel"):
                raise BandcastError(f"{source.name}: it has only one channel; drop --channel.")
            return log
    return trace.read(source, reading.get("channel"))

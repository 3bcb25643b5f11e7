"""The one opener. It tells the format by content."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Unpack

import numpy as np
import xarray as xr

from bandcast import cluster, progress, spectrum, tiles, units
from bandcast.errors import BandcastError, check_count, warn
from bandcast.files import PathLike, in_folder
from bandcast.io.assembly import clock, undated
from bandcast.io.assembly.merge import merge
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
from bandcast.io.recordings import Reading, Samples, is_recording, open_recording
from bandcast.io.selection import Selection
from bandcast.io.source import Source, sources
from bandcast.recording import Recording

# A format is a module with read(source, timezone), which gives None for another format's file.
# Those with a signature come first. Traces and matrices, which have none and take options, come after all.
FORMATS = (netcdf, fftw_matrix, binary_log, fftw_text, rf_explorer, cef, sweep_log, wide, long)
_UNKNOWN = (
    "in no format that bandcast reads (text as UTF-8); a bare matrix needs --freqs, and raw IQ --datatype"
)

Paths = PathLike | Iterable[PathLike]


def read(
    paths: Paths | Recording,
    *,
    band_hz: units.Range | None = None,
    band: units.Range | None = None,
    **reading: Unpack[Reading],
) -> xr.DataArray:
    """One or more logs, plain or compressed, a folder of them, or IQ recordings, as one spectrum.

    `start`, `stop` and `band_hz` (or `band`) select a part. The first two are times, or durations such as
    "90s" from the beginning and "-2h" from the end. The levels of a Zarr store or of a large log stay on disk
    until they are used.
    Times without a zone stay as the receiver's clock showed them. Name that clock's `timezone`, such as
    "Europe/Berlin", to get UTC. Whatever is skipped or repaired raises a `BandcastWarning`.
    `freqs_hz` says that the file is a bare matrix, and gives its first and last frequency, or all of them.
    `recorded` and `sweep_s` date the sweeps of files without times. `channel` picks one of several traces.
    The other options are those of `open_recording`, and only recordings take them.
    """
    return opened(paths, band if band_hz is None else band_hz, reading)


def opened(
    paths: Paths | Recording, band_hz: units.Range | None, reading: Reading, shared: Path | None = None
) -> xr.DataArray:
    """Given a folder `shared` with a cluster, its workers read the files and leave the levels there."""
    if unknown := reading.keys() - Reading.__optional_keys__:
        raise TypeError(f"unexpected keyword argument '{unknown.pop()}'")
    clock.zone(reading.get("timezone"))
    check_count("channel", reading.get("channel") or 0, least=0)
    selection = Selection.asked(reading, band_hz)
    if isinstance(paths, Recording | np.ndarray) and is_recording(paths):
        return spectrum.within(_read_recording(paths, reading), band_hz)
    named = listed(paths)  # type: ignore[arg-type]
    found = [(file, path) for path in named for file in _files(path)]
    iq = [is_recording(file) or bool(reading.get("datatype")) for file, _ in found]
    if not any(iq) and (reading.get("rate_hz") or reading.get("center_hz")):
        raise BandcastError(
            f"{named[0]}: --rate and --center are for IQ recordings; if this is raw IQ, give --datatype too."
        )
    if iq == [True]:  # only the samples that were asked for are read
        return spectrum.within(_read_recording(found[0][0], reading), band_hz)
    whole: Reading = reading | {"start": None, "stop": None}
    recordings = [_read_recording(file, whole) for (file, _), is_iq in zip(found, iq, strict=True) if is_iq]
    files = [own for own, is_iq in zip(found, iq, strict=True) if not is_iq]
    logs, skipped = [], []
    with progress.task("Reading", len(files)) as advance:
        tasks = ((file.absolute(), reading, selection, Scratch(shared), file != path) for file, path in files)
        for parts, others in (
            cluster.spread(_read_file, tasks) if shared else _read_files(files, reading, selection)
        ):
            logs += parts
            skipped += others
            advance()
    if not logs and not recordings:
        raise BandcastError(f"{named[0]}: this folder holds no log that bandcast reads.")
    for name in skipped:
        warn(f"{name}: skipped it, since it is not a log.")
    if logs:
        recorded = None if recordings else reading.get("recorded")
        logs = undated.timed(logs, recorded, reading.get("sweep_s"), clock.zone(reading.get("timezone")))
    log = merge(logs + recordings)
    if files and not recordings and all(zarr_store.is_store(file) for file, _ in files):
        log = selection.of(log)
    elif shared:
        log = _told_if_occupancy(selection.of(log))
    else:
        # An idle part of a table of 0 and 1 no longer shows what it is.
        part = selection.of(log if tiles.is_deferred(log) else _told_if_occupancy(log))
        part = part.copy() if part.size < log.size else part  # or it would hold on to the whole
        return _told_if_occupancy(
            part.load() if tiles.is_deferred(part) and not tiles.is_large(part) else part
        )
    log.encoding[tiles.SHARED] = True
    return log


def _files(path: Path) -> list[Path]:
    if not path.is_dir() or zarr_store.is_store(path):
        return [path]
    return in_folder(path)


def listed(paths: Paths) -> list[Path]:
    several = isinstance(paths, Iterable) and not isinstance(paths, str | xr.DataArray)
    names: list = list(paths) if several else [paths]  # type: ignore[arg-type]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise BandcastError("Name a log to read, or a list of them.")
    return [Path(name).expanduser() if str(name).startswith("~/") else Path(name) for name in names]


def _read_recording(source: Samples, reading: Reading) -> xr.DataArray:
    from bandcast.io.iq import spectra  # the STFT is slow to load

    return spectra.of(open_recording(source, **reading))


def _read_files(
    files: list[tuple[Path, Path]], reading: Reading, selection: Selection
) -> Iterator[tuple[list[xr.DataArray], list[str]]]:
    """`_read_file` for each file, and the path that named it. Traces that are alike come as one log."""
    scratch = Scratch()
    run: Run | None = None
    for number, (file, path) in enumerate(files, 1):
        parts: list[xr.DataArray] = []
        others: list[str] = []
        if not (run and run.takes(file)):
            ended = [_put_away(run.log(), scratch)] if run else []
            run = None
            parts, others = _read_file(file, reading, selection, scratch, file != path)
            if number < len(files) and [(len(one), one.format[-5:]) for one in parts] == [(1, "trace")]:
                run = Run(parts.pop().load(), file)
            parts = ended + parts
        if run and number == len(files):
            parts.append(_put_away(run.log(), scratch))
        yield parts, others


def _read_file(
    path: Path, reading: Reading, selection: Selection, scratch: Scratch, in_a_folder: bool
) -> tuple[list[xr.DataArray], list[str]]:
    """The logs in a file, and the names of whatever else it holds."""
    if path.is_dir():
        return [netcdf.in_zone(str(path), zarr_store.read(path), clock.zone(reading.get("timezone")))], []
    parts, others, empty = [], [], True
    for source in sources(path):
        source.selection, source.scratch = selection, scratch
        if (log := _read_source(source, reading)) is not None:
            log.attrs.setdefault("source", source.name)
            if log.attrs["format"].startswith("wide") and np.array_equal(
                log["time"], undated.nominal(len(log))
            ):
                log.attrs["nominal_time"] = (
                    1  # a table cannot say so, but these are the times that were made up
                )
            parts.append(_put_away(log, scratch))
        else:
            others.append(source.name)
            empty &= not source.head().strip()
    if not parts and not in_a_folder:
        raise BandcastError(f"{path}: it is {'empty' if empty else _UNKNOWN}.")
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


def _told_if_occupancy(log: xr.DataArray) -> xr.DataArray:
    """A table of nothing but 0 and 1 holds no levels: it says what was busy."""
    if spectrum.unit(log) != "dB":
        return log
    busy = False
    # The first sweep spares real logs the full pass.
    for some in chain([tiles.levels(log, slice(1))], (tile for *_, tile in tiles.each(log))):
        if not ((some == 0) | (some == 1) | np.isnan(some)).all():
            return log
        busy |= bool((some == 1).any())
    return log.assign_attrs(unit=spectrum.BUSY) if busy else log

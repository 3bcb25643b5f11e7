"""The one opener: any files, folders or recordings as one spectrum."""

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Unpack

import numpy as np
import xarray as xr

from bandcast import cluster, progress, spectrum, tiles, units
from bandcast.errors import BandcastError, check_count, warn
from bandcast.files import PathLike, in_folder
from bandcast.io import log_files
from bandcast.io.assembly import clock, undated
from bandcast.io.assembly.merge import merge
from bandcast.io.assembly.scratch import Scratch
from bandcast.io.formats import (
    zarr_store,
)
from bandcast.io.iq import spectra
from bandcast.io.recordings import Reading, Samples, is_recording, open_recording
from bandcast.io.selection import Selection
from bandcast.recording import Recording

Paths = PathLike | Iterable[PathLike]


def read(
    paths: Paths | Recording,
    *,
    band_hz: units.Range | None = None,
    band: units.Range | None = None,
    **reading: Unpack[Reading],
) -> xr.DataArray:
    """Read logs, folders of them or IQ recordings as one spectrum. The content tells the format.

    Args:
        paths: A file (plain or compressed), a folder, a Zarr store, a list of these, or a `Recording`.
        band_hz: The frequencies to keep, as "88M:108M" or a pair in Hz.
        band: Another name for `band_hz`.
        start, stop: The part to keep: times, or durations such as "90s" from the beginning and "-2h" from
            the end.
        timezone: The zone of the receiver's clock, such as "Europe/Berlin", to get UTC. Without it, times
            that name no zone stay as they are.
        freqs_hz: Says that the file is a bare matrix, and gives its first and last frequency, or all.
        recorded, sweep_s: When a file without times began, and the seconds from one sweep to the next.
        channel: Which of several traces or IQ channels to read, from 0.
        rate_hz, center_hz, datatype: For IQ only; see `open_recording`.

    Returns:
        Levels in dB as float32 over `time` and `freq` (bin centres in Hz), with NaN where nothing was
        observed. Those of a Zarr store or a large log stay on disk until they are used.

    Whatever is skipped or repaired raises a `BandcastWarning`.
    """
    return opened(paths, band if band_hz is None else band_hz, reading)


def opened(
    paths: Paths | Recording,
    band_hz: units.Range | None,
    reading: Reading,
    shared: Path | None = None,
    *,
    quick_start: bool = False,
) -> xr.DataArray:
    """`read`, for `convert` and `info`. `quick_start` is that of `spectra.of`.

    Given a folder `shared` with a cluster, its workers read the files and leave the levels there.
    """
    if unknown := reading.keys() - Reading.__optional_keys__:
        raise TypeError(f"unexpected keyword argument '{unknown.pop()}'")
    zone = clock.zone(reading.get("timezone"))
    check_count("channel", reading.get("channel") or 0, least=0)
    selection = Selection.asked(reading, band_hz)
    if isinstance(paths, Recording | np.ndarray) and is_recording(paths):
        return spectrum.within(_read_recording(paths, reading, quick_start), band_hz)
    named = listed(paths)  # type: ignore[arg-type]
    found = [(file, path) for path in named for file in _files(path)]
    iq = [is_recording(file) or bool(reading.get("datatype")) for file, _ in found]
    if not any(iq) and (reading.get("rate_hz") or reading.get("center_hz")):
        raise BandcastError(
            f"{named[0]}: --rate and --center are for IQ recordings; if this is raw IQ, give --datatype too."
        )
    if iq == [True]:  # only the samples that were asked for are read
        return spectrum.within(_read_recording(found[0][0], reading, quick_start), band_hz)
    whole: Reading = reading | {"start": None, "stop": None}
    recordings = [
        _read_recording(file, whole, quick_start) for (file, _), is_iq in zip(found, iq, strict=True) if is_iq
    ]
    files = [own for own, is_iq in zip(found, iq, strict=True) if not is_iq]
    logs, skipped = _read_logs(files, reading, selection, shared)
    if not logs and not recordings:
        raise BandcastError(f"{named[0]}: this folder holds no log that bandcast reads.")
    for name in skipped:
        warn(f"{name}: skipped it, since it is not a log.")
    if logs:
        recorded = None if recordings else reading.get("recorded")
        logs = undated.timed(logs, recorded, reading.get("sweep_s"), zone)
    log = merge(logs + recordings)
    stores = not recordings and all(zarr_store.is_store(file) for file, _ in files)
    if not stores and not shared:
        return _selected(log, selection)
    log = selection.of(log) if stores else _told_if_occupancy(selection.of(log))
    log.encoding[tiles.SHARED] = True
    return log


def _read_logs(
    files: list[tuple[Path, Path]], reading: Reading, selection: Selection, shared: Path | None
) -> tuple[list[xr.DataArray], list[str]]:
    """The logs in each file, and the names of what is no log. With each file comes the path that named it."""
    tasks = ((file.absolute(), reading, selection, Scratch(shared), file != path) for file, path in files)
    each = (
        cluster.spread(log_files.read_one, tasks) if shared else log_files.read_all(files, reading, selection)
    )
    logs, skipped = [], []
    with progress.task("Reading", len(files)) as advance:
        for parts, others in each:
            logs += parts
            skipped += others
            advance()
    return logs, skipped


def _selected(log: xr.DataArray, selection: Selection) -> xr.DataArray:
    """The part that was asked for, in memory if it fits."""
    # An idle part of a table of 0 and 1 no longer shows what it is.
    part = selection.of(log if tiles.is_deferred(log) else _told_if_occupancy(log))
    part = part.copy() if part.size < log.size else part  # or it would hold on to the whole
    return _told_if_occupancy(tiles.loaded(part))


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


def _files(path: Path) -> list[Path]:
    if not path.is_dir() or zarr_store.is_store(path):
        return [path]
    return in_folder(path)


def listed(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    several = isinstance(paths, Iterable) and not isinstance(paths, str | xr.DataArray)
    names: list = list(paths) if several else [paths]  # type: ignore[arg-type]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise BandcastError("Name a log to read, or a list of them.")
    return [Path(name).expanduser() if str(name).startswith("~/") else Path(name) for name in names]


def _read_recording(source: Samples, reading: Reading, quick_start: bool) -> xr.DataArray:
    return spectra.of(open_recording(source, **reading), quick_start=quick_start)

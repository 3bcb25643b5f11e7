"""The one opener. It tells the format by content."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

import numpy as np
import xarray as xr

from bandcast import progress, spectrum
from bandcast.errors import BandcastError, check_count, warn
from bandcast.files import PathLike, in_folder
from bandcast.io import (
    binary_sweeps,
    cef,
    clock,
    fftw_matrix,
    fftw_text,
    long,
    matrix,
    netcdf,
    rf_explorer,
    sweep_log,
    trace,
    undated,
    wide,
)
from bandcast.io.merge import merge
from bandcast.io.recordings import Reading, Samples, is_recording, open_recording
from bandcast.io.source import Source, sources
from bandcast.recording import Recording

# A format is a module with read(source, timezone), which gives None for another format's file.
# Those with a signature come first. Traces and matrices, which have none and take options, come after all.
FORMATS = (netcdf, fftw_matrix, binary_sweeps, fftw_text, rf_explorer, cef, sweep_log, wide, long)
_UNKNOWN = (
    "in no format that bandcast reads (text as UTF-8); a bare matrix needs --freqs, and raw IQ --datatype"
)

Paths = PathLike | Iterable[PathLike]


def read(paths: Paths | Recording, **reading: Unpack[Reading]) -> xr.DataArray:
    """One or more logs, plain or compressed, a folder of them, or IQ recordings, as one spectrum.

    Times without a zone stay as the receiver's clock showed them. Name that clock's `timezone`, such as
    "Europe/Berlin", to get UTC. Whatever is skipped or repaired raises a `BandcastWarning`.
    `freqs_hz` says that the file is a bare matrix, and gives its first and last frequency, or all of them.
    `start` and `sweep_s` date the sweeps of files without times. `channel` picks one of several traces.
    The other options are those of `open_recording`, and only recordings take them.
    """
    if unknown := reading.keys() - Reading.__optional_keys__:
        raise TypeError(f"unexpected keyword argument '{unknown.pop()}'")
    clock.zone(reading.get("timezone"))
    check_count("channel", reading.get("channel") or 0, least=0)
    if isinstance(paths, Recording | np.ndarray) and is_recording(paths):
        return _read_recording(paths, reading)
    named = listed(paths)  # type: ignore[arg-type]
    found = [(file, path) for path in named for file in (in_folder(path) if path.is_dir() else [path])]
    iq = [is_recording(file) or bool(reading.get("datatype")) for file, _ in found]
    if not any(iq) and (reading.get("rate_hz") or reading.get("center_hz")):
        raise BandcastError(
            f"{named[0]}: --rate and --center are for IQ recordings; if this is raw IQ, give --datatype too."
        )
    logs, recordings, skipped = [], [], []
    with progress.task("Reading", len(found)) as advance:
        for (file, path), is_iq in zip(found, iq, strict=True):
            if is_iq:
                recordings.append(_read_recording(file, reading))
            else:
                parts, others = _read_file(file, reading, in_a_folder=file != path)
                logs += parts
                skipped += others
            advance()
    if not logs and not recordings:
        raise BandcastError(f"{named[0]}: this folder holds no log that bandcast reads.")
    for name in skipped:
        warn(f"{name}: skipped it, since it is not a log.")
    if logs:
        start = None if recordings else reading.get("start")
        logs = undated.timed(logs, start, reading.get("sweep_s"), clock.zone(reading.get("timezone")))
    return _told_if_occupancy(merge(logs + recordings))


def listed(paths: Paths) -> list[Path]:
    several = isinstance(paths, Iterable) and not isinstance(paths, str | xr.DataArray)
    names: list = list(paths) if several else [paths]  # type: ignore[arg-type]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise BandcastError("Name a log to read, or a list of them.")
    return [Path(name).expanduser() if str(name).startswith("~/") else Path(name) for name in names]


def _read_recording(source: Samples, reading: Reading) -> xr.DataArray:
    from bandcast.io.iq import spectra  # the STFT is slow to load

    return spectra.of(open_recording(source, **reading))


def _read_file(path: Path, reading: Reading, *, in_a_folder: bool) -> tuple[list[xr.DataArray], list[str]]:
    """The logs in a file, and the names of whatever else it holds."""
    parts, others, empty = [], [], True
    for source in sources(path):
        if (log := _read_source(source, reading)) is not None:
            log.attrs.setdefault("source", source.name)
            if log.format.startswith("wide") and np.array_equal(log["time"], undated.nominal(len(log))):
                log.attrs["nominal_time"] = (
                    1  # a table cannot say so, but these are the times that were made up
                )
            parts.append(log)
        else:
            others.append(source.name)
            empty &= not source.head().strip()
    if not parts and not in_a_folder:
        raise BandcastError(f"{path}: it is {'empty' if empty else _UNKNOWN}.")
    return parts, others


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
    values = log.to_numpy()
    for some in values[:1], values:  # the first sweep spares real logs the full pass
        if not ((some == 0) | (some == 1) | np.isnan(some)).all():
            return log
    return (
        log if spectrum.unit(log) != "dB" or not (values == 1).any() else log.assign_attrs(unit=spectrum.BUSY)
    )

"""The one opener. It tells the format by content."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr

from bandcast import progress
from bandcast.errors import BandcastError, warn
from bandcast.files import PathLike
from bandcast.io import clock, netcdf, sweep_log, wide
from bandcast.io.merge import merge
from bandcast.io.recordings import Reading, Samples, is_recording, open_recording
from bandcast.io.source import Source, sources
from bandcast.recording import Recording

# A format is a module with NAME and read(source, timezone), which gives None for another format's file.
FORMATS = (netcdf, sweep_log, wide)

Paths = PathLike | Iterable[PathLike]


def read(paths: Paths | Recording, **reading: Unpack[Reading]) -> xr.DataArray:
    """One or more logs, plain or compressed, or IQ recordings, as one spectrum.

    Times without a zone stay as the receiver's clock showed them. Name that clock's `timezone`, such as
    "Europe/Berlin", to get UTC. Whatever is skipped or repaired raises a `BandcastWarning`.
    The other options are those of `open_recording`, and only recordings take them.
    """
    if unknown := reading.keys() - Reading.__optional_keys__:
        raise TypeError(f"unexpected keyword argument '{unknown.pop()}'")
    zone, parts = clock.zone(reading.get("timezone")), []
    if isinstance(paths, Recording | np.ndarray) and is_recording(paths):
        return _read_recording(paths, reading)
    files = listed(paths)  # type: ignore[arg-type]
    iq = [is_recording(path) or bool(reading.get("datatype")) for path in files]
    if not any(iq) and any(value for name, value in reading.items() if name != "timezone"):
        raise BandcastError(
            f"{files[0]}: --rate, --center, --start and --channel are for IQ recordings; "
            "if this is raw IQ, give --datatype too."
        )
    with progress.task("Reading", len(files)) as advance:
        for path, is_iq in zip(files, iq, strict=True):
            parts += [_read_recording(path, reading)] if is_iq else _read_file(path, zone)
            advance()
    return merge(parts)


def listed(paths: Paths) -> list[Path]:
    several = isinstance(paths, Iterable) and not isinstance(paths, str | xr.DataArray)
    names: list = list(paths) if several else [paths]  # type: ignore[arg-type]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise BandcastError("Name a log to read, or a list of them.")
    return [Path(name).expanduser() if str(name).startswith("~/") else Path(name) for name in names]


def _read_recording(source: Samples, reading: Reading) -> xr.DataArray:
    from bandcast.io.iq import spectra  # the STFT is slow to load

    return spectra.of(open_recording(source, **reading))


def _read_file(path: Path, zone: ZoneInfo | None) -> list[xr.DataArray]:
    parts, others, empty = [], [], True
    for source in sources(path):
        if (log := _read_source(source, zone)) is not None:
            parts.append(log.assign_attrs({"source": source.name} | log.attrs))
        else:
            others.append(source.name)
            empty &= not source.head().strip()
    if not parts:
        known = "; ".join(module.NAME for module in FORMATS) + "; SigMF; IQ WAV; raw IQ, given --datatype"
        cause = "it is empty" if empty else f"it is in no format that bandcast reads ({known}; text as UTF-8)"
        raise BandcastError(f"{path}: {cause}.")
    for name in others:
        warn(f"{name}: skipped it, since it is not a log.")
    return parts


def _read_source(source: Source, zone: ZoneInfo | None) -> xr.DataArray | None:
    return next((log for module in FORMATS if (log := module.read(source, zone)) is not None), None)

"""The one opener. It tells the format by content."""

import os
from collections.abc import Iterable
from pathlib import Path
from zoneinfo import ZoneInfo

import xarray as xr

from bandcast import progress
from bandcast.errors import BandcastError, warn
from bandcast.files import PathLike
from bandcast.io import clock, netcdf, sweep_log, wide
from bandcast.io.merge import merge
from bandcast.io.source import Source, sources

# A format is a module with NAME and read(source, timezone), which gives None for another format's file.
FORMATS = (netcdf, sweep_log, wide)

Paths = PathLike | Iterable[PathLike]


def read(paths: Paths, *, timezone: str | None = None) -> xr.DataArray:
    """One or more logs, plain or compressed, as one spectrum.

    Times without a zone stay as the receiver's clock showed them. Name that clock's `timezone`, such as
    "Europe/Berlin", to get UTC. Whatever is skipped or repaired raises a `BandcastWarning`.
    """
    zone, files, parts = clock.zone(timezone), listed(paths), []
    with progress.task("Reading", len(files)) as advance:
        for path in files:
            parts += _read_file(path, zone)
            advance()
    return merge(parts)


def listed(paths: Paths) -> list[Path]:
    several = isinstance(paths, Iterable) and not isinstance(paths, str | xr.DataArray)
    names: list = list(paths) if several else [paths]  # type: ignore[arg-type]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise BandcastError("Name a log to read, or a list of them.")
    return [Path(name).expanduser() if str(name).startswith("~/") else Path(name) for name in names]


def _read_file(path: Path, zone: ZoneInfo | None) -> list[xr.DataArray]:
    parts, others, empty = [], [], True
    for source in sources(path):
        if (log := _read_source(source, zone)) is not None:
            parts.append(log.assign_attrs({"source": source.name} | log.attrs))
        else:
            others.append(source.name)
            empty &= not source.head().strip()
    if not parts:
        known = "; ".join(module.NAME for module in FORMATS)
        cause = "it is empty" if empty else f"it is in no format that bandcast reads ({known}; text as UTF-8)"
        raise BandcastError(f"{path}: {cause}.")
    for name in others:
        warn(f"{name}: skipped it, since it is not a log.")
    return parts


def _read_source(source: Source, zone: ZoneInfo | None) -> xr.DataArray | None:
    return next((log for module in FORMATS if (log := module.read(source, zone)) is not None), None)

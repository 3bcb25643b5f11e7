"""Several logs: which are parts of one recording, and which were heard apart."""

import os
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, Unpack

import numpy as np
import xarray as xr

from bandcast import spectrum
from bandcast.errors import BandcastError, warn
from bandcast.files import PathLike
from bandcast.io.assembly.merge import merge
from bandcast.io.reader import read
from bandcast.io.recordings import Reading
from bandcast.io.selection import NothingSelectedError, Selection

Logs: TypeAlias = "xr.DataArray | PathLike | Iterable[xr.DataArray | PathLike]"

_PAUSE_REVISITS = 4  # a logger that starts a new file loses no more than this
_TIME_SERIES = 32  # so many dated files of one sweep come from a timer, and not from as many places


def listed(logs: Logs, join: bool | None = None, **reading: Unpack[Reading]) -> list[xr.DataArray]:
    """The spectra. Unless `join` says, files are one if one continues another or they differ in range."""
    several = isinstance(logs, Iterable) and not isinstance(
        logs, str | xr.DataArray | xr.Dataset | np.ndarray
    )
    given: list = list(logs) if several else [logs]  # type: ignore[arg-type]
    if not given:
        raise BandcastError("Give at least one log.")
    spectra = [spectrum.check(log) for log in given if not isinstance(log, str | os.PathLike)]
    paths = list(dict.fromkeys(path for path in given if isinstance(path, str | os.PathLike)))
    if join and paths:
        return [*spectra, read(paths, **reading)]
    selection = Selection.asked(reading)
    if len(paths) > 1 and join is None and selection.is_relative:
        # "-2h" counts from the end of a log, and not from that of each of its files.
        whole: Reading = reading | {"start": None, "stop": None}
        return spectra + _selected(selection.of, _joined([read(path, **whole) for path in paths]))
    parts = _selected(lambda path: read(path, **reading), paths)
    return spectra + (_joined(parts) if join is None else parts)


def _selected(select: Callable[[Any], xr.DataArray], logs: list) -> list[xr.DataArray]:
    """The selected part of each log that has one."""
    parts, outside = [], []
    for log in logs:
        try:
            parts.append(select(log))
        except NothingSelectedError as error:
            outside.append(error)
    if outside and not parts:
        raise outside[-1]
    if outside:
        warn(f"Left out {len(outside):,} of the {len(logs):,} logs. {outside[0]}")
    return parts


def _joined(parts: list[xr.DataArray]) -> list[xr.DataArray]:
    snapshots = [part for part in parts if len(part) == 1 and not part.attrs.get("nominal_time")]
    if len(snapshots) == len(parts) >= _TIME_SERIES:
        _tell_joined(parts, "they look like a series of snapshots")
        return [merge(parts)]
    groups: list[list[xr.DataArray]] = []
    for part in sorted(parts, key=lambda part: part["time"].to_numpy()[0]):
        home = next((group for group in groups if _belongs(part, group)), None)
        if home is None:
            groups.append([part])
        else:
            home.append(part)
    for group in groups:
        if len({part["freq"].to_numpy()[0] for part in group}) < len(group):
            _tell_joined(group, "each continues the one before")
    return [merge(group) for group in groups]


def _tell_joined(parts: list[xr.DataArray], why: str) -> None:
    first, *others = names(parts)
    rest = others[0] if len(others) == 1 else f"{len(others):,} more files"
    warn(f"{first} and {rest} are read as one log, since {why}; --apart asks for what is clear in each.")


def _belongs(part: xr.DataArray, group: list[xr.DataArray]) -> bool:
    low_hz, high_hz = part["freq"].to_numpy()[[0, -1]]
    rivals = [
        other
        for other in group
        # Neighbouring scans may share a bin or two.
        if np.count_nonzero((low_hz <= other["freq"]) & (other["freq"] <= high_hz))
        > 0.05 * min(other.sizes["freq"], part.sizes["freq"])
    ]
    if not rivals:
        return True
    before = rivals[-1]
    wait_s = (part["time"].to_numpy()[0] - before["time"].to_numpy()[-1]) / np.timedelta64(1, "s")
    revisit_s = spectrum.revisit_s(before)
    timed = not (part.attrs.get("nominal_time") or before.attrs.get("nominal_time"))
    return (
        timed and 0 <= wait_s <= _PAUSE_REVISITS * revisit_s and np.array_equal(part["freq"], before["freq"])
    )


def names(logs: list[xr.DataArray]) -> list[str]:
    return [str(log.attrs.get("source") or f"log {number}") for number, log in enumerate(logs, 1)]

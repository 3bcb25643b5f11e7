"""What a log adds to the spectrum that a store holds. A log that contradicts the store is refused."""

from pathlib import Path

import numpy as np
import xarray as xr

from bandcast import spectrum, tiles
from bandcast.errors import BandcastError
from bandcast.io.assembly import mosaic
from bandcast.io.assembly.mosaic import Mosaic, Patch

_COARSEST_STAMP = np.timedelta64(60, "s")


def of(log: xr.DataArray, held: xr.DataArray, path: Path) -> tuple[xr.DataArray, np.ndarray]:
    """The last sweeps of the store once `log` is added, and the times of those before them."""
    name = log.attrs.get("source") or "the log"
    column = _columns(held, log, path, name)
    time, held_time = log["time"].to_numpy().astype("M8[ns]"), _settled_time(held, column, log)
    n_old = int(time.searchsorted(held_time[-1], "right"))
    place = held_time.searchsorted(time[:n_old])
    if (held_time[place] != time[:n_old]).any() or not _repeats(held, place, column, log[:n_old]):
        last = np.datetime_as_string(held_time[-1], "s")
        raise BandcastError(
            f"{path}: it runs to {last}, and {name} has other sweeps from before then; "
            f"choose the later ones with --start, or date them with --recorded."
        )
    # The last sweep is written again, since it may have been read while it was being made.
    row = np.r_[0, 1 + np.arange(len(log) - n_old)][int(not n_old or place[-1] < len(held) - 1) :]
    patches = [Patch(held[-1:].to_numpy(), range(1), range(held.shape[1]))]
    if row.size:
        patches.append(Patch(log.variable[-row.size :], mosaic.places(row), mosaic.places(column)))
    time = np.r_[held_time[-1], time[n_old:]]
    levels = tiles.deferred(Mosaic(name, patches), (time.size, held.shape[1]))
    news = spectrum.build(levels, time=time, freq_hz=held["freq"])
    news.encoding[tiles.SHARED] = log.encoding.get(tiles.SHARED, False)
    return news, held_time[:-1]


def _columns(held: xr.DataArray, log: xr.DataArray, path: Path, name: str) -> np.ndarray:
    """Where the log's bins lie in the store, if its levels and times mean what the store's do."""
    freq_hz, (_, column) = mosaic.columns([held["freq"].to_numpy(), log["freq"].to_numpy().astype(float)])
    if freq_hz.size > held.shape[1]:
        raise BandcastError(
            f"{path}: {name} has frequencies that this store lacks; give it a store of its own."
        )
    if spectrum.is_undated(held) != spectrum.is_undated(log):
        raise BandcastError(f"{path}: only one of it and {name} has dates; --recorded dates a log.")
    for key, missing in [("unit", "dB"), ("timezone", "local")]:
        if (old := held.attrs.get(key, missing)) != (new := log.attrs.get(key, missing)):
            raise BandcastError(f"{path}: its {key} is {old}, and that of {name} is {new}.")
    if not np.allclose(
        spectrum.per_bin(held, "correction_db")[column], spectrum.per_bin(log, "correction_db")
    ):
        raise BandcastError(f"{path}: its levels were corrected otherwise than those of {name}.")
    return column


def _settled_time(held: xr.DataArray, column: np.ndarray, log: xr.DataArray) -> np.ndarray:
    """The store's times. Sweeps that share a stamp are spaced up to the next, so the last may move."""
    held_time, time = held["time"].to_numpy(), log["time"].to_numpy().astype("M8[ns]")
    place = np.arange(held_time.searchsorted(time[0]), len(held))
    if not 0 < place.size <= time.size:
        return held_time
    shift = abs(time[: place.size] - held_time[place])
    moved = np.flatnonzero(shift)
    if not moved.size or moved[0] == 0 or shift.max() >= _COARSEST_STAMP:
        return held_time
    if not _repeats(held, place[moved[0] :], column, log[moved[0] : place.size]):
        return held_time
    return np.r_[held_time[: place[0]], time[: place.size]]


def _repeats(held: xr.DataArray, place: np.ndarray, column: np.ndarray, log: xr.DataArray) -> bool:
    """Whether the store holds these very levels. Its last sweep may lack some."""
    for sweeps, bins, here in tiles.each(log, "Comparing with the store") if log.size else []:
        there = held.variable[tiles.run(place[sweeps]), tiles.run(column[bins])].to_numpy()
        unfinished = np.isnan(there) & (place[sweeps, None] == len(held) - 1)
        if ((there != here) & ~np.isnan(here) & ~unfinished).any():
            return False
    return True

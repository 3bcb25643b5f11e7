"""Stations are the positions that were heard from for long enough to have a series in time."""

import numpy as np
from scipy.spatial import KDTree

from bandcast.maps.arrays import means
from bandcast.maps.interface import Cells, Readings

SAME_M = 1.0  # positions closer than this are one
_LEAST_SLOTS = 8
_MOST = 256
_LEAST_ROWS, _MOST_ROWS, _MOST_CELLS = 256, 4096, 4_000_000  # of the history that is used


def find(readings: Readings) -> np.ndarray:
    """(station, 2): their positions."""
    fixed = readings.only(readings.place_fixed[readings.place])
    count, first, last = (np.zeros(len(readings.place_m), int) for _ in range(3))
    np.add.at(count, fixed.place, 1)
    first[fixed.place[::-1]], last[fixed.place] = fixed.slot[::-1], fixed.slot
    lasting = np.flatnonzero(np.minimum(count, last - first + 1) >= _LEAST_SLOTS)
    xy_m = readings.place_m[np.sort(lasting[np.argsort(-count[lasting], kind="stable")[:_MOST]])]
    twins = KDTree(xy_m).query_pairs(SAME_M, output_type="ndarray")
    return np.delete(xy_m, twins[:, 1], 0)


def which(station_m: np.ndarray, xy_m: np.ndarray) -> np.ndarray:
    """The station at each position, or -1."""
    apart_m, station = KDTree(station_m).query(xy_m, distance_upper_bound=SAME_M)
    return np.where(np.isfinite(apart_m), station, -1)


def disowned(station_m: np.ndarray, known: Readings, at: Cells) -> np.ndarray:
    """For each cell, the station to leave out, or -1: one that is not heard, asked for without its name.

    That makes a test at a hidden sensor honest, although the model was fitted on it.
    """
    station = which(station_m, at.place_m)
    heard = which(station_m, known.place_m[np.bincount(known.place, minlength=len(known.place_m)) > 0])
    return np.where((at.place_site < 0) & ~np.isin(station, heard), station, -1)[at.place]


def rows(readings: Readings) -> tuple[np.ndarray, np.ndarray]:
    """The slots that have a reading, and which of them each reading is in."""
    new = np.r_[True, np.diff(readings.slot) > 0][: len(readings)]
    return readings.slot[new], np.cumsum(new) - 1


def cube_db(readings: Readings, station_m: np.ndarray, n_channels: int) -> np.ndarray:
    """(row, station, channel). Unlike a cube over all slots, it does not grow with the gaps."""
    (slot, row), station = rows(readings), which(station_m, readings.place_m)[readings.place]
    kept = station >= 0
    cell = row[kept], station[kept], readings.channel[kept]
    return means(cell, readings.level_db[kept], (len(slot), len(station_m), n_channels))


def lately(
    readings: Readings, station_m: np.ndarray, n_channels: int, asked: np.ndarray | None = None
) -> Readings:
    """Without what the stations heard long before the slots `asked`, or long before the end."""
    slot = rows(readings)[0]
    first = len(slot) if asked is None or not len(asked) else np.searchsorted(slot, asked.min())
    first -= np.clip(_MOST_CELLS // max(1, len(station_m) * n_channels), _LEAST_ROWS, _MOST_ROWS)
    if first <= 0:
        return readings
    return readings.only(
        (readings.slot >= slot[first]) | (which(station_m, readings.place_m) < 0)[readings.place]
    )

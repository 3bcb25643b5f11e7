"""Stations are the positions that were heard from for long enough to have a series in time."""

import numpy as np
from scipy.spatial import KDTree

from bandcast.maps.interface import Readings

SAME_M = 1.0  # positions closer than this are one
_LEAST_SLOTS = 8
_LEAST_SHARE = 0.02  # of the slots: a car that waits at a light is no station
_MOST = 256


def find(readings: Readings) -> np.ndarray:
    """(station, 2): their positions."""
    latest = np.full(len(readings.place_m), np.iinfo(np.int64).min)
    first = np.full(len(readings.place_m), np.iinfo(np.int64).max)
    np.maximum.at(latest, readings.place, readings.slot)
    np.minimum.at(first, readings.place, readings.slot)
    count = np.bincount(readings.place, minlength=len(first))
    lasting = np.flatnonzero((count >= _LEAST_SLOTS) & (latest >= first + (count > 0) * (_LEAST_SLOTS - 1)))
    n_slots = 1 + np.count_nonzero(np.diff(readings.slot))
    lasting = lasting[count[lasting] >= _LEAST_SHARE * min(n_slots, count.max(initial=0))]
    lasting = lasting[latest[lasting] - first[lasting] >= _LEAST_SHARE * n_slots]
    xy_m = readings.place_m[np.sort(lasting[np.argsort(-count[lasting], kind="stable")[:_MOST]])]
    twins = KDTree(xy_m).query_pairs(SAME_M, output_type="ndarray")
    return np.delete(xy_m, twins[:, 1], 0)


def which(station_m: np.ndarray, xy_m: np.ndarray) -> np.ndarray:
    """The station at each position, or -1."""
    apart_m, station = KDTree(station_m).query(xy_m, distance_upper_bound=SAME_M)
    return np.where(np.isfinite(apart_m), station, -1)


def rows(readings: Readings) -> tuple[np.ndarray, np.ndarray]:
    """The slots that have a reading, and which of them each reading is in."""
    new = np.r_[True, np.diff(readings.slot) > 0][: len(readings)]
    return readings.slot[new], np.cumsum(new) - 1


def means(cell: tuple[np.ndarray, ...], values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The mean of the values in each cell of an array, and NaN where there are none."""
    flat = np.ravel_multi_index(cell, shape) if len(values) else np.zeros(0, int)
    count, total = (np.bincount(flat, weights, np.prod(shape)) for weights in (None, values))
    return (total / np.where(count, count, np.nan)).reshape(shape).astype(np.float32)


def cube_db(readings: Readings, station_m: np.ndarray, n_channels: int) -> np.ndarray:
    """(row, station, channel). Unlike a cube over all slots, it does not grow with the gaps."""
    (slot, row), station = rows(readings), which(station_m, readings.place_m)[readings.place]
    kept = station >= 0
    cell = row[kept], station[kept], readings.channel[kept]
    return means(cell, readings.level_db[kept], (len(slot), len(station_m), n_channels))


def latest(readings: Readings, n_rows: int, before: float = np.inf) -> Readings:
    """Those from `before` on, and so many rows before it."""
    slot = rows(readings)[0]
    first = max(0, int(np.searchsorted(slot, before)) - n_rows)
    return readings.only(slice(np.searchsorted(readings.slot, slot[first]), None)) if first else readings

"""What the networks know of the world: nodes, and how far their readings lay from the first guess.

A node is a station, which has a series in time, or a spot: the readings of moving sensors in a small square.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from bandcast.maps.arrays import means
from bandcast.maps.interface import Cells, Readings
from bandcast.maps.sources import stations
from bandcast.maps.sources.family import Followed, Sources


class Usual(NamedTuple):
    """Long-run means over (node, channel), with NaN where a node never heard a channel."""

    xy_m: np.ndarray
    level_db: np.ndarray
    miss_db: np.ndarray  # the level less the first guess


@dataclass(frozen=True)
class Nodes:
    usual: Usual  # stations come first
    followed: Followed
    kept: np.ndarray  # the rows of `followed` that `series_db` holds
    series_db: np.ndarray  # (kept row, station, channel, 2): the miss and the level, less their usual values
    of_reading: np.ndarray  # the node of each reading that was given

    @classmethod
    def of(
        cls, known: Readings, sources: Sources, fitted: Usual, spot_m: float, slots: np.ndarray | None = None
    ) -> "Nodes":
        """`fitted` are the stations of the training. Series are made for `slots` only, or else for all."""
        n_channels, followed, row = len(sources.usual_db), sources.follow(known), stations.rows(known)[1]
        found_m = stations.find(known)
        station_m = np.r_[fitted.xy_m, found_m[stations.which(fitted.xy_m, found_m) < 0]]
        place_node, spots_m = _spots(known, stations.which(station_m, known.place_m), spot_m, len(station_m))
        node, xy_m = place_node[known.place], np.r_[station_m, spots_m]

        earlier = np.full((2, len(xy_m), n_channels), np.nan, np.float32)
        earlier[:, : len(fitted.xy_m)] = fitted.level_db, fitted.miss_db
        wanted = np.ones(len(followed.slot), bool) if slots is None else np.isin(followed.slot, slots)
        needed = np.flatnonzero(wanted[row] | np.isnan(earlier[0])[node, known.channel])
        some, node_of, row = known.only(needed), node[needed], row[needed]
        miss_db = some.level_db - sources.heard_db(followed, row, some)
        heard_db = [means((node_of, some.channel), x, earlier[0].shape) for x in (some.level_db, miss_db)]
        usual = Usual(xy_m, *np.where(np.isnan(earlier), heard_db, earlier))

        timed, n = wanted[row] & (node_of < len(station_m)), len(station_m)
        cell = (np.cumsum(wanted) - 1)[row[timed]], node_of[timed], some.channel[timed]
        series_db = [
            means(cell, x[timed], (wanted.sum(), n, n_channels)) - mean_db[:n]
            for x, mean_db in [(miss_db, usual.miss_db), (some.level_db, usual.level_db)]
        ]
        return cls(usual, followed, np.flatnonzero(wanted), np.stack(series_db, -1), node)

    @property
    def n_stations(self) -> int:
        return self.series_db.shape[1]

    def nearest(
        self, at: Cells, count: int, without: np.ndarray, skipped: np.ndarray | int = 0
    ) -> np.ndarray:
        """(cell, count): the nearest nodes that hear each cell's channel, then -1.

        Each cell passes over the node `without`, and over its `skipped` nearest.
        """
        ranks, hears = np.arange(count + 1 + np.max(skipped)), ~np.isnan(self.usual.level_db)
        near, asked = np.full((len(at), len(ranks)), -1), np.unique(at.channel)
        patterns, pattern = np.unique(hears[:, asked], axis=1, return_inverse=True)
        for index, heard in enumerate(patterns.T):
            cells = np.isin(at.channel, asked[pattern == index])
            places, place = np.unique(at.place[cells], return_inverse=True)
            found = KDTree(self.usual.xy_m[heard]).query(at.place_m[places], ranks + 1)[1]
            near[cells] = np.r_[np.flatnonzero(heard), -1][found][place]
        gone = (ranks < np.reshape(skipped, (-1, 1))) | (near == without[:, None])
        return np.take_along_axis(near, np.argsort(gone, 1, kind="stable")[:, :count], 1)

    def windows_db(self, row: np.ndarray, node: np.ndarray, channel: np.ndarray, n_slots: int) -> np.ndarray:
        """(..., slot, 2): the series up to each row. Any index that is out of range gives NaN."""
        row, node, channel = np.broadcast_arrays(row, node, channel)
        if not self.series_db.size:
            return np.full((*row.shape, n_slots, 2), np.nan, np.float32)
        held = self.followed.slot[self.kept]
        origins, origin = np.unique(row, return_inverse=True)
        slot = self.followed.slot[origins, None] + np.arange(1 - n_slots, 1)
        at = np.minimum(np.searchsorted(held, slot), len(held) - 1)
        real = (row >= 0) & (node >= 0) & (node < self.n_stations)
        real &= (channel >= 0) & (channel < self.series_db.shape[2])
        windows_db = self.series_db[at[origin], (node * real)[..., None], (channel * real)[..., None]]
        windows_db[~(real[..., None] & (held[at] == slot)[origin])] = np.nan
        return windows_db


def _spots(known: Readings, station: np.ndarray, spot_m: float, first: int) -> tuple[np.ndarray, np.ndarray]:
    """The node of each place, with spots numbered from `first`, and the spots' positions."""
    loose = (station < 0) & (np.bincount(known.place, minlength=len(station)) > 0)
    squares, spot = np.unique(np.floor(known.place_m[loose] / spot_m) @ [1, 1j], return_inverse=True)
    node = station.copy()
    node[loose] = first + spot
    return node, np.stack([means((spot,), x, squares.shape) for x in known.place_m[loose].T], 1)

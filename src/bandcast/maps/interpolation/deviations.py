"""The part of a map that changes: how far fixed sensors are from their means, kriged in space and time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from bandcast.maps.arrays import distinct, groups
from bandcast.maps.interface import Cells
from bandcast.maps.interpolation import mean_levels
from bandcast.maps.interpolation.kernel import UNSEEN, Kernel, distances_m
from bandcast.maps.interpolation.samples import LEAST_SD_DB, Samples
from bandcast.parallel import slices

_NEIGHBOURS = 32
_SNAPSHOTS, _SAMPLE = 72, 40_000
_LAGS = np.array([1, 2, 4, 8, 16, 64])
_LIVES = np.geomspace(0.2, 2000, 41)


@dataclass(frozen=True)
class Deviations:
    """The covariance is the kernel's times exp(-lag / life). Only the kernel's noise has no memory."""

    kernel: Kernel
    sd_db: np.ndarray  # (channel,)
    life_slots: np.ndarray  # (channel,)

    @classmethod
    def fit(cls, samples: Samples, seed: int) -> Self:
        known, n_channels, rng = samples.known, samples.count.shape[1], np.random.default_rng(seed)
        rows = np.flatnonzero(samples.point < samples.n_stations)
        station, channel = samples.point[rows], known.channel[rows]
        away_db = known.level_db[rows] - samples.mean_db[station, channel]
        free = (samples.count[: samples.n_stations] - 1).clip(0).sum(0)
        square = np.bincount(channel, away_db**2, n_channels)
        sd_db = np.sqrt((square + square.sum() / max(free.sum(), 1)) / (free + 1)).clip(LEAST_SD_DB)

        some = rng.permutation(len(rows))[:_SAMPLE]
        away = (away_db / sd_db[channel])[some]
        station, channel, slot = station[some], channel[some], known.slot[rows[some]]
        order = np.argsort((station * n_channels + channel) * (np.ptp(slot) + 1) + slot)  # looked up faster
        series = station[order], channel[order]
        later_db, lead = samples.series.nearest(*series, slot[order] + _LAGS[:, None])
        product = away[order] * (later_db - samples.mean_db[series]) / sd_db[series[1]]
        life_slots, lasting = _memory(product * (lead == 0), lead == 0, series[1], sd_db)

        snapshot = rng.choice(len(some), _SNAPSHOTS, p=sd_db[channel] ** 2 / np.sum(sd_db[channel] ** 2))
        stations, channel = np.arange(samples.n_stations)[:, None], channel[snapshot]
        level_db, lead = samples.series.nearest(stations, channel, slot[snapshot])
        value = (level_db - samples.mean_db[stations, channel]) / sd_db[channel]
        kernel = mean_levels.fit_kernel(
            samples.xy_m[: samples.n_stations], value, 1.0 * (lead == 0), np.ones(_SNAPSHOTS), seed
        )
        own = kernel.nugget + kernel.noise  # one snapshot cannot tell them apart
        noise = float(np.clip(1 - lasting, 0.05 * own, own))
        return cls(replace(kernel, nugget=own - noise, noise=noise), sd_db, life_slots)

    def krige(self, samples: Samples, at: Cells) -> tuple[np.ndarray, np.ndarray]:
        """How far each cell lies from its mean, from the readings nearest in time; and the variance."""
        away_db, variance = np.zeros(len(at)), np.full(len(at), self.kernel.sill + self.kernel.nugget)
        if samples.n_stations and len(at):
            for rows, weight, target, values_db in self._solved(samples, at):
                away_db[rows] = np.vecdot(weight, values_db)
                variance[rows] -= np.vecdot(weight, target)
        return away_db, (variance.clip(0) + self.kernel.noise) * self.sd_db[at.channel] ** 2

    def _solved(self, samples: Samples, at: Cells) -> Iterator[tuple[np.ndarray, ...]]:
        """Some cells at a time, with the weights, covariances and values of their stations."""
        kernel, n, own = self.kernel, samples.n_stations, samples.station(at)
        # Cells of one slot and channel that lie nearest to one station share a system of equations.
        tree = KDTree(samples.xy_m[:n])
        circle = tree.query(tree.data, [*range(1, min(n, _NEIGHBOURS) + 1)])[1]
        centre = tree.query(at.place_m)[1][at.place] if n > _NEIGHBOURS else np.zeros(len(at), int)
        system, first = distinct(centre, at.channel, at.slot)
        if n <= _NEIGHBOURS and len(at) >= max(len(at.place_m), 500 * len(first)):  # a grid
            inverse, values_db, fading = self._systems(samples, circle[centre[first]], at.only(first))
            by_place = np.ascontiguousarray(kernel.between(distances_m(tree.data[circle[0]], at.place_m)).T)
            for one, cells in enumerate(groups(system)):
                for rows in (cells[part] for part in slices(len(cells), 4096)):
                    target = by_place[at.place[rows]] + kernel.nugget * (circle[0] == own[rows, None])
                    target *= fading[one]
                    yield rows, target @ inverse[one], target, values_db[one]
            return
        order = np.argsort(system, kind="stable")
        for rows in (order[part] for part in slices(len(at), 1024)):
            cells = first[system[rows[0]] : system[rows[-1]] + 1]
            stations, which = circle[centre[cells]], system[rows] - system[rows[0]]
            inverse, values_db, fading = self._systems(samples, stations, at.only(cells))
            apart_m = distances_m(samples.xy_m[stations[which]], at.place_m[at.place[rows], None])[..., 0]
            target = kernel.between(apart_m) + kernel.nugget * (stations[which] == own[rows, None])
            target *= fading[which]
            weight = target @ inverse[0] if len(cells) == 1 else np.matvec(inverse[which], target)
            yield rows, weight, target, values_db[which]

    def _systems(self, samples: Samples, stations: np.ndarray, at: Cells) -> tuple[np.ndarray, ...]:
        """For each cell's stations: their inverse covariance, their values, and how much of each is left."""
        channel = at.channel[:, None]
        level_db, lead = samples.series.nearest(stations, channel, at.slot[:, None])
        seen = np.isfinite(lead)
        age = (np.where(seen, lead, 0) / self.life_slots[channel]).astype(np.float32)
        xy_m = samples.xy_m[stations]
        together = self.kernel.between(distances_m(xy_m, xy_m)) * np.exp(-abs(age[..., None] - age[:, None]))
        inverse = np.linalg.inv(self.kernel.with_own(together, np.where(seen, 1, UNSEEN)))
        return inverse, seen * (level_db - samples.mean_db[stations, channel]), seen * np.exp(-abs(age))


def _memory(
    product: np.ndarray, paired: np.ndarray, channel: np.ndarray, sd_db: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each channel's life and the share of the variance that lasts, from products (lag, sample) of values."""
    total, count = (
        np.array([np.bincount(channel, row, len(sd_db)) for row in part]) for part in (product, paired)
    )
    curves = np.exp(-_LAGS / _LIVES[:, None])
    fitted, norm = curves @ total, curves**2 @ count + 1
    height = (fitted / norm).clip(0, 1)  # (life, channel)
    gain = 2 * height * fitted - height**2 * norm
    pooled = gain.mean(1, keepdims=True)
    best = (gain + pooled * 10 / max(pooled.max(), 10)).argmax(0)  # sparse channels follow the rest
    lasting = height[best, np.arange(len(sd_db))]
    return np.where(lasting > 0.2, _LIVES[best], _LIVES[0]), float(np.average(lasting, weights=sd_db**2))

"""Readings of unlike sensors on one plane, one clock, one frequency axis and one scale. Gaps stay gaps."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from bandcast import units
from bandcast.errors import BandcastError, warn
from bandcast.maps.arrays import distinct
from bandcast.maps.fusion import axes, sensors
from bandcast.maps.fusion.offsets import Offsets
from bandcast.maps.fusion.sensors import Sensors
from bandcast.maps.geography import Plane, span_m
from bandcast.maps.interface import Cells, Readings
from bandcast.maps.observations import Rows

_LEAST_SPAN_M = 0.05


@dataclass(frozen=True)
class Fusion:
    """What was learnt of the sensors. It turns tables into the readings and cells that models take."""

    plane: Plane
    sensors: Sensors
    offsets: Offsets
    freq_hz: np.ndarray
    width_hz: np.ndarray  # 0 for a spot frequency
    start_s: float
    step_s: float
    jitter_m: float  # how far a fixed sensor's position may wander
    has_names: bool  # whether the table named its sensors

    @classmethod
    def learn(cls, rows: Rows, where: str, calibrated: bool | Collection[str]) -> tuple[Self, Readings]:
        plane = Plane.around(rows.lat, rows.lon)
        spot_m = plane.metres(rows.lat, rows.lon)
        if span_m(spot_m) < _LEAST_SPAN_M:
            raise BandcastError(
                f"{where}: every reading is from one position ({rows.lat[0]:g}, {rows.lon[0]:g}), "
                "and a map needs at least two; for one site, use `forecast`."
            )
        jitter_m = sensors.jitter_m(spot_m)
        found, sensor = Sensors.of(sensors.named(rows, rows.name), spot_m, jitter_m)
        sensor, n = sensor[rows.spot], len(found.name)
        fusion = cls(
            plane,
            found,
            Offsets(np.zeros(n), np.full(n, ""), np.nan),
            *axes.common_channels(sensor, rows.freq_hz),
            float(rows.time_s.min()),
            axes.common_step_s(sensor, rows.freq_hz, rows.time_s),
            jitter_m,
            bool((rows.name != "").any()),
        )
        raw = fusion.readings(rows)
        offsets = Offsets.learn(raw, found.xy_m, jitter_m / 2, found.among(calibrated))
        level_db = raw.level_db - offsets.offset_db[raw.site]
        return replace(fusion, offsets=offsets), replace(raw, level_db=level_db)

    def readings(self, rows: Rows) -> Readings:
        spot_m = self.plane.metres(rows.lat, rows.lon)
        own, sensor = Sensors.of(sensors.named(rows, self._names(rows, spot_m)), spot_m, self.jitter_m)
        number = self.sensors.number(own.name)
        own = replace(own, fixed=own.fixed & ((number < 0) | self.sensors.fixed[number]))
        site = self._site(number, own.xy_m)
        site[self.sensors.fixed[number] & ~own.fixed] = -1
        place, first = distinct(np.where(own.fixed[sensor], -1 - sensor, np.arange(len(sensor))))
        fixed = own.fixed[sensor[first]]
        place_m = np.where(fixed[:, None], own.xy_m[sensor[first]], spot_m[first])

        time_s, channel, spot, level_db = self._on_channels(rows)
        offset_db = np.where(number < 0, 0, self.offsets.offset_db[number])
        for new in np.flatnonzero(number < 0) if np.isfinite(self.offsets.floor_db) else ():
            if (its := sensor[spot] == new).any():
                offset_db[new] = self.offsets.of_newcomer(level_db[its], channel[its])
        if (unknown := np.isnan(offset_db)).any():
            warn(f"The new sensor '{own.name[unknown][0]}' shows no noise floor, so it gets no offset.")
        level_db = level_db - np.nan_to_num(offset_db)[sensor[spot]]
        cells = time_s, self._slot(time_s), channel, place[spot], place_m, site[sensor[first]]
        return Readings(*cells, level_db, place_fixed=fixed)

    def cells(self, rows: Rows) -> tuple[Cells, np.ndarray, np.ndarray]:
        """A query's cells, the offset of the site that each names or NaN, and how far outside a channel."""
        spot_m = self.plane.metres(rows.lat, rows.lon)
        number = self.sensors.number(rows.name if self.has_names else self._names(rows, spot_m))
        channel, outside_hz = axes.nearest_channel(self.freq_hz, self.width_hz, rows.freq_hz)
        cells = Cells(
            rows.time_s, self._slot(rows.time_s), channel, rows.spot, spot_m, self._site(number, spot_m)
        )
        return cells, np.where(number < 0, np.nan, self.offsets.offset_db[number])[rows.spot], outside_hz

    @property
    def band(self) -> str:
        return " to ".join(map(units.format_hz, np.unique(self.freq_hz[[0, -1]])))

    def _on_channels(self, rows: Rows) -> tuple[np.ndarray, ...]:
        """Times (rising), channels, spots and levels. Finer bins give their mean power."""
        channel, outside_hz = axes.nearest_channel(self.freq_hz, self.width_hz, rows.freq_hz)
        if outside_hz.all():
            raise BandcastError(f"No reading lies on the frequencies that the model knows ({self.band}).")
        keep = np.flatnonzero(outside_hz == 0)
        keep = keep[np.argsort(rows.time_s[keep], kind="stable")]
        time_s, channel, spot = rows.time_s[keep], channel[keep], rows.spot[keep]
        if (rows.freq_hz[keep] == self.freq_hz[channel]).all():
            return time_s, channel, spot, rows.power_db[keep]
        cell, one = distinct(spot, time_s, channel)
        power = np.bincount(cell, 10 ** (rows.power_db[keep] / 10)) / np.bincount(cell)
        return time_s[one], channel[one], spot[one], 10 * np.log10(power)

    def _slot(self, time_s: np.ndarray) -> np.ndarray:
        return np.floor((time_s - self.start_s) / self.step_s + 0.499).astype(np.int64)

    def _names(self, rows: Rows, spot_m: np.ndarray) -> np.ndarray:
        """A row without a site belongs to the fixed sensor that stands at its position."""
        if not (self.sensors.fixed.any() and (rows.name == "").any()):
            return rows.name
        apart_m, nearest = KDTree(self.sensors.xy_m[self.sensors.fixed]).query(spot_m)
        there = (rows.name == "") & (apart_m < _LEAST_SPAN_M)
        return np.where(there, self.sensors.name[self.sensors.fixed].astype(object)[nearest], rows.name)

    def _site(self, number: np.ndarray, xy_m: np.ndarray) -> np.ndarray:
        """A fixed sensor that now stands elsewhere keeps its offset, but is a new sensor otherwise."""
        moved = np.hypot(*(xy_m - self.sensors.xy_m[number]).T) > self.jitter_m
        return np.where(self.sensors.fixed[number] & moved, -1, number)

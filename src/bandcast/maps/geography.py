"""Latitude and longitude as metres east and north of a centre."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from pyproj import Proj

from bandcast.errors import BandcastError

MOST_M = 2e6  # from the centre; distances on the plane are then within 2% of the true ones


@dataclass(frozen=True)
class Plane:
    """An azimuthal equidistant projection, which works at the poles and across the date line."""

    lat: float
    lon: float

    @classmethod
    def around(cls, lat: np.ndarray, lon: np.ndarray) -> Self:
        """Centred on the median, so that a stray position shows as one."""
        plane = cls(float(np.median(lat)), float(np.median(unwrapped(lon))))
        far_m = np.hypot(*plane.metres(lat, lon).T)
        if far_m[worst := far_m.argmax()] > MOST_M:
            raise BandcastError(
                f"The position {lat[worst]:g}, {lon[worst]:g} lies {far_m[worst] / 1e3:,.0f} km from the "
                f"others, and a map reaches {MOST_M / 1e3:,.0f} km; are latitude and longitude swapped?"
            )
        return plane

    def metres(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """(position, 2)"""
        return np.column_stack(_projection(self.lat, self.lon)(list(lon), list(lat)))

    def degrees(self, xy_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Latitudes and longitudes."""
        lon, lat = _projection(self.lat, self.lon)(list(xy_m[:, 0]), list(xy_m[:, 1]), inverse=True)
        return np.round(lat, 8), np.round(lon, 8)


def unwrapped(lon: np.ndarray) -> np.ndarray:
    """Longitudes without a jump at the date line: 179 and -179 become 179 and 181."""
    return np.where(lon < 0, lon + 360, lon) if np.ptp(lon) > 180 else lon


def wrapped(lon: np.ndarray) -> np.ndarray:
    """Longitudes from -180 to 180."""
    return lon - 360 * np.round(lon / 360)


def span_m(xy_m: np.ndarray) -> float:
    """The diagonal of the box around the positions."""
    return float(np.hypot(*np.ptp(xy_m, axis=0)))


@cache
def _projection(lat: float, lon: float) -> Proj:
    return Proj(proj="aeqd", lat_0=lat, lon_0=lon, ellps="WGS84")

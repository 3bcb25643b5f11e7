"""Which sensor took each reading, and whether it stays in one place."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bandcast.errors import BandcastError
from bandcast.maps.arrays import distinct
from bandcast.maps.geography import span_m
from bandcast.maps.observations import Rows

JITTER_M = 30.0  # how far the GPS of a sensor that stands still may wander
MOVING = "moving"  # the name of the one sensor of a drive test that names none
_LEAST_VISITS = 3


@dataclass(frozen=True)
class Sensors:
    name: np.ndarray  # (sensor,), sorted
    xy_m: np.ndarray  # (sensor, 2): the median position
    fixed: np.ndarray  # (sensor,)

    @classmethod
    def of(cls, name: np.ndarray, xy_m: np.ndarray, jitter_m: float) -> tuple[Self, np.ndarray]:
        """From the name and the position of each spot. Also returns each spot's sensor."""
        sensor, names = pd.factorize(name, sort=True)
        centre_m = pd.DataFrame(xy_m).groupby(sensor).median().to_numpy()
        off_m = pd.Series(np.hypot(*(xy_m - centre_m[sensor]).T)).groupby(sensor).quantile(0.95, "higher")
        return cls(np.array(names, str), centre_m, off_m.to_numpy() <= jitter_m), sensor

    def number(self, name: np.ndarray) -> np.ndarray:
        """-1 for a name that is not here."""
        return pd.Index(self.name, dtype=object).get_indexer(pd.Index(name, dtype=object))

    def among(self, names: bool | Collection[str]) -> np.ndarray:
        """(sensor,): whether each is named. True names them all."""
        if not isinstance(names, Collection):
            return np.full(len(self.name), bool(names))
        listed = [names] if isinstance(names, str) else [*map(str, names)]
        if unknown := sorted(set(listed) - set(self.name)):
            raise BandcastError(f"There is no sensor '{unknown[0]}' among the observations.")
        return np.isin(self.name, listed)


def jitter_m(xy_m: np.ndarray) -> float:
    """Small against the map too, or a walk through a room would pass for standing still."""
    return min(JITTER_M, span_m(xy_m) / 50)


def named(rows: Rows, name: np.ndarray) -> np.ndarray:
    """The spots' names with the blanks filled in.

    Positions that report again and again are a sensor each. Otherwise, one sensor was carried around.
    """
    blank = name == ""
    if not blank.any():
        return name
    visits = np.bincount(rows.spot[distinct(rows.spot, rows.time_s)[1]])[blank]
    name = name.copy()
    if visits[visits >= _LEAST_VISITS].sum() >= 0.95 * visits.sum() and _side_by_side(rows, blank):
        name[blank] = [f"{lat}, {lon}" for lat, lon in zip(rows.lat[blank], rows.lon[blank], strict=True)]
    else:
        name[blank] = MOVING
    return name


def _side_by_side(rows: Rows, blank: np.ndarray) -> bool:
    """Whether the spots report in the same period, and not one after the other."""
    times_s = pd.Series(rows.time_s).groupby(rows.spot).agg(["min", "max"])[blank]
    return (times_s["max"] - times_s["min"]).sum() > times_s["max"].max() - times_s["min"].min()

"""Points, lines, planes and volumes: the axes as people name them, and the answers as xarray."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import units
from bandcast.errors import BandcastError, check_count
from bandcast.maps import geography, observations
from bandcast.maps.fusion import axes
from bandcast.maps.fusion.fuse import Fusion
from bandcast.maps.interface import Readings
from bandcast.maps.observations import Rows

CELLS = 100
MOST_CELLS = 50_000_000
_PIECE = 2_000_000
_MARGIN = 0.05
_LAYERS = "power_db", "sd_db", "p_busy"


@dataclass(frozen=True)
class Grid:
    """An axis of no dimensions is fixed."""

    time_s: np.ndarray
    freq_hz: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    channel: np.ndarray  # like freq_hz

    @classmethod
    def of(
        cls, fusion: Fusion, known: Readings, time: Any, freq_hz: Any, lat: Any, lon: Any, cells: int
    ) -> Self:
        check_count("cells", cells, least=2)
        heard_lat, heard_lon = fusion.plane.degrees(known.place_m)
        heard_lon = geography.unwrapped(heard_lon)
        # Sensors along one street still get an area.
        least = 0.1 * max(np.ptp(heard_lat), np.ptp(heard_lon), 1e-5)
        own_hz = _frequencies_hz(freq_hz, fusion)
        grid = cls(
            _times_s(time, known.time_s[-1], fusion.step_s),
            own_hz,
            _degrees("lat", lat, heard_lat, least, cells),
            _degrees("lon", lon, heard_lon, least, cells),
            axes.nearest_channel(fusion.freq_hz, fusion.width_hz, own_hz.ravel())[0].reshape(own_hz.shape),
        )
        for name, axis in grid.axes.items():
            if axis.ndim > 1 or not axis.size or not np.isfinite(axis).all():
                raise BandcastError(f"The {name} to map must be one value or a list of them.")
        if (n := np.prod([axis.size for axis in grid.axes.values()], dtype=float)) > MOST_CELLS:
            raise BandcastError(f"{n:,.0f} cells are more than the {MOST_CELLS:,} of one query; fix an axis.")
        return grid

    @property
    def axes(self) -> dict[str, np.ndarray]:
        return {"time": self.time_s, "freq": self.freq_hz, "lat": self.lat, "lon": self.lon}

    def pieces(self) -> Iterator[Rows]:
        """The cells in order, few enough at a time to bound the memory."""
        time_s, freq_hz = self.time_s.ravel(), self.freq_hz.ravel()
        lat, lon = (axis.ravel() for axis in np.meshgrid(self.lat, self.lon, indexing="ij"))
        shape = len(time_s), len(freq_hz), len(lat)
        for start in range(0, n := int(np.prod(shape)), _PIECE):
            tick, channel, spot = np.unravel_index(np.arange(start, min(start + _PIECE, n)), shape)
            yield Rows(
                time_s[tick],
                freq_hz[channel],
                np.zeros(len(spot)),
                spot,
                lat,
                lon,
                np.full(len(lat), "", object),
            )

    def dataset(
        self, answers: Sequence[tuple[np.ndarray, ...]], threshold_db: np.ndarray, attrs: dict
    ) -> xr.Dataset:
        free = {name: axis.size for name, axis in self.axes.items() if axis.ndim}
        layers = {
            name: (list(free), np.concatenate(parts, dtype=np.float32).reshape(list(free.values())))
            for name, parts in zip(_LAYERS, zip(*answers, strict=True), strict=True)
        }
        time = np.round(self.time_s * 1e6).astype("M8[us]").astype("M8[ns]")
        result = xr.Dataset(layers, self.axes | {"time": time}, attrs)
        result["threshold_db"] = result["freq"].dims, threshold_db
        for name, unit in {"freq": "Hz", "lat": "degrees_north", "lon": "degrees_east"}.items():
            result[name].attrs["units"] = unit
        return result


def zoned(time: str | None, timezone: str | None) -> str | None:
    """A typed time or range, with bare dates put on the clock of the zone."""

    def one(typed: str) -> str:
        if not typed.strip()[:1].isdigit():
            return typed
        observations.stamps([typed.strip()])  # refuses what is no date
        if (stamp := pd.Timestamp(typed)).tz:
            return typed
        return stamp.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward").isoformat()

    return "..".join(map(one, time.split(".."))) if time and timezone else time


def _times_s(given: Any, last_s: float, step_s: float) -> np.ndarray:
    def one_s(value: Any) -> float:
        if isinstance(value, str) and (typed := value.strip().lower())[:1] in ("+", "-"):
            return last_s + float(f"{typed[0]}1") * units.parse_s(typed[1:])
        return last_s if value is None or value == "now" else observations.seconds([value])[0]

    if isinstance(given, str) and ".." in given:
        start_s, stop_s = map(one_s, given.split("..", 1))
        if not 0 <= (steps := (stop_s - start_s) / step_s) < MOST_CELLS:
            raise BandcastError(f"The times {given} must run forwards, over at most {MOST_CELLS:,} slots.")
        return start_s + step_s * np.arange(int(steps + 1e-3) + 1)
    if np.ndim(given) and np.asarray(given).dtype.kind == "M":
        return observations.seconds(np.asarray(given))
    return np.array([*map(one_s, given)] if np.ndim(given) else one_s(given))


def _frequencies_hz(given: Any, fusion: Fusion) -> np.ndarray:
    if given is None:
        return fusion.freq_hz if len(fusion.freq_hz) > 1 else fusion.freq_hz.reshape(())
    if isinstance(given, str) and (":" in given or ".." in given):
        low_hz, high_hz = units.parse_range_hz(given)
        if not (inside := (low_hz <= fusion.freq_hz) & (fusion.freq_hz <= high_hz)).any():
            raise BandcastError(f"No channel lies in {given}; the sensors cover {fusion.band}.")
        return fusion.freq_hz[inside]
    return np.array([*map(units.parse_hz, given)] if np.ndim(given) else units.parse_hz(given))


def _degrees(key: str, given: Any, heard: np.ndarray, least: float, cells: int) -> np.ndarray:
    word, low, high = observations.RANGES[key]
    margin = max(_MARGIN * np.ptp(heard), (least - np.ptp(heard)) / 2)
    start, stop = np.round([heard.min() - margin, heard.max() + margin], 8)
    if key == "lat":
        start, stop = max(start, low), min(stop, high)
    if given is None:
        return np.linspace(start, stop, cells).round(8)
    ranged = isinstance(given, str) and given.count(":") == 1
    try:
        values = np.array(given.split(":") if ranged else given, float)
    except (TypeError, ValueError):
        raise BandcastError(f"'{given}' is not a {word}; write it like 48.137 or 48.1:48.2.") from None
    # An axis across the date line runs on past 180, and may be asked for again.
    if (outside := (values < min(low, start)) | (values > max(high, stop))).any():
        raise BandcastError(f"The {word} {values[outside][0]:g} is not between {low} and {high} degrees.")
    if not ranged:
        return values
    first, last = geography.unwrapped(values)
    return np.linspace(first, last, cells)

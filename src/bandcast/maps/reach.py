"""What no model can know: cells far outside the area, the band or the period that was measured."""

from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from bandcast import units
from bandcast.errors import BandcastError, warn
from bandcast.maps.fusion.fuse import Fusion
from bandcast.maps.geography import span_m
from bandcast.maps.interface import Cells, Readings
from bandcast.maps.observations import Rows

UNKNOWN_DB = 15.0  # how far levels may differ from anything that was measured, far from it
_NEAR, _FAR = 0.3, 2.0  # spans of the map: where doubt begins, and where a model's trend is given up
_LEAST_WATCHED_S = 3600.0
_AGEING = 0.1  # a rule of thumb: ten times as far ahead as the band was watched adds 3 dB


class Reach(NamedTuple):
    """Arrays over cells, each from 0 to 1."""

    doubt: np.ndarray  # the share of `UNKNOWN_DB` that is added to the standard deviation
    lost: np.ndarray  # how much of the model's level gives way to the channel's mean

    @classmethod
    def of(
        cls, fusion: Fusion, known: Readings, asked: Rows, at: Cells, outside_hz: np.ndarray, horizon: int
    ) -> Self:
        """Refuses what can only be a slip, and warns of what is a guess."""
        heard_m = known.place_m[np.bincount(known.place, minlength=len(known.place_m)) > 0]
        heard, across_m = KDTree(heard_m), max(span_m(fusion.sensors.xy_m), span_m(heard_m), 1)
        spans = heard.query(at.place_m)[0] / across_m
        if spans[worst := spans.argmax()] > _FAR:
            lat, lon = asked.lat[[worst]], asked.lon[[worst]]
            near = abs(lon[0]) <= 90 and heard.query(fusion.plane.metres(lon, lat))[0][0] < _NEAR * across_m
            _report_position(lat[0], lon[0], spans[worst] * across_m, swapped_is_near=near)
        if outside_hz.any():
            _report_frequency(asked.freq_hz[outside_hz.argmax()], fusion)
        width_hz = np.maximum(fusion.width_hz, 1e-3 * fusion.freq_hz)[at.channel]
        in_frequency = np.where(outside_hz > 0, 0.5 + outside_hz / width_hz, 0)
        first_s, last_s = min(fusion.start_s, known.time_s[0]), known.time_s[-1]
        watched_s = max(last_s - first_s, horizon * fusion.step_s, _LEAST_WATCHED_S)
        periods = np.maximum(at.time_s - last_s, first_s - at.time_s) / watched_s
        remote = (spans - _NEAR).clip(0)[at.place] + in_frequency + _AGEING * np.log(periods.clip(1))
        return cls(-np.expm1(-remote), -np.expm1(-(spans - _FAR).clip(0))[at.place])


def _report_position(lat: float, lon: float, away_m: float, swapped_is_near: bool) -> None:
    away = f"{away_m / 1e3:,.0f} km" if away_m >= 1e4 else f"{away_m:,.0f} m"
    where = f"The position {lat:g}, {lon:g} lies {away} from the nearest reading"
    if swapped_is_near:
        raise BandcastError(f"{where}; are latitude and longitude swapped?")
    warn(f"{where}, so the answer there is a guess.")


def _report_frequency(freq_hz: float, fusion: Fusion) -> None:
    measured, covered = f"No sensor measured {units.format_hz(freq_hz)}", f"the sensors cover {fusion.band}"
    low_hz, high_hz = fusion.freq_hz[[0, -1]]
    # A wide band, such as 10 kHz to 30 MHz, holds a thousand times a frequency that is just below it.
    for prefix, factor in {"k": 1e3, "M": 1e6, "G": 1e9}.items() if freq_hz < low_hz / 100 else ():
        if 0.99 * low_hz <= freq_hz * factor <= 1.01 * high_hz:
            raise BandcastError(f"{measured}, and {covered}; did you mean {freq_hz:.10g}{prefix}?")
    warn(f"{measured}, so the answer there is a guess from the nearest channel; {covered}.")

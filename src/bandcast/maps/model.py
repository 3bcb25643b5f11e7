"""Fit a map to observations, ask it about any time, frequency and position, save it and load it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special
from scipy.spatial import KDTree

from bandcast import files, progress, registry, units
from bandcast.errors import BandcastError, check_count, check_pfa, warn
from bandcast.forecast.horizon import in_slots
from bandcast.learn import saving, settings
from bandcast.learn.threads import one_blas_thread
from bandcast.maps import grids
from bandcast.maps.fusion import floors
from bandcast.maps.fusion.fuse import Fusion
from bandcast.maps.fusion.offsets import BY_FLOOR, BY_POSITION
from bandcast.maps.geography import span_m
from bandcast.maps.interface import Cells, Estimate, Mapper, Readings, Training
from bandcast.maps.observations import Rows

_UNKNOWN_DB = 15.0  # how far levels may differ from anything that was measured, far from it
_LEAST_WATCHED_S = 3600.0
_AGEING = 0.1  # a rule of thumb: ten times as far ahead as the band was watched adds 3 dB
_HEADER = "name", "horizon", "seed", "unit", "settings"


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted map. Levels are on the common scale, or on that of the `site` that a query names."""

    name: str
    horizon: int  # in slots
    seed: int
    unit: str
    threshold_db: np.ndarray = field(repr=False)  # (channel,)
    fusion: Fusion = field(repr=False)
    mapper: Mapper = field(repr=False)
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def freq_hz(self) -> np.ndarray:
        return self.fusion.freq_hz

    @property
    def step_s(self) -> float:
        return self.fusion.step_s

    @property
    def sensors(self) -> pd.DataFrame:
        """site, lat, lon, moving, offset_db (NaN where the data do not tell it) and offset_from."""
        found, offsets = self.fusion.sensors, self.fusion.offsets
        lat, lon = self.fusion.plane.degrees(found.xy_m)
        offset_db = np.where(offsets.basis == "", np.nan, offsets.offset_db)
        columns = {"lat": lat, "lon": lon, "moving": ~found.fixed, "offset_db": offset_db}
        return pd.DataFrame({"site": found.name, **columns, "offset_from": offsets.basis})

    @property
    def caution(self) -> str | None:
        """What the data did not tell of the receivers' offsets."""
        basis, names = self.fusion.offsets.basis, self.fusion.sensors.name
        if len(names) < 2 or not (unknown := names[basis == ""]).size:
            return None
        listed = ", ".join(unknown[:3]) + (", ..." if len(unknown) > 3 else "")
        return (
            f"The offsets of {len(unknown):,} of {len(names):,} receivers ({listed}) cannot be learnt, "
            f"for lack of a clear {BY_FLOOR} or a {BY_POSITION}; their levels are taken as they are."
        )

    def predict(self, observations: pd.DataFrame, at: pd.DataFrame) -> pd.DataFrame:
        """`at` with power_db, sd_db and p_busy. The observations may be newer than those fitted on."""
        mean_db, sd_db, p_busy = self.estimate(
            self.fusion.readings(Rows.observed(observations)), Rows.asked(at)
        )
        return at.assign(power_db=mean_db, sd_db=sd_db, p_busy=p_busy)

    def query(
        self,
        observations: pd.DataFrame,
        *,
        time: Any = None,
        freq_hz: Any = None,
        lat: Any = None,
        lon: Any = None,
        cells: int = grids.CELLS,
    ) -> xr.Dataset:
        """A point, line, plane or volume: one value fixes an axis, and several make it a dimension.

        `time` takes dates, and times from the last reading such as "+10min"; "START..STOP" is every slot
        between two. It defaults to the last reading. `freq_hz` takes a range such as "868M:869M" too, and
        defaults to all channels. `lat` and `lon` default to `cells` steps across the sensors' area.
        """
        known = self.fusion.readings(Rows.observed(observations))
        grid = grids.Grid.of(self.fusion, known, time, freq_hz, lat, lon, cells)
        threshold_db = self.threshold_db[grid.channel]
        attrs = {"model": self.name, "unit": self.unit, "step_s": self.step_s}
        return grid.dataset([self.estimate(known, rows) for rows in grid.pieces()], threshold_db, attrs)

    def estimate(self, known: Readings, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, the standard deviation and the chance of being busy."""
        at, offset_db, outside_hz = self.fusion.cells(rows)
        if not len(at):
            return np.zeros(0), np.zeros(0), np.zeros(0)
        with progress.task("Mapping"), one_blas_thread():
            mean_db, sd_db, p_busy = Estimate(*self.mapper.predict(known, at))
        threshold_db = self.threshold_db[at.channel]
        p_busy = special.ndtr((mean_db - threshold_db) / sd_db) if p_busy is None else p_busy
        if outside_hz.any():
            warn(
                f"No sensor measured {units.format_hz(rows.freq_hz[outside_hz.argmax()])}, so the answer "
                f"there is a guess from the nearest channel; the sensors cover {self.fusion.band}."
            )
        doubt = self._doubt(known, at, outside_hz)
        sd_db = np.hypot(sd_db, _UNKNOWN_DB * doubt)
        p_busy = p_busy + doubt * (special.ndtr((mean_db - threshold_db) / sd_db) - p_busy)
        # The error of the scale moves the threshold too, so it leaves the chance of being busy alone.
        sd_db = np.hypot(sd_db, self.fusion.offsets.scale_sd_db * np.isnan(offset_db))
        return mean_db + np.nan_to_num(offset_db), sd_db, p_busy.clip(0, 1)

    def _doubt(self, known: Readings, at: Cells, outside_hz: np.ndarray) -> np.ndarray:
        """(cell,), 0 to 1. No family can know what lies far outside the area, the band or the period."""
        heard_m = known.place_m[np.bincount(known.place, minlength=len(known.place_m)) > 0]
        reach_m = max(span_m(self.fusion.sensors.xy_m), span_m(heard_m), 1)
        in_space = (KDTree(heard_m).query(at.place_m)[0] / reach_m - 0.3).clip(0)[at.place]
        width_hz = np.maximum(self.fusion.width_hz, 1e-3 * self.freq_hz)[at.channel]
        in_frequency = np.where(outside_hz > 0, 0.5 + outside_hz / width_hz, 0)
        first_s, last_s = min(self.fusion.start_s, known.time_s[0]), known.time_s[-1]
        watched_s = max(last_s - first_s, self.horizon * self.step_s, _LEAST_WATCHED_S)
        periods = np.maximum(at.time_s - last_s, first_s - at.time_s) / watched_s
        return -np.expm1(-(in_space + in_frequency + _AGEING * np.log(periods.clip(1))))

    def refitted(self, readings: Readings) -> Mapper:
        """The same family, with the same settings, fitted to other readings."""
        training = Training(readings, self.freq_hz, self.threshold_db, self.step_s, self.horizon, self.seed)
        return type(self.mapper).fit(training, **self.settings)

    def save(self, path: files.PathLike) -> None:
        arrays = {"threshold_db": self.threshold_db, **saving.arrays_of(self.name, "fusion", self.fusion)}
        arrays |= saving.arrays_of(self.name, "mapper", self.mapper)
        saving.save(path, "maps", {key: getattr(self, key) for key in _HEADER}, arrays)


def fit(
    observations: pd.DataFrame,
    model: str = "auto",
    horizon: int | str = 0,
    threshold_db: ArrayLike | None = None,
    seed: int = 0,
    *,
    pfa: float = 1e-3,
    calibrated: bool | Collection[str] | None = None,
    **given: float | str,
) -> Model:
    """Fit the named model to a table of time, lat, lon, freq_hz, power_db and optionally site.

    `horizon` is how far past the last reading it will be asked about: slots, or a time such as "2h".
    Busy means above `threshold_db`, one level or one for each channel; without it, the threshold is set
    from the noise for the false-alarm rate `pfa`. Receivers that are `calibrated` (all, or the sites listed)
    get no offsets and set the scale; by default `read` tells. Further keywords are the model's own settings.
    """
    name = registry.check(model, kind="maps")
    family = registry.get(name, kind="maps")
    values = settings.shared_out({name: getattr(family, "SETTINGS", {})}, given)[name]
    check_count("seed", seed, least=0)
    check_pfa(pfa)
    with progress.task(f"Fitting {name}"), one_blas_thread():
        rows, attrs = Rows.observed(observations).once(), observations.attrs
        if calibrated is None:  # the table may have lost sites since it was read
            listed = attrs.get("calibrated", False)
            calibrated = set(listed) & set(rows.name) if isinstance(listed, list) else listed
        fusion, readings = Fusion.learn(rows, attrs.get("source", "The observations"), calibrated)
        slots = 0 if horizon in (0, "0") else in_slots(horizon, fusion.step_s)
        levels_db = floors.threshold_db(readings, fusion.freq_hz, pfa, threshold_db)
        mapper = family.fit(
            Training(readings, fusion.freq_hz, levels_db, fusion.step_s, slots, int(seed)), **values
        )
    fitted = Model(name, slots, int(seed), str(attrs.get("unit", "dB")), levels_db, fusion, mapper, values)
    if fitted.caution and fusion.has_names:
        warn(fitted.caution)
    return fitted


def load(path: files.PathLike) -> Model:
    """A model that `Model.save` wrote."""
    header, arrays = saving.load(path, "maps")
    try:
        mapper = saving.rebuilt(registry.get(header["name"], kind="maps"), arrays, "mapper")
        fusion = saving.rebuilt(Fusion, arrays, "fusion")
        return Model(
            **{key: header[key] for key in _HEADER if key in header},
            threshold_db=arrays["threshold_db"],
            fusion=fusion,
            mapper=mapper,
        )
    except BandcastError as error:
        raise BandcastError(f"{path}: its model '{header['name']}' is not registered here.") from error
    except (KeyError, TypeError) as error:
        raise BandcastError(f"{path}: this saved model is incomplete.") from error

"""Fit a map to observations, ask it about any time, frequency and position, save it and load it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from bandcast import files, progress
from bandcast.errors import check_count, check_pfa, warn
from bandcast.forecast.horizon import in_slots
from bandcast.learn import saving
from bandcast.learn.family import Family, blamed, shared_out
from bandcast.learn.threads import one_blas_thread
from bandcast.maps import grids, reach, wording
from bandcast.maps.arrays import means
from bandcast.maps.fusion import thresholds
from bandcast.maps.fusion.fuse import Fusion
from bandcast.maps.fusion.offsets import BY_FLOOR, BY_POSITION
from bandcast.maps.interface import Estimate, Mapper, Readings, Training
from bandcast.maps.observations import Rows
from bandcast.maps.revisits import Revisits

_HEADER = "name", "horizon", "seed", "unit", "settings"


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted map, from `bandcast.maps.fit` or `bandcast.load`. `query` and `predict` ask it.

    Levels are in `unit`, on the receivers' common scale, or on that of the `site` that a query names.
    """

    name: str
    horizon: int  # in slots
    seed: int
    unit: str
    threshold_db: np.ndarray = field(repr=False)  # (channel,)
    fusion: Fusion = field(repr=False)
    mapper: Mapper = field(repr=False)
    settings: dict[str, Any] = field(default_factory=dict)
    revisits: Revisits | None = field(default=None, repr=False)

    @property
    def freq_hz(self) -> np.ndarray:
        """The centres of the channels, rising."""
        return self.fusion.freq_hz

    @property
    def step_s(self) -> float:
        """The length of a slot."""
        return self.fusion.step_s

    @property
    def sensors(self) -> pd.DataFrame:
        """A row for each sensor: site, lat, lon, moving, offset_db (NaN if unknown) and offset_from."""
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
        """Answer the rows of a table.

        Args:
            observations: The readings to infer from, as for `fit`. They may be newer than those fitted on.
            at: The columns time, lat, lon, freq_hz and optionally site.

        Returns:
            `at` with the level power_db, its standard deviation sd_db, and the chance p_busy.
        """
        mean_db, sd_db, p_busy = self._estimate(self.readings(observations), Rows.asked(at))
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
        """Map a point, line, plane or volume: one value fixes an axis, and several make it a dimension.

        Args:
            observations: The readings to infer from, as for `fit`. They may be newer than those fitted on.
            time: Dates, times from the last reading such as "+10min", or "START..STOP" for every slot
                between two. The default is the last reading.
            freq_hz: Frequencies, or a range such as "868M:869M". The default is every channel.
            lat: Degrees north, or "LOW:HIGH". The default spans the sensors' area.
            lon: Degrees east, likewise.
            cells: The number of steps along a range of `lat` or `lon`.

        Returns:
            The level power_db, its standard deviation sd_db, the chance p_busy, and threshold_db.
        """
        known = self.readings(observations)
        grid = grids.Grid.of(self.fusion, known, time, freq_hz, lat, lon, cells)
        if (grid.time_s != known.time_s[-1]).any() and not known.place_fixed.any():
            warn(wording.TIMELESS)
        attrs = {"model": self.name, "unit": self.unit, "step_s": self.step_s}
        answers = [self._estimate(known, rows) for rows in grid.pieces()]
        return grid.dataset(answers, self.threshold_db[grid.channel], attrs)

    def readings(self, observations: pd.DataFrame) -> Readings:
        """The observations as a family of models is given them: on the map's plane, clock and scale."""
        return self.fusion.readings(Rows.observed(observations))

    def _estimate(self, known: Readings, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, the standard deviation and the chance of being busy."""
        at, offset_db, outside_hz = self.fusion.cells(rows)
        if not len(at):
            return np.zeros(0), np.zeros(0), np.zeros(0)
        doubt, lost = reach.Reach.of(self.fusion, known, rows, at, outside_hz, self.horizon)
        with progress.task("Mapping"), one_blas_thread(), blamed(self.name, self.mapper, "predict"):
            mean_db, sd_db, p_busy = Estimate(*self.mapper.predict(known, at))
        threshold_db = self.threshold_db[at.channel]
        p_busy = special.ndtr((mean_db - threshold_db) / sd_db) if p_busy is None else p_busy
        if self.revisits and not known.place_fixed.any():
            sd_db, p_busy = self.revisits.limited(sd_db, p_busy, at.channel)
        if lost.any():
            usual_db = means((known.channel,), known.level_db, self.freq_hz.shape)[at.channel]
            mean_db = mean_db + lost * np.nan_to_num(usual_db - mean_db)
        sd_db = np.hypot(sd_db, reach.UNKNOWN_DB * doubt)
        p_busy = p_busy + doubt * (special.ndtr((mean_db - threshold_db) / sd_db) - p_busy)
        # The error of the scale moves the threshold too, so it leaves the chance of being busy alone.
        sd_db = np.hypot(sd_db, self.fusion.offsets.scale_sd_db * np.isnan(offset_db))
        return mean_db + np.nan_to_num(offset_db), sd_db, p_busy.clip(0, 1)

    def save(self, path: files.PathLike) -> None:
        """Write the map to `path`, for `bandcast.load`. The file holds the sensors' positions."""
        arrays = {"threshold_db": self.threshold_db, **saving.arrays_of(self.name, "fusion", self.fusion)}
        arrays |= saving.arrays_of(self.name, "mapper", self.mapper)
        arrays |= saving.arrays_of(self.name, "revisits", self.revisits) if self.revisits else {}
        saving.save(path, "maps", {key: getattr(self, key) for key in _HEADER}, arrays)


def fit(
    observations: pd.DataFrame,
    model: Any = "auto",
    horizon: int | str = 0,
    threshold_db: ArrayLike | None = None,
    seed: int = 0,
    *,
    pfa: float = 1e-3,
    calibrated: bool | Collection[str] | None = None,
    **given: float | str,
) -> Model:
    """Fit a map to the readings of several sensors, or of one that moved.

    Args:
        observations: The columns time, lat, lon, freq_hz, power_db and optionally site, as from `read`.
        model: "auto", "kriging", "idw", "sources", "mlp", "lstm-3d", "lstm-3d-cnn", or a model of your own.
        horizon: How far past the last reading the map will be asked about: slots, or a time such as "2h".
        threshold_db: Busy means above this level, or one for each channel. By default the noise sets it.
        seed: For everything random.
        pfa: The false-alarm rate of a threshold that the noise sets.
        calibrated: True, or the sites, whose receivers get no offsets and set the scale. By default
            the site list tells.
        **given: The model's own settings, such as `power=3` for "idw".

    Returns:
        The fitted map.
    """
    family = Family.of(model, "maps")
    name, values = family.name, shared_out([family.name], given, "maps")[family.name]
    check_count("seed", seed, least=0)
    check_pfa(pfa)
    with progress.task(f"Fitting {name}"), one_blas_thread():
        rows, attrs = Rows.observed(observations).once(), observations.attrs
        if calibrated is None:  # the table may have lost sites since it was read
            listed = attrs.get("calibrated", False)
            calibrated = set(listed) & set(rows.name) if isinstance(listed, list) else listed
        fusion, readings = Fusion.learn(rows, attrs.get("source", "The observations"), calibrated)
        slots = 0 if horizon in (0, "0") else in_slots(horizon, fusion.step_s)
        levels_db = thresholds.threshold_db(readings, fusion.freq_hz, pfa, threshold_db)
        mapper = family.fit(
            Training(readings, fusion.freq_hz, levels_db, fusion.step_s, slots, int(seed)), **values
        )
    unit, revisits = str(attrs.get("unit", "dB")), Revisits.of(readings, levels_db)
    fitted = Model(name, slots, int(seed), unit, levels_db, fusion, mapper, values, revisits)
    if fitted.caution and fusion.has_names:
        warn(fitted.caution)
    return fitted


def load(path: files.PathLike) -> Model:
    """A model that `Model.save` wrote."""
    with saving.opened(path, "maps") as saved:
        return Model(
            **{key: saved.header[key] for key in _HEADER if key in saved.header},
            threshold_db=saved.arrays["threshold_db"],
            fusion=saving.rebuilt(Fusion, saved.arrays, "fusion"),
            mapper=saved.model("mapper"),
            revisits=saving.rebuilt(Revisits, saved.arrays, "revisits")
            if "revisits.p_on" in saved.arrays
            else None,
        )

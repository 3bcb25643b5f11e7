"""One log, measured in ranges of frequency that another log may have named."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import channels, spectrum, units
from bandcast.detect.activity import durations
from bandcast.detect.activity.busy import excess_db
from bandcast.detect.activity.intervals import busy_share
from bandcast.detect.noise.floor import NoiseFloor, noise_floor
from bandcast.detect.receiver import floor_jumps
from bandcast.detect.signals.listing import signals

_LEAST_SPELLS = 3  # of a signal that comes and goes, before its level says anything
_WIDTH_DB = 10.0


class Look(NamedTuple):
    """One range of frequencies in one log."""

    sweeps: np.ndarray  # those that observed it
    strongest_db: np.ndarray
    floor_db: float
    spread_db: float
    on: np.ndarray
    duty: float
    low: float
    high: float

    @property
    def level_db(self) -> float:
        return float(np.median(self.strongest_db[self.on])) if self.on.any() else np.nan

    @property
    def spells(self) -> int:
        return len(floor_jumps.runs(self.on))

    @property
    def variance_db2(self) -> float:
        """Of `level_db`. Each spell may come from another place, so it counts once."""
        if self.duty < 0.5 and self.spells < _LEAST_SPELLS:
            return np.inf
        if self.duty > 0.9:
            return self.spread_db**2 / self.on.sum() + float(np.var(self.strongest_db[self.on])) / 4
        return 1.6 * float(np.var(self.strongest_db[self.on])) / max(self.spells - 1, 1)


@dataclass(frozen=True)
class Heard:
    log: xr.DataArray
    noise: NoiseFloor
    signals: pd.DataFrame
    power_db: np.ndarray
    excess_db: np.ndarray
    span_s: np.ndarray

    @classmethod
    def of(cls, log: xr.DataArray, band_hz: units.Range | None, **detector: Any) -> Self:
        log = spectrum.check_observed(log)
        noise = noise_floor(log)
        found = signals(log, band_hz=band_hz, noise=noise, **detector)
        over_db = excess_db(log, noise=noise, **detector).to_numpy()
        span_s, _ = durations.spans_s(spectrum.elapsed_s(log))
        return cls(log, noise, found, spectrum.levels_db(log), over_db, span_s)

    def looks(self, freq_hz: np.ndarray, width_hz: np.ndarray) -> list[Look | None]:
        """At the rising ranges; None where nobody listened."""
        found = channels.at(self.log["freq"], freq_hz, width_hz, spare_hz=width_hz / 4)
        found = found[found.cover(np.isfinite(self.noise.level_db))]
        looks: list[Look | None] = [None] * len(freq_hz)
        if not len(found):
            return looks
        n_seen = found.reduce(np.add, np.isfinite(self.excess_db).astype(np.int32))
        on = found.reduce(np.add, (self.excess_db > 0).astype(np.int32)) >= np.maximum(0.3 * n_seen, 1)
        shares = busy_share(np.where(n_seen > 0, on, np.nan), self.span_s).to_numpy()
        strongest_db, floor_db = (found.reduce(np.fmax, db) for db in (self.power_db, self.noise.level_db))
        for i, place in enumerate(np.searchsorted(freq_hz, found.freq_hz)):
            seen = np.flatnonzero(n_seen[:, i])
            levels_db = strongest_db[seen, i], floor_db[i], self.noise.spread_db
            looks[place] = Look(seen, *levels_db, on[seen, i], *shares[i, :3])
        return looks

    def width_hz(self, look: Look, low_hz: float, high_hz: float) -> float:
        """10 dB below the top, which a change of level leaves alone. NaN if the noise lies that high."""
        own = channels.bins(self.log["freq"])
        bins = slice(*np.searchsorted(own.freq_hz, [low_hz, high_hz]))
        height_db = spectrum.median_db(self.power_db[look.sweeps[look.on], bins]) - self.noise.level_db[bins]
        edge_db = np.fmax.reduce(height_db, initial=0) - _WIDTH_DB
        return own.bandwidth_hz[bins][height_db > edge_db].sum() if edge_db > 1 else np.nan

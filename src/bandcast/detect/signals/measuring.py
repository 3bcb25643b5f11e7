"""One log, measured in ranges of frequency that another log may have named."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import channels, spectrum, tiles, units
from bandcast.channels import Channels
from bandcast.detect import masks
from bandcast.detect.activity import durations
from bandcast.detect.activity.busy import Detector
from bandcast.detect.activity.intervals import busy_share
from bandcast.detect.noise.floor import NoiseFloor, noise_floor
from bandcast.detect.signals.listing import signals

_LEAST_SPELLS = 3  # of a signal that comes and goes, before its level says anything
_WIDTH_DB = 10.0


class Measured(NamedTuple):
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
        return len(masks.runs(self.on))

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
    """A log with its floor and its signals."""

    log: xr.DataArray
    noise: NoiseFloor
    detector: Detector
    signals: pd.DataFrame

    @classmethod
    def of(
        cls, log: xr.DataArray, band_hz: units.Range | None, pfa: float, threshold_db: float | None
    ) -> Self:
        log = spectrum.check_observed(log)
        noise = noise_floor(log)
        found = signals(log, band_hz=band_hz, pfa=pfa, threshold_db=threshold_db, noise=noise)
        return cls(log, noise, Detector.of(log, pfa, threshold_db, None, noise), found)

    def measure(self, freq_hz: np.ndarray, width_hz: np.ndarray) -> list[Measured | None]:
        """The ranges with these rising centres and widths; None where nobody listened."""
        found = channels.at(self.log["freq"], freq_hz, width_hz, spare_hz=width_hz / 4)
        found = found[found.cover(np.isfinite(self.noise.level_db))]
        measured: list[Measured | None] = [None] * len(freq_hz)
        if not len(found):
            return measured
        parts = [self._states(found, sweeps) for sweeps in tiles.stretches(*self.log.shape)]
        state, strongest_db = (np.concatenate(part) for part in zip(*parts, strict=True))
        shares = busy_share(state, durations.spans_s(spectrum.elapsed_s(self.log))[0]).to_numpy()
        floor_db, spread_db = found.reduce(np.fmax, self.noise.level_db), self.noise.spread_db
        for i, place in enumerate(np.searchsorted(freq_hz, found.freq_hz)):
            seen = np.flatnonzero(~np.isnan(state[:, i]))
            levels_db = strongest_db[seen, i], floor_db[i], spread_db
            measured[place] = Measured(seen, *levels_db, state[seen, i] > 0, *shares[i, :3])
        return measured

    def _states(self, found: Channels, sweeps: slice) -> tuple[np.ndarray, np.ndarray]:
        """For each of these sweeps and each range: 1 if it was on, 0 or NaN; and its highest level."""
        tile = self.log[sweeps].compute()
        excess_db = self.detector.on(sweeps, slice(0, tile.shape[1])).excess_db(tile)
        n_seen, n_on = (
            found.reduce(np.add, x.astype(np.int32)) for x in (np.isfinite(excess_db), excess_db > 0)
        )
        state = np.where(n_seen > 0, n_on >= np.maximum(0.3 * n_seen, 1), np.float32(np.nan))
        return state, found.reduce(np.fmax, tiles.levels(tile))

    def width_hz(self, signal: Measured, low_hz: float, high_hz: float) -> float:
        """10 dB below the top, which a change of level leaves alone. NaN if the noise lies that high."""
        own = channels.bins(self.log["freq"])
        bins = slice(*np.searchsorted(own.freq_hz, [low_hz, high_hz]))
        height_db = (
            spectrum.median_db(tiles.levels(self.log, signal.sweeps[signal.on], bins))
            - self.noise.level_db[bins]
        )
        edge_db = np.fmax.reduce(height_db, initial=0) - _WIDTH_DB
        return own.bandwidth_hz[bins][height_db > edge_db].sum() if edge_db > 1 else np.nan

"""The latest sweeps, in memory that does not grow."""

import numpy as np
import xarray as xr

from bandcast import spectrum, units
from bandcast.errors import BandcastError, warn

MOST_BINS = 250_000
_CELLS = 8_000_000
_LEAST_SWEEPS, _MOST_SWEEPS = 128, 2048
_MOST_CELLS = 500_000_000
_STRAY_BINS, _STRAY_RUN = 0.02, 3  # a larger share off the axis, or any so often running, is another scan
_SECOND = np.timedelta64(10**9, "ns")


class History:
    """A ring of sweeps on the axis of the first. Sweeps are numbered from 0, and `count` is the next."""

    def __init__(self, first: xr.DataArray, capacity: int | None = None) -> None:
        self.freq_hz, self.attrs = first["freq"].to_numpy(), {**first.attrs, "source": ""}
        self._coords = {name: coord.variable for name, coord in first.coords.items() if name != "time"}
        self._correction_db = spectrum.per_bin(first, "correction_db").astype(np.float32)
        n_bins = len(self.freq_hz)
        self.capacity = capacity or int(np.clip(_CELLS // n_bins, _LEAST_SWEEPS, _MOST_SWEEPS))
        if n_bins > MOST_BINS or self.capacity * n_bins > _MOST_CELLS:
            raise BandcastError(
                f"{self.capacity:,} sweeps of {n_bins:,} bins are too many to watch; the most is "
                f"{MOST_BINS:,} bins and {_MOST_CELLS:,} levels. Scan with wider bins, or keep fewer sweeps."
            )
        self.count = self._n_strayed = 0
        self._power_db = np.zeros((self.capacity, n_bins), np.float32)
        self._time = np.zeros(self.capacity, "M8[ns]")
        self._floor_db = np.full(self.capacity, np.nan)
        self._shift = np.timedelta64(0, "ns")
        self._reach_hz = np.maximum(spectrum.bin_width_hz(self.freq_hz) / 4, 1)

    def __len__(self) -> int:
        return min(self.count, self.capacity)

    @property
    def step_s(self) -> float:
        """The mean time between the latest sweeps, less any long pause; NaN before the second."""
        if self.count < 2:
            return np.nan
        steps_s = np.diff(self._time[self._rows(64)]) / _SECOND
        return float(steps_s[steps_s <= 3 * np.quantile(steps_s, 0.9, method="lower")].mean())

    def on_axis(self, log: xr.DataArray) -> np.ndarray | None:
        """The corrected levels in this history's bins, NaN where hops were lost; None for another scan."""
        freq_hz, power_db = log["freq"].to_numpy(), spectrum.levels_db(log)
        column = np.searchsorted(self.freq_hz + self._reach_hz, freq_hz).clip(max=len(self.freq_hz) - 1)
        fits = abs(self.freq_hz[column] - freq_hz) <= self._reach_hz[column]
        self._n_strayed = 0 if fits.all() else self._n_strayed + 1
        if 1 - fits.mean() > _STRAY_BINS or self._n_strayed >= _STRAY_RUN:
            return None
        if fits.all() and len(freq_hz) == len(self.freq_hz):
            return power_db + self._correction_db
        placed_db = np.full((len(log), len(self.freq_hz)), np.nan, np.float32)
        placed_db[:, column[fits]] = power_db[:, fits]
        return placed_db + self._correction_db

    def in_order(self, time: np.ndarray, *, one_stamp: bool) -> np.ndarray:
        """Times that come after those held. No sweep is dropped for its stamp."""
        step = (self.step_s * _SECOND if self.count > 1 else _SECOND // 1000) // 2 + 1
        time = (time[0] + step * np.arange(len(time)) if one_stamp else time) + self._shift
        if not self.count:
            return time
        last = self._time[(self.count - 1) % self.capacity]
        if (back := last - time[0]) > 2 * _SECOND + 2 * step:
            warn(
                f"The clock stepped back by {units.format_s(back / _SECOND)}; later times are moved forward."
            )
            self._shift += back + 2 * step
            return time + back + 2 * step
        return np.maximum(time, last + step * np.arange(1, len(time) + 1) // len(time)) if back >= 0 else time

    def add(self, time: np.ndarray, power_db: np.ndarray) -> None:
        self.count += len(time)
        rows = self._rows(len(time))
        self._time[rows], self._power_db[rows] = time[-len(rows) :], power_db[-len(rows) :]

    def latest(self, n_sweeps: int | None = None) -> xr.DataArray:
        """A copy of the last so many sweeps."""
        rows = self._rows(n_sweeps or self.capacity)
        coords = {"time": self._time[rows], **self._coords}
        return xr.DataArray(self._power_db[rows], coords, ("time", "freq"), "power_db", self.attrs)

    def floor_db(self, n_sweeps: int) -> np.ndarray:
        """The level of the noise across the band in the last so many sweeps, as `note_floor` was told."""
        return self._floor_db[self._rows(n_sweeps)]

    def note_floor(self, floor_db: np.ndarray) -> None:
        self._floor_db[self._rows(len(floor_db))] = floor_db

    def _rows(self, n_sweeps: int) -> np.ndarray:
        return np.arange(self.count - min(n_sweeps, len(self)), self.count) % self.capacity

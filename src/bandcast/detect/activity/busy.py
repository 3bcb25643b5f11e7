"""Busy or free, for each bin or channel in each sweep, at a known false-alarm rate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import spectrum, tiles
from bandcast.channels import Channels, tile
from bandcast.detect.activity.fixed_threshold import fixed_db
from bandcast.detect.noise.floor import NoiseFloor, noise_floor
from bandcast.errors import BandcastError, check_pfa


def per_bin_pfa(pfa: float, n_bins: ArrayLike) -> np.ndarray:
    """The rate at which each of `n_bins` may alarm, so that any of them does at the rate `pfa`."""
    return -np.expm1(np.log1p(-pfa) / np.asarray(n_bins))


def check_overrides(threshold_db: ArrayLike | None, floor_db: ArrayLike | None) -> None:
    if threshold_db is not None and floor_db is not None:
        raise BandcastError("Give a threshold or a noise floor, not both.")


@dataclass(frozen=True)
class Detector:
    """What tells busy from free in one log, in a form that can be cut to any tile of it."""

    pfa: float
    threshold_db: np.ndarray | None  # for each bin
    noise: NoiseFloor | None

    @classmethod
    def of(
        cls,
        log: xr.DataArray,
        pfa: float,
        threshold_db: ArrayLike | None,
        floor_db: ArrayLike | None,
        noise: NoiseFloor | None,
    ) -> "Detector":
        check_pfa(pfa)
        check_overrides(threshold_db, floor_db)
        if threshold_db is not None:
            return cls(pfa, fixed_db(log, threshold_db), noise)
        noise = noise or noise_floor(log, floor_db=floor_db)
        if (len(noise.drift_db), len(noise.level_db)) != log.shape:
            raise BandcastError("This noise floor was found in another log.")
        return cls(pfa, None, noise)

    def on(self, sweeps: slice | np.ndarray, bins: slice) -> "Detector":
        threshold_db = None if self.threshold_db is None else self.threshold_db[bins]
        return Detector(self.pfa, threshold_db, self.noise and self.noise.part(bins).during(sweeps))

    def excess_db(self, tile: xr.DataArray, channels: Channels | None = None) -> np.ndarray:
        if self.threshold_db is not None and np.isnan(self.threshold_db).all():
            return np.full((len(tile), len(channels or self.threshold_db)), np.nan, np.float32)
        options: dict[str, Any] = {"threshold_db": self.threshold_db, "noise": self.noise}
        return excess_db(tile, self.pfa, channels=channels, **options).to_numpy()

    def excess_of(self, log: xr.DataArray) -> xr.DataArray:
        """Like `excess_db`. That of a large log is worked out tile by tile, as it is asked for."""

        def fetch(sweeps: np.ndarray, bins: np.ndarray) -> np.ndarray:
            rows, span = tiles.run(sweeps), slice(int(bins[0]), int(bins[-1]) + 1)
            return self.on(rows, span).excess_db(log[rows, span])[:, tiles.run(bins - bins[0])]

        return tiles.derived(log, fetch)


def busy(
    log: xr.DataArray,
    pfa: float = 1e-3,
    *,
    threshold_db: ArrayLike | None = None,
    floor_db: ArrayLike | None = None,
    bandwidth_hz: str | float | None = None,
    channels: Channels | None = None,
    noise: NoiseFloor | None = None,
) -> xr.DataArray:
    """Like `log`: 1 where something is on the air, 0 where only noise is, NaN where unobserved.

    Noise is marked busy at the rate `pfa`. With `bandwidth_hz` or `channels`, the columns are channels
    and the rate holds for each channel as a whole. `threshold_db` replaces the detector by a fixed level,
    `floor_db` replaces only its floor, and `noise` reuses what `noise_floor` found in this log.
    """
    marks = excess_db(
        log,
        pfa,
        threshold_db=threshold_db,
        floor_db=floor_db,
        bandwidth_hz=bandwidth_hz,
        channels=channels,
        noise=noise,
    )
    np.heaviside(marks.data, 0, out=marks.data)
    marks.attrs.pop("unit", None)
    return marks.rename("busy")


def excess_db(
    log: xr.DataArray,
    pfa: float = 1e-3,
    *,
    threshold_db: ArrayLike | None = None,
    floor_db: ArrayLike | None = None,
    bandwidth_hz: str | float | None = None,
    channels: Channels | None = None,
    noise: NoiseFloor | None = None,
    frozen: bool = False,
) -> xr.DataArray:
    """By how much each bin, or each channel's strongest bin, exceeds its threshold. See `busy`.

    A `frozen` threshold does not follow the drift, so `noise` may come from an earlier part of the log.
    A channel with most of its bins unobserved is NaN, unless one of the others is busy.
    """
    log = spectrum.check(log)
    check_pfa(pfa)
    check_overrides(threshold_db, floor_db)
    power_db = spectrum.levels_db(log)
    if channels is None and bandwidth_hz is not None:
        channels = tile(log["freq"], bandwidth_hz)
    if threshold_db is None:
        noise = noise or noise_floor(log, floor_db=floor_db)
        if len(noise.level_db) != power_db.shape[1] or not (frozen or len(noise.drift_db) == len(power_db)):
            raise BandcastError("This noise floor was found in another log.")

    def over_db(rate: ArrayLike) -> np.ndarray:
        if threshold_db is not None:
            return power_db - fixed_db(log, threshold_db).astype(np.float32)
        assert noise is not None
        if frozen:
            return power_db - noise.threshold_db(rate).astype(np.float32)
        limit_db = noise.tracking_db(rate)
        return np.subtract(power_db, limit_db, out=limit_db)

    if channels is None:
        return log.copy(data=over_db(pfa))
    strongest_db = np.empty((len(power_db), len(channels)), np.float32)
    # Channels within a tenth of each other in size share thresholds.
    size_class = np.round(np.log(channels.n_bins) * 5)
    for alike in (size_class == size for size in np.unique(size_class)):
        some = channels[alike]
        cells_db = over_db(per_bin_pfa(pfa, some.n_bins.mean()))
        found_db = some.reduce(np.fmax, cells_db)
        if (unseen := np.isnan(cells_db)).any():
            mostly_unseen = some.reduce(np.add, unseen.astype(np.int32)) > some.n_bins / 2
            found_db[mostly_unseen & (found_db <= 0)] = np.nan
        strongest_db[:, alike] = found_db
    return spectrum.build(strongest_db, time=log["time"], freq_hz=channels.freq_hz, **log.attrs)

"""Busy or free, for each bin or channel in each sweep, at a known false-alarm rate."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import spectrum, tiles
from bandcast.channels import Channels, tile
from bandcast.detect.activity.fixed_threshold import fixed_db
from bandcast.detect.noise.floor import NoiseFloor, noise_floor
from bandcast.errors import BandcastError, check_pfa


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
    """Mark each cell of `log`: 1 where something is on the air, 0 where only noise is, NaN where unobserved.

    Noise is marked busy at the rate `pfa`. With `bandwidth_hz` (side by side) or `channels`, the columns are
    channels and the rate holds for each channel as a whole. `threshold_db` replaces the detector by a fixed
    level and `floor_db` replaces only its floor; each is one level in the log's dB, or one for each bin.
    `noise` reuses what `noise_floor` found in this log. The result has dims (time, freq), as `log` does.
    """
    log = spectrum.check(log)
    if channels is None and bandwidth_hz is not None:
        channels = tile(log["freq"], bandwidth_hz)
    over_db = Detector.of(log, pfa, threshold_db, floor_db, noise).excess_db(log, channels)
    unseen = np.isnan(over_db)
    marks = np.greater(over_db, 0, out=over_db)
    marks[unseen] = np.nan
    labelled = _labelled(marks, log, channels)
    labelled.attrs.pop("unit", None)
    return labelled.rename("busy")


def excess_db(
    log: xr.DataArray,
    pfa: float = 1e-3,
    *,
    threshold_db: ArrayLike | None = None,
    channels: Channels | None = None,
    noise: NoiseFloor | None = None,
    frozen: bool = False,
) -> xr.DataArray:
    """`Detector.excess_db` of a whole log, with its coordinates."""
    log = spectrum.check(log)
    detector = Detector.of(log, pfa, threshold_db, None, noise, frozen=frozen)
    return _labelled(detector.excess_db(log, channels), log, channels)


def _labelled(values: np.ndarray, log: xr.DataArray, channels: Channels | None) -> xr.DataArray:
    if channels is None:
        return log.copy(data=values)
    return spectrum.build(values, time=log["time"], freq_hz=channels.freq_hz, **log.attrs)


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
    threshold_db: np.ndarray | None  # for each bin, if the user fixed it
    noise: NoiseFloor | None
    frozen: bool = (
        False  # the threshold ignores the drift, so `noise` may come from an earlier part of the log
    )

    @classmethod
    def of(
        cls,
        log: xr.DataArray,
        pfa: float,
        threshold_db: ArrayLike | None,
        floor_db: ArrayLike | None,
        noise: NoiseFloor | None,
        *,
        frozen: bool = False,
    ) -> "Detector":
        """From the options of `busy`. It finds the floor if that is needed and not given."""
        check_pfa(pfa)
        check_overrides(threshold_db, floor_db)
        if threshold_db is not None:
            return cls(pfa, fixed_db(log, threshold_db), noise)
        noise = noise or noise_floor(log, floor_db=floor_db)
        if len(noise.level_db) != log.shape[1] or not (frozen or len(noise.drift_db) == len(log)):
            raise BandcastError("This noise floor was found in another log.")
        return cls(pfa, None, noise, frozen)

    def on(self, sweeps: slice | np.ndarray, bins: slice) -> "Detector":
        """The detector for `log[sweeps, bins]`."""
        threshold_db = None if self.threshold_db is None else self.threshold_db[bins]
        return replace(
            self, threshold_db=threshold_db, noise=self.noise and self.noise.part(bins).during(sweeps)
        )

    def excess_db(self, log: xr.DataArray, channels: Channels | None = None) -> np.ndarray:
        """By how much each bin, or each channel's strongest bin, exceeds its threshold in each sweep.

        A channel with most of its bins unobserved is NaN, unless one of the others is busy.
        """
        power_db = spectrum.levels_db(log)
        if channels is None:
            return self._over_db(power_db, self.pfa)
        strongest_db = np.empty((len(power_db), len(channels)), np.float32)
        # Channels within a tenth of each other in size share thresholds.
        size_class = np.round(np.log(channels.n_bins) * 5)
        for alike in (size_class == size for size in np.unique(size_class)):
            some = channels[alike]
            cells_db = self._over_db(power_db, per_bin_pfa(self.pfa, some.n_bins.mean()))
            found_db = some.reduce(np.fmax, cells_db)
            if (unseen := np.isnan(cells_db)).any():
                mostly_unseen = some.reduce(np.add, unseen.astype(np.int32)) > some.n_bins / 2
                found_db[mostly_unseen & (found_db <= 0)] = np.nan
            strongest_db[:, alike] = found_db
        return strongest_db

    def excess_of(self, log: xr.DataArray) -> xr.DataArray:
        """Each bin's `excess_db`, like `log`. That of a large log is worked out as it is asked for."""

        def fetch(sweeps: np.ndarray, bins: np.ndarray) -> np.ndarray:
            rows, span = tiles.run(sweeps), slice(int(bins[0]), int(bins[-1]) + 1)
            return self.on(rows, span).excess_db(log[rows, span])[:, tiles.run(bins - bins[0])]

        return tiles.derived(log, fetch)

    def _over_db(self, power_db: np.ndarray, rate: ArrayLike) -> np.ndarray:
        if self.threshold_db is not None:
            return power_db - self.threshold_db.astype(np.float32)
        assert self.noise is not None
        if self.frozen:
            return power_db - self.noise.threshold_db(rate).astype(np.float32)
        limit_db = self.noise.tracking_db(rate)
        return np.subtract(power_db, limit_db, out=limit_db)

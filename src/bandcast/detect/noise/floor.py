"""The noise floor of a log, and thresholds above it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, starmap

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import ndimage

from bandcast import cluster, progress, spectrum, tiles
from bandcast.detect.noise import smoothing
from bandcast.detect.noise.survey import Survey, of_occupancy, survey
from bandcast.errors import BandcastError, check_pfa

_FAR_APART_HZ = 50e6
_LEAST_RANGE_BINS = 16
_SPUR_WANDER_DB = 2.0  # a spur changes with temperature, and with what is on the input


@dataclass(frozen=True)
class NoiseFloor:
    """What a log holds when nothing is on the air. Each scanned range has its own survey."""

    ranges: tuple[tuple[slice, Survey], ...]  # of the levels as the receiver gave them
    correction_db: np.ndarray  # what was added to each bin since
    masked_db: np.ndarray  # how far a known spur lifts each bin's floor

    def _joined(self, field: str) -> np.ndarray:
        return np.concatenate([getattr(part, field) for _, part in self.ranges])

    @property
    def _main(self) -> Survey:
        return max((part for _, part in self.ranges), key=lambda part: np.isfinite(part.level_db).sum())

    @cached_property
    def level_db(self) -> np.ndarray:
        """The mean noise power of each bin, also under steady signals. NaN if it was never observed."""
        return self._joined("level_db") + self.correction_db + self.masked_db

    @cached_property
    def steady(self) -> np.ndarray:
        """Whether a signal that (almost) never stops covers each bin."""
        return self._joined("steady") & (self.masked_db == 0)

    @property
    def drift_db(self) -> np.ndarray:
        """What each sweep adds to `level_db`, in the widest range."""
        return self._main.drift_db

    @property
    def spread_db(self) -> float:
        """The typical standard deviation of the noise."""
        return self._main.law.sd_db * float(np.median(self._main.scale))

    @cached_property
    def sag_db(self) -> np.ndarray:
        """How far each bin's floor lies below that of the bins around it: how much deafer it is."""
        parts = []
        for _, part in self.ranges:
            level_db = smoothing.bridge(part.level_db)
            window = min(len(level_db) - 1, 2000) | 1
            parts.append((ndimage.percentile_filter(level_db, 60, window) - level_db).clip(0))
        return np.concatenate(parts)

    def part(self, bins: slice) -> "NoiseFloor":
        """The floor of some of the bins. Found from those alone, it could be the top of a wide signal."""
        ranges = []
        for own, found in self.ranges:
            first, stop = max(own.start, bins.start), min(own.stop, bins.stop)
            if first < stop:
                kept = slice(first - own.start, stop - own.start)
                cut = replace(
                    found, level_db=found.level_db[kept], steady=found.steady[kept], scale=found.scale[kept]
                )
                ranges.append((slice(first - bins.start, stop - bins.start), cut))
        return NoiseFloor(tuple(ranges), self.correction_db[bins], self.masked_db[bins])

    def during(self, sweeps: slice | np.ndarray) -> "NoiseFloor":
        """The floor in some of the sweeps."""
        return replace(
            self,
            ranges=tuple((bins, replace(part, drift_db=part.drift_db[sweeps])) for bins, part in self.ranges),
        )

    def margin_db(self, pfa: ArrayLike) -> np.ndarray:
        """How far above `level_db` noise rises with chance `pfa`, which may differ by bin."""
        rates = np.broadcast_to(pfa, self.level_db.shape)
        check_pfa(rates.min())
        check_pfa(rates.max())
        return np.concatenate([part.margin_db(rates[bins]) for bins, part in self.ranges])

    def threshold_db(self, pfa: ArrayLike = 1e-3) -> np.ndarray:
        """One threshold per bin, for the whole log and what follows it, so above the highest usual drift."""
        threshold_db = self.level_db + self.margin_db(pfa)
        for bins, part in self.ranges:
            threshold_db[bins] += max(np.quantile(part.drift_db, 0.95), np.median(part.drift_db[-5:]))
            _keep_above_clipping(threshold_db[bins], part.clipping_db + self.correction_db[bins])
        return threshold_db

    def tracking_db(self, pfa: ArrayLike = 1e-3) -> np.ndarray:
        """A threshold for each cell (time, freq) of the log, which follows the drift."""
        base_db = (self.level_db + self.margin_db(pfa)).astype(np.float32)
        threshold_db = np.empty((len(self.drift_db), len(base_db)), np.float32)
        for bins, part in self.ranges:
            np.add(base_db[bins], part.drift_db[:, None], out=threshold_db[:, bins])
            _keep_above_clipping(threshold_db[:, bins], part.clipping_db + self.correction_db[bins])
        return threshold_db


def _keep_above_clipping(threshold_db: np.ndarray, clipping_db: np.ndarray) -> None:
    if (clipping_db > -np.inf).any():
        np.maximum(threshold_db, (clipping_db + 0.001).astype(threshold_db.dtype), out=threshold_db)


def per_bin_db(name: str, value_db: ArrayLike, n_bins: int) -> np.ndarray:
    """A level that the user gave, once or for each bin."""
    levels_db = np.asarray(value_db, float)
    if levels_db.shape not in [(), (n_bins,)] or np.isnan(levels_db).all() or np.isinf(levels_db).any():
        raise BandcastError(f"{name} must be one finite level, or one for each of the {n_bins} bins.")
    return np.broadcast_to(levels_db, n_bins)


def noise_floor(log: xr.DataArray, *, floor_db: ArrayLike | None = None) -> NoiseFloor:
    """Find the floor and the spread of the noise in a log that also holds signals.

    `floor_db` is the mean noise power, if known; then only the spread is taken from the log.
    """
    log = spectrum.check(log)
    freq_hz = log["freq"].to_numpy()
    if spectrum.unit(log) == spectrum.BUSY:
        none_db = np.zeros(len(freq_hz))
        return NoiseFloor(((slice(0, len(freq_hz)), of_occupancy(log)),), none_db, none_db)
    # A bump in a correction table would pass for a signal, so the survey sees the levels without it.
    correction_db = spectrum.per_bin(log, "correction_db")
    if correction_db.any():
        log = tiles.derived(log, partial(_uncorrected, log, correction_db))
    given_db = None if floor_db is None else per_bin_db("floor_db", floor_db, len(freq_hz)) - correction_db
    width_hz = spectrum.bin_width_hz(freq_hz)
    ranges, cuts = [], _ranges(freq_hz, width_hz)
    if tiles.is_large(log):
        cuts = [
            slice(own.start + strip.start, own.start + strip.stop)
            for own in cuts
            for strip in tiles.cut(own.stop - own.start, tiles.STRIP_BINS)
        ]
    hop = log["hop"].to_numpy() if "hop" in log.coords and log["hop"].dims == ("freq",) else None
    whole = log if tiles.is_large(log) else log.load()
    tasks = (
        (whole[:, bins], float(np.median(width_hz[bins])), hop if hop is None else hop[bins]) for bins in cuts
    )
    apart = len(cuts) > 1 and tiles.is_large(log) and log.encoding.get(tiles.SHARED)
    with progress.task("Finding the noise floor", len(cuts) if len(cuts) > 1 else None) as advance:
        for bins, part in zip(
            cuts, cluster.spread(survey, tasks) if apart else starmap(survey, tasks), strict=True
        ):
            if given_db is not None:
                steady = part.steady | (part.level_db > given_db[bins] + part.margin_db(np.array(1e-3)))
                still_db = np.zeros_like(part.drift_db)
                part = replace(part, level_db=given_db[bins], drift_db=still_db, steady=steady)
            ranges.append((bins, part))
            advance()
    own_db = np.concatenate([part.level_db for _, part in ranges])
    over_db = spectrum.per_bin(log, "spur_db", np.nan) - own_db
    masked_db = np.nan_to_num(10 * np.log10(1 + 10 ** (over_db / 10)) + _SPUR_WANDER_DB)
    return NoiseFloor(tuple(ranges), correction_db, masked_db)


def _uncorrected(
    log: xr.DataArray, correction_db: np.ndarray, sweeps: np.ndarray, bins: np.ndarray
) -> np.ndarray:
    """Rounded or clipped levels must be equal again."""
    return (tiles.levels(log, tiles.run(sweeps), tiles.run(bins)) - correction_db[bins]).round(3)


def _ranges(freq_hz: np.ndarray, width_hz: np.ndarray) -> list[slice]:
    """Ranges that lie far apart, or have another bin width, have unrelated noise."""
    usual_hz = ndimage.median_filter(width_hz, min(_LEAST_RANGE_BINS, len(width_hz) - 1) | 1)
    far = np.diff(freq_hz) > np.maximum(_FAR_APART_HZ, 10 * usual_hz[1:])
    changed = (usual_hz[1:] > 1.3 * usual_hz[:-1]) | (usual_hz[:-1] > 1.3 * usual_hz[1:])
    cuts = [0]
    for cut in np.flatnonzero(far | changed) + 1:
        if cuts[-1] + _LEAST_RANGE_BINS <= cut <= len(freq_hz) - _LEAST_RANGE_BINS:
            cuts.append(int(cut))
    return [slice(first, stop) for first, stop in pairwise([*cuts, len(freq_hz)])]

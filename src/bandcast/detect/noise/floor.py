"""`noise_floor`: cut a log into ranges with noise of their own, and survey each."""

from dataclasses import replace
from functools import partial
from itertools import pairwise, starmap

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import ndimage

from bandcast import cluster, progress, spectrum, tiles
from bandcast.detect.noise import drift, sampling
from bandcast.detect.noise.law import Law
from bandcast.detect.noise.survey import Survey, survey
from bandcast.detect.noise.thresholds import NoiseFloor
from bandcast.detect.thinning import thinned
from bandcast.errors import BandcastError

_FAR_APART_HZ = 50e6
_LEAST_RANGE_BINS = 16
_SPUR_WANDER_DB = 2.0  # a spur changes with temperature, and with what is on the input


def per_bin_db(name: str, value_db: ArrayLike, n_bins: int) -> np.ndarray:
    """A level that the user gave, once or for each bin."""
    levels_db = np.asarray(value_db, float)
    if levels_db.shape not in [(), (n_bins,)] or np.isnan(levels_db).all() or np.isinf(levels_db).any():
        raise BandcastError(f"{name} must be one finite level, or one for each of the {n_bins} bins.")
    return np.broadcast_to(levels_db, n_bins)


def noise_floor(log: xr.DataArray, *, floor_db: ArrayLike | None = None) -> NoiseFloor:
    """Find the floor and the spread of the noise in a `log` that also holds signals.

    `floor_db` is the mean noise power in the log's dB, once or for each bin, if that is known; then only the
    spread is taken from the log. The `NoiseFloor` has `level_db`, `drift_db`, `steady`, `spread_db` and
    `threshold_db(pfa)`. Pass it as `noise=` to `busy`, `occupancy`, `signals` and `flags` to reuse it.
    """
    log = spectrum.check(log)
    freq_hz = log["freq"].to_numpy()
    if spectrum.unit(log) == spectrum.BUSY:
        none_db = np.zeros(len(freq_hz))
        return NoiseFloor(((slice(0, len(freq_hz)), _of_occupancy(log)),), none_db, none_db)
    # A bump in a correction table would pass for a signal, so the survey sees the levels without it.
    correction_db = spectrum.per_bin(log, "correction_db")
    if correction_db.any():
        log = tiles.derived(log, partial(_uncorrected, log, correction_db))
    given_db = None if floor_db is None else per_bin_db("floor_db", floor_db, len(freq_hz)) - correction_db
    width_hz = spectrum.bin_width_hz(freq_hz)
    ranges, cuts = [], _ranges(freq_hz, width_hz)
    if tiles.is_large(log):
        cuts = [strip for own in cuts for strip in _strips(own)]
    hop = log["hop"].to_numpy() if "hop" in log.coords and log["hop"].dims == ("freq",) else None
    whole = log if tiles.is_large(log) else log.load()
    tasks = (
        (whole[:, bins], float(np.median(width_hz[bins])), hop if hop is None else hop[bins]) for bins in cuts
    )
    apart = len(cuts) > 1 and tiles.is_large(log) and log.encoding.get(tiles.SHARED)
    with progress.task("Finding the noise floor", len(cuts) if len(cuts) > 1 else None) as advance:
        for bins, part in zip(
            cuts, cluster.spread(_surveyed, tasks) if apart else starmap(_surveyed, tasks), strict=True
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


def _strips(bins: slice) -> list[slice]:
    strips = tiles.cut(bins.stop - bins.start, tiles.STRIP_BINS)
    return [slice(bins.start + strip.start, bins.start + strip.stop) for strip in strips]


def _of_occupancy(busy: xr.DataArray) -> Survey:
    """A table of 0 and 1 has no noise to find. Its threshold lies halfway, however often a channel is 1."""
    n_sweeps, n_bins = busy.shape
    least = np.full(n_bins, np.nan)
    for _, bins, tile in tiles.each(busy):
        least[bins] = np.fmin(least[bins], np.fmin.reduce(tile))
    still_db, law = np.zeros(n_sweeps), Law.averaged(0, 0)
    return Survey(0 * least, still_db, least == 1, np.ones(n_bins), law, busy.size + 30, clipping_db=0.499)


def _surveyed(log: xr.DataArray, bin_width_hz: float, hop: np.ndarray | None) -> Survey:
    """If even a few bins of all sweeps are too many for memory, the drift is followed stretch by stretch."""
    n_sweeps, n_bins = log.shape
    if not tiles.is_large(log) or n_sweeps * drift.CELLS_PER_POINT <= 2 * tiles.TILE_CELLS:
        return survey(log, bin_width_hz, hop)[0]
    sweeps = thinned(n_sweeps, max(tiles.TILE_CELLS // 2 // n_bins, sampling.LEAST_SWEEPS))
    found, watched = survey(log[sweeps].compute(), bin_width_hz, hop)
    if not watched.size:
        return replace(found, drift_db=np.zeros(n_sweeps, np.float32))
    watched = watched[thinned(len(watched), drift.CELLS_PER_POINT)]
    quiet_db = (found.level_db - found.scale * found.law.mean_power_db)[watched].astype(np.float32)
    stretches, parts = tiles.stretches(n_sweeps, len(watched)), []
    tasks = ((tiles.portable(log[own, watched]), quiet_db, found.law, found.rounding_db) for own in stretches)
    with progress.task("Following the floor", len(stretches)) as advance:
        for part in cluster.spread(_drift_db, tasks):
            parts.append(part)
            advance()
    drift_db = np.concatenate(parts)
    usual_db = np.median(drift_db)
    return replace(found, level_db=found.level_db + usual_db, drift_db=drift_db - usual_db)


def _drift_db(watched: xr.DataArray, quiet_db: np.ndarray, law: Law, rounding_db: float) -> np.ndarray:
    return drift.follow(sampling.dithered(tiles.levels(watched), rounding_db) - quiet_db, law).level_db

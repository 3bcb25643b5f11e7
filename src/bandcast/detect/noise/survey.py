"""The noise of one scanned range: a level for each bin, a drift for each sweep, and a law about them.

Neither axis shows the floor alone. Time gives each bin's quiet level, frequency says which of those
levels are signals that never stop, and the other bins give the drift. The three are refined in turn.
"""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from scipy import ndimage, special

from bandcast import cluster, progress, tiles
from bandcast.detect.noise import hop_shape, quiet_level, raised_stretches, smoothing
from bandcast.detect.noise.law import Law, fit, fit_top

_PASSES = 3
_WIDEST_WINDOW_HZ = 200e6  # over more than this, antennas and tuners vary as much as signals do
_LEAST_SPREAD_DB = 0.1  # no receiver's gain is steadier
_FINE_ROUNDING_DB = 0.2  # finer steps are lost in the noise
_CELLS_PER_DRIFT = 128
_BRIEF_BLOCKS = 6  # a small lift of the whole band that lasts longer is a change of gain
_CELLS_PER_SPREAD = 1000
_MOST_CELLS = 2_000_000  # sampling more improves nothing
_MOST_FITTED = 400_000


@dataclass(frozen=True)
class Survey:
    level_db: np.ndarray  # (freq,) the mean noise power
    drift_db: np.ndarray  # (time,)
    steady: np.ndarray  # (freq,)
    scale: np.ndarray  # (freq,) each bin's spread, relative to the law's
    law: Law
    freedom: float  # how many cells stand behind the law
    rounding_db: float
    clipping_db: float  # -inf if the log is not clipped

    def margin_db(self, pfa: np.ndarray) -> np.ndarray:
        """How far above `level_db` the threshold lies, for one rate or one per bin."""
        rates, rate_of = np.unique(pfa, return_inverse=True)
        # A spread measured on few cells is itself uncertain, as in Student's t.
        tail = np.minimum(rates, 0.25)
        caution = special.stdtrit(self.freedom, tail) / special.ndtri(tail)
        law = self.law
        over_db = (law.exceeded_db(rates) - law.median_db) * caution ** (1 - max(law.skew, 0) / 2)
        margin_db = self.scale * (over_db[rate_of] + law.median_db - law.mean_power_db)
        # A rounded level may stand for one half a step lower, and noise flickers by a whole step.
        step_db = self.rounding_db if self.rounding_db > _FINE_ROUNDING_DB else 0
        return np.maximum(margin_db, step_db) + step_db / 2 if step_db else margin_db


def of_occupancy(busy: xr.DataArray) -> Survey:
    """A table of 0 and 1 has no noise to find. Its threshold lies halfway, however often a channel is 1."""
    n_sweeps, n_bins = busy.shape
    least = np.full(n_bins, np.nan)
    for _, bins, tile in tiles.each(busy):
        least[bins] = np.fmin(least[bins], np.fmin.reduce(tile))
    level_db, steady = 0 * least, least == 1
    return Survey(
        level_db, np.zeros(n_sweeps), steady, np.ones(n_bins), Law.averaged(0, 0), busy.size + 30, 0, 0.499
    )


def survey(log: xr.DataArray, bin_width_hz: float, hop: np.ndarray | None) -> Survey:
    """If even a few bins of all sweeps are too many for memory, the drift is followed stretch by stretch."""
    n_sweeps, n_bins = log.shape
    if not tiles.is_large(log) or n_sweeps * _CELLS_PER_DRIFT <= 2 * tiles.TILE_CELLS:
        return _survey(log, bin_width_hz, hop)[0]
    rng = np.random.default_rng(0)
    found, watched = _survey(
        log[_sample(n_sweeps, max(tiles.TILE_CELLS // 2 // n_bins, 256), rng)].compute(), bin_width_hz, hop
    )
    if not watched.size:
        return replace(found, drift_db=np.zeros(n_sweeps, np.float32))
    watched = watched[_sample(len(watched), _CELLS_PER_DRIFT, rng)]
    quiet_db = (found.level_db - found.scale * found.law.mean_power_db)[watched].astype(np.float32)
    stretches, parts = tiles.stretches(n_sweeps, len(watched)), []
    tasks = ((tiles.portable(log[own, watched]), quiet_db, found.law, found.rounding_db) for own in stretches)
    with progress.task("Following the floor", len(stretches)) as advance:
        for part in cluster.spread(_drift_in, tasks):
            parts.append(part)
            advance()
    drift_db = np.concatenate(parts)
    usual_db = np.median(drift_db)
    return replace(found, level_db=found.level_db + usual_db, drift_db=drift_db - usual_db)


def _drift_in(watched: xr.DataArray, quiet_db: np.ndarray, law: Law, rounding_db: float) -> np.ndarray:
    residual_db = _dithered(tiles.levels(watched), rounding_db, np.random.default_rng(0)) - quiet_db
    return np.zeros(len(watched), np.float32) if np.isnan(residual_db).all() else _drift(residual_db, law)[0]


def _dithered(levels_db: np.ndarray, rounding_db: float, rng: np.random.Generator) -> np.ndarray:
    """So that medians move smoothly, and a spread under one step is not taken for none."""
    return levels_db + rounding_db * (rng.random(levels_db.shape, np.float32) - np.float32(0.5))


def _survey(log: xr.DataArray, bin_width_hz: float, hop: np.ndarray | None) -> tuple[Survey, np.ndarray]:
    """The survey, and the bins that showed the drift."""
    n_sweeps, n_bins = log.shape
    rng = np.random.default_rng(0)
    sweeps = _sample(n_sweeps, max(_MOST_CELLS // n_bins, 256), rng)
    cells_db = tiles.levels(log, sweeps)
    written_db = _sample_of(cells_db, rng)
    if not written_db.size:
        nothing_db = np.full(n_bins, np.nan)
        return Survey(
            nothing_db, np.zeros(n_sweeps), nothing_db > 0, np.ones(n_bins), Law.averaged(0, 0), 1, 0, -np.inf
        ), sweeps[:0]
    rounding_db, clipping_db = quiet_level.rounding_db(written_db), quiet_level.clipping_db(written_db)
    clipped = cells_db == clipping_db
    cells_db = _dithered(cells_db, rounding_db, rng)
    place = None if hop is None else hop_shape.places(hop)
    varying_db = cells_db if rounding_db > _FINE_ROUNDING_DB else np.where(clipped, np.nan, cells_db)
    law = quiet_level.rough_law(varying_db[:: 1 + cells_db.size // _MOST_FITTED])
    only_signals = False
    if np.mean(written_db == clipping_db) > 0.5:
        top = fit_top(_sample_of(cells_db, rng) - (clipping_db + 0.51 * rounding_db + 1e-4), law)
        law, only_signals = top or Law.averaged(0, 0), top is None
    scale, drift_db, profile = np.ones(n_bins), np.zeros(n_sweeps, np.float32), None
    burst = np.zeros(n_sweeps, bool)
    for _ in range(_PASSES):
        own = quiet_level.lowest_mode(
            (cells_db - drift_db[sweeps, None])[~burst[sweeps]].T.copy(), law, scale
        )
        profile = _profile(own, law, scale, place, bin_width_hz, profile)
        level_db, steady = profile.level_db, profile.steady
        free = np.flatnonzero(~steady & (own.count > 0))
        if clipping_db == -np.inf:
            scale = _scale(own, free)
        watched = free[own.count[free] >= np.quantile(own.count[free], 0.75) / 2]  # those most often quiet
        watched = watched[_sample(len(watched), max(_MOST_CELLS // n_sweeps, _CELLS_PER_DRIFT), rng)]
        watched_db = _dithered(tiles.levels(log, slice(None), watched), rounding_db, rng)
        drift_db, burst = _drift(watched_db - level_db[watched].astype(np.float32), law)

        calm = np.ix_(~burst[sweeps], free)
        residual_db = (cells_db - drift_db[sweeps, None] - level_db.astype(np.float32))[calm]
        residual_db /= scale[free].astype(np.float32)
        censored_db = None
        if (at_limit := clipped[calm]).any():
            censored_db = float(np.quantile(residual_db[at_limit], 0.99)) + 1e-3
        fitted_db = _sample_of(residual_db, rng)
        if not only_signals or np.quantile(clipped[calm].mean(axis=0), 0.1) < 0.5:  # some bins show noise
            law = fit(fitted_db, law, clipped_at_db=censored_db)

    if steady.any():
        rows_db = (cells_db[:, steady] - drift_db[sweeps, None]).T
        level_db[steady] = _floor_in_pauses(rows_db, law, level_db[steady], own.level_db[steady])
    informative = np.count_nonzero(
        (fitted_db <= law.exceeded_db(0.01)) & (fitted_db > (censored_db or -np.inf))
    )
    usual_db = np.median(drift_db)
    observed = (own.count > 0) | ~np.isnan(cells_db).all(axis=0)  # perhaps only during a burst
    level_db = np.where(observed, level_db + usual_db + scale * law.mean_power_db, np.nan)
    drift_db -= usual_db
    scale = np.maximum(scale, _LEAST_SPREAD_DB / law.sd_db)
    freedom = max(informative / 3, 8)
    return Survey(level_db, drift_db, steady, scale, law, freedom, rounding_db, clipping_db), watched


def _sample(size: int, most: int, rng: np.random.Generator) -> np.ndarray:
    """At most `most` rising indices, spread evenly but at random, so that no beacon keeps step with them."""
    if size <= most:
        return np.arange(size)
    edges = np.arange(most + 1) * size // most
    return rng.integers(edges[:-1], edges[1:])


def _sample_of(cells_db: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    seen_db = cells_db[~np.isnan(cells_db)]
    return seen_db[_sample(len(seen_db), _MOST_FITTED, rng)]


def _search(
    own: quiet_level.Quiet, law: Law, *, narrow: float, widest: float = np.inf
) -> raised_stretches.Search:
    error_db = law.sd_db / np.sqrt(np.median(own.count[own.count > 0]))
    return raised_stretches.Search(
        error_db, min(3.7 * error_db, law.exceeded_db(1e-4) - law.median_db), narrow, widest
    )


@dataclass(frozen=True)
class _Profile:
    level_db: np.ndarray
    shared_db: np.ndarray  # the part of it that repeats at every hop
    steady: np.ndarray


def _profile(
    own: quiet_level.Quiet,
    law: Law,
    scale: np.ndarray,
    place: np.ndarray | None,
    bin_width_hz: float,
    before: _Profile | None,
) -> _Profile:
    """Each bin's floor, and whether a steady signal covers it, refined from the pass `before`."""
    widest = max(_WIDEST_WINDOW_HZ / max(bin_width_hz, 1), 9)
    narrow = min(len(own.count) / 20, widest / 10, np.inf if place is None else max(place.max() / 8, 2))
    search = _search(own, law, narrow=narrow, widest=widest)
    if before is None:
        shared_db = np.zeros(len(scale))
        steady = raised_stretches.find(
            own.level_db - hop_shape.roll_off_db(own.level_db, place), search, strong_only=True
        )
    else:
        shared_db, steady = before.shared_db, before.steady
    shared_db = shared_db + hop_shape.shared_db(np.where(steady, np.nan, own.level_db - shared_db), place)
    steady = raised_stretches.find(own.level_db - shared_db, search)
    error_db = scale * np.sqrt(own.variance_db2 / np.maximum(own.count, 1))
    rest_db = smoothing.denoise(np.where(steady, np.nan, own.level_db - shared_db), error_db)
    return _Profile(shared_db + smoothing.bridge(rest_db), shared_db, steady)


def _floor_in_pauses(rows_db: np.ndarray, law: Law, bridged_db: np.ndarray, on_db: np.ndarray) -> np.ndarray:
    """A signal that stops now and then shows its own floor, which beats a guess from its neighbours."""
    pauses = quiet_level.lowest_mode(rows_db, law, share=0.01)
    apart = on_db - pauses.level_db > max(raised_stretches.ABOVE_LOWEST_DB, 5 * law.sd_db)
    near = np.abs(pauses.level_db - bridged_db) < raised_stretches.ABOVE_LOWEST_DB
    own_db = pauses.level_db + law.sd_db / np.sqrt(np.maximum(pauses.count, 1))
    return np.where(apart & near & (pauses.count >= 4), own_db, bridged_db)


def _scale(own: quiet_level.Quiet, free: np.ndarray) -> np.ndarray:
    """Each bin's spread relative to the typical one, where it clearly differs: beside a carrier, say."""
    free = free[own.dip_db[free] > 0]
    if not free.size:
        return np.ones(len(own.count))
    per_bin = np.median(own.count[free]) - 1
    window = min(int(_CELLS_PER_SPREAD / per_bin), len(free) - 1) | 1
    ratio = np.log(ndimage.median_filter(own.dip_db[free], window, mode="reflect"))
    ratio -= np.median(ratio)
    every = np.full(len(own.count), np.nan)
    every[free] = np.where(np.abs(ratio) > 5 / np.sqrt(window * per_bin), ratio, 0)
    return np.exp(smoothing.bridge(every))


def _drift(residual_db: np.ndarray, law: Law) -> tuple[np.ndarray, np.ndarray]:
    """How the floor moves over time, and the sweeps where a burst fills the band and hides it."""
    n_sweeps, n_bins = residual_db.shape
    per_block = -(-_CELLS_PER_DRIFT // n_bins)
    n_blocks = -(-n_sweeps // per_block)
    if n_blocks == 1:
        return np.zeros(n_sweeps, np.float32), np.zeros(n_sweeps, bool)
    padded_db = np.pad(residual_db, [(0, n_blocks * per_block - n_sweeps), (0, 0)], constant_values=np.nan)
    own = quiet_level.lowest_mode(padded_db.reshape(n_blocks, -1), law)
    burst = raised_stretches.find(own.level_db, _search(own, law, narrow=_BRIEF_BLOCKS))
    error_db = np.sqrt(own.variance_db2 / np.maximum(own.count, 1))
    drift_db = smoothing.bridge(smoothing.denoise(np.where(burst, np.nan, own.level_db), error_db))
    drift_db = np.interp(np.arange(n_sweeps), (np.arange(n_blocks) + 0.5) * per_block - 0.5, drift_db)
    return drift_db.astype(np.float32), np.repeat(burst, per_block)[:n_sweeps]

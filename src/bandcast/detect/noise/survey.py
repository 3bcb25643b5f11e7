"""The noise of one scanned range: a level for each bin, a drift for each sweep, and a law about them.

Neither axis shows the floor alone. Time gives each bin's quiet level, frequency says which of those
levels are signals that never stop, and the other bins give the drift. The three are refined in turn.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from bandcast import tiles
from bandcast.detect.noise import drift, hop_shape, law_fit, profile, quiet_level, sampling
from bandcast.detect.noise.drift import Drift
from bandcast.detect.noise.law import Law
from bandcast.detect.noise.profile import Profile
from bandcast.detect.noise.sampling import Sample
from bandcast.detect.thinning import thinned

_MOST_PASSES = 3
_SETTLED_CHANGE = 0.05  # relative to the noise's standard deviation
_SETTLED_MARKS = 0.001  # the share of the bins or sweeps whose mark may still change
_LEAST_SPREAD_DB = 0.1  # no receiver's gain is steadier


@dataclass(frozen=True)
class Survey:
    """What was found in one range."""

    level_db: np.ndarray  # (freq,) the mean noise power
    drift_db: np.ndarray  # (time,)
    steady: np.ndarray  # (freq,)
    scale: np.ndarray  # (freq,) each bin's spread, relative to the law's
    law: Law
    freedom: float  # how many cells stand behind the law
    rounding_db: float = 0
    clipping_db: float = -np.inf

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
        step_db = self.rounding_db if self.rounding_db > sampling.FINE_ROUNDING_DB else 0
        return np.maximum(margin_db, step_db) + step_db / 2 if step_db else margin_db


def survey(log: xr.DataArray, bin_width_hz: float, hop: np.ndarray | None) -> tuple[Survey, np.ndarray]:
    """The survey, and the bins that showed the drift. `hop` is each bin's tuning, if that is known."""
    n_sweeps, n_bins = log.shape
    scale, moved, sample = np.ones(n_bins), Drift.none(n_sweeps), Sample.of(log)
    if sample is None:
        nothing_db = np.full(n_bins, np.nan)
        return Survey(nothing_db, moved.level_db, nothing_db > 0, scale, Law.averaged(0, 0), 1), np.arange(0)
    place = None if hop is None else hop_shape.places(hop)
    by_bin_db, watch = sample.levels_db.T.copy(), _Watch(log, sample)
    (law, noise_shows), before = law_fit.first_guess(sample), None
    for _ in range(_MOST_PASSES):
        calm_db = np.where(moved.burst, np.float32(np.nan), moved.level_db)[sample.sweeps]
        quiet = quiet_level.lowest_mode(by_bin_db - calm_db, law, scale)
        floor = profile.refined(before and before.floor, quiet, law, scale, place, bin_width_hz)
        free = np.flatnonzero(~floor.steady & (quiet.count > 0))
        if sample.clipping_db == -np.inf:
            scale = profile.relative_spread(quiet, free)
        moved = drift.follow(watch.residual_db(free, quiet.count, floor.level_db), law)
        calm = np.flatnonzero(~moved.burst[sample.sweeps])
        residual_db, censored_db = _residual_db(sample, calm, free, moved.level_db, floor.level_db, scale)
        if noise_shows or np.quantile(sample.clipped[np.ix_(calm, free)].mean(axis=0), 0.1) < 0.5:
            law = law_fit.fit(residual_db, law, clipped_at_db=censored_db)
        now = _Estimate(floor, moved, law, scale)
        if before and now.repeats(before):
            break
        before = now

    level_db, steady = floor.level_db, floor.steady
    if steady.any():
        rows_db = by_bin_db[steady] - moved.level_db[sample.sweeps]
        level_db[steady] = profile.floor_in_pauses_db(rows_db, law, level_db[steady], quiet.level_db[steady])
    usual_db = np.median(moved.level_db)
    level_db += usual_db + scale * law.mean_power_db
    unquiet = np.flatnonzero(quiet.count == 0)  # some were observed, but only during a burst
    level_db[unquiet[np.isnan(by_bin_db[unquiet]).all(axis=1)]] = np.nan
    informative = (residual_db <= law.exceeded_db(0.01)) & (residual_db > (censored_db or -np.inf))
    found = Survey(
        level_db,
        moved.level_db - usual_db,
        steady,
        np.maximum(scale, _LEAST_SPREAD_DB / law.sd_db),
        law,
        max(np.count_nonzero(informative) / 3, 8),
        sample.rounding_db,
        sample.clipping_db,
    )
    return found, watch.bins


class _Estimate(NamedTuple):
    """Where a pass ended."""

    floor: Profile
    moved: Drift
    law: Law
    scale: np.ndarray

    def repeats(self, before: "_Estimate") -> bool:
        """Whether the pass ended so near to where it began that another would change nothing."""
        marks = self.floor.steady != before.floor.steady, self.moved.burst != before.moved.burst
        changes = (
            np.std(self.moved.level_db - before.moved.level_db) / self.law.sd_db,
            np.std(self.scale / before.scale),
            abs(self.law.sd_db / before.law.sd_db - 1),
        )
        return all(mark.mean() <= _SETTLED_MARKS for mark in marks) and max(changes) <= _SETTLED_CHANGE


class _Watch:
    """The bins whose levels in every sweep show the drift. They are read again only if some turn out busy."""

    def __init__(self, log: xr.DataArray, sample: Sample) -> None:
        self.log, self.sample, self.bins = log, sample, np.arange(0)

    def residual_db(self, free: np.ndarray, quiet_count: np.ndarray, floor_db: np.ndarray) -> np.ndarray:
        """The (sweep, bin) levels about their floor in some of the `free` bins."""
        fit = free[quiet_count[free] >= np.quantile(quiet_count[free], 0.75) / 2]  # those most often quiet
        wanted = min(len(fit), max(sampling.MOST_CELLS // len(self.log), drift.CELLS_PER_POINT))
        if len(self.bins) < 0.9 * wanted or not np.isin(self.bins, fit).all():
            self.bins = fit[thinned(len(fit), wanted)]
            if len(self.sample.sweeps) == len(self.log):
                self.levels_db = self.sample.levels_db.take(self.bins, axis=1)
            else:
                written_db = tiles.levels(self.log, slice(None), self.bins)
                self.levels_db = sampling.dithered(np.ascontiguousarray(written_db), self.sample.rounding_db)
        return self.levels_db - floor_db[self.bins].astype(np.float32)


def _residual_db(
    sample: Sample,
    rows: np.ndarray,
    bins: np.ndarray,
    drift_db: np.ndarray,
    floor_db: np.ndarray,
    scale: np.ndarray,
) -> tuple[np.ndarray, float | None]:
    """Some levels in those rows and bins, about their floor; and up to where they are clipped."""
    place = thinned(len(rows) * len(bins), sampling.MOST_FITTED)
    row = place // len(bins)  # `divmod` takes twice as long
    column = bins.take(place - row * len(bins))
    cell = (rows * len(scale)).take(row) + column
    residual_db = sample.levels_db.take(cell) - drift_db[sample.sweeps[rows]].take(row)
    residual_db -= floor_db.astype(np.float32).take(column)
    residual_db /= scale.astype(np.float32).take(column)
    at_limit_db = residual_db[sample.clipped.take(cell)]
    censored_db = float(np.quantile(at_limit_db, 0.99)) + 1e-3 if at_limit_db.size else None
    return residual_db[~np.isnan(residual_db)], censored_db

"""A channel's chance of staying clear, from a model that forecasts single bins."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import spectrum
from bandcast.advise.evidence import Evidence, beyond_false_alarms
from bandcast.detect.activity.fixed_threshold import fixed_db
from bandcast.errors import BandcastError
from bandcast.forecast.model import Model

_PATHS = 1000
_MOST_PATH_CELLS = 10_000_000
_LEAST_SPELL = 3  # sweeps; false alarms make shorter ones


def p_clear(
    model: Model,
    log: xr.DataArray,
    evidence: Evidence,
    horizon: int,
    pfa: float,
    channel_pfa: float,
    threshold_db: ArrayLike | None,
) -> np.ndarray:
    """The chance for each candidate; NaN where the model knows too few of its bins.

    Hazards, the negative logarithms of chances, add over independent bins. So each bin's false alarms are
    taken out and the channel's put in once, and the sum shrinks as far as the log's bins start together.
    """
    if horizon > model.horizon:
        raise BandcastError(f"The model forecasts {model.horizon} slots, and the horizon is {horizon}.")
    model.check(log)
    limit_db = model.threshold_db
    if threshold_db is not None:
        pfa = channel_pfa = 0.0
        limit_db = fixed_db(log, threshold_db)
    by_bin = _p_under(model, log, horizon, limit_db)
    found, n_sweeps = evidence.channels, log.sizes["time"]
    hazard = (-np.log(by_bin.clip(1e-9)) - horizon * pfa).clip(0)
    over_db = spectrum.levels_db(log) - limit_db
    bin_rate, in_use = _starts(over_db, pfa)
    # A bin that seemed empty counts once the model fears more than its estimate of false alarms could be.
    in_use |= hazard > min(horizon * (5 * np.sqrt(pfa / n_sweeps) + 3 / n_sweeps), 0.5)
    hazard, summed_rate = np.nan_to_num(hazard * in_use), found.reduce(np.add, bin_rate * in_use)
    rate, used = _starts(evidence.excess_db.to_numpy(), channel_pfa)
    distinct = np.minimum(rate / summed_rate.clip(1e-12), 1)
    together = np.where(summed_rate > 0, distinct * found.reduce(np.add, hazard), horizon * rate * used)
    unseen = horizon * max(channel_pfa, 0.5 / max(n_sweeps, horizon * 10))  # no log proves a channel empty
    chance = np.exp(-np.maximum(together, found.reduce(np.maximum, hazard)) - unseen)
    chance = np.minimum(chance, found.reduce(np.minimum, most_after_new_spell(over_db)))
    return np.where(found.cover(np.isfinite(by_bin)), chance, np.nan)


def _p_under(model: Model, log: xr.DataArray, horizon: int, limit_db: np.ndarray) -> np.ndarray:
    """Each bin's chance of staying under a level. Any but the model's own takes sampled futures."""
    if not (abs(limit_db - model.threshold_db) > 0.01).any():
        return model.predict(log)["p_clear"].to_numpy()[horizon - 1].astype(float)
    count = min(_PATHS, max(_MOST_PATH_CELLS // (model.horizon * len(limit_db)), 50))
    peak_db = model.predict(log, paths=count)["paths_db"].to_numpy()[:, :horizon].max(1)
    return np.where(np.isnan(peak_db[0]), np.nan, (peak_db <= limit_db).mean(0))


def _starts(over_db: np.ndarray, pfa: float) -> tuple[np.ndarray, np.ndarray]:
    """The rate, less false alarms, at which each column turns busy, and whether it is busy beyond them."""
    busy, free = over_db > 0, over_db <= 0
    rate = (busy[1:] & free[:-1]).sum(0) / np.maximum(free[:-1].sum(0), 1)
    return (rate - pfa).clip(0), beyond_false_alarms(busy.sum(0), len(busy), pfa) > (pfa > 0)


def most_after_new_spell(over_db: np.ndarray) -> np.ndarray:
    """A cap on each column's chance: 1 / (k + 1) if it ends in a spell of k sweeps, its longest yet.

    No model has seen such a spell end, and one that never saw the column busy takes it for a false alarm.
    """
    cap = np.ones(over_db.shape[1])
    for column in np.flatnonzero((over_db[-_LEAST_SPELL:] > 0).sum(0) == _LEAST_SPELL):
        free = np.flatnonzero(~(over_db[:, column] > 0))
        spells = np.diff(free, prepend=-1, append=len(over_db)) - 1
        if spells[-1] > spells[:-1].max(initial=0):
            cap[column] = 1 / (spells[-1] + 1)
    return cap

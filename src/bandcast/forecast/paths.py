"""Joint samples of a forecast, which carry the dependence between slots and between channels."""

import numpy as np
from scipy import special

from bandcast.forecast.interface import Forecast
from bandcast.forecast.joint import Joint, just_over
from bandcast.learn.scores import DECILES

_DECILE_Z = special.ndtri(DECILES)


def sampled_db(
    joint: Joint, forecast: Forecast, threshold_db: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """(path, step, channel): samples that have the forecast's deciles, `p_busy` and `p_clear`.

    The first busy slot is drawn from `p_clear`. Paths that have been busy make up the rest of `p_busy`,
    as stickily as they can. The level then comes from the state's own side of the threshold.
    """
    assert forecast.p_clear is not None
    rng = np.random.default_rng(seed)
    n_channels, horizon = forecast.p_busy.shape
    paths_db = np.empty((count, horizon, n_channels), np.float32)
    busy, touched = np.zeros((2, count, n_channels), bool)
    p_before, clear_before = np.zeros(n_channels), np.ones(n_channels)
    level_z = _correlated(joint.level_factors, count, rng)
    for step in range(horizon):
        p, clear = np.nan_to_num(forecast.p_busy[:, step]).astype(float), forecast.p_clear[:, step]
        first, resting = clear_before - clear, 1 - clear_before - p_before
        again = p - first
        alike = again / (1 - clear_before).clip(1e-12)
        staying = np.minimum(again, p_before * (alike + joint.stickiness * (1 - alike)))
        chance = np.where(
            busy,
            staying / p_before.clip(1e-12),
            np.where(touched, (again - staying) / resting.clip(1e-12), first / clear_before.clip(1e-12)),
        )
        busy = special.ndtr(_correlated(joint.state_factors, count, rng)) < chance
        touched |= busy
        p_before, clear_before = p, clear

        fresh = _correlated(joint.level_factors, count, rng)
        level_z = joint.level_memory * level_z + np.sqrt(1 - joint.level_memory**2) * fresh
        rank = np.where(busy, 1 - p * special.ndtr(-level_z), (1 - p) * special.ndtr(level_z))
        paths_db[:, step] = _level_db(joint, rank, busy, forecast.deciles_db[:, step], threshold_db)
    return paths_db


def _level_db(
    joint: Joint, rank: np.ndarray, busy: np.ndarray, deciles_db: np.ndarray, threshold_db: np.ndarray
) -> np.ndarray:
    """The level at each rank: linear in normal scores between the deciles, with normal tails."""
    z = special.ndtri(rank.clip(1e-6, 1 - 1e-6))
    channel = np.arange(len(deciles_db))
    slope_db = np.diff(deciles_db) / np.diff(_DECILE_Z)
    # The jump between two states says nothing about the tails.
    slope_db = np.c_[np.median(slope_db[:, :3], 1), slope_db, np.median(slope_db[:, -3:], 1)]
    segment = np.searchsorted(_DECILE_Z, z)
    below, above = (segment - 1).clip(0), segment.clip(max=len(DECILES) - 1)
    level_db = deciles_db[channel, below] + slope_db[channel, segment] * (z - _DECILE_Z[below])
    level_db = level_db.astype(np.float32)
    # A level on the wrong side takes the nearest decile on the right one, or the state's usual level.
    high_db = np.maximum(deciles_db[channel, above], just_over(threshold_db))
    high_db = np.where(deciles_db[:, -1] > threshold_db, high_db, np.maximum(high_db, joint.state_db[:, 1]))
    low_db = np.where(deciles_db[:, 0] <= threshold_db, deciles_db[channel, below], joint.state_db[:, 0])
    wrong = busy != (level_db > threshold_db)
    return np.where(wrong, np.where(busy, high_db, np.minimum(low_db, threshold_db)), level_db)


def _correlated(factors: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, channel) standard normal values."""
    factors = factors.astype(np.float32)
    shared = rng.standard_normal((count, factors.shape[1]), np.float32) @ factors.T
    return np.where(factors.any(1), shared, rng.standard_normal(shared.shape, np.float32))

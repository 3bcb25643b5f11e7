"""One channel's levels as the sum of a steady power and of a few sources that switch on and off.

A state says which sources are on: bit u of its number is source u. `power_db` is (1 + source, station),
with the steady power first and -inf for a source that is not there.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

_PER_DB = np.log(10) / 10
_FAINTEST = 0.05  # of the steady power: weaker sources cannot be told from none
_ROUNDS = 6
_LEAST_SLOTS = 32
_FLIP = 0.03  # the chance that a source switches in a slot, before anything is heard
_LEAST_NOISE_DB = 0.3


def bits(n_sources: int) -> np.ndarray:
    """(state, source)"""
    return (np.arange(2**n_sources)[:, None] >> np.arange(n_sources)) & 1


def levels_db(power_db: np.ndarray) -> np.ndarray:
    """(..., state, station), from (..., 1 + source, station)."""
    steady_db = power_db[..., :1, :]
    on = bits(power_db.shape[-2] - 1).astype(power_db.dtype)
    ratio = np.exp(np.minimum((power_db[..., 1:, :] - steady_db) * float(_PER_DB), 60))
    return steady_db + 10 * np.log10(1 + on @ ratio)


class _Fit(NamedTuple):
    cost: float
    state: np.ndarray  # (slot,)
    power_db: np.ndarray
    miss_db: np.ndarray  # (slot, station)


def separate(level_db: np.ndarray, most: int) -> tuple[np.ndarray, float]:
    """The powers behind (slot, station) levels, and the spread that they leave unexplained.

    Sources are added one by one, each starting from the station that is worst explained, for as long as
    the gain in likelihood outweighs the cost of describing when they switch.
    """
    seen = (~np.isnan(level_db)).astype(float)
    level_db, state = np.nan_to_num(level_db).astype(float), np.zeros(len(seen), int)
    mean_db = level_db.sum(0) / seen.sum(0)
    miss_db = (level_db - mean_db) * seen
    best = _Fit(_cost(miss_db, seen, state, 0), state, mean_db[None], miss_db)

    def settled(state: np.ndarray, n_sources: int, rows: np.ndarray) -> _Fit:
        """Fit the powers to the states of `rows`, then all states to the powers, and so on in turn."""
        for _ in range(_ROUNDS):
            power_db = _powers(level_db[rows], seen[rows], state[rows], n_sources, mean_db)
            table_db, before = levels_db(power_db), state
            state = (2 * level_db @ table_db.T - seen @ (table_db**2).T).argmax(1)
            if rows.all() and (state != before).mean() < 0.003:
                break
            rows = np.ones(len(seen), bool)
        miss_db = (level_db - table_db[state]) * seen
        return _Fit(_cost(miss_db, seen, state, n_sources), state, power_db, miss_db)

    for n in range(most if len(seen) >= _LEAST_SLOTS else 0):
        anchor = (best.miss_db**2).sum(0).argmax()
        rows = seen[:, anchor] > 0
        upper = _upper(best.miss_db[:, anchor], rows)
        # The new source may be on beside the others, or may so far have been taken for one of them.
        starts = [best.state & ~(upper * mistaken) | upper << n for mistaken in [0, *2 ** np.arange(n)]]
        trial = min((settled(start, n + 1, rows) for start in starts), key=lambda fit: fit.cost)
        if trial.cost >= best.cost:
            break
        best = trial
    while (n := len(best.power_db) - 1) > 1:  # a later source may have made an earlier one needless
        fewer = [np.delete(bits(n), gone, 1)[best.state] @ 2 ** np.arange(n - 1) for gone in range(n)]
        trial = min((settled(start, n - 1, seen.any(1)) for start in fewer), key=lambda fit: fit.cost)
        if trial.cost >= best.cost:
            break
        best = trial
    return best.power_db, max(float(np.sqrt((best.miss_db**2).sum() / seen.sum())), _LEAST_NOISE_DB)


def follow(level_db: np.ndarray, power_db: np.ndarray, noise_db: np.ndarray) -> np.ndarray:
    """(slot, channel, source): the chance that a source is on, given that slot and those before it.

    `level_db` is (slot, station, channel); the others have the channel first.
    """
    on = bits(power_db.shape[1] - 1)
    table_db = levels_db(np.where(np.isnan(power_db), 0, power_db)).astype(float)
    seen = ~np.isnan(level_db.transpose(2, 0, 1)) & ~np.isnan(power_db[:, :1])
    heard_db = np.where(seen, level_db.transpose(2, 0, 1), 0)
    fit = (2 * heard_db @ table_db.mT - seen @ (table_db**2).mT) / (2 * noise_db[:, None, None] ** 2)
    chance = np.exp(fit - fit.max(-1, keepdims=True)).swapaxes(0, 1)
    flips = (on[:, None] != on).sum(-1)
    step, before = _FLIP**flips * (1 - _FLIP) ** (on.shape[1] - flips), np.ones(chance.shape[1:])
    for now in chance:
        now *= before @ step
        now /= now.sum(1, keepdims=True)
        before = now
    return chance @ on


def _upper(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Which values lie in the upper of two clusters."""
    cut = values[seen].mean()
    for _ in range(8):
        upper = values > cut
        if upper[seen].all() or not upper[seen].any():
            break
        cut = (values[seen & upper].mean() + values[seen & ~upper].mean()) / 2
    return upper.astype(int)


def _powers(
    level_db: np.ndarray, seen: np.ndarray, state: np.ndarray, n_sources: int, near_db: np.ndarray
) -> np.ndarray:
    """Least squares in dB at each station: a linear fit of relative errors, then Gauss-Newton steps."""
    design = np.c_[np.ones(2**n_sources), bits(n_sources)]
    member = (state == np.arange(len(design))[:, None]).astype(float)
    count = (member @ seen).T
    mean = np.clip(((member @ level_db).T / np.maximum(count, 1) - near_db[:, None]) * _PER_DB, -40, 40)
    eye = np.eye(n_sources + 1)

    def solved(slopes: np.ndarray, wanted: np.ndarray, damping: float) -> np.ndarray:
        weighted = slopes.mT * count[:, None]
        normal = weighted @ slopes
        return np.linalg.solve(normal + eye * (damping + 1e-9 * normal), weighted @ wanted[..., None])[..., 0]

    power = solved(design * np.exp(-mean)[..., None], np.ones_like(mean), 1e-18)
    lowest = np.exp(np.where(count > 0, mean, np.inf).min(1, initial=0))
    power[:, 0] = np.maximum(power[:, 0], 0.3 * lowest)
    for _ in range(3):
        power = np.maximum(power, _FAINTEST * power[:, :1])
        total = power @ design.T
        power *= np.exp(
            np.clip(solved(design * power[:, None] / total[..., None], mean - np.log(total), 0.1), -1, 1)
        )
    return near_db + np.log(np.maximum(power, _FAINTEST * power[:, :1])).T / _PER_DB


def _cost(miss_db: np.ndarray, seen: np.ndarray, state: np.ndarray, n_sources: int) -> float:
    """The length, in nats, of a description of the misses, the switches and the powers."""
    share = (np.diff(bits(n_sources)[state], axis=0) != 0).sum(0) / len(state)
    switches = len(state) * (special.entr(share) + special.entr(1 - share)).sum()
    powers = n_sources * seen.shape[1] * np.log(len(state)) / 2
    return seen.sum() / 2 * np.log((miss_db**2).sum() / seen.sum() + _LEAST_NOISE_DB**2) + switches + powers

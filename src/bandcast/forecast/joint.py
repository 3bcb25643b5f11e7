"""From a family's forecast to a joint distribution: consistent marginals, and whole-horizon chances."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bandcast.forecast.classical.climatology import Climatology
from bandcast.forecast.interface import Forecast, Forecaster, Past, Training, is_busy
from bandcast.forecast.pretrained.family import Pretrained
from bandcast.learn import scores
from bandcast.learn.scores import DECILES

_N_FACTORS = 128
_MOST_SWEEPS = 2048


@dataclass(frozen=True)
class Joint:
    """What every model knows about each channel besides its family's own parameters."""

    usual_mean_db: np.ndarray  # these three are the climatology
    usual_deciles_db: np.ndarray
    duty: np.ndarray
    stickiness: np.ndarray  # correlation of busy from one slot to the next
    level_memory: np.ndarray  # the same of the level, while the state lasts
    state_db: np.ndarray  # (channel, state): the mean level when free and when busy
    state_factors: np.ndarray  # (channel, factor): rows whose dot products are correlations between channels
    level_factors: np.ndarray
    watchful: bool = False  # whether a bin that departs from its record goes to the pretrained network

    @classmethod
    def fit(cls, training: Training) -> Self:
        usual = training.once(Climatology.fit)
        recent = slice(-max(_MOST_SWEEPS, 1_000_000 // len(usual.duty)), None)
        level_db, threshold_db = training.level_db[recent], training.threshold_db
        adjacent = np.diff(training.slots.slot[recent]) == 1
        busy = is_busy(level_db, threshold_db)
        free_db, busy_db = (
            scores.mean(np.where(busy == state, level_db, np.nan), axis=0) for state in (0, 1)
        )
        state_db = np.c_[np.fmin(free_db, threshold_db), np.fmax(busy_db, threshold_db)].astype(np.float32)
        state = np.nan_to_num(busy - scores.mean(busy, axis=0).astype(np.float32))
        within_db = np.nan_to_num(level_db - np.where(busy == 1, state_db[:, 1], state_db[:, 0]))
        pairs = adjacent[:, None] & ~np.isnan(busy[1:] + busy[:-1])
        rng = np.random.default_rng(training.seed)
        return cls(
            usual.mean_db,
            usual.deciles_db,
            usual.duty,
            _lag_correlation(state, pairs),
            _lag_correlation(within_db, pairs),
            state_db,
            _factors(np.diff(state, axis=0) * pairs, rng),
            _factors(np.diff(within_db, axis=0) * pairs, rng),
        )

    def forecast(self, forecaster: Forecaster, past: Past) -> Forecast:
        """The family's forecast, made consistent. A channel with nothing in its context gets climatology."""
        given = forecaster.predict(past)
        if self.watchful:
            given = self._watched(given, past)
        mean_db, deciles_db, p_busy = (np.array(part, np.float32) for part in given[:3])
        lacking = ~np.isfinite(mean_db + np.einsum("esd->es", deciles_db) + p_busy).all(1)
        judged = ~np.isnan(self.usual_mean_db[past.channel] + past.threshold_db)
        lacking |= ~judged
        channel = past.channel[lacking, None]
        mean_db[lacking], deciles_db[lacking] = self.usual_mean_db[channel], self.usual_deciles_db[channel]
        p_busy[lacking] = np.where(judged[lacking, None], self.duty[channel], np.nan)
        p_busy = p_busy.clip(0, 1)

        deciles_db.sort()
        threshold_db = past.threshold_db[:, None, None]
        over = p_busy[..., None] > 1 - DECILES
        deciles_db = np.where(
            over,
            np.maximum(deciles_db, just_over(threshold_db)),
            np.minimum(deciles_db, np.nan_to_num(threshold_db, nan=np.inf)),
        )
        p_clear = _chain_p_clear(p_busy, self.stickiness[past.channel, None])
        if given.p_clear is not None:
            p_clear = np.where(lacking[:, None], p_clear, given.p_clear)
        return Forecast(mean_db, deciles_db, p_busy, _feasible(p_clear, p_busy))

    def _watched(self, given: Forecast, past: Past) -> Forecast:
        duty, recent = self.duty[past.channel], is_busy(past.neighbour_db(0, 8), past.threshold_db[:, None])
        rare = np.minimum(duty, 1 - duty) < 0.01
        rows = np.flatnonzero(rare & ((recent == (duty < 0.5)[:, None]).sum(1) >= 3))
        if not rows.size:
            return given
        if given.p_clear is None:
            given = given._replace(p_clear=_chain_p_clear(given.p_busy, self.stickiness[past.channel, None]))
        parts = [np.array(part) for part in given]
        for part, fresh in zip(
            parts, Pretrained.untuned(len(self.duty)).predict(past.only(rows)), strict=True
        ):
            part[rows] = fresh
        return Forecast(*parts)


def just_over(threshold_db: np.ndarray) -> np.ndarray:
    return threshold_db + np.maximum(np.float32(1e-4), 2 * np.spacing(np.abs(threshold_db)))


def _lag_correlation(anomaly: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    before, after = anomaly[:-1] * pairs, anomaly[1:] * pairs
    both, first, second = (
        np.einsum("tc,tc->c", *ab) for ab in [(before, after), (before, before), (after, after)]
    )
    return (2 * both / (first + second).clip(1e-12)).clip(0, 0.999)


def _factors(changes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Exact for few channels; for many, a random sketch. A channel that never changed gets zeros."""
    if changes.shape[1] <= _N_FACTORS:
        sketch = np.transpose(np.linalg.qr(changes, mode="r"))
    else:
        sketch = changes.T @ rng.standard_normal((len(changes), _N_FACTORS), np.float32)
    return (sketch / np.linalg.norm(sketch, axis=1, keepdims=True).clip(1e-12)).astype(np.float16)


def _chain_p_clear(p_busy: np.ndarray, stickiness: np.ndarray) -> np.ndarray:
    """`p_clear` of a chain with these marginals, whose adjacent slots are between independent and locked."""
    before, after = p_busy[:, :-1].astype(float), p_busy[:, 1:].astype(float)
    both = (1 - stickiness) * before * after + stickiness * np.minimum(before, after)
    return np.cumprod(1 - np.c_[p_busy[:, :1], (after - both) / (1 - before).clip(1e-9)].clip(0, 1), axis=1)


def _feasible(p_clear: np.ndarray, p_busy: np.ndarray) -> np.ndarray:
    """The nearest `p_clear` that some joint distribution with these marginals has."""
    result, before = np.empty(p_busy.shape), np.ones(len(p_busy))
    for step, p in enumerate(p_busy.T.astype(float)):
        before = result[:, step] = p_clear[:, step].clip((before - p).clip(0), np.minimum(before, 1 - p))
    return result

"""`smoothing`: an exponential moving average, with the memory that served each channel best."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bandcast.forecast.interface import Forecast, Past, Training
from bandcast.forecast.residuals import LevelAndErrors, trials
from bandcast.forecast.slots import CONTEXT, take
from bandcast.learn import scores
from bandcast.parallel import side_by_side

_GAINS = np.array([0.004, 0.015, 0.05, 0.12, 0.25, 0.5, 0.75, 0.95], np.float32)
# (slot, gain), oldest first. Denormal numbers are slow.
_WEIGHTS = ((1 - _GAINS.astype(float)) ** np.arange(CONTEXT)[::-1, None]).clip(1e-30).astype(np.float32)
_CELLS_AT_ONCE = 150_000


def smoothed_db(level_db: np.ndarray) -> np.ndarray:
    """(..., gain): the observed levels along the last axis, averaged with weights (1 - gain) ** age."""
    weights = _WEIGHTS[CONTEXT - level_db.shape[-1] :]
    if (seen := ~np.isnan(level_db)).all():
        return level_db @ (weights / weights.sum(0))
    with np.errstate(invalid="ignore"):
        return np.where(seen, level_db, 0) @ weights / (seen.astype(np.float32) @ weights)


@dataclass(frozen=True)
class Smoothing(LevelAndErrors):
    gain_index: np.ndarray  # (channel,)

    @classmethod
    def fit(cls, training: Training) -> Self:
        origin, future_db = training.once(trials)
        sweeps = training.slots.around(origin, np.arange(1 - CONTEXT, 1))
        size = max(1, _CELLS_AT_ONCE // (CONTEXT * len(training.threshold_db)))
        pieces = np.split(sweeps[:, (sweeps >= 0).any(0).argmax() :], range(size, len(sweeps), size))
        level_db = training.level_db
        point_db = np.concatenate(
            [*side_by_side(lambda piece: smoothed_db(take(level_db, piece).mT), pieces)]
        )
        miss_db = point_db - scores.mean(future_db, axis=1)[..., None]
        best = np.nan_to_num(scores.mean(miss_db**2, axis=0)).argmin(-1)
        return cls(*cls.measure(training, point_db[:, None, np.arange(len(best)), best]), best)

    def predict(self, past: Past) -> Forecast:
        point_db = np.take_along_axis(smoothed_db(past.level_db), self.gain_index[past.channel, None], 1)
        return self.around(point_db, past)

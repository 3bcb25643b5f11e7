"""`climatology`: each channel will be as it has been on the whole, whatever it is doing now."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bandcast.forecast import estimates
from bandcast.forecast.interface import Forecast, Past, Training
from bandcast.learn import scores


@dataclass(frozen=True)
class Climatology:
    mean_db: np.ndarray  # (channel,)
    deciles_db: np.ndarray  # (channel, 9)
    duty: np.ndarray  # (channel,)

    @classmethod
    def fit(cls, training: Training) -> Self:
        def summed_up(level_db: np.ndarray, some: slice) -> tuple[np.ndarray, ...]:
            counts = (level_db > training.threshold_db[some]).sum(0), (~np.isnan(level_db)).sum(0)
            return scores.mean(level_db, axis=0).astype(np.float32), estimates.quantiles(level_db.T), *counts

        mean_db, deciles_db, n_busy, n_seen = training.in_blocks(summed_up)
        return cls(mean_db, deciles_db, estimates.rates(n_busy, n_seen))

    def predict(self, past: Past) -> Forecast:
        parts = self.mean_db, self.deciles_db, self.duty
        return Forecast(*(part[past.channel, None].repeat(past.horizon, axis=1) for part in parts))

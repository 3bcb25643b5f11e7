"""`persistence`: each channel stays at its last level."""

from dataclasses import dataclass
from typing import Self

from bandcast.forecast.interface import Forecast, Past, Training
from bandcast.forecast.residuals import LevelAndErrors, trials


@dataclass(frozen=True)
class Persistence(LevelAndErrors):
    @classmethod
    def fit(cls, training: Training) -> Self:
        origin, _ = training.once(trials)
        return cls(*cls.measure(training, training.level_db[origin, None]))

    def predict(self, past: Past) -> Forecast:
        return self.around(past.last_db[:, None], past)

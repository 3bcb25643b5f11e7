"""The baseline: always the most used channel, or the mean value."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from bandcast.hops.inputs import MOST_HOPS
from bandcast.hops.interface import Past, Training


@dataclass(frozen=True, eq=False)
class Commonest:
    MOST_CHANNELS: ClassVar = MOST_HOPS

    answer: np.ndarray

    @classmethod
    def fit(cls, training: Training) -> Self:
        hops = training.hops
        return cls(np.asarray(hops.values.mean()) if hops.channels is None else hops.shares())

    def predict(self, past: Past) -> np.ndarray:
        return np.full((len(past), past.horizon, *self.answer.shape), self.answer)

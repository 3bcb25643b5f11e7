"""How a fitted predictor does on hops that it has not seen."""

from typing import NamedTuple

import numpy as np

from bandcast.hops.fitting import Fitted
from bandcast.hops.interface import Past
from bandcast.learn import scores

_MOST_CELLS = 250_000  # at a time: examples times steps times channels


class Outcome(NamedTuple):
    """Arrays over (example, step). `truth` is NaN where the slot was missed, and so is `loss`."""

    truth: np.ndarray
    guess: np.ndarray
    loss: np.ndarray  # the squared error, or for labels the surprise in bits

    @property
    def heard(self) -> np.ndarray:
        return ~np.isnan(self.truth)

    @property
    def hit(self) -> np.ndarray:
        return np.where(self.heard, self.guess == self.truth, np.nan)


def outcome(fitted: Fitted, past: Past) -> Outcome:
    channels = fitted.levels if past.hops.channels is None else past.hops.channels
    size = int(np.clip(_MOST_CELLS // (past.horizon * (1 if channels is None else len(channels))), 1, 256))
    pieces = (Past(past.hops, past.origin[at : at + size], past.horizon) for at in range(0, len(past), size))
    return Outcome(*map(np.concatenate, zip(*(_piece(fitted, piece) for piece in pieces), strict=True)))


def _piece(fitted: Fitted, past: Past) -> Outcome:
    truth = past.truth()
    guess, chances = fitted.outlook(past)
    if chances is None:
        return Outcome(truth, guess, (guess - truth) ** 2)
    index = past.hops.index(truth)
    chance = np.take_along_axis(chances, index[..., None], axis=-1)[..., 0]
    chance = np.where(index < 0, guess == truth, chance)  # a label that the model never saw
    return Outcome(truth, guess, np.where(np.isnan(truth), np.nan, scores.surprise(chance)))

"""Any family, fitted to either kind of sequence, and what it makes of a past."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bandcast.errors import BandcastError
from bandcast.hops import levels
from bandcast.hops.interface import MOST_CHANNELS, Past, Predictor, Training
from bandcast.learn.family import Family, blamed

_SURE = 0.9


class Outlook(NamedTuple):
    guess: np.ndarray  # (example, step), in the user's numbers
    probabilities: np.ndarray | None = None  # (example, step, channel), for labels


@dataclass(frozen=True, eq=False)
class Fitted:
    """A family whose `LABELS_ONLY` is true sees continuous values rounded to `levels`."""

    name: str
    predictor: Predictor
    levels: np.ndarray | None = None

    def outlook(self, past: Past) -> Outlook:
        if self.levels is not None:
            chances = self._predicted(replace(past, hops=levels.rounded(past.hops, self.levels)))
            likeliest = self.levels[chances.argmax(axis=-1)]
            return Outlook(np.where(chances.max(axis=-1) > _SURE, likeliest, chances @ self.levels))
        if past.hops.channels is None:
            return Outlook(self._predicted(past))
        if hasattr(self.predictor, "outlook"):  # it can name a label that was never seen
            return self.predictor.outlook(past)
        chances = self._predicted(past)
        return Outlook(past.hops.channels[chances.argmax(axis=-1)], chances)

    def _predicted(self, past: Past) -> np.ndarray:
        with blamed(self.name, self.predictor, "predict"):
            answer = np.asarray(self.predictor.predict(past), float)
        shape = (*past.ahead.shape, *([] if past.hops.channels is None else [len(past.hops.channels)]))
        if answer.shape != shape:
            axes = "example, step" + ", channel" * (len(shape) > 2)
            raise BandcastError(
                f"The model '{self.name}' must predict ({axes}): {shape}, not {answer.shape}."
            )
        return answer


def fit(name: str, training: Training, **values: float) -> Fitted:
    family = Family.of(name, "hops")
    if not family.is_own and hasattr(family.source, "choose"):
        return family.source.choose(training, **values)
    hops, steps = training.hops, None
    most = getattr(family.source, "MOST_CHANNELS", MOST_CHANNELS)
    if hops.channels is None and getattr(family.source, "LABELS_ONLY", False):
        steps = levels.of(hops.values)
        training = replace(training, hops=levels.rounded(hops, steps))
    elif hops.channels is not None and len(hops.channels) > most:
        raise BandcastError(
            f"The sequence has {len(hops.channels):,} different labels, too many for {name}; "
            "if they are continuous values, say so with kind."
        )
    return Fitted(name, family.fit(training, **values), steps)

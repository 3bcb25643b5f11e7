"""Any family, fitted to either kind of sequence, and what it makes of a past."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bandcast import registry
from bandcast.errors import BandcastError
from bandcast.hops.interface import Hops, Past, Predictor, Training
from bandcast.learn import settings

MOST_CHANNELS = 4096  # for families that hold a table or a weight for each channel
_LEVELS, _MOST_LEVELS = 64, 1024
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
            chances = self.predictor.predict(replace(past, hops=rounded(past.hops, self.levels)))
            likeliest = self.levels[chances.argmax(axis=-1)]
            return Outlook(np.where(chances.max(axis=-1) > _SURE, likeliest, chances @ self.levels))
        if past.hops.channels is None:
            return Outlook(np.asarray(self.predictor.predict(past), float))
        if hasattr(self.predictor, "outlook"):  # it can name a label that was never seen
            return self.predictor.outlook(past)
        chances = self.predictor.predict(past)
        return Outlook(past.hops.channels[chances.argmax(axis=-1)], chances)


def fit(name: str, training: Training, **values: float) -> Fitted:
    family = registry.get(name, kind="hops")
    if hasattr(family, "choose"):
        name, values, training = family.choose(training, **values)
        return fit(name, training, **values)
    hops, levels = training.hops, None
    if hops.channels is None and getattr(family, "LABELS_ONLY", False):
        levels = levels_of(hops.values)
        training = replace(training, hops=rounded(hops, levels))
    elif hops.channels is not None and len(hops.channels) > getattr(family, "MOST_CHANNELS", MOST_CHANNELS):
        raise BandcastError(
            f"The sequence has {len(hops.channels):,} different labels, too many for {name}; "
            "if they are continuous values, say so with kind."
        )
    return Fitted(name, family.fit(training, **values), levels)


def shared_out(names: Iterable[str], given: Mapping[str, object]) -> dict[str, dict[str, float]]:
    """For each model, those of the settings that it has."""
    own = {name: getattr(registry.get(name, kind="hops"), "SETTINGS", {}) if given else {} for name in names}
    return settings.shared_out(own, given)


def levels_of(values: np.ndarray, count: int | None = None) -> np.ndarray:
    """The values themselves if a few recur, or else the middles of equal bins."""
    distinct = np.unique(values)
    if len(distinct) <= (count or max(min(_MOST_LEVELS, 0.7 * len(values)), 1)):
        return distinct
    count = count or _LEVELS
    return distinct[0] + np.ptp(distinct) * (np.arange(count) + 0.5) / count


def nearest(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, values)


def rounded(hops: Hops, levels: np.ndarray) -> Hops:
    """Continuous values as labels: the number of the nearest level."""
    return Hops(nearest(hops.values, levels).astype(float), hops.slots, np.arange(len(levels), dtype=float))

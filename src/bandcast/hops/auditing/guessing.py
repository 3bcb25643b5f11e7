"""Learn from the first hops of a sequence, and guess each of the later ones in turn."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bandcast.errors import BandcastError
from bandcast.hops import fitting, levels, outcomes
from bandcast.hops.interface import MOST_HORIZON, Hops, Past, Predictor, Training
from bandcast.hops.model import LEAST_HOPS
from bandcast.learn import scores

_LEARNS_FROM = 0.6
_MOST_GUESSES, _MOST_CELLS = 4000, 100_000
_ENOUGH = 0.9  # of the gain over the most used channel
_SPREAD = 0.05  # of each guess goes evenly to all channels, so that one never seen before costs little


class Guesses(NamedTuple):
    predictor: Predictor
    hit: np.ndarray
    chance: np.ndarray | None  # the probability that the true channel was given, by a predictor of labels

    def bits(self, channels: int) -> float:
        """The mean surprise."""
        assert self.chance is not None
        return float(scores.surprise((1 - _SPREAD) * self.chance + _SPREAD / channels).mean())


@dataclass(frozen=True, eq=False)
class Guesser:
    """It sees `hops`, which are labels or exact values, and is right when it names the channel in `label`."""

    hops: Hops
    label: np.ndarray
    levels: np.ndarray | None  # the channels that values are rounded to
    seed: int

    @property
    def learns_from(self) -> int:
        return int(_LEARNS_FROM * len(self.hops))

    @property
    def horizon(self) -> int:
        """Enough to reach the next hop that was heard, nine times in ten."""
        waits = np.diff(self.hops.slots[self.learns_from - 1 :])
        return int(min(np.quantile(waits, 0.9, method="higher"), MOST_HORIZON))

    @property
    def rows(self) -> np.ndarray:
        """The hops to guess: the latest within reach."""
        rows = np.arange(self.learns_from, len(self.hops))
        near = self.hops.slots[rows] - self.hops.slots[rows - 1] <= self.horizon
        return rows[near][-int(np.clip(_MOST_CELLS // self.horizon, 100, _MOST_GUESSES)) :]

    def guesses(self, name: str, count: int | None = None, most: int = _MOST_GUESSES) -> Guesses:
        """Those of this family, after learning from `count` hops: the latest before the guesses."""
        rows = self.rows[:most]
        heard = self.hops[: self.learns_from][-(count or self.learns_from) :].alone()
        training = Training(heard, self.horizon, self.seed)
        past = Past(replace(self.hops, channels=heard.channels), rows - 1, self.horizon)
        fitted = fitting.fit(name, training)
        result = outcomes.outcome(fitted, past)
        step = np.arange(len(rows)), self.hops.slots[rows] - self.hops.slots[rows - 1] - 1
        if self.levels is None:
            return Guesses(fitted.predictor, result.guess[step] == self.label[rows], 2 ** -result.loss[step])
        hit = levels.nearest(result.guess[step], self.levels) == self.label[rows]
        return Guesses(fitted.predictor, hit, None)

    def hops_needed(self, name: str, hits: np.ndarray, usual: float) -> int:
        """About the fewest hops that give nine tenths of the gain in `hits` over the hit rate `usual`."""
        most = 500
        goal = usual + _ENOUGH * (hits[:most].mean() - usual)

        def enough(count: int) -> bool:
            try:
                return bool(self.guesses(name, count, most).hit.mean() >= goal)
            except BandcastError:
                return False

        rungs = int(4 * np.log2(self.learns_from / LEAST_HOPS)) + 1
        counts = np.unique(np.geomspace(LEAST_HOPS, self.learns_from, rungs).round()).astype(int).tolist()
        return counts[bisect_left(counts[:-1], True, key=enough)]

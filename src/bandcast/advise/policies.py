"""What an access policy is, and the simple rules that bandcast's own stands beside."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike


class Choice(NamedTuple):
    """A policy's plan for the coming slot. Channels are numbered from 0."""

    channel: int | None  # the one to use; None stays silent
    sense: ArrayLike  # those to measure, at most the budget
    busy: ArrayLike | None = None  # for each channel, whether it is expected to be busy


class Policy(Protocol):
    """Made with `(n_channels, budget, rng)`. In each slot, `choose` is called and then `hear`."""

    def choose(self) -> Choice: ...

    def hear(self, excess_db: np.ndarray) -> None:
        """The slot's levels over the threshold, NaN wherever the policy did not sense."""


Maker = Callable[[int, int, np.random.Generator], Policy]  # takes the channels, the budget and a generator


class RandomChoice:
    """Senses nothing, and takes every channel for free."""

    def __init__(self, n_channels: int, budget: int, rng: np.random.Generator) -> None:
        self._rng, self._busy = rng, np.zeros(n_channels, bool)

    def choose(self) -> Choice:
        return Choice(int(self._rng.integers(len(self._busy))), (), self._busy)

    def hear(self, excess_db: np.ndarray) -> None:
        pass


class QuietestLast:
    """The lowest level when last sensed. Under a budget it senses the channels in turn."""

    def __init__(self, n_channels: int, budget: int, rng: np.random.Generator) -> None:
        self.level_db = np.full(n_channels, np.inf)
        self._turn = np.arange(budget)

    def choose(self) -> Choice:
        return Choice(int(self.level_db.argmin()), self._in_turn(len(self._turn)), self.level_db > 0)

    def hear(self, excess_db: np.ndarray) -> None:
        np.copyto(self.level_db, excess_db, where=~np.isnan(excess_db))

    def _in_turn(self, count: int) -> np.ndarray:
        sensed, self._turn = self._turn[:count], (self._turn + count) % len(self.level_db)
        return sensed


class QuietestOnAverage(QuietestLast):
    """The lowest mean level so far. It expects a channel to be as it mostly was."""

    def __init__(self, n_channels: int, budget: int, rng: np.random.Generator) -> None:
        super().__init__(n_channels, budget, rng)
        self._sum_db, self._n_seen, self._n_busy = np.zeros((3, n_channels))

    def choose(self) -> Choice:
        return super().choose()._replace(busy=2 * self._n_busy > self._n_seen)

    def hear(self, excess_db: np.ndarray) -> None:
        seen = ~np.isnan(excess_db)
        np.add(self._sum_db, excess_db, out=self._sum_db, where=seen)
        self._n_seen += seen
        self._n_busy += excess_db > 0
        np.divide(self._sum_db, self._n_seen, out=self.level_db, where=seen)


class StayUntilBusy(QuietestLast):
    """Keeps its channel until that is busy, then takes the quietest. It always senses its own."""

    channel = 0

    def choose(self) -> Choice:
        if self.level_db[self.channel] > 0:
            self.channel = int(self.level_db.argmin())
        own = self.channel in self._turn
        sensed = self._in_turn(len(self._turn) - (not own))
        return Choice(self.channel, sensed if own else np.append(sensed, self.channel), self.level_db > 0)


class Oracle:
    """Knows the future. It takes the channel that stays free longest, which needs the fewest switches."""

    def __init__(self, excess_db: np.ndarray) -> None:
        self._excess_db, self._slot, self._channel = excess_db, 0, 0
        slot = np.arange(len(excess_db), dtype=np.int32)[:, None]
        self._busy_at = np.minimum.accumulate(np.where(excess_db > 0, slot, len(slot))[::-1])[::-1]

    def choose(self) -> Choice:
        now_db = self._excess_db[self._slot]
        if not now_db[self._channel] <= 0 and (free := now_db <= 0).any():
            self._channel = int((self._busy_at[self._slot] * free).argmax())
        return Choice(self._channel, np.arange(len(now_db)), now_db > 0)

    def hear(self, excess_db: np.ndarray) -> None:
        self._slot += 1


RULES: dict[str, Maker] = {
    "random": RandomChoice,
    "quietest last": QuietestLast,
    "quietest on average": QuietestOnAverage,
    "stay until busy": StayUntilBusy,
}

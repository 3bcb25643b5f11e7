"""What an access policy is."""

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

"""A hop sequence as it was read, with what is needed to answer in its own times and frequencies."""

from dataclasses import dataclass, field

import numpy as np

from bandcast.errors import BandcastError, warn


@dataclass(frozen=True, eq=False)
class Log:
    """The hops that `read` found. `fit`, `predict`, `backtest` and `audit` all take it as it is.

    `channels` has each hop's label or value, as `kind` says, and `slots` its slot. If the input tells,
    `slot_s` is a slot's length, `last_s` the time of the last hop, and `channels_hz` each label's frequency.
    """

    name: str
    channels: np.ndarray = field(repr=False)  # in Hz, if the log has only frequencies
    slots: np.ndarray = field(repr=False)
    kind: str
    slot_s: float | None = None
    last_s: float | None = None
    channels_hz: dict[float, float] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.channels)


def chosen_hopper(name: str, numbers: list[int], hopper: int | None) -> int:
    if not numbers:
        raise BandcastError(f"{name}: nothing was seen to hop.")
    if hopper is not None and hopper not in numbers:
        raise BandcastError(
            f"{name}: there is no hopper {hopper}; choose from {', '.join(map(str, numbers))}."
        )
    if hopper is None and len(numbers) > 1:
        warn(f"{name}: of its {len(numbers)} hoppers, this is number {numbers[0]}; --hopper picks another.")
    return hopper or numbers[0]

"""A model's settings: their defaults, what is allowed, and where the tuner looks."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from bandcast.errors import BandcastError

Values = Mapping[str, float]


@dataclass(frozen=True)
class Setting:
    """One entry of a model's `SETTINGS`: a number, which is whole if `default` is.

    `tune` searches from `low` to `high`, unless they are equal. A user may set `least` to `most`, which by
    default are the same.
    """

    default: Any
    low: float
    high: float
    least: float | None = None
    most: float | None = None

    def check(self, name: str, given: object) -> float:
        """A number, or its text, as this setting's value."""
        least = self.low if self.least is None else self.least
        most = self.high if self.most is None else self.most
        whole = isinstance(self.default, int)
        try:
            value = float(given)  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            value = math.nan
        if not least <= value <= most or (whole and not value.is_integer()):
            kind = "a whole number" if whole else "a number"
            span = f" from {least:g} to {most:g}" if most < math.inf else ""
            raise BandcastError(f"{name} must be {kind}{span}, not {given}.")
        return int(value) if whole else value

    def at(self, position: float) -> float:
        """The value at a position from 0 to 1 in the search."""
        low, high = self._ends()
        value = low + position * (high - low)
        value = min(max(math.exp(value) if self._by_ratio() else value, self.low), self.high)
        return round(value) if isinstance(self.default, int) else float(f"{value:.3g}")

    def position(self, value: float) -> float:
        low, high = self._ends()
        return ((math.log(value) if self._by_ratio() else value) - low) / (high - low)

    def _by_ratio(self) -> bool:
        return self.low > 0 and self.high >= 8 * self.low

    def _ends(self) -> tuple[float, float]:
        half = 0.5 * isinstance(self.default, int)  # gives the outermost whole numbers their full share
        low, high = self.low - half, self.high + half
        return (math.log(low), math.log(high)) if self._by_ratio() else (low, high)


def check_names(model: str, known: Collection[str], given: Iterable[str]) -> None:
    for name in given:
        if name not in known:
            choices = f"; choose from {', '.join(known)}" if known else ""
            raise BandcastError(f"'{name}' is not a setting of {model}{choices}.")


def shared_out(
    known: Mapping[str, Mapping[str, Setting]], given: Mapping[str, object]
) -> dict[str, dict[str, float]]:
    """For each model in `known`, those of the settings that it has. One that none has is an error."""
    every = {key: None for own in known.values() for key in own}
    check_names(" or ".join(known) or "a fitted model", every, given)
    return {
        name: {key: own[key].check(key, value) for key, value in given.items() if key in own}
        for name, own in known.items()
    }


def parse(typed: Iterable[str]) -> dict[str, str]:
    """`order=2` and `order=2,states=3` as names and texts."""
    pairs = [part.partition("=") for item in typed for part in item.split(",")]
    for name, equals, _ in pairs:
        if not equals:
            raise BandcastError(f"'{name}' is not a setting; write NAME=VALUE, such as order=2.")
    return {name.strip().lower(): value.strip() for name, _, value in pairs}


def typed(values: Values) -> str:
    """What `parse` reads."""
    return ",".join(f"{name}={value:g}" for name, value in values.items())

"""Chaotic maps, from which hopping patterns are often drawn."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bandcast.errors import BandcastError, check_count
from bandcast.simulate.hopper import MOST_HOPS

_SETTLING = 200  # steps that bring the orbit onto the attractor
_NUDGE = 1e-9


class ChaoticMap(NamedTuple):
    step: Callable[[float, float, float], float]  # the next value, from the parameter and the last two
    usual: float
    least: float
    most: float


MAPS = {
    "logistic": ChaoticMap(lambda r, x, _: r * x * (1 - x), 3.9, 3.5699456, 4.0),
    "henon": ChaoticMap(lambda a, x, before: 1 - a * x * x + 0.3 * before, 1.4, 1.06, 1.42),
    "chebyshev": ChaoticMap(lambda k, x, _: math.cos(k * math.acos(x)), 3.0, 2.0, 16.0),
    "sine": ChaoticMap(lambda r, x, _: r * math.sin(math.pi * x), 0.97, 0.87, 1.0),
    "tent": ChaoticMap(lambda r, x, _: r * min(x, 1 - x), 1.9, 1.42, 1.999),
}


def chaotic(
    name: str = "logistic", count: int = 5000, *, parameter: float | str | None = None, seed: int = 0
) -> np.ndarray:
    """`count` values of a chaotic map: "logistic", "henon", "chebyshev", "sine" or "tent".

    `parameter` is the map's own, such as the logistic r, and `seed` chooses where the orbit starts.
    """
    check_count("count", count)
    check_count("seed", seed, least=0)
    if count > MOST_HOPS:
        raise BandcastError(f"At most {MOST_HOPS:,} values can be simulated, not {count:,}.")
    step, parameter = _chosen(name, parameter)
    x = before = float(np.random.default_rng(seed).uniform(0.05, 0.45))
    values = np.empty(_SETTLING + count)
    for i in range(len(values)):
        x, before = step(parameter, x, before), x
        values[i] = x
    return values[_SETTLING:]


def lyapunov(name: str = "logistic", *, parameter: float | str | None = None) -> float:
    """The largest Lyapunov exponent: a small error grows by e to this power in a typical step.

    It is below zero for a parameter in one of the map's periodic windows.
    """
    step, parameter = _chosen(name, parameter)
    orbit = chaotic(name, 20_000, parameter=parameter).tolist()
    now, earlier, total = 1.0, 0.0, 0.0  # the direction of the error
    for before, x in pairwise(orbit):
        nudge = math.copysign(_NUDGE, -x * now)  # towards zero, so that it stays in the map's domain
        moved = step(parameter, x + nudge * now, before + nudge * earlier) - step(parameter, x, before)
        size = math.hypot(moved / nudge, now) or _NUDGE
        now, earlier, total = moved / nudge / size, now / size, total + math.log(size)
    return total / (len(orbit) - 1)


def _chosen(name: str, parameter: float | str | None) -> tuple[Callable[[float, float, float], float], float]:
    if name not in MAPS:
        raise BandcastError(f"There is no chaotic map '{name}'; choose from {', '.join(MAPS)}.")
    step, usual, least, most = MAPS[name]
    try:
        value = float(usual if parameter is None else parameter)
    except (TypeError, ValueError):
        value = math.nan
    if not least <= value <= most:
        raise BandcastError(f"The {name} map takes a parameter from {least} to {most}, not {parameter}.")
    return step, value

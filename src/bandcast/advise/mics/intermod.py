"""Sets of frequencies that keep clear of one another's third-order products."""

from dataclasses import astuple, dataclass

import numpy as np

_ROUNDS = 2500
_WORK = 3e7  # products and candidates to go through, in all rounds together
_ROOM_WORTH_DB = 0.5
_HAIR_HZ = 1e-3  # a distance of exactly the margin is enough


def of_two(freq_hz: np.ndarray) -> np.ndarray:
    """Every 2a − b."""
    return (2 * freq_hz[:, None] - freq_hz)[~np.eye(len(freq_hz), dtype=bool)]


def of_three(freq_hz: np.ndarray) -> np.ndarray:
    """Every a + b − c of three different transmitters."""
    a, b = np.triu_indices(len(freq_hz), 1)
    c = np.arange(len(freq_hz))
    return ((freq_hz[a] + freq_hz[b])[:, None] - freq_hz)[(c != a[:, None]) & (c != b[:, None])]


def distances_hz(freq_hz: np.ndarray) -> list[np.ndarray]:
    """From each frequency to the nearest other one, product of two, and product of three."""
    others_hz = abs(freq_hz[:, None] - freq_hz) + np.diag(np.full(len(freq_hz), np.inf))
    products = of_two(freq_hz), of_three(freq_hz)
    return [others_hz.min(1, initial=np.inf), *(nearest_hz(freq_hz, np.sort(hz)) for hz in products)]


def nearest_hz(freq_hz: np.ndarray, sorted_hz: np.ndarray) -> np.ndarray:
    posts_hz = np.r_[-np.inf, sorted_hz, np.inf]
    after = np.searchsorted(posts_hz, freq_hz)
    return np.minimum(posts_hz[after] - freq_hz, freq_hz - posts_hz[after - 1])


@dataclass(frozen=True)
class Margins:
    """The least distances from another carrier, a product of two, and a product of three."""

    spacing_hz: float
    two_hz: float
    three_hz: float

    def admit(self, freq_hz: np.ndarray, taken_hz: np.ndarray) -> np.ndarray:
        """The places of those that could join the taken, neither hit by a product nor making one hit."""
        # a + b − c lands as near to c as 2c − a does to b, and 2a − b as near to a as b is.
        two_hz = max(self.two_hz, self.three_hz)
        a, b = np.triu_indices(len(taken_hz), 1)
        free = np.arange(len(freq_hz))
        for posts_hz, margin_hz in [
            (taken_hz, max(self.spacing_hz, two_hz, 1)),
            (of_three(taken_hz), self.three_hz),
            (of_two(taken_hz), two_hz),
            ((taken_hz[a] + taken_hz[b]) / 2, two_hz / 2),  # from here, 2x − a falls on b
        ]:
            free = free[nearest_hz(freq_hz[free], np.sort(posts_hz)) >= margin_hz - _HAIR_HZ]
        return free


def choose(
    freq_hz: np.ndarray, cost: np.ndarray, fixed_hz: np.ndarray, count: int, margins: Margins, seed: int
) -> np.ndarray:
    """Up to `count` of the rising `freq_hz` that go with each other and with `fixed_hz`, cheapest first.

    The cheapest are tried first, and at twice the margins if that costs little more. If too few fit, the band
    is packed from either end, and then a few members at a time are swapped, which may make room for one more.
    """
    rng, work = np.random.default_rng(seed), 0.0

    def filled(chosen: list[int], order: np.ndarray, margins: Margins = margins) -> list[int]:
        nonlocal work
        free = np.arange(len(freq_hz))
        while len(chosen) < count:
            work += len(free) + (len(chosen) + len(fixed_hz)) ** 3 / 2
            free = free[margins.admit(freq_hz[free], np.r_[fixed_hz, freq_hz[chosen]])]
            if not free.size:
                break
            chosen = [*chosen, free[order[free].argmin()]]
        return chosen

    best = filled([], cost)
    if len(best) == count:
        roomy = filled([], cost, Margins(*(2 * hz for hz in astuple(margins))))
        if len(roomy) == count and cost[roomy].max() <= cost[best].max() + _ROOM_WORTH_DB:
            best = roomy
    for order in (freq_hz, -freq_hz):
        if len(best) < count:
            best = max(best, filled([], order), key=len)
    for _ in range(_ROUNDS):
        if len(best) in (0, count) or work > _WORK:
            break
        staying = rng.permutation(best)[rng.integers(1, 4) :].tolist()
        order = [freq_hz, -freq_hz, rng.random(len(freq_hz))][rng.integers(3)]
        best = max(filled(staying, order), best, key=len)
    return np.array(sorted(best, key=lambda index: cost[index]), int)

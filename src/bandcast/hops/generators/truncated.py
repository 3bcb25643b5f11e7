"""A congruential generator x' = a·x + c mod m, of which the channel shows only a part.

The channel is x scaled down, or a field of its bits, or x modulo the number of channels; the last becomes the
first when the channel is multiplied by some `twist`. The steps of x obey d' = a·d mod m, so some sums of
neighbouring steps with small weights vanish modulo m, and nearly vanish in channels. Lattice reduction finds
those weights. Their determinant is m, and they turn rounded steps into exact ones.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bandcast.hops.generators.guesses import share_right, trusted
from bandcast.hops.interface import CONTEXT, Hops, Past, Training

_SIZES = (8, 16), (14, 26), (20, 36)  # steps in a relation, and stretches that it must fit
_TRIES, _TWISTED_TRIES = 8, 3  # in the hope that some stretches hold no wrong hop
_LEAST_CHANNELS, _MOST_TWISTS = 8, 64
_MOST_HOPS, _CHECKED = 5000, 1000
_STARTS = 8


@dataclass(frozen=True, eq=False)
class Truncated:
    LABELS_ONLY: ClassVar = True

    shares: np.ndarray
    cell: np.ndarray  # (channel,): which of `cells` equal parts of the modulus it stands for
    cells: int
    relations: np.ndarray  # empty if no generator was found
    modulus: int = 1
    multiplier: int = 0
    decoder: np.ndarray | int = 0  # from the relations' sums to the first exact step
    hits: float = 0.0

    @classmethod
    def fit(cls, training: Training) -> Self:
        training = replace(training.last(_MOST_HOPS), horizon=1)
        hops, shares = training.hops, training.hops.shares()
        blank = cls(shares, np.arange(len(shares)), len(shares), np.zeros((0, 0), np.int64))
        place = hops.places(2)
        if place is None or len(shares) < _LEAST_CHANNELS or not hops.even():
            return blank
        examples = training.spread(100, start=len(hops) // 2)
        truth = hops.index(examples.truth()[:, 0])
        for cell, cells, relations, steps in _relations(hops, place):
            if generator := _generator(relations, steps, cells):
                model = cls(shares, cell, cells, relations, *generator)
                if (hits := share_right(model._channels(examples)[:, 0], truth)) > 0.5:
                    return replace(model, hits=hits)
        return blank

    def predict(self, past: Past) -> np.ndarray:
        return trusted(self._channels(past), self.hits, self.shares)

    def _channels(self, past: Past) -> np.ndarray:
        """(example, step); -1 where the past does not show the generator's state."""
        ahead = np.full((len(past), past.horizon), -1)
        if len(self.relations):
            channel = np.full(self.cells + 1, -1)
            channel[self.cell] = np.arange(len(self.cell))
            for row, window in enumerate(np.r_[self.cell, -1][past.hops.index(past.window(CONTEXT))]):
                ahead[row] = channel[self._continued(window, past.horizon)]
        return ahead

    def _continued(self, window: np.ndarray, count: int) -> np.ndarray | int:
        """Exact steps leave the start open by a channel's width; the hops since then narrow that down."""
        size, cells = len(self.relations) + 1, int(self.cells)
        modulus, multiplier = int(self.modulus), int(self.multiplier)
        starts = np.flatnonzero(sliding_window_view(window >= 0, size).all(axis=1))
        for start in np.unique(
            starts[np.linspace(0, len(starts) - 1, _STARTS * bool(len(starts)), dtype=int)]
        ):
            step = (
                _exact(self.relations, np.diff(window[start : start + size]), cells, self.decoder) % modulus
            )
            line = [0]
            for _ in range(len(window) - start - 1 + count):
                line.append((line[-1] + step) % modulus)
                step = step * multiplier % modulus
            place = window[start] + np.array(line) * (cells / modulus)
            off = np.sort(
                ((window[start:] - place[:-count] + cells / 2) % cells - cells / 2)[window[start:] >= 0]
            )
            inside = np.searchsorted(off, off + 1) - np.arange(len(off))
            if inside[first := inside.argmax()] > 0.8 * len(off):
                shift = (off[first] + off[first + inside[first] - 1]) / 2
                return np.floor(place[-count:] + shift + 0.5).astype(int) % cells
        return -1


def _relations(hops: Hops, place: np.ndarray) -> Iterator[tuple[np.ndarray, int, np.ndarray, np.ndarray]]:
    """Each channel's cell, the number of cells, weights whose sums nearly vanish, and some steps."""
    from bandcast.hops.generators import lattice  # numba is slow to load

    cells = int(place[-1]) + 1
    index = hops.index(hops.at(hops.slots[:, None] + np.arange(_SIZES[-1][0] + 2)))
    tries = {size: _stretches(index[:, : size + 2], count) for size, count in _SIZES}
    others = {size: index[(index[:, : size + 1] >= 0).all(axis=1), : size + 1][:_CHECKED] for size in tries}
    twists = [k for k in range(2, cells // 2 + 1) if math.gcd(k, cells) == 1][:_MOST_TWISTS]
    plan = [(1, size, turn) for turn in range(_TRIES) for size in tries]
    # Twists are many, so they get further tries only where missed hops show that the log is damaged.
    turns = _TWISTED_TRIES if np.ptp(hops.slots) >= len(hops) else 1
    plan += [(twist, _SIZES[1][0], turn) for turn in range(turns) for twist in twists]
    for twist, size, turn in plan:
        if turn >= len(tries[size]):
            continue
        cell = place * twist % cells
        steps = np.diff(cell[tries[size][turn]]) % cells
        count = len(steps)
        basis = np.block(
            [[2 * np.eye(size), steps[:, :size].T], [np.zeros((count, size)), cells * np.eye(count)]]
        )
        relations = (lattice.reduced(basis)[:size, :size] / 2).astype(np.int64)
        if np.abs(relations).max() < cells / 2 and _nearly_vanish(relations, cell[others[size]], cells):
            yield cell, cells, relations, steps[0]


def _nearly_vanish(relations: np.ndarray, stretches: np.ndarray, cells: int) -> bool:
    """Whether the sums are small on other stretches too. Any few stretches have such weights by luck."""
    return bool(np.cos(2 * np.pi * np.diff(stretches) @ relations.T / cells).mean() > 0.1)


def _stretches(index: np.ndarray, count: int) -> list[np.ndarray]:
    """Groups of `count` unbroken rows. Those that cover fewest hops are likeliest to hold no wrong one."""
    whole, size = np.flatnonzero((index >= 0).all(axis=1)), index.shape[1]
    covered = np.cumsum(np.minimum(np.diff(whole, prepend=0), size))
    hops = (covered[count - 1 :] - covered[: max(len(whole) - count + 1, 0)]).astype(float)
    groups: list[np.ndarray] = []
    while len(groups) < _TRIES and np.isfinite(hops).any():
        start = int(hops.argmin())
        groups.append(index[whole[start : start + count]])
        hops[max(start - count, 0) : start + count] = np.inf
    return groups


def _generator(relations: np.ndarray, steps: np.ndarray, cells: int) -> tuple[int, int, np.ndarray] | None:
    """The modulus, multiplier and decoder, by exact elimination."""
    if not 1.5 < abs(np.linalg.det(relations)) < 2**60:
        return None
    size, determinant = len(relations), Fraction(1)
    system = np.column_stack([relations.T, np.arange(size) == 0]).astype(object) * Fraction(1)
    for k in range(size):
        if not (rows := np.flatnonzero(system[k:, k]) + k).size:
            return None
        system[[k, rows[0]]] = system[[rows[0], k]]
        determinant *= system[k, k]
        pivot = system[k] / system[k, k]
        system -= np.outer(system[:, k], pivot)
        system[k] = pivot
    modulus = int(abs(determinant))
    decoder = np.array([int(each * modulus) % modulus for each in system[:, -1]])
    first, second = (_exact(relations, steps[k : k + size], cells, decoder) for k in (0, 1))
    if math.gcd(first, modulus) != 1:
        return None
    return modulus, second * pow(first, -1, modulus) % modulus, decoder


def _exact(relations: np.ndarray, steps: np.ndarray, cells: int, decoder: np.ndarray | int) -> int:
    """The first of these steps, in the generator's own numbers."""
    return int(
        np.rint(relations @ steps / cells).astype(np.int64).astype(object) @ np.asarray(decoder, object)
    )

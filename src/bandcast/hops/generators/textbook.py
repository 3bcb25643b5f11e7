"""The congruential generators of C libraries and textbooks, as firmware uses them: `rand() % channels`.

Cutting a state twice, as in `(x >> 16) % 50`, hides it from `truncated`. Where the constants are known, each
channel still gives x = base + stride·q + r with q and r small, so the state is a closest lattice point.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import ClassVar, Self

import numpy as np

from bandcast.hops.generators.guesses import share_right, trusted
from bandcast.hops.interface import CONTEXT, Hops, Past, Training

_SCALED = -1  # in place of a shift: the channel is the state scaled down
_KNOWN = (  # multiplier, increment, modulus, and the shifts that go with them
    (1103515245, 12345, 2**31, (16, 0, 8, _SCALED)),  # the C standard's example, and BSD
    (1103515245, 12345, 2**32, (16, 0, 8, _SCALED)),
    (16807, 0, 2**31 - 1, (0, _SCALED)),  # Park and Miller's, which Arduino uses
    (48271, 0, 2**31 - 1, (0, _SCALED)),  # minstd_rand in C++
    (1664525, 1013904223, 2**32, (16, 0, 8, _SCALED)),  # Numerical Recipes
    (214013, 2531011, 2**31, (16, _SCALED)),  # Microsoft C
    (22695477, 1, 2**31, (16, _SCALED)),  # Borland C
    (69069, 1, 2**32, (16, 0, _SCALED)),  # Marsaglia's
)
_LEAST_CHANNELS = 8
_SURPLUS = 2.2  # a stretch holds this many times the bits of the state
_MOST_HOPS = 600
_UNHEARD_ENDS = (0, 0), (1, 0), (0, 1), (1, 1)


@dataclass(frozen=True, eq=False)
class Textbook:
    LABELS_ONLY: ClassVar = True

    shares: np.ndarray
    cell: np.ndarray  # (channel,): the generator's output that it stands for
    basis: np.ndarray  # reduced; empty if no generator was found
    cells: int = 0  # how many outputs it has
    multiplier: int = 0
    increment: int = 0
    modulus: int = 1
    shift: int = 0
    hits: float = 0.0

    @classmethod
    def fit(cls, training: Training) -> Self:
        hops, cell = training.hops[-_MOST_HOPS:], training.hops.places(2)
        blank = cls(training.hops.shares(), np.zeros(0, int), np.zeros((0, 0)))
        if cell is None or len(cell) < _LEAST_CHANNELS or not training.hops.even():
            return blank
        examples = Training(hops, 1).examples()
        truth = hops.index(examples.truth()[:, 0])
        for model in blank._candidates(cell, _UNHEARD_ENDS[: 1 if hops.complete() else None]):
            if (hits := share_right(model._channels(examples)[:, 0], truth)) > 0.7:
                return replace(model, hits=hits)
        return blank

    def predict(self, past: Past) -> np.ndarray:
        return trusted(self._channels(past), self.hits, self.shares)

    def _candidates(self, cell: np.ndarray, ends: Iterable[tuple[int, int]]) -> Iterator[Self]:
        from bandcast.hops.generators import lattice  # numba is slow to load

        for (below, above), (a, c, m, shifts) in product(ends, _KNOWN):
            cells = below + int(cell[-1]) + 1 + above
            model = replace(self, cell=cell + below, cells=cells, multiplier=a, increment=c, modulus=m)
            # Unshifted, a factor that the two share leaves a short cycle, which `periodic` finds.
            for cut in (replace(model, shift=shift) for shift in shifts if shift or math.gcd(cells, m) == 1):
                yield replace(cut, basis=lattice.reduced(cut._lattice()))

    @property
    def _length(self) -> int:
        """The hops in a stretch."""
        return math.ceil(_SURPLUS * math.log(self.modulus) / math.log(self.cells))

    @cached_property
    def _unknowns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For q, if there is one, and r: its step in the state, its range, and a weight that evens those."""
        cells, span = self.cells, self.modulus // self.cells
        if self.shift > 0:
            steps, ranges = [cells << self.shift, 1], np.array([span >> self.shift, 1 << self.shift])
        else:
            steps, ranges = [1 if self.shift == _SCALED else cells], np.array([span])
        return np.array(steps), ranges, ranges.max() // ranges.clip(1)

    def _lattice(self) -> np.ndarray:
        """Rows over (unknown, hop): the changes that leave a stretch an orbit of the generator."""
        steps, _, weights = self._unknowns
        one = np.eye(self._length)
        orbits = self.modulus * one
        orbits[0] = [pow(self.multiplier, k, self.modulus) for k in range(self._length)]
        rows = orbits if len(steps) == 1 else np.block([[one, -steps[0] * one], [0 * one, orbits]])
        return rows * weights.repeat(self._length)

    def _channels(self, past: Past) -> np.ndarray:
        """(example, step); -1 where the past does not show the generator's state."""
        if not len(self.basis):
            return np.full(past.ahead.shape, -1)
        hops = past.hops[max(past.origin[0] - CONTEXT, 0) : past.origin[-1] + 1]
        slots, states = self._states(hops)
        if not len(slots):
            return np.full(past.ahead.shape, -1)
        latest = np.searchsorted(slots + self._length, past.ahead[:, :1], side="right") - 1
        channel = np.full(self.cells, -1)
        channel[self.cell] = np.arange(len(self.cell))
        coming = self._output(self._jumped(states[latest], (past.ahead - slots[latest]).clip(0)))
        return np.where(latest >= 0, channel[coming], -1)

    def _states(self, hops: Hops) -> tuple[np.ndarray, np.ndarray]:
        """The slots that start a stretch which one state explains, and those states."""
        (steps, ranges, weights), m, turns = self._unknowns, self.modulus, np.arange(self._length)
        index = hops.index(hops.at(hops.slots[:, None] + turns))
        whole = (index >= 0).all(axis=1)
        cell = self.cell[index[whole]]
        base = cell * m // self.cells if self.shift == _SCALED else cell << self.shift
        # Any one orbit will do to start from: that through the first hop's base, where q and r are 0.
        rest = (self._jumped(base[:, :1], turns) - base) % m
        start = np.zeros((len(cell), len(steps), self._length))
        start[:, -1] = _times(rest, pow(int(steps[-1]), -1, m), m)
        off = ((start - ranges[:, None] // 2) * weights[:, None]).reshape(len(cell), len(self.basis))
        off -= _nearest(self.basis, off) @ self.basis
        first = np.rint(off[:, :: self._length] / weights).astype(np.int64) + ranges // 2
        states = (base[:, 0] + first @ steps) % m
        right = (self._output(self._jumped(states[:, None], turns)) == cell).all(axis=1)
        return hops.slots[whole][right], states[right]

    def _jumped(self, states: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """The states so many turns later, by repeated squaring."""
        a, c, m = self.multiplier, self.increment, self.modulus
        times, plus = np.ones_like(turns), np.zeros_like(turns)
        for bit in range(int(turns.max()).bit_length()):
            taken = turns >> bit & 1
            times = np.where(taken, _times(times, a, m), times)
            plus = np.where(taken, (_times(plus, a, m) + c) % m, plus)
            a, c = a * a % m, (a * c + c) % m
        return (_times(states, times, m) + plus) % m

    def _output(self, states: np.ndarray) -> np.ndarray:
        if self.shift == _SCALED:
            return states * self.cells // self.modulus
        return (states >> self.shift) % self.cells


def _times(first: np.ndarray, second: np.ndarray | int, modulus: int) -> np.ndarray:
    """Products of 32-bit numbers need all 64 bits."""
    return (first.astype(np.uint64) * np.asarray(second, np.uint64) % np.uint64(modulus)).astype(np.int64)


def _nearest(basis: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each point, the whole multiples of the rows that come near it: Babai's nearest planes."""
    axes, upper = np.linalg.qr(basis.T)
    turned, counts = points @ axes, np.zeros(points.shape)
    for k in reversed(range(len(basis))):
        counts[:, k] = np.rint((turned[:, k] - counts @ upper[k]) / upper[k, k])
    return counts

"""Channels that follow a linear recurrence: m-sequences, and congruential and lagged Fibonacci generators."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import xor
from typing import ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bandcast.hops.fitting import Outlook
from bandcast.hops.generators import modular
from bandcast.hops.generators.guesses import trusted
from bandcast.hops.inputs import MOST_HOPS
from bandcast.hops.interface import CONTEXT, Past, Training

_STARTS = 6  # unbroken stretches of the past to run the generator from
_CHECKS = 8  # hops that confirm a state


@dataclass(frozen=True, eq=False)
class Recurrence:
    LABELS_ONLY: ClassVar = True
    MOST_CHANNELS: ClassVar = MOST_HOPS

    shares: np.ndarray
    first: float  # label = first + spacing * x
    spacing: float
    modulus: int
    constant: int
    taps: np.ndarray  # empty if no recurrence was found
    hits: float

    @classmethod
    def fit(cls, training: Training) -> Self:
        hops = training.hops
        assert hops.channels is not None
        model, share = cls(hops.shares(), 0, 1, 0, 0, np.zeros(0, np.int64), 0.0), 0.0
        longest = 64 if hops.even() else 8  # a long rule would use the channels evenly
        for turn, (first, spacing) in enumerate(_numberings(hops.channels)):
            numbers = replace(hops, values=np.rint((hops.values - first) / spacing))
            # A sum absorbs any shift, so only XOR needs the other numberings.
            rule, kept = modular.find(numbers, training.seed, only_xor=turn > 0, longest=longest)
            if rule and kept > share:
                model, share = cls(model.shares, first, spacing, *rule, 0.0), kept
            if share > 0.99:
                break
        examples = replace(training, horizon=1).spread(200)
        guess, truth = model._labels(examples), examples.truth()
        tested = ~np.isnan(guess + truth)
        return replace(model, hits=(guess == truth).sum() / (tested.sum() + 1))

    def predict(self, past: Past) -> np.ndarray:
        chances = self.outlook(past).probabilities
        assert chances is not None
        return chances

    def outlook(self, past: Past) -> Outlook:
        assert past.hops.channels is not None
        labels = self._labels(past)
        chances = trusted(past.hops.index(labels), self.hits, self.shares)
        return Outlook(np.where(np.isnan(labels), past.hops.channels[self.shares.argmax()], labels), chances)

    def _labels(self, past: Past) -> np.ndarray:
        """(example, step); NaN where the past does not show the generator's state."""
        ahead = np.full((len(past), past.horizon), np.nan)
        if len(self.taps):
            for row, window in enumerate(np.rint((past.window(CONTEXT) - self.first) / self.spacing)):
                ahead[row] = self._continued(window, past.horizon)
        return self.first + self.spacing * ahead

    def _continued(self, window: np.ndarray, count: int) -> list[int] | float:
        """Run from the state that the later hops bear out best, as any one stretch may hold a wrong hop."""
        order = len(self.taps)
        ends = np.flatnonzero(sliding_window_view(window >= 0, order).all(axis=1)) + order
        if not len(ends):
            return np.nan
        best, least, before = None, 0.25, len(window) - order - _CHECKS
        for _ in range(_STARTS):
            if not (earlier := ends[ends <= before]).size:
                break
            end = earlier[-1]
            run = self._run(window[end - order : end], len(window) - end + count)
            heard = window[end:] >= 0
            if (wrong := float((window[end:] != run[:-count])[heard].mean())) < least:
                best, least = run[-count:], wrong
            if least == 0:
                break
            before = end - (order + 1) // 2
        return best or self._run(window[ends[-1] - order : ends[-1]], len(window) - ends[-1] + count)[-count:]

    def _run(self, state: np.ndarray, count: int) -> list[int]:
        line, modulus, constant = state.astype(np.int64).tolist(), int(self.modulus), int(self.constant)
        for _ in range(count):
            terms = [tap * line[back] for back, tap in self._terms]
            line.append((constant + sum(terms)) % modulus if modulus else reduce(xor, terms, constant))
        return line[len(state) :]

    @cached_property
    def _terms(self) -> list[tuple[int, int]]:
        return [(-1 - lag, tap) for lag, tap in enumerate(self.taps.tolist()) if tap]


def _numberings(channels: np.ndarray) -> list[tuple[float, float]]:
    """The ways that a generator's numbers may have become these labels. A register never holds all zeros."""
    if len(channels) < 2:
        return []
    if (channels == np.floor(channels)).all():
        spacing = float(np.gcd.reduce(np.diff(channels).astype(np.int64)))
    else:
        spacing = float(np.diff(channels).min())
    if np.ptp(channels) / spacing > 2**53:
        return []
    lowest = float(channels[0])
    plain = [(0.0, 1.0)] if spacing == 1 and 0 <= lowest < np.ptp(channels) else []
    return list(dict.fromkeys([(lowest, spacing), *plain, (lowest - spacing, spacing)]))

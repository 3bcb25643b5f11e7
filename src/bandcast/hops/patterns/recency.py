"""Random hops that avoid the channels used lately, or that use each channel once in every round.

A channel's chance is its share times a weight for its state: used in this round already, or else its age in
slots. The weights have the greatest likelihood, by iterative scaling.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bandcast.hops.interface import CONTEXT, Hops, Past, Training

_MOST_HOPS, _MOST_EXAMPLES = 20_000, 3000
_LEAST_SIGMAS = 5  # for a round, which is the best of many lengths and phases
_PRIOR = 3  # in hops: a state that was seldom met keeps a weight near 1
_USED = 0  # the state of a channel that has had its turn


@dataclass(frozen=True, eq=False)
class Recency:
    LABELS_ONLY: ClassVar = True
    MOST_CHANNELS: ClassVar = CONTEXT  # a past must hold a whole round

    shares: np.ndarray
    round_slots: int  # 1 if there are no rounds
    weights: np.ndarray  # (state,): the last serves every greater age

    @classmethod
    def fit(cls, training: Training) -> Self:
        training = training.last(_MOST_HOPS)
        hops, shares = training.hops, training.hops.shares()
        round_slots = _round_slots(hops, len(shares))
        # Rounds even out the shares, so what is left of their differences is luck in what was missed.
        if round_slots == len(shares):
            shares = np.full(len(shares), 1 / len(shares))
        model = cls(shares, round_slots, np.ones(2 * len(shares) + 1))
        examples = training.spread(_MOST_EXAMPLES)
        later = examples.origin + 1
        state = model._states(examples, hops.slots[later, None])[:, 0]
        weights = model.weights
        chosen = np.bincount(state[np.arange(len(later)), hops.index(hops.values[later])], None, len(weights))
        for _ in range(10):
            offered = shares / (weights[state] @ shares)[:, None]
            weights = (chosen + _PRIOR) / (np.bincount(state.ravel(), offered.ravel(), len(weights)) + _PRIOR)
        return replace(model, weights=weights)

    def predict(self, past: Past) -> np.ndarray:
        chances = self.shares * self.weights[self._states(past, past.ahead)]
        return chances / chances.sum(axis=-1, keepdims=True)

    def _states(self, past: Past, ahead: np.ndarray) -> np.ndarray:
        """(example, step, channel), in the slots `ahead`."""
        width, length, oldest = len(self.shares), int(self.round_slots), len(self.weights) - 1
        rows = past.origin[:, None] + np.arange(1 - min(16 * width if length > 1 else oldest, CONTEXT), 1)
        label = np.where(rows >= 0, past.hops.index(past.hops.values[np.maximum(rows, 0)]), -1)
        slots = past.hops.slots[np.maximum(rows, 0)]
        last = np.repeat(slots[:, -1:] - oldest, width + 1, axis=1)  # the extra one takes unknown labels
        np.maximum.at(last, (np.arange(len(past))[:, None], label), slots)
        age = ahead[..., None] - last[:, None, :width]
        if length == 1:
            return np.minimum(age, oldest)
        start = _straddled(*_returns(label, slots), length).argmax(axis=1)
        into_round = (ahead - start[:, None]) % length
        return np.where(age <= into_round[..., None], _USED, np.minimum(age, oldest))


def _returns(label: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(example, hop): a slot, and the wait until its channel is next used; 0 if it never is."""
    order = label.astype(np.int16).argsort(axis=1, kind="stable")
    label, slots = (np.take_along_axis(each, order, axis=1) for each in (label, slots))
    return slots[:, :-1], np.diff(slots) * ((np.diff(label) == 0) & (label[:, 1:] >= 0))


def _straddled(slots: np.ndarray, waits: np.ndarray, length: int) -> np.ndarray:
    """(example, phase): how many waits shorter than a round span that phase. Where rounds start, all do."""
    example, hop = np.nonzero((waits > 0) & (waits < length))
    first = 2 * length * example + (slots[example, hop] + 1) % length
    size = 2 * length * len(slots)
    edges = np.bincount(first, None, size) - np.bincount(first + waits[example, hop], None, size)
    return edges.cumsum().reshape(len(slots), 2, length).sum(axis=1)


def _round_slots(hops: Hops, most: int) -> int:
    slots, waits = _returns(hops.index(hops.values)[None], hops.slots[None])
    best, surest = 1, float(_LEAST_SIGMAS)
    for length in range(2, most + 1):
        chance = waits[waits < length] / length
        excess = _straddled(slots, waits, length).max() - chance.sum()
        if (sigmas := excess / np.sqrt(chance @ (1 - chance) + 1)) > surest:
            best, surest = length, sigmas
    return best

"""Fine-tuning of the network's head, in NumPy: importing JAX for `learn.training` takes longer than a fit."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bandcast.forecast.estimates import N_LEADS
from bandcast.forecast.pretrained import net
from bandcast.forecast.pretrained.net import BUSY, MEAN, START, Head, Targets

_BATCH = 128


class Lessons(NamedTuple):
    state: np.ndarray  # the trunk's
    by_lead: np.ndarray
    truth: Targets

    def rows(self, index: np.ndarray) -> "Lessons":
        return Lessons(self.state[index], self.by_lead[index], Targets(*(part[index] for part in self.truth)))

    def joined(self, other: "Lessons") -> "Lessons":
        pairs = zip((*self[:2], *self.truth), (*other[:2], *other.truth), strict=True)
        state, by_lead, *truth = map(np.concatenate, pairs)
        return Lessons(state, by_lead, Targets(*truth))

    def losses(self, head: Head) -> np.ndarray:
        return net.losses(head(self.state, self.by_lead), self.truth)


def gradient(head: Head, batch: Lessons) -> Head:
    """Of the sum of `batch.losses(head)`."""
    state, by_lead, truth = batch
    hidden = head.hidden(state, by_lead)
    outputs = head.outputs(state, hidden)
    level, slope = net.levels(outputs), np.empty_like(outputs)
    over, stake = level - truth.level[..., None], truth.stake[:, 1:]
    slope[..., :MEAN] = ((over[..., :MEAN] > 0) - net.RANKS) * (2 / MEAN * truth.stake[:, :1, None])
    miss = over[..., MEAN] * stake
    slope[..., MEAN] = 2 * net.SQUARE_WEIGHT * stake * miss / np.sqrt(1 + (miss / net.OUTLIER) ** 2)
    slope[..., :BUSY] *= np.sqrt(1 + level**2)
    slope[..., BUSY] = special.expit(outputs[..., BUSY]) - truth.busy
    slope *= truth.seen[..., None]
    slope[..., START] = (truth.n_clear + truth.started) * special.expit(outputs[..., START]) - truth.started
    slope /= N_LEADS

    flat = slope.reshape(len(hidden), -1)
    inner = flat @ head.out.T * (hidden > 0)
    padded = np.c_[state, np.ones(len(state), state.dtype)].T
    return Head(
        padded @ inner.reshape(len(state), -1),
        by_lead.reshape(len(hidden), -1).T @ inner,
        hidden.T @ flat,
        padded @ np.einsum("elo->eo", slope),
    )


def tuned(head: Head, lessons: Lessons, *, steps: int, rate: float, seed: int) -> Head:
    """Adam, at a rate that falls to nothing."""
    rng = np.random.default_rng(seed)
    head = Head(*(part.copy() for part in head))
    firsts, seconds = ([np.zeros_like(part) for part in head] for _ in range(2))
    for step in range(1, steps + 1):
        slopes = gradient(head, lessons.rows(rng.integers(len(lessons.state), size=_BATCH)))
        size = rate * min(step / 10, 1) * (1 - (step - 1) / steps) * (1 - 0.99**step) ** 0.5
        for part, slope, first, second in zip(head, slopes, firsts, seconds, strict=True):
            first += 0.1 * (slope - first)
            second += 0.01 * (slope * slope - second)
            part -= size * first / (np.sqrt(second) + 1e-3)
    return head

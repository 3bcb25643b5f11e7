"""Fine-tuning of the network's head, in NumPy: importing JAX for `learn.training` takes longer than a fit."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bandcast.forecast.estimates import N_LEADS
from bandcast.forecast.pretrained import net
from bandcast.forecast.pretrained.net import BUSY, MEAN, START, Head, Targets
from bandcast.learn import batches

_BATCH = 128


class Lessons(NamedTuple):
    state: np.ndarray  # the trunk's
    by_lead: np.ndarray
    truth: Targets

    def rows(self, index: np.ndarray) -> "Lessons":
        state, by_lead, *truth = (part.take(index, 0) for part in (*self[:2], *self.truth))
        return Lessons(state, by_lead, Targets(*truth))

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
    # Each output becomes one long row, on which NumPy is several times faster.
    outputs = np.ascontiguousarray(head.outputs(state, hidden).reshape(len(hidden), -1).T)
    target, seen, busy, n_clear, started = (part.ravel() for part in truth[:-1])
    stake, mean_stake = truth.stake.T.repeat(N_LEADS, 1)
    level, slope = net.levels(outputs.T).T, np.empty_like(outputs)
    slope[:MEAN] = ((level[:MEAN] > target) - net.RANKS[:, None]) * (2 / MEAN * stake)
    miss = (level[MEAN] - target) * mean_stake
    slope[MEAN] = 2 * net.SQUARE_WEIGHT * mean_stake * miss / np.sqrt(1 + (miss / net.OUTLIER) ** 2)
    slope[:BUSY] *= np.sqrt(1 + level**2)
    slope[BUSY] = special.expit(outputs[BUSY]) - busy
    slope[:START] *= seen / N_LEADS
    slope[START] = ((n_clear + started) * special.expit(outputs[START]) - started) / N_LEADS

    inner = slope.T @ head.out.T * (hidden > 0)
    padded = np.vstack([state.T, np.ones(len(state), state.dtype)])
    return Head(
        padded @ inner.reshape(len(state), -1),
        by_lead.reshape(len(hidden), -1).T @ inner,
        (slope @ hidden).T,
        padded @ np.einsum("oel->eo", slope.reshape(len(slope), len(state), -1)),
    )


def tuned(head: Head, lessons: Lessons, *, steps: int, rate: float, seed: int) -> Head:
    """Adam, at a rate that falls to nothing."""
    weights = np.concatenate(head, axis=None)
    parts = np.split(weights, np.cumsum([part.size for part in head[:-1]]))
    head = Head(*(part.reshape(like.shape) for part, like in zip(parts, head, strict=True)))  # views
    first, second, rng = np.zeros_like(weights), np.zeros_like(weights), np.random.default_rng(seed)
    for step, rows, share in batches.paced(len(lessons.state), _BATCH, steps, lambda done: 1 - done, rng):
        slope = np.concatenate(gradient(head, lessons.rows(rows)), axis=None)
        first += 0.1 * (slope - first)
        second += 0.01 * (slope * slope - second)
        weights -= rate * share * (1 - 0.99**step) ** 0.5 * first / (np.sqrt(second) + 1e-3)
    return head

"""A variable-order Markov model: a tree of contexts, each leaning on the next shorter one.

With n(c, s) the count of channel s after context c, p(s | c) = (n(c, s) + a·p(s | shorter c)) / (n(c) + a).
Each order has its own a, by leave-one-out likelihood, so an order that tells nothing has no say.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from bandcast.hops.interface import Past, Training
from bandcast.learn.settings import Setting

_PRIORS = 2.0 ** np.arange(-8, 13)
_IGNORED = 1e12
_LEAST_GAIN = 3.0  # in nats, over the whole sequence
_MOST_HOPS = 200_000
_PATHS = 32  # simulated, for the steps after the first


@dataclass(frozen=True, eq=False)
class Markov:
    LABELS_ONLY: ClassVar = True
    SETTINGS: ClassVar = {"order": Setting(16, 16, 16, least=1, most=64)}  # the longest context

    shares: np.ndarray
    priors: np.ndarray  # a, for each order from 1
    links: np.ndarray  # rising: shorter context * channels + the older channel. Context k + 1 is link k
    starts: np.ndarray  # where each context's entries in `follower` and `count` begin
    follower: np.ndarray
    count: np.ndarray
    total: np.ndarray  # n(c)

    @classmethod
    def fit(cls, training: Training, order: float = 16) -> Self:
        hops = training.hops[-_MOST_HOPS:]
        shares, label = hops.shares(), hops.index(hops.values)
        width, chance = len(shares), shares[label]
        row, context, contexts = np.arange(len(hops)), np.zeros(len(hops), np.int64), 1
        priors, links, cells, counts = [], [], [], []
        for back in range(1, int(order) + 1):
            unbroken = (row >= back) & (hops.slots[row] - hops.slots[np.maximum(row - back, 0)] == back)
            row, context = row[unbroken], context[unbroken]
            link, own, total = np.unique(context * width + label[row - back], False, True, True)
            if len(link) == len(row):
                break
            context, contexts = contexts + own, contexts + len(link)
            cell, place, count = np.unique(context * width + label[row], False, True, True)
            same, others = count[place] - 1, total[own] - 1
            scores = [np.log((same + a * chance[row]) / (others + a)).sum() for a in _PRIORS]
            useful = max(scores) > np.log(chance[row]).sum() + _LEAST_GAIN
            prior = _PRIORS[np.argmax(scores)] if useful else _IGNORED
            chance[row] = (same + prior * chance[row]) / (others + prior)
            priors.append(prior)
            links.append(link)
            cells.append(cell)
            counts.append(count)
            row, context = row[others > 0], context[others > 0]  # a context seen once grows no further
        depth = max((k + 1 for k, prior in enumerate(priors) if prior < _IGNORED), default=0)
        link, cell, count = (
            np.concatenate([np.zeros(0, int), *part[:depth]]) for part in (links, cells, counts)
        )
        starts = np.searchsorted(cell // width, np.arange(len(link) + 2))
        total = np.bincount(cell // width, count, len(link) + 1)
        return cls(shares, np.array(priors[:depth]), link, starts, cell % width, count, total)

    def predict(self, past: Past) -> np.ndarray:
        if not len(self.priors):
            return np.tile(self.shares, (len(past), past.horizon, 1))
        recent = past.hops.index(past.window(len(self.priors)))[:, ::-1]
        steps = [chances := self._next(recent)]
        rng = np.random.default_rng(0)
        for step in range(1, past.horizon):
            if step == 1:
                recent, chances = (np.repeat(each, _PATHS, axis=0) for each in (recent, chances))
            draw = np.tile((rng.permutation(_PATHS) + 0.5) / _PATHS, len(past))  # stratified
            drawn = (chances.cumsum(axis=1)[:, :-1] < draw[:, None]).sum(axis=1)
            recent = np.column_stack([drawn, recent[:, :-1]])
            chances = self._next(recent)
            steps.append(chances.reshape(len(past), _PATHS, -1).mean(axis=1))
        return np.stack(steps, axis=1)

    def _next(self, recent: np.ndarray) -> np.ndarray:
        """(example, channel), from the channels with the latest first; -1 is a missed one."""
        width = len(self.shares)
        path = np.zeros(recent.shape, np.int64)  # context 0 has no counts, and stands for one never seen
        context, known = path[:, 0], np.ones(len(recent), bool)
        for back, label in enumerate(recent.T):
            link = context * width + label
            place = np.minimum(np.searchsorted(self.links, link), len(self.links) - 1)
            known &= (label >= 0) & (self.links[place] == link)
            if not known.any():
                break
            path[:, back] = context = (place + 1) * known
        # What each order passes down to the shorter ones.
        passed = np.cumprod((self.priors / (self.total[path] + self.priors))[:, ::-1], axis=1)[:, ::-1]
        weight, first = (passed / self.priors).ravel(), self.starts[path].ravel()
        size = self.starts[path + 1].ravel() - first
        owner = np.repeat(np.arange(len(size)), size)
        entry = np.arange(len(owner)) + (first - np.cumsum(size) + size)[owner]
        cell = owner // len(self.priors) * width + self.follower[entry]
        counted = np.bincount(cell, weight[owner] * self.count[entry], len(recent) * width)
        return counted.reshape(-1, width) + passed[:, :1] * self.shares

"""A particle filter for a chaotic map that is seen only as channels.

Each hop narrows where in its channel the hidden state can be, and so which channel comes next.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np

from bandcast.hops.chaos import curve, shadowing
from bandcast.hops.interface import Hops, Past, Training

_MOST_CELLS = 1024
_MOST_HOPS = 10_000
_BLURS = 0.012, 0.02, 0.04, 0.08, 0.2, 0.6, 2.0  # in channels
_FIRST_BLUR = 1  # the place of the one to try first
_ROUGH_BLUR = 0.03
_FINALISTS, _NEAR, _MARGIN = 3, 20, 3  # the last two in nats
_DOUBTS = np.array([0.002, 0.01, 0.03, 0.1, 0.3, 0.6, 0.999])


class _Effort(NamedTuple):
    particles: int
    window: int  # slots
    examples: int  # to judge by
    turns: int  # of sharpening


_FULL, _ROUGH = _Effort(512, 12, 800, 40), _Effort(128, 6, 500, 15)


@dataclass(frozen=True, eq=False)
class Quantised:
    LABELS_ONLY: ClassVar = True
    MOST_CHANNELS: ClassVar = _MOST_CELLS

    shares: np.ndarray
    cell: np.ndarray  # (channel,): its place on an even grid, where unused channels leave holes
    table: np.ndarray  # the map; see `curve.Shape.table`
    blur: float  # the noise on each step, which covers the error of the map
    doubt: float  # the weight of the channel shares, for wrong hops
    form: np.ndarray | None = None  # the map's degree, memory and knots
    weights: np.ndarray | None = None  # of its terms, before sharpening

    @property
    def sharp(self) -> bool:
        """Whether the map explains the hops to a small part of a channel, so that nothing can do better."""
        return self.blur < 0.1 and self.doubt < 0.2

    @classmethod
    def fit(cls, training: Training) -> "Quantised":
        hops = training.hops[-_MOST_HOPS:]
        shares = hops.shares()
        if (cell := hops.places(8)) is None or cell[-1] >= _MOST_CELLS:
            cell = np.arange(len(shares))
        blank = cls(shares, cell, np.zeros((1, curve.FINE * (cell[-1] + 1))), 0.0, 1.0)
        y, x, older = blank._middles(hops)
        pairs = np.flatnonzero(~np.isnan(x))
        if len(pairs) < 6 or len(cell) < 2:
            return blank
        shapes = curve.shapes(x[pairs], older[pairs], y[pairs], cell[-1] + 1)
        rough = (blank._sharpened(*each, hops, _ROUGH) for each in shapes)
        gains = np.array([model._judged(training, _ROUGH_BLUR, _ROUGH)[0] for model in rough])
        # The rough filter cannot tell a good map from an excellent one, so it only picks the finalists.
        finalists = np.flatnonzero(gains > gains.max() - _NEAR)[:_FINALISTS]
        full = (blank._sharpened(*shapes[k], hops, _FULL) for k in sorted({*finalists, gains.argmax()}))
        trials = [model._judged(training, _BLURS[_FIRST_BLUR], _FULL) for model in full]
        # The simplest maps come first, and a later one must earn its place.
        least = max(gain for gain, _ in trials) - _MARGIN
        gain, model = next(trial for trial in trials if trial[0] > least)
        return model._blurred(training, gain)

    def refitted(self, training: Training) -> "Quantised":
        """The same form of map, learnt again from these hops, which have the same channels."""
        if self.form is None or self.weights is None:
            return self.fit(training)
        hops, (degree, memory, *knots) = training.hops[-_MOST_HOPS:], self.form.tolist()
        shape = curve.Shape(self.cell[-1] + 1, int(degree), int(memory), tuple(knots))
        return replace(self, shares=hops.shares())._sharpened(shape, self.weights, hops, _FULL)

    def _middles(self, hops: Hops) -> np.ndarray:
        """(lag, hop): the middle of each hop's channel, and of those in the two slots before."""
        return np.r_[self.cell + 0.5, np.nan][hops.index(np.vstack([hops.values, hops.lagged(2).T]))]

    def _sharpened(self, shape: curve.Shape, weights: np.ndarray, hops: Hops, effort: _Effort) -> "Quantised":
        table = shape.table(
            shadowing.sharpened(shape, weights, self._middles(hops)[0], hops.slots, effort.turns)
        )
        return replace(
            self, table=table, form=np.r_[shape.degree, shape.memory, shape.knots], weights=weights
        )

    def _blurred(self, training: Training, gain: float) -> "Quantised":
        """With more blur, for as long as that beats this one's `gain`. Else with less, if it clearly does.

        Too little blur loses the state now and then, which is costly, and which few examples may not show.
        """
        model = self
        for blur in _BLURS[_FIRST_BLUR + 1 :]:
            if (trial := self._judged(training, blur, _FULL))[0] <= gain:
                break
            gain, model = trial
        if model is self and (trial := self._judged(training, _BLURS[0], _FULL))[0] > gain + _MARGIN:
            return trial[1]
        return model

    def _judged(self, training: Training, blur: float, effort: _Effort) -> "tuple[float, Quantised]":
        """The log likelihood with this blur and the best doubt, and the model that has them."""
        hops = training.hops[-_MOST_HOPS:]
        followed = np.flatnonzero(np.diff(hops.slots) == 1)
        rows = np.sort(np.random.default_rng(training.seed).permutation(followed)[: effort.examples])
        truth = hops.index(hops.values[rows + 1])
        chances = replace(self, blur=blur, doubt=0.0)._filtered(Past(hops, rows, 1), effort)
        chance = chances[np.arange(len(rows)), 0, truth]
        gain = np.log(np.outer(1 - _DOUBTS, chance) + np.outer(_DOUBTS, self.shares[truth])).sum(axis=1)
        return gain.max(), replace(self, blur=blur, doubt=_DOUBTS[gain.argmax()])

    def predict(self, past: Past) -> np.ndarray:
        return self._filtered(past, _FULL)

    def _filtered(self, past: Past, effort: _Effort) -> np.ndarray:
        particles, window = effort.particles, effort.window
        even = ((np.arange(particles) + 0.5) / particles).astype(np.float32)
        cells = self.table.shape[1] // curve.FINE
        seen = np.r_[self.cell, -1][past.hops.index(past.window(window))]
        noise = _noise(particles)
        x = np.tile(even * cells, (len(past), 1))
        older, first = x[:, ::-1], particles * np.arange(len(past))[:, None]
        for turn, cell in enumerate(seen.T[..., None]):
            x, older = self._moved(x, older, noise[turn]), x
            inside = (x.astype(np.int32) == cell) | (cell < 0)
            count = inside.sum(axis=1, keepdims=True)
            # With few left, the state is lost, and may be anywhere in the channel.
            lost = count < (particles + 1 if turn == 0 else 3)
            count[lost] = particles
            # New particles go between the survivors, in order; copies would soon be all alike.
            kept, place = np.where(inside | lost, x, np.inf), even * (count - 1).astype(np.float32)
            rank, between = place.astype(np.intp) + first, place - np.floor(place)
            if len(self.table) > 1:
                order = kept.argsort(axis=1) + first
                x, older = (_between(each.take(order), rank, between) for each in (x, older))
            else:  # the map needs no older value, and a plain sort is far quicker
                x = _between(np.sort(kept, axis=1), rank, between)
            if (lost := lost & (cell >= 0)).any():
                x = np.where(lost, cell.astype(np.float32) + even, x)
        counts = np.empty((len(past), past.horizon, len(self.cell)))
        for step in range(past.horizon):
            x, older = self._moved(x, older, noise[(window + step) % len(noise)]), x
            place = x.astype(np.int32) + cells * np.arange(len(past))[:, None]
            in_cells = np.bincount(place.ravel(), None, len(past) * cells).reshape(-1, cells)
            counts[:, step] = in_cells[:, self.cell]
        chances = (1 - self.doubt) * counts / particles
        return chances + np.maximum(1 - chances.sum(axis=-1, keepdims=True), 0) * self.shares

    def _moved(self, x: np.ndarray, older: np.ndarray, noise: np.ndarray) -> np.ndarray:
        cells, place = self.table.shape[1] // curve.FINE, (x * curve.FINE).astype(np.intp)
        moved = self.table[-1].take(place)
        for row in self.table[-2::-1]:
            moved = moved * (older * (2 / cells) - 1) + row.take(place)
        return np.minimum(np.maximum(moved + float(self.blur) * noise, 0), cells - 1e-3)


def _between(values: np.ndarray, rank: np.ndarray, between: np.ndarray) -> np.ndarray:
    below = values.take(rank)
    return below + between * (values.take(rank + 1) - below)


@cache
def _noise(particles: int) -> np.ndarray:
    """(turn, particle): Student's t with two degrees of freedom. Any run of particles is evenly spread."""
    starts = np.random.default_rng(0).random((64, 1))
    even = ((starts + np.arange(particles) * (5**0.5 - 1) / 2) % 1).clip(1e-3, 1 - 1e-3)
    return ((2 * even - 1) / np.sqrt(8 * even * (1 - even))).astype(np.float32)

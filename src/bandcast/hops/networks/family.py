"""What the network families share: scaling, training, tuning and prediction."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from time import perf_counter
from typing import Any, ClassVar, Self

import jax
import numpy as np

from bandcast.errors import BandcastError
from bandcast.hops import inputs
from bandcast.hops.interface import Hops, Past, Training
from bandcast.hops.networks import lessons
from bandcast.hops.networks.net import REACH, BlockNet, Seen, Shape
from bandcast.learn import compiled, deadline, tuning
from bandcast.learn.settings import Setting, Values
from bandcast.learn.training import train

LEAST_HOPS = 30
_LONGEST_BLOCK, _SHORTEST_WINDOW = 20, 8
_MOST_EXAMPLES, _MOST_CHECKS, _BATCH = 100_000, 600, 32
_CHUNK_CELLS, _CHECK_CELLS = 1 << 22, 40_000
_SEARCH_SHARE = 0.75  # of the time for tuning; the rest trains the best settings for longer
_MOST_STRETCH = 20


@dataclass(frozen=True, eq=False)
class Network:
    """`center` and `scale` bring continuous values within `REACH` of zero."""

    SETTINGS: ClassVar[Mapping[str, Setting]]
    FIXED: ClassVar[Mapping[str, int]] = {}  # the parts of `Shape` that are not settings
    MOST_CHANNELS: ClassVar = 1024

    weights: np.ndarray
    shape: np.ndarray  # a `Shape`
    window: int
    center: float
    scale: float
    dropout: float
    validation_loss: float  # the mean square in scaled units, or the cross-entropy
    n_trials: int = 1

    @classmethod
    def fit(cls, training: Training, **settings: float) -> Self:
        """With time or trials for tuning, the settings that were not given are searched."""
        inputs.require(len(training.hops), LEAST_HOPS, "A network")
        values = {name: setting.default for name, setting in cls.SETTINGS.items()} | settings
        if not training.tune_s and not values["trials"]:
            return cls._trained(training, values)
        space = {name: setting for name, setting in cls.SETTINGS.items() if name not in settings}
        return cls._tuned(training, values, space)

    def predict(self, past: Past) -> np.ndarray:
        net, coded = self.net, self._coded(past.hops, past.window(int(self.window)))
        guess = np.concatenate([self._ahead(rows, past.horizon) for rows in _chunks(net, coded)])
        if net.shape.n_channels:
            return guess / guess.sum(-1, keepdims=True)
        return guess[..., 0] * self.scale + self.center

    @cached_property
    def net(self) -> BlockNet:
        blank = BlockNet(Shape(*self.shape.tolist()), rng=np.random.default_rng(0))
        return compiled.filled(blank, self.weights)

    @property
    def settings(self) -> dict[str, float]:
        """The values of those settings that tuning searches."""
        values = {**self.net.shape._asdict(), "dropout": float(self.dropout)}
        return {name: values[name] for name, setting in self.SETTINGS.items() if setting.low < setting.high}

    def _ahead(self, coded: np.ndarray, horizon: int) -> np.ndarray:
        """(example, step, feature). Past the end of a block, what was predicted counts as seen."""
        net, blocks = self.net, []
        seen = lessons.encoded(coded, net.shape.n_channels)
        for done in range(net.shape.block, horizon + net.shape.block, net.shape.block):
            blocks.append(block := net.expected(net(seen)))
            if done < horizon:
                later = zip(seen, (block, np.ones_like(block[..., :1])), strict=True)
                seen = Seen(*(np.concatenate(pair)[len(block) :] for pair in later))
        return np.concatenate(blocks)[:horizon].swapaxes(0, 1).astype(float)

    def _coded(self, hops: Hops, values: np.ndarray) -> np.ndarray:
        if hops.channels is None:
            return np.clip((values - self.center) / self.scale, -REACH, REACH)
        index = hops.index(values)
        return np.where(index < 0, np.nan, index)

    @classmethod
    def _trained(cls, training: Training, values: Mapping[str, Any]) -> Self:
        """Learn from the first 85% of the hops, and keep the weights that do best on the rest."""
        hops, rng = training.hops, np.random.default_rng(training.seed)
        block, dropout = min(training.horizon, _LONGEST_BLOCK), values.get("dropout", 0.0)
        parts = {"n_channels": 0 if hops.channels is None else len(hops.channels), "block": block}
        parts |= {name: values[name] for name in Shape._fields if name in values}
        shape = Shape(**{**parts, **cls.FIXED})
        window = values["window"] or max(block, _SHORTEST_WINDOW) + (shape.dimension - 1) * shape.delay
        model = cls(np.zeros(0), np.array(shape), window, *_scaling(hops.values), dropout, np.nan)

        split, blocks = int(0.85 * len(hops)), replace(training, horizon=shape.block)
        earlier, later = (
            model._coded(hops, np.hstack([past.window(window), past.truth()]))
            for past in (blocks.first(split).spread(_MOST_EXAMPLES), blocks.spread(_MOST_CHECKS, split - 1))
        )
        earlier, later = (rows[~np.isnan(rows[:, window:]).all(1)] for rows in (earlier, later))
        if not len(earlier) or not len(later):
            raise BandcastError(
                f"Too few hops lie at most {shape.block} apart, in slots, to train this network."
            )
        net = BlockNet(shape, rng=rng)
        if shape.n_channels:
            net.leave.bias[:] = np.log(hops[:split].shares())
        few = later[:: -(-len(later) * shape.block * window // _CHECK_CELLS)]  # looked at in every round
        with jax.default_matmul_precision("highest"):  # a GPU would otherwise round to three digits
            net = train(
                net,
                lessons.loss,
                earlier,
                steps=values["steps"],
                seed=training.seed,
                validate=lambda net: float(np.exp(np.log(_losses(net, few) + 1e-30).mean())),
                patience=max(5, values["steps"] // 200),
                batch_size=_BATCH if shape.block <= 10 else _BATCH // 2,
                rate=values["rate"],
                decay=0.0,
                prepare=partial(lessons.batch, net, dropout),
                schedule=lambda done: math.exp(-4 * done) * min(1, 10 * (1 - done)),
                rotate=True,
            )
        return replace(
            model, weights=compiled.flatten(net)[0], validation_loss=float(_losses(net, later).mean())
        )

    @classmethod
    def _tuned(cls, training: Training, values: Mapping[str, Any], space: Mapping[str, Setting]) -> Self:
        start_s, tried = perf_counter(), []

        def loss(chosen: Values) -> float:
            tried.append(cls._trained(training, {**values, **chosen}))
            return math.log(tried[-1].validation_loss + 1e-30)  # errors span decades

        time_s = _SEARCH_SHARE * training.tune_s or None
        table = tuning.search(loss, space, trials=values["trials"] or None, time_s=time_s, seed=training.seed)
        left_s = start_s + training.tune_s - perf_counter()
        stretch = left_s / table["seconds"][table["loss"].idxmin()]
        if "steps" in space and stretch > 1.5:
            steps = int(values["steps"] * min(0.9 * stretch, _MOST_STRETCH))
            with deadline.within(left_s):
                loss({**table.attrs["best"], "steps": steps})
        return replace(min(tried, key=lambda model: model.validation_loss), n_trials=len(table))


def _scaling(values: np.ndarray) -> tuple[float, float]:
    """The center and scale of the values' range, less any wild ones and with a little room to spare."""
    least, low, high, most = np.quantile(values, [0, 0.01, 0.99, 1])
    if high > low:
        least, most = max(least, low - 2 * (high - low)), min(most, high + 2 * (high - low))
    return (least + most) / 2, 1.1 * (most - least or 1e-30) / 2 / REACH


def _chunks(net: BlockNet, coded: np.ndarray) -> list[np.ndarray]:
    """Few enough examples at a time to bound the memory."""
    cells = coded.size * net.shape.block * max(net.shape.n_channels, net.shape.kernels)
    return np.array_split(coded, cells // _CHUNK_CELLS + 1)


def _losses(net: BlockNet, coded: np.ndarray) -> np.ndarray:
    """The mean square or cross-entropy at each step that was ever heard."""
    n_channels, block = net.shape.n_channels, net.shape.block
    totals, counts = np.zeros(block), (~np.isnan(coded[:, -block:])).sum(0)
    for rows in _chunks(net, coded):
        seen, truth = (lessons.encoded(part, n_channels) for part in np.hsplit(rows, [-block]))
        guess = net.expected(net(seen))
        cells = -np.log(guess + 1e-30) * truth.values if n_channels else (guess - truth.values) ** 2
        totals += (cells * truth.heard).sum((1, 2))
    return totals[counts > 0] / counts[counts > 0]

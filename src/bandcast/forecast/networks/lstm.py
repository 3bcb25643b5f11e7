"""`lstm`: one peephole LSTM for all channels, whose head mixes and corrects simple forecasts."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import equinox as eqx
import jax
import numpy as np
from scipy import special

from bandcast.forecast import estimates
from bandcast.forecast.estimates import N_LEADS
from bandcast.forecast.interface import Examples, Forecast, Past, Training
from bandcast.forecast.networks import augment, features, windows
from bandcast.forecast.networks.features import Features
from bandcast.learn import compiled
from bandcast.learn.cells import Array, Dense, PeepholeLstm, constant, relu, sigmoid, softplus
from bandcast.learn.scores import DECILES
from bandcast.learn.training import mean_loss, train

_N_HIDDEN, _N_WIDE = 16, 64
_MOST_STEPS, _MORE_STEPS = 400, 80
_N_OUTPUTS = 13  # at each lead: weights of six anchors, the states' share, three shapes, the mean, two odds
_DECILES = DECILES.astype(np.float32)
_DECILE_Z, _DECILE_ODDS = special.ndtri(_DECILES), special.logit(_DECILES)
_SHAPES = np.stack([np.ones(len(_DECILES)), _DECILE_Z, _DECILE_Z**2 - 0.6]).astype(np.float32)
_FIRST_MIX = np.array([0.5, 0.3, 0.2, 0, 0, 0], np.float32)
# Outputs at each lead are sums of smooth curves, so that neighbouring leads learn together.
_CURVES = np.cos(np.pi * np.arange(N_LEADS)[:, None] * (np.arange(N_LEADS) + 0.5) / N_LEADS)
_CURVES = (_CURVES / (1 + np.arange(N_LEADS)[:, None]) ** 0.7).astype(np.float32)


class Outputs(NamedTuple):
    """Over (example, lead), in the units of the features."""

    mean: Array
    deciles: Array  # (example, 9, lead)
    busy_odds: Array
    start_odds: Array  # of the first busy slot, in each slot since the lead before


class Targets(NamedTuple):
    """Over (example, lead)."""

    level: np.ndarray
    busy: np.ndarray
    seen: np.ndarray
    n_clear: np.ndarray  # slots since the lead before that kept the horizon clear
    started: np.ndarray  # whether the first busy slot was among them
    stake: np.ndarray  # (example, 1): how much this example's levels count


class Net(eqx.Module):
    cell: PeepholeLstm
    first: Dense
    second: Dense
    head: Dense

    def __init__(self, given: Features, rng: np.random.Generator) -> None:
        self.cell = PeepholeLstm(given.sequence.shape[-1], _N_HIDDEN, rng=rng)
        self.first = Dense(_N_HIDDEN + given.summary.shape[-1], _N_WIDE, rng=rng)
        self.second = Dense(_N_WIDE, _N_WIDE, rng=rng)
        self.head = Dense(_N_WIDE, _N_OUTPUTS * N_LEADS, rng=rng, gain=0)

    def __call__(self, given: Features) -> Outputs:
        xp = given.summary.__array_namespace__()
        memory = self.cell.run(xp.swapaxes(given.sequence, 0, 1))[-1]
        hidden = relu(self.first(xp.concatenate([memory, given.summary], -1)))
        hidden = hidden + relu(self.second(hidden))
        out = (self.head(hidden).reshape(-1, N_LEADS) @ _CURVES).reshape(len(hidden), _N_OUTPUTS, N_LEADS)
        mix, by_state, shape, rest = xp.split(out * 0.25, [6, 7, 10], axis=1)
        busy_odds = given.odds[:, :1] + 4 * rest[:, 1]
        start_odds = given.odds[:, 1:] + 4 * rest[:, 2]

        # One more anchor: the levels of the two states, split where P(busy) says.
        odds = constant(busy_odds)
        high = sigmoid(3 * (odds[:, None] + _DECILE_ODDS[:, None]))
        states = given.state_mean[:, :, None] + given.state_spread[:, :, None] * _DECILE_Z
        split = states[:, 0, :, None] + high * (states[:, 1] - states[:, 0])[:, :, None]
        split_mean = given.state_mean[:, :1] + sigmoid(odds) * xp.diff(given.state_mean)

        mix = mix + _FIRST_MIX[:, None]
        shapes = xp.broadcast_to(_SHAPES, (len(hidden), *_SHAPES.shape))
        curves = xp.concatenate([given.anchor_deciles, shapes], 1)
        deciles = curves.swapaxes(1, 2) @ xp.concatenate([mix, shape], 1)
        mean = xp.sum(given.anchor_mean[:, :, None] * mix, 1) + rest[:, 0]
        share = sigmoid(4 * by_state - 1)
        return Outputs(
            mean + share[:, 0] * (split_mean - mean),
            deciles + share * (split - deciles),
            busy_odds,
            start_odds,
        )


def _loss(net: Net, batch: tuple[Features, Targets]) -> tuple[Array, Array]:
    out, truth = net(batch[0]), batch[1]
    xp = out.mean.__array_namespace__()
    miss = truth.level[:, None] - out.deciles
    crps = 2 * xp.mean(miss * (_DECILES[:, None] - (miss < 0)), 1)
    # Squared error, so that the mean is a mean, except for outliers that would swamp a batch.
    square = 64 * (xp.sqrt(1 + (truth.level - out.mean) ** 2 / 32) - 1)
    busy = softplus(out.busy_odds) - truth.busy * out.busy_odds
    start = (truth.n_clear + truth.started) * softplus(out.start_odds) - truth.started * out.start_odds
    return truth.stake * (crps + 0.15 * square) + busy + start, truth.seen


def _lessons(examples: Examples) -> tuple[Features, Targets]:
    """The examples that have both a past and a future."""
    given, busy = features.of(examples.past), examples.busy
    leads = estimates.leads(examples.past.horizon)
    n_clear, started = estimates.first_busy(busy)
    level = (examples.future_db[:, leads - 1] - given.centre_db[:, None]) / given.scale_db[:, None]
    seen = ~np.isnan(busy[:, leads - 1] + examples.past.last_db[:, None])
    parts = level.clip(-300, 300), busy[:, leads - 1], seen, n_clear, started
    padded = (np.pad(np.where(seen, part, 0), [(0, 0), (0, N_LEADS - len(leads))]) for part in parts)
    # Errors are scored in dB, so a lively channel counts for more, but not so much that the rest are ignored.
    stake = np.sqrt(given.scale_db[:, None] / given.scale_db.mean())
    truth = Targets(*(part.astype(np.float32) for part in (*padded, stake)))
    return compiled.rows((given, truth), np.flatnonzero(seen.any(1)))


def _joined(*lessons: tuple[Features, Targets]) -> tuple[Features, Targets]:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *lessons)


def _earlier_lessons(training: Training) -> tuple[Features, Targets]:
    earlier = training.earlier
    real = earlier.examples(5632, start=min(8, len(earlier.slots) // 4), most_cells=4_000_000)
    added = augment.departures(earlier, len(real.origin) // 12)
    return _joined(*(_lessons(examples) for examples in (real, added) if len(examples.origin)))


@dataclass(frozen=True)
class Lstm:
    weights: np.ndarray

    @classmethod
    def fit(cls, training: Training) -> Self:
        """Train on the earlier sweeps for as long as that helps on the later ones, then a little on all."""
        earlier, later, seed = _earlier_lessons(training), _lessons(training.validation), training.seed
        for _, truth in (earlier, later):
            windows.require(truth.seen)
        net = Net(later[0], np.random.default_rng(seed))
        net = train(net, _loss, earlier, steps=_MOST_STEPS, seed=seed, validate=mean_loss(_loss, later))
        both = _joined(earlier, later)
        steps = min(_MORE_STEPS, compiled.count(both) // 100 + 1)
        return cls(compiled.flatten(train(net, _loss, both, steps=steps, seed=seed, rate=2e-3))[0])

    def predict(self, past: Past) -> Forecast:
        given, leads = features.of(past), estimates.leads(past.horizon)
        out = compiled.filled(Net(given, np.random.default_rng(0)), self.weights)(given)
        mean, deciles, busy_odds, start_odds = (part[..., : len(leads)] for part in out)
        centre_db = np.where(np.isnan(past.last_db), np.nan, given.centre_db)[:, None]
        scale_db = given.scale_db[:, None]
        deciles_db = centre_db[..., None] + scale_db[..., None] * deciles.swapaxes(1, 2)
        p_clear = estimates.p_clear(special.expit(-start_odds.astype(float)), past.horizon)
        parts = centre_db + scale_db * mean, deciles_db, special.expit(busy_odds)
        mean_db, deciles_db, p_busy = (estimates.at_every_step(part, past.horizon) for part in parts)
        return Forecast(mean_db, deciles_db, p_busy, p_clear)

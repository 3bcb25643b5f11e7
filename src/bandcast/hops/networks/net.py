"""The network: a TCN drafts a block, and a GRU and self-attention correct it. Any part can be left out."""

from typing import NamedTuple

import equinox as eqx
import numpy as np

from bandcast.learn.cells import Array, Dense, PeepholeLstm, scan, softmax
from bandcast.learn.sequences import Gru, SelfAttention, Tcn, delayed

REACH = 2.0  # values are scaled so that those of the training data lie within this of zero
_N_STATES = 16  # of the GRU, and of attention
_GAIN_PACE = 4  # lets a step's gain cross several decades in one training


class Shape(NamedTuple):
    n_channels: int  # 0 for continuous values
    block: int  # T: the steps that one call predicts
    kernels: int
    kernel_size: int = 1
    stacks: int = 0  # with none, an LSTM of `kernels` cells stands in for the TCN
    feedback: int = 0
    gru: int = 0
    attention: int = 0
    dimension: int = 1  # of the delay embedding
    delay: int = 1


class Seen(NamedTuple):
    values: Array  # (position, example, feature): a scaled value or a one-hot label; 0 where missed
    heard: Array  # (position, example, 1)


class BlockNet(eqx.Module):
    enter: Dense
    body: Tcn | PeepholeLstm
    leave: Dense
    reader: Dense | None
    gru: Gru | None
    attention: SelfAttention | None
    head: Array | None  # (step, state, feature)
    log_gain: Array | None  # (step, 1, 1)
    shape: Shape = eqx.field(static=True)

    def __init__(self, shape: Shape, *, rng: np.random.Generator) -> None:
        n, width, self.shape = shape.n_channels or 1, shape.kernels, shape
        n_given = (n + 1) * shape.dimension
        # One label is one active input, however many channels there are.
        self.enter = Dense(n_given + n * shape.feedback, width, rng=rng, gain=0.5 * n**0.5)
        self.enter.weight[n_given:] = 0
        self.body = (
            Tcn(width, shape.kernel_size, shape.stacks, rng=rng)
            if shape.stacks
            else PeepholeLstm(width, width, rng=rng)
        )
        self.leave = Dense(width, n, rng=rng, gain=0.1)
        corrects = shape.gru or shape.attention
        self.reader = Dense(n + 2, _N_STATES, rng=rng, gain=n**0.5) if corrects else None
        self.gru = Gru(_N_STATES, _N_STATES, rng=rng) if shape.gru else None
        self.attention = SelfAttention(_N_STATES, _N_STATES, rng=rng) if shape.attention else None
        n_states = _N_STATES * (1 + shape.attention)
        self.head = np.zeros((shape.block, n_states, n), np.float32) if corrects else None
        self.log_gain = np.zeros((shape.block, 1, 1), np.float32) if corrects else None

    def __call__(self, seen: Seen) -> Array:
        """The block, as (step, example, feature) of scaled values or of logits."""
        return self.corrected(seen, self.runs(seen)[:, -1, :, -self.n_features :])

    @property
    def n_features(self) -> int:
        return self.shape.n_channels or 1

    def runs(self, seen: Seen, keep: Array | None = None) -> Array:
        """(run, position, example, feature): the inputs of each of the T runs, and after them its outputs.

        A run's window is the one before it, moved on by that run's prediction. Its error input is that run's
        fit minus the truth, where the truth was heard, and zero elsewhere.
        """
        xp, shape = seen.values.__array_namespace__(), self.shape
        lags, one = range(0, shape.dimension * shape.delay, shape.delay), xp.ones_like(seen.heard[:1])

        def run(state: tuple[Array, ...], _: Array) -> tuple[tuple[Array, ...], Array]:
            window, filled, heard, error = state
            given = xp.concatenate([window, filled], -1)
            given = delayed(given, lags) if shape.dimension > 1 else given
            given = xp.concatenate([given, error], -1) if shape.feedback else given
            out = self.once(given, keep)
            fit = self.expected(out)
            window, heard = xp.concatenate([window[1:], fit[-1:]]), xp.concatenate([heard[1:], 0 * one])
            state = window, xp.concatenate([filled[1:], one]), heard, (fit - window) * heard
            return state, xp.concatenate([given, out], -1)

        return scan(run, (seen.values, seen.heard, seen.heard, 0 * seen.values), xp.zeros(shape.block))

    def once(self, given: Array, keep: Array | None = None) -> Array:
        """One run: what it expects after each position."""
        hidden = self.enter(given)
        return self.leave(self.body(hidden, keep) if isinstance(self.body, Tcn) else self.body.run(hidden))

    def expected(self, out: Array) -> Array:
        """Outputs as inputs: probabilities, or values kept within the range of the training data."""
        xp = out.__array_namespace__()
        return softmax(out) if self.shape.n_channels else xp.minimum(xp.maximum(out, -REACH), REACH)

    def corrected(self, seen: Seen, draft: Array) -> Array:
        if self.reader is None or self.log_gain is None:
            return draft
        xp, n_steps = draft.__array_namespace__(), len(draft)
        one = xp.ones_like(draft[..., :1])
        before = xp.concatenate([seen.values, seen.heard, 0 * seen.heard], -1)
        states = self.reader(
            xp.concatenate([before, xp.concatenate([self.expected(draft), 0 * one, one], -1)])
        )
        states = self.gru(states) if self.gru else states
        mixed = [self.attention(states, n_steps)] if self.attention else []
        # Near steps need corrections thousands of times smaller than far ones, so each learns its own gain.
        gain = xp.exp(_GAIN_PACE * self.log_gain) * (1 if self.shape.n_channels else 0.1)
        return draft + gain * (xp.concatenate([states[-n_steps:], *mixed], -1) @ self.head)

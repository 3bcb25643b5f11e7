"""The network and its loss. They run on JAX arrays to be pretrained, and otherwise on NumPy arrays."""

from typing import Any, NamedTuple

import numpy as np

from bandcast.forecast import estimates
from bandcast.forecast.estimates import N_LEADS
from bandcast.forecast.interface import Examples
from bandcast.forecast.pretrained import cues
from bandcast.learn.scores import DECILES

Array = Any
RANKS = DECILES.astype(np.float32)
MEAN, BUSY, START = 9, 10, 11  # outputs after the deciles; the last two are log odds
_MOST = 9.0  # of a level's arcsinh
SQUARE_WEIGHT, OUTLIER = 0.4, 12.0


class Trunk(NamedTuple):
    """Gated residual blocks. A matrix's last row is its bias."""

    entry: Array  # (input + 1, width)
    gate: Array  # (block, width + 1, 2 * hidden)
    back: Array  # (block, hidden, width)

    def __call__(self, summary: Array) -> Array:
        xp = summary.__array_namespace__()
        state = affine(summary, self.entry)
        for gate, back in zip(self.gate, self.back, strict=True):
            both = affine(_normalised(state), gate)
            state = state + (xp.maximum(both[:, : len(back)], 0) * both[:, len(back) :]) @ back
        return state


class Head(NamedTuple):
    """A small hidden layer for each lead, beside a direct path that all leads share."""

    spread: Array  # (width + 1, lead * hidden)
    rhythm: Array  # (input, hidden)
    out: Array  # (hidden, output)
    direct: Array  # (width + 1, output)

    def hidden(self, state: Array, by_lead: Array) -> Array:
        """(example * lead, hidden)"""
        own = affine(state, self.spread).reshape(-1, len(self.out))
        own += by_lead.reshape(len(own), -1) @ self.rhythm
        return state.__array_namespace__().maximum(own, 0)

    def outputs(self, state: Array, hidden: Array) -> Array:
        """(example, lead, output)"""
        return (hidden @ self.out).reshape(len(state), N_LEADS, -1) + affine(state, self.direct)[:, None]

    def __call__(self, state: Array, by_lead: Array) -> Array:
        return self.outputs(state, self.hidden(state, by_lead))

    def at_every_step(self, state: np.ndarray, by_step: np.ndarray) -> np.ndarray:
        """The outputs between the leads too. Interpolating them would smear a rhythm over many steps."""
        own = affine(state, self.spread).reshape(len(state), N_LEADS, -1)
        hidden = estimates.at_every_step(own, by_step.shape[1]) + by_step @ self.rhythm
        return hidden.clip(0) @ self.out + affine(state, self.direct)[:, None]


def affine(values: Array, matrix: Array) -> Array:
    result = values @ matrix[:-1]
    result += matrix[-1]
    return result


def _normalised(state: Array) -> Array:
    xp = state.__array_namespace__()
    return state / xp.sqrt(xp.einsum("ew,ew->e", state, state) / state.shape[1] + 0.1)[:, None]


def levels(outputs: Array) -> Array:
    """The deciles and the mean, in scales from the centre."""
    xp = outputs.__array_namespace__()
    grown = xp.exp(xp.clip(outputs[..., :BUSY], -_MOST, _MOST))
    return (grown - 1 / grown) / 2


class Targets(NamedTuple):
    """Over (example, lead), and 0 where nothing was observed."""

    level: Array  # in scales from the centre
    seen: Array
    busy: Array
    n_clear: Array  # slots since the lead before that kept the horizon clear
    started: Array  # whether the first busy slot was among them
    stake: Array  # (example, 2): what an error of one scale counts for, in the deciles and in the mean

    @classmethod
    def of(cls, examples: Examples, given: cues.Cues) -> "Targets":
        horizon, busy = examples.past.horizon, examples.busy
        leads = estimates.leads(horizon)
        n_clear, started = estimates.first_busy(busy)
        known = ~np.isnan(examples.past.last_db[:, None])
        seen = known & ~np.isnan(busy[:, leads - 1])
        level = (examples.future_db[:, leads - 1] - given.centre_db[:, None]) / given.scale_db[:, None]
        parts = np.where(seen, level.clip(-4e3, 4e3), 0), seen, seen & (busy[:, leads - 1] == 1)
        # Errors are scored in dB, so a lively channel counts for more, but the rest are not ignored.
        own_db = (given.spread_db + given.scale_db) / 2
        units_db = np.c_[(own_db + own_db.mean()) / 2 + 0.1, np.sqrt(own_db**2 + np.mean(own_db**2) + 0.3)]
        padding = (0, 0), (0, N_LEADS - len(leads))
        padded = (np.pad(part, padding) for part in (*parts, n_clear * known, started * known))
        return cls(*(part.astype(np.float32, "C") for part in (*padded, given.scale_db[:, None] / units_db)))

    def starts(self, horizon: int) -> tuple[Array, Array]:
        """At the leads within `horizon`: the slots that could have been the first busy one, and were."""
        return (self.n_clear + self.started)[:, :horizon], self.started[:, :horizon]


def losses(outputs: Array, truth: Targets) -> Array:
    """(example, 4): CRPS, squared error, and the log losses of busy slots and of the first busy one."""
    xp = outputs.__array_namespace__()
    miss = truth.level[..., None] - levels(outputs)
    crps = 2 * xp.mean(miss[..., :MEAN] * (RANKS - (miss[..., :MEAN] < 0)), -1) * truth.stake[:, :1]
    # Squared, so that the mean is a mean, except for outliers that would swamp a batch.
    square = 2 * OUTLIER**2 * (xp.sqrt(1 + (miss[..., MEAN] * truth.stake[:, 1:] / OUTLIER) ** 2) - 1)
    busy, start = outputs[..., BUSY], outputs[..., START]
    parts = (
        crps * truth.seen,
        SQUARE_WEIGHT * square * truth.seen,
        (xp.logaddexp(busy, 0) - truth.busy * busy) * truth.seen,
        (truth.n_clear + truth.started) * xp.logaddexp(start, 0) - truth.started * start,
    )
    return xp.stack([xp.mean(part, 1) for part in parts], 1)

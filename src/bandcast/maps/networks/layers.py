"""The networks over space, and their loss."""

from functools import cache
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from bandcast.learn.bank import Bank
from bandcast.learn.cells import Array, Dense, Mlp, constant, relu, softplus
from bandcast.maps.interpolation.holdout import Z80
from bandcast.maps.networks.view import BESIDE, N_MOVES, N_NODE, N_SERIES, N_SIDE, View

GRID = 5  # cells along each side; the position that is asked about lies in the middle
_N_UNITS, _N_JOINED, _N_WIDE = 8, 12, 32
_N_OUTPUTS = N_MOVES + 4


class Lesson(NamedTuple):
    view: View
    series: Array  # (cell, channel, neighbour, slot, N_SERIES)
    miss: Array  # the hidden reading less the first guess
    busy: Array
    group: Array  # (cell, 2): lessons of one block, in space or in time, err alike


@cache
def patches() -> np.ndarray:
    """(patch, cell): the cells within one step of each inner cell, in position and in frequency."""
    cells = np.arange(len(BESIDE) * GRID**2).reshape(-1, GRID, GRID)
    return np.array([cells[:, y : y + 3, x : x + 3].ravel() for y, x in np.ndindex(GRID - 2, GRID - 2)])


@cache
def links(n_features: int) -> np.ndarray:
    """(input, unit): 0 for the pruned links of the MLP, which are those from outside a unit's patch."""
    kept = np.zeros((len(BESIDE) * GRID**2, len(patches())), np.float32)
    np.put_along_axis(kept, patches().T, 1, 0)
    return kept.repeat(n_features, 0).repeat(_N_UNITS, 1)


def gridded(features: Array, offset: Array) -> Array:
    """(cell, channel · y · x, feature): each node shared among the four cells around it, then averaged.

    The first feature is 1 for a real node, and so comes out as how full a cell is.
    """
    xp, ticks = offset.__array_namespace__(), np.arange(GRID, dtype=np.float32) - GRID // 2
    along = relu(1 - xp.abs(xp.clip(offset, ticks[0], ticks[-1])[..., None] - ticks))
    share = (along[:, :, 1, :, None] * along[:, :, 0, None]).reshape(*offset.shape[:2], -1)
    total = share.mT[:, None] @ (features * features[..., :1])
    return (total / (0.5 + total[..., :1])).reshape(len(offset), -1, features.shape[-1])


class AlongSpace(eqx.Module):
    """A feed-forward network on the nearest nodes, in one channel and one slot."""

    head: Mlp

    def __init__(self, n_neighbours: int, n_hidden: int, *, rng: np.random.Generator) -> None:
        self.head = Mlp(n_neighbours * (N_NODE + 1) + N_SIDE, n_hidden, _N_OUTPUTS, rng=rng)

    def remember(self, series: Array) -> Array:
        return series[..., 0, :0]

    def __call__(self, view: View, memory: Array) -> Array:
        xp = view.side.__array_namespace__()
        near = xp.concatenate([view.node[:, 1], (view.offset**2).sum(-1, keepdims=True) / 4], -1)
        return self.head(xp.concatenate([0.3 * near.reshape(len(near), -1), view.side], -1))


class Joined(eqx.Module):
    """A peephole LSTM along time for each node and channel, joined over frequency and a spatial grid.

    The joining layer is a convolution, or an MLP with weights of its own for each patch of the grid.
    """

    lstm: Bank
    near: Dense
    whole: Dense
    head: Mlp
    convolves: bool = eqx.field(static=True)

    def __init__(self, n_hidden: int, convolves: bool, *, rng: np.random.Generator) -> None:
        n_features, (n_patches, n_cells) = N_NODE + n_hidden, patches().shape
        shape = (n_cells * n_features, _N_UNITS) if convolves else links(n_features).shape
        self.lstm, self.near = Bank(1, N_SERIES, n_hidden, rng=rng), Dense(*shape, rng=rng)
        if not convolves:
            self.near.weight[links(n_features) == 0] = 0
        self.whole = Dense(n_patches * _N_UNITS, _N_JOINED, rng=rng, gain=0.5)
        self.head = Mlp(_N_JOINED + n_hidden + N_SIDE, _N_WIDE, _N_OUTPUTS, rng=rng)
        self.convolves = convolves

    def remember(self, series: Array) -> Array:
        """(..., hidden): the LSTM's last output, from (..., slot, input)."""
        h = self.lstm(series.reshape(-1, *series.shape[-2:]).transpose(1, 2, 0)[:, None])[-1, 0]
        return h.T.reshape(*series.shape[:-2], -1)

    def __call__(self, view: View, memory: Array) -> Array:
        xp, n = memory.__array_namespace__(), len(memory)
        grid = gridded(xp.concatenate([view.node, memory], -1), view.offset)
        if self.convolves:
            units = self.near(grid[:, patches()].reshape(n * len(patches()), -1))
        else:
            units = grid.reshape(n, -1) @ (self.near.weight * links(grid.shape[-1])) + self.near.bias
        here = (view.weight[..., None] * memory[:, 1]).sum(1)
        return self.head(xp.concatenate([self.whole(relu(units).reshape(n, -1)), here, view.side], -1))


def outputs(out: Array, view: View) -> tuple[Array, Array, Array]:
    """The correction of the first guess, its standard deviation, and the log-odds of busy."""
    xp, (bias, widen, tilt, lift) = out.__array_namespace__(), out[:, N_MOVES:].T
    shift = ((view.mix + out[:, :N_MOVES]) * view.moves).sum(1) + 0.5 * bias * view.sd
    sd = view.sd * xp.exp(2 * xp.tanh(widen / 2))
    # A logistic curve of slope 1.7 is close to the normal distribution's.
    return shift, sd, (1 + tilt) * 1.7 * constant(xp.clip((view.over + shift) / sd, -5, 5)) + lift


def tempered(net: Any, held_out: Lesson) -> Any:
    """`net` with its corrections of the level shrunk to the share that held-out sensors bear out.

    A few dozen sensors are easy to learn by heart, so a share within its standard error counts as none.
    """
    view, start = held_out.view, held_out.view.start
    learnt = outputs(net(view, net.remember(held_out.series)), view)[0] - start
    gain, size = learnt * (held_out.miss - start), learnt**2 + 1e-12
    share = gain.sum() / size.sum()
    scatter = sum((np.bincount(block, gain - share * size) ** 2).sum() for block in held_out.group.T)
    share = share - scatter / size.sum() ** 2 / share if share > 0 else 0
    factor = np.where(np.arange(_N_OUTPUTS) <= N_MOVES, np.clip(share, 0, 1), 1).astype(np.float32)
    last = net.head.layers[-1]
    return eqx.tree_at(lambda net: net.head.layers[-1], net, jax.tree.map(lambda part: part * factor, last))


def loss(net: Any, lesson: Lesson) -> tuple[Array, Array]:
    """Squared error for the level, so that no sd can excuse a miss, and cross-entropy for busy.

    The sd is such that the 80% interval holds: rare large misses would otherwise widen every interval.
    """
    xp = lesson.miss.__array_namespace__()
    shift, sd, logit = outputs(net(lesson.view, net.remember(lesson.series)), lesson.view)
    outside = (xp.abs(constant(lesson.miss - shift)) - Z80 * sd) / lesson.view.sd
    spread = 2 * xp.maximum(0.8 * outside, -0.2 * outside)
    cells = (lesson.miss - shift) ** 2 + 0.2 * (spread + softplus(logit) - lesson.busy * logit)
    return cells, xp.ones_like(cells)

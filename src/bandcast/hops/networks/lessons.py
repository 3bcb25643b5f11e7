"""What the networks learn from: windows with their missed slots masked, and the loss."""

from typing import NamedTuple

import jax
import numpy as np

from bandcast.hops.networks.net import BlockNet, Seen
from bandcast.learn.cells import Array, constant, log_softmax

_DEPTHS = 3
_FINEST = 1e-11  # a mean square; float32 resolves no less


class Batch(NamedTuple):
    """Arrays over (position, example, ...). Targets are the seen values but the first, then the block."""

    seen: Seen
    target: Seen
    depth: Array  # (position, example, depth), one-hot: whether 1, 2 or more slots in a row end here, heard
    keep: Array  # dropout's factors
    chosen: Array  # (example,): the later run that learns


def encoded(coded: np.ndarray, n_channels: int) -> Seen:
    """From (example, position) of scaled values or channel numbers, with NaN where missed."""
    coded = coded.T[..., None]
    heard = coded == coded
    values = coded == np.arange(n_channels) if n_channels else np.where(heard, coded, 0)
    return Seen(values.astype(np.float32), heard.astype(np.float32))


def batch(net: BlockNet, dropout: float, coded: np.ndarray, rng: np.random.Generator) -> Batch:
    """A step's examples, from rows of a window and the block after it.

    Some lose their oldest slots, so that the network also learns to predict from a short past.
    """
    shape, n = net.shape, len(coded)
    window = coded.shape[1] - shape.block
    lengths = np.full(n, window)
    lengths[: n // 4], lengths[: n // 16] = shape.block, rng.integers(1, window + 1, n // 16)
    coded = np.where(np.arange(coded.shape[1]) < window - lengths[:, None], np.nan, coded)
    values, heard = encoded(coded, shape.n_channels)
    position = np.arange(window)[:, None, None]
    in_a_row = position - np.maximum.accumulate(np.where(heard[:window], -1, position))
    depth = np.minimum(in_a_row, _DEPTHS) == np.arange(1, _DEPTHS + 1)
    keep = (rng.random((shape.stacks, n, shape.kernels)) >= dropout) / np.float32(1 - dropout)
    seen, target = Seen(values[:window], heard[:window]), Seen(values[1:], heard[1:])
    return Batch(
        seen, target, depth.astype(np.float32), keep, rng.integers(1, max(shape.block, 2), n, np.int32)
    )


def loss(net: BlockNet, given: Batch) -> tuple[Array, Array]:
    """The fit of the seen values, each drafted step and each corrected step, where the truth was heard."""
    n_fits, parts = len(given.depth) - 1, []
    fit, draft = _fit_and_draft(net, given)
    for out, rows, depth in [
        (fit, slice(n_fits), given.depth[:-1]),
        (draft, slice(n_fits, None), given.depth[-1:]),
        (net.corrected(given.seen, constant(draft)), slice(n_fits, None), given.depth[-1:]),
    ]:
        truth, groups = given.target.values[rows], given.target.heard[rows] * depth
        if net.shape.n_channels:
            cells = -(log_softmax(out) * truth).sum(-1)
        else:
            cells = _relative((out - truth) ** 2, groups, (0, 1) if out is fit else (1,))
        parts.append((cells, groups.sum(-1)))
    cells, weights = zip(*parts, strict=True)
    return fit.__array_namespace__().concatenate(cells), fit.__array_namespace__().concatenate(weights)


def _fit_and_draft(net: BlockNet, given: Batch) -> tuple[Array, Array]:
    """The first run's fit of the seen values from the second on, and each run's prediction.

    No gradient passes from run to run, where chaos would double it each time. Each example has one for its
    first run and for one later run, which costs a fraction of having one for all.
    """
    xp, n, n_examples = given.depth.__array_namespace__(), net.n_features, len(given.chosen)
    runs = jax.tree.map(constant, net).runs(given.seen, given.keep)
    if len(runs) == 1:
        out = net.once(runs[0, ..., :-n], given.keep)
        return out[:-1], out[-1:]
    chosen = runs[given.chosen, :, np.arange(n_examples)].swapaxes(0, 1)
    out = net.once(xp.concatenate([runs[0], chosen], 1)[..., :-n], xp.concatenate([given.keep] * 2, 1))
    first, later = out[:, :n_examples], out[-1, n_examples:]
    is_chosen = np.arange(1, len(runs))[:, None, None] == given.chosen[:, None]
    return first[:-1], xp.concatenate([first[-1:], xp.where(is_chosen, later, runs[1:, -1, :, -n:])])


def _relative(squares: Array, groups: Array, axes: tuple[int, ...]) -> Array:
    """Each square over the mean of its group, which has the gradient of that mean's logarithm.

    In a plain mean, the steps that chaos or a short past makes unpredictable would drown all the others.
    """
    xp = squares.__array_namespace__()
    means = (constant(squares) * groups).sum(axes, keepdims=True) / (groups.sum(axes, keepdims=True) + 1e-9)
    means = xp.maximum(means, means[..., -1:]) + _FINEST  # knowing less is never easier, except by luck
    return (squares * groups / means).sum(-1)

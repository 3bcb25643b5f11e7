"""The part of a map that does not change: each channel's mean level, kriged over the area."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bandcast.maps.arrays import distinct, groups
from bandcast.maps.geography import span_m
from bandcast.maps.interface import Cells
from bandcast.maps.interpolation.kernel import BLOCK, UNSEEN, Blocks, Kernel
from bandcast.maps.interpolation.samples import Samples
from bandcast.parallel import side_by_side, slices

_THINNING = {1: 64, 4: 48, 16: 24}  # blocks of neighbours, and of every fourth and sixteenth point
_LEAST_PAIRS = 8
_PIECE = 128  # queries solved at once, which then stay in the processor's cache


def blocks_around(xy_m: np.ndarray, rng: np.random.Generator, thinning: int) -> np.ndarray:
    """Some of the points near a random one."""
    apart_m = np.hypot(*(xy_m - xy_m[rng.integers(len(xy_m))]).T)
    near = np.argpartition(apart_m, min(BLOCK * thinning, len(xy_m)) - 1)[: BLOCK * thinning]
    return rng.permutation(near)[:BLOCK]


def fit_kernel(
    xy_m: np.ndarray, value: np.ndarray, count: np.ndarray, weight: np.ndarray, seed: int
) -> Kernel:
    """One kernel for all columns of `value` (point, column), which are drawn by their `weight`."""
    rng, thinning = np.random.default_rng(seed), np.repeat(list(_THINNING), list(_THINNING.values()))
    n_seen = np.count_nonzero(count, axis=0)
    # The same points twice are no new evidence.
    thinning = rng.permutation(thinning)[
        : int(np.ceil(n_seen.clip(BLOCK).sum() / BLOCK * (1 + (len(xy_m) > BLOCK))))
    ]
    chance = weight * (n_seen > 1) + 1e-12
    columns = np.searchsorted(
        np.cumsum(chance) / chance.sum(), (np.arange(len(thinning)) + 0.5) / len(thinning)
    )
    size = min(BLOCK, len(xy_m))
    blocks = Blocks(
        np.zeros((len(columns), size, 2)),
        np.zeros((len(columns), size)),
        np.full((len(columns), size), UNSEEN),
    )
    for block, (column, every) in enumerate(zip(columns, thinning, strict=True)):
        if (seen := np.flatnonzero(count[:, column])).size:
            rows = seen[blocks_around(xy_m[seen], rng, every)]
            for part, own in zip(
                blocks, (xy_m[rows], value[rows, column], 1 / count[rows, column]), strict=True
            ):
                part[block, : len(rows)] = own
    return Kernel.fit(blocks, max(span_m(xy_m), 1))


def fit(samples: Samples, value_db: np.ndarray, seed: int) -> Kernel:
    """For `value_db` (point, channel) in units of the channel's spread. Channels in use count most."""
    sd_db = samples.sd_db()
    return fit_kernel(samples.xy_m, value_db / sd_db, samples.count, sd_db**2, seed)


def unexplained(kernel: Kernel, samples: Samples) -> np.ndarray:
    """(channel,): the variance by which neighbouring points differ more than the shared kernel says.

    An empty channel is all noise, however smooth those in use are.
    """
    if len(samples.xy_m) < _LEAST_PAIRS:
        return np.zeros(samples.count.shape[1])
    apart_m, other = (part[:, 1] for part in KDTree(samples.xy_m).query(samples.xy_m, 2))
    both, share = (samples.count > 0) & (samples.count[other] > 0), 1 / samples.count.clip(1)
    expected = (kernel.sill - kernel.between(apart_m) + kernel.nugget)[:, None] + kernel.noise * share
    excess = (samples.mean_db - samples.mean_db[other]) ** 2 / 2 - expected * samples.sd_db() ** 2
    return np.sum(excess, 0, where=both).clip(0) / (both.sum(0) + _LEAST_PAIRS)


def neighbours(
    kernel: Kernel, xy_m: np.ndarray, share: np.ndarray, at_m: np.ndarray, all_up_to: int
) -> tuple[np.ndarray, ...]:
    """For each position: the points that it is kriged from, their weights, and the error variance."""
    if len(xy_m) <= all_up_to:
        weight, variance = kernel.weights(xy_m, share, at_m)
        return np.broadcast_to(np.arange(len(xy_m)), weight.shape), weight, variance
    tree, order = KDTree(xy_m), KDTree(at_m).indices  # neighbouring queries, one after the other

    def solved(part: slice) -> tuple[np.ndarray, ...]:
        index = tree.query(at_m[order[part]], BLOCK)[1]
        return index, *kernel.own_weights(xy_m, share, at_m[order[part]], index)

    parts, back = side_by_side(solved, slices(len(at_m), _PIECE)), np.argsort(order)
    return tuple(np.concatenate(part)[back] for part in zip(*parts, strict=True))


def krige(kernel: Kernel, samples: Samples, value_db: np.ndarray, at: Cells) -> tuple[np.ndarray, np.ndarray]:
    """`value_db` (point, channel), which is 0 far from any point, at each cell; and the kernel's variance."""
    mean_db, variance = np.zeros(len(at)), np.full(len(at), kernel.sill + kernel.nugget)
    for points, rows in alike(samples, at):
        which, first = distinct(at.place[rows])
        column, channels = pd.factorize(at.channel[rows])
        share, at_m = 1 / samples.count[np.ix_(points, channels)].mean(1), at.place_m[at.place[rows[first]]]
        index, weight, own = neighbours(kernel, samples.xy_m[points], share, at_m, samples.usual.all_up_to)
        own_db, variance[rows] = value_db[np.ix_(points, channels)], own[which]
        if index.shape[1] == len(points) and len(first) * len(channels) <= 4 * len(rows):  # a grid
            mean_db[rows] = (weight @ own_db.astype(weight.dtype))[which, column]
            continue
        for part in slices(len(rows), 8192):
            mean_db[rows[part]] = np.vecdot(
                weight[which[part]], own_db[index[which[part]], column[part, None]]
            )
    return mean_db, variance


def alike(samples: Samples, at: Cells) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Points, and the cells on channels that just those points observed. They share their weights."""
    kinds: dict[bytes, int] = {}
    kind = np.array([kinds.setdefault(seen.tobytes(), len(kinds)) for seen in samples.count.T > 0])
    for rows in groups(kind[at.channel]):
        if (points := np.flatnonzero(samples.count[:, at.channel[rows[0]]])).size:
            yield points, rows

"""What a network is shown of one cell: the nodes around it, a first guess, and ways to correct that."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bandcast.learn.cells import Array
from bandcast.maps.networks.nodes import Nodes
from bandcast.maps.sources.mixing import Guess
from bandcast.maps.sources.stations import SAME_M

BESIDE = np.array([-1, 0, 1])  # the channels that are seen, around a cell's own
N_SERIES, N_NODE, N_MOVES, N_SIDE = 3, 4, 5, 15
_STALE = 0.3  # the variance that a reading gains in each slot, as a share of the field's


class Asked(NamedTuple):
    """Arrays over cells."""

    xy_m: np.ndarray
    channel: np.ndarray
    lead: np.ndarray
    near: np.ndarray  # (cell, neighbour): nodes, nearest first, or -1
    row: np.ndarray  # (cell, neighbour): where each one's series ends, or -1
    guess: Guess
    long_run_db: np.ndarray  # the guess that knows nothing of the time
    threshold_db: np.ndarray


class Kernel(NamedTuple):
    """An exponential covariance of the misses."""

    reach_m: float
    nugget: float


class View(NamedTuple):
    """Arrays over cells. Levels are in units of the model's scale."""

    offset: Array  # (cell, neighbour, 2): in cells of the grid, which is as wide as the neighbours lie
    node: Array  # (cell, channel, neighbour, N_NODE); the first feature is 1 for a real node
    weight: Array  # (cell, neighbour): kriging weights of those that have a series
    moves: Array  # (cell, N_MOVES): corrections of the guess, which the network mixes
    mix: Array  # (cell, N_MOVES): the mix that it starts from
    sd: Array  # where the standard deviation starts
    over: Array  # how far over the threshold a normal guess of the same sd and chance of busy would lie
    side: Array  # (cell, N_SIDE)
    kind: Array  # of question: 0 now and 1 ahead, and 2 more at a station

    @property
    def start(self) -> Array:
        """The correction of an untrained network."""
        return (self.mix * self.moves).sum(1)


def apart_m(nodes: Nodes, asked: Asked) -> tuple[np.ndarray, np.ndarray]:
    """Each neighbour's offset and distance; one that is missing is infinitely far."""
    offset_m = np.r_[nodes.usual.xy_m, [[0, 0]]][asked.near] - asked.xy_m[:, None]
    return offset_m, np.where(asked.near >= 0, np.hypot(*offset_m.transpose(2, 0, 1)), np.inf)


def series(windows_db: np.ndarray, scale_db: float) -> np.ndarray:
    """The LSTMs' inputs: (..., slot, N_SERIES)."""
    seen = ~np.isnan(windows_db[..., :1])
    return np.concatenate([np.where(seen, np.clip(windows_db / float(scale_db), -8, 8), 0), seen], -1)


def build(nodes: Nodes, asked: Asked, kernel: Kernel, scale_db: float, n_slots: int, widest_m: float) -> View:
    """Distances past `widest_m` are shown as that, since training saw none."""
    guess, near, (offset_m, distance_m) = asked.guess, asked.near, apart_m(nodes, asked)
    # The padding answers for the missing neighbour, -1, and for the channels beyond the band.
    level_db, miss_db = (
        np.pad(x, [(0, 1), (1, 1)], constant_values=np.nan)[
            near[:, None], (asked.channel[:, None] + 1 + BESIDE)[..., None]
        ]
        for x in (nodes.usual.level_db, nodes.usual.miss_db)
    )
    real, above_db = ~np.isnan(level_db), np.nan_to_num(level_db - asked.long_run_db[:, None, None])
    miss_db = np.nan_to_num(miss_db)

    lately_db = nodes.windows_db(asked.row, near, asked.channel[:, None], n_slots)[..., ::-1, 0]
    seen, lately_db = ~np.isnan(lately_db), np.nan_to_num(lately_db)
    age, live = seen.argmax(-1), seen.any(-1)
    last_db = np.take_along_axis(lately_db, age[..., None], -1)[..., 0]
    mean_db = lately_db.sum(-1) / np.maximum(seen.sum(-1), 1)

    points = (offset_m @ [1, 1j]).astype(np.complex64)
    between = np.exp(np.abs(points[:, None] - points[:, :, None]) / -float(kernel.reach_m))
    toward = np.exp(distance_m / -kernel.reach_m)

    def kriging(usable: np.ndarray, extra: np.ndarray | float, toward: np.ndarray) -> np.ndarray:
        noise = np.where(usable, kernel.nugget + extra, 1e6)[..., None] * np.eye(near.shape[1])
        return np.linalg.solve(between + noise, toward[..., None])[..., 0] * usable

    # A station's long-run mean is not noisy: at its own position, its nugget is part of the answer.
    own = (distance_m < SAME_M) & (near < nodes.n_stations)
    still = kriging(near >= 0, 0, toward + kernel.nugget * own)
    weight = kriging(live, _STALE * age, toward) if live.any() else 0 * still
    inverse = 1 / (distance_m + 0.01 * kernel.reach_m) ** 2
    inverse /= inverse.sum(1, keepdims=True) + 1e-30
    moves_db = [
        (still * miss_db[:, 1]).sum(1),
        (weight * last_db).sum(1),
        (weight * mean_db).sum(1),
        (inverse * above_db[:, 1]).sum(1),
        asked.long_run_db - guess.mean_db,
    ]
    fresh, none = 0.7**asked.lead, np.zeros(len(near))
    telling = np.where(live.any(1)[:, None], fresh[:, None] * weight, still * (near >= nodes.n_stations))
    unknown = 1 - (telling * toward).sum(1) / (1 + kernel.nugget)
    sd_db = np.sqrt(guess.switching + guess.placing + guess.noise * unknown)
    over_db = special.ndtri(np.clip(guess.p_busy, 1e-5, 1 - 1e-5)) * guess.sd_db
    grid_m = np.maximum(np.where(near >= 0, distance_m, 0).max(1), 1) / 2.5
    side = [
        *(np.tanh(move_db / (2 * sd_db)) for move_db in moves_db),
        np.log1p(np.minimum(asked.lead, 200)) / 2,
        asked.lead == 0,
        own[:, 0],
        np.log(sd_db / scale_db),
        guess.switching / sd_db**2,
        guess.placing / sd_db**2,
        unknown,
        np.log(np.minimum(distance_m[:, 0] / widest_m, 1) + 0.02) / 2,
        np.tanh((guess.mean_db - asked.threshold_db) / (2 * scale_db)),
        np.tanh(np.sqrt((inverse * (miss_db[:, 1] - moves_db[0][:, None]) ** 2).sum(1)) / scale_db),
    ]
    levels = np.stack([miss_db, above_db, last_db[:, None] * (BESIDE == 0)[:, None]], -1) / scale_db
    view = View(
        offset_m / grid_m[:, None, None] * (near >= 0)[..., None],
        np.concatenate([real[..., None], np.clip(levels, -8, 8)], -1),
        weight,
        np.stack(moves_db, 1) / scale_db,
        np.stack([none + 1, fresh, 0.5 * (1 - fresh) * 0.98**asked.lead, none, none], 1),
        sd_db / scale_db,
        over_db / scale_db,
        np.stack(side, 1),
        (asked.lead > 0) + 2 * own[:, 0],
    )
    return View(*(part.astype(np.float32) for part in view))

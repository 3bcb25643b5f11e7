"""Lessons for the networks: readings that must be inferred while their own sensor is hidden."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bandcast.errors import BandcastError
from bandcast.learn import compiled
from bandcast.maps.interface import Readings
from bandcast.maps.networks import view
from bandcast.maps.networks.nodes import Nodes
from bandcast.maps.networks.runs import FARTHEST
from bandcast.maps.networks.sources import Sources, origins
from bandcast.maps.networks.view import Asked, Kernel

_MOST_SKIPPED = 48  # spots that are hidden around one, so that gaps of every width are learnt
_NOW, _BEYOND = 0.15, 0.1  # shares of the lessons: at the last reading, and past the horizon
_HIDDEN, _SILENT = 0.8, 0.1  # of those at a station; in the rest it is forecast from its own past
_N_TRIED = 768


class Drawn(NamedTuple):
    asked: Asked
    level_db: np.ndarray
    group: np.ndarray  # the station, or the block of spots; numbered at random


def draw(
    readings: Readings, nodes: Nodes, sources: Sources, horizon: int, count: int, n_near: int, seed: int
) -> Drawn:
    if len(nodes.usual.xy_m) < 3:
        raise BandcastError(
            "A network learns by hiding sensors, so it needs 3 positions or more; try kriging."
        )
    rng = np.random.default_rng(seed)
    chosen = rng.integers(len(readings), size=count)
    at, own = readings.only(chosen), nodes.of_reading[chosen]
    kind, fate, fixed = rng.random(count), rng.random(count), own < nodes.n_stations
    back = rng.integers(min(1, horizon), horizon + 1, count) * (kind > _NOW)
    back = np.where(kind > 1 - _BEYOND, horizon + np.ceil((2 * FARTHEST) ** rng.random(count)), back)
    row = origins(nodes.followed.slot, at.slot - back.astype(int))[0]
    lead = np.where(row >= 0, at.slot - nodes.followed.slot[row], FARTHEST + 1)

    hidden = ~fixed | (fate < _HIDDEN)
    room = min(_MOST_SKIPPED, (len(nodes.usual.xy_m) - nodes.n_stations) // 10)
    skipped = np.where(fixed, 0, (room + 1) ** rng.random(count)).astype(int)
    near = nodes.nearest(at, n_near, np.where(hidden, own, -1), skipped)
    muted = (near == own[:, None]) & ((fate > 1 - _SILENT) | (lead == 0))[:, None]

    guesses = sources.unlearnt().guesses(nodes.followed, row, lead, at, hidden)
    asked = Asked(at.xy_m, at.channel, lead, near, np.where(muted, -1, row[:, None]), *guesses)
    xy_m = nodes.usual.xy_m
    block = np.floor((xy_m - xy_m.min(0)) / (np.ptp(xy_m, axis=0).max() / 12)) @ [1, 13]
    block[: nodes.n_stations] = -1 - np.arange(nodes.n_stations)
    blocks, of_lesson = np.unique(block[own], return_inverse=True)
    return Drawn(asked, at.level_db, rng.permutation(len(blocks))[of_lesson])


def best_kernel(nodes: Nodes, drawn: Drawn, n_slots: int) -> tuple[Kernel, float]:
    """The kernel whose plain kriging misses least, and by how many dB."""
    asked, level_db, _ = compiled.rows(drawn, np.arange(min(_N_TRIED, len(drawn.level_db))))
    extent_m = max(np.ptp(nodes.usual.xy_m, axis=0).max(), 1)

    def error_db(kernel: Kernel) -> float:
        seen = view.build(nodes, asked, kernel, 1, n_slots, extent_m)
        return float(np.sqrt(np.mean((asked.guess.mean_db + (seen.mix * seen.moves).sum(1) - level_db) ** 2)))

    trials = [
        Kernel(extent_m * share, nugget) for share, nugget in product((0.05, 0.2, 1), (0.02, 0.1, 0.5, 3))
    ]
    least_db, kernel = min((error_db(trial), trial) for trial in trials)
    return kernel, max(least_db, 0.1)


def turned(lesson: Any, rng: np.random.Generator) -> Any:
    """A batch seen from other sides, so that a network cannot tell the sensors by their surroundings."""
    angle = rng.uniform(0, 2 * np.pi, (len(lesson.miss), 1))
    points = (lesson.view.offset @ [1, 1j]) * np.exp(1j * angle)
    offset = np.stack([points.real * rng.choice([-1, 1], angle.shape), points.imag], -1)
    return lesson._replace(view=lesson.view._replace(offset=offset.astype(np.float32)))

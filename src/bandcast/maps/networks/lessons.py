"""Lessons for the networks: readings that must be inferred while their own sensor is hidden."""

from itertools import product
from typing import NamedTuple

import numpy as np

from bandcast.errors import BandcastError
from bandcast.forecast.slots import evenly
from bandcast.learn import compiled, scores
from bandcast.maps.arrays import means
from bandcast.maps.interface import Readings
from bandcast.maps.networks import view
from bandcast.maps.networks.layers import Lesson
from bandcast.maps.networks.nodes import Nodes
from bandcast.maps.networks.view import Asked, Kernel
from bandcast.maps.sources.family import Sources, origins
from bandcast.maps.sources.runs import FARTHEST

_MOST_SKIPPED = 48  # spots that are hidden around one, so that gaps of every width are learnt
_NOW, _BEYOND = 0.25, 0.1  # shares of the lessons: at the last reading, and past the horizon
_HIDDEN, _SILENT = 0.8, 0.1  # of those at a station; in the rest it is forecast from its own past
_N_TRIED, _TURNS, _PRIOR_SENSORS = 1536, 3, 5
_HELD_OUT, _N_HELD_OUT = 3, 2048  # one in so many blocks of space; lessons
_N_PERIODS, _FIRST_TAUGHT, _FIRST_HELD_OUT = 24, 4, 17  # the first periods have too little past


class Drawn(NamedTuple):
    asked: Asked
    level_db: np.ndarray
    group: np.ndarray  # (lesson, 2): its block in space and in time
    held_out: np.ndarray


def draw(
    readings: Readings, nodes: Nodes, sources: Sources, horizon: int, count: int, n_near: int, seed: int
) -> Drawn:
    if len(nodes.usual.xy_m) < 3:
        raise BandcastError(
            "A network learns by hiding sensors, so it needs 3 positions or more; try kriging."
        )
    rng = np.random.default_rng(seed)
    chosen, group, held_out = _split(readings, nodes, count, rng)
    count = len(chosen)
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

    guesses = sources.guesses(nodes.followed, row, lead, at, hidden, afresh=True)
    for turn in range(_TURNS):  # a silent station must not tell which sources are on
        now = np.flatnonzero(~hidden & (lead == 0) & (own % _TURNS == turn))
        on = sources.follow(readings, slice(turn, None, _TURNS)).on[row[now], at.channel[now]]
        for part, blind in zip(guesses[0], sources.guess(on, at.only(now), hidden[now]), strict=True):
            part[now] = blind
    asked = Asked(at.xy_m, at.channel, lead, near, np.where(muted, -1, row[:, None]), *guesses)
    return Drawn(asked, at.level_db, group, held_out)


def _split(readings: Readings, nodes: Nodes, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Readings to teach and others to stop by, which lie at other nodes and, for stations, later."""
    xy_m, n_stations = nodes.usual.xy_m, nodes.n_stations
    block = np.floor((xy_m - xy_m.min(0)) / (np.ptp(xy_m, axis=0).max() / 12)) @ [1, 13]
    block[:n_stations] = -1 - np.arange(n_stations)
    blocks, block = np.unique(block[nodes.of_reading], return_inverse=True)
    block, moving = rng.permutation(len(blocks))[block], nodes.of_reading >= n_stations
    period, apart = np.arange(len(block)) * _N_PERIODS // len(block), block % _HELD_OUT == 0
    times = (period >= _FIRST_TAUGHT) & (period < _FIRST_HELD_OUT), period >= _FIRST_HELD_OUT
    chosen = []
    for place, time, size in zip((~apart, apart), times, (count, _N_HELD_OUT), strict=True):
        rows = place & (time | moving)
        chosen.append(
            rng.choice(np.flatnonzero(rows if rows.any() else place if place.any() else apart), size)
        )
    rows = np.concatenate(chosen)
    return rows, np.c_[block[rows], np.where(moving, block, period)[rows]], np.arange(len(rows)) >= count


def best_kernel(nodes: Nodes, drawn: Drawn, n_slots: int) -> tuple[Kernel, float]:
    """The kernel whose plain kriging misses least in the present, and by how many dB it misses over all."""
    now = np.flatnonzero(drawn.asked.lead == drawn.asked.lead.min())
    extent_m = max(np.ptp(nodes.usual.xy_m, axis=0).max(), 1)

    def error_db(kernel: Kernel, rows: np.ndarray) -> float:
        asked, level_db, *_ = compiled.rows(drawn, rows[evenly(len(rows), _N_TRIED)])
        seen = view.build(nodes, asked, kernel, 1, n_slots, extent_m)
        return float(scores.rms(asked.guess.mean_db + seen.start - level_db))

    trials = [
        Kernel(extent_m * share, nugget) for share, nugget in product((0.05, 0.2, 1), (0.02, 0.1, 0.5, 3))
    ]
    kernel = min(trials, key=lambda trial: error_db(trial, now))
    return kernel, max(error_db(kernel, np.arange(len(drawn.level_db))), 0.1)


def widening(lesson: Lesson) -> np.ndarray:
    """For each kind of question, the factor on the starting sd that its misses call for.

    The misses at one sensor are much alike, so each sensor counts once, and few cannot move it far from 1.
    """
    ratio = np.sqrt(np.pi / 2) * abs(lesson.miss - lesson.view.start) / lesson.view.sd
    block = lesson.group[:, 0]
    ratios = means((lesson.view.kind.astype(int), block), ratio, (4, block.max() + 1))
    return (np.nansum(ratios, 1) + _PRIOR_SENSORS) / (np.isfinite(ratios).sum(1) + _PRIOR_SENSORS)


def turned(lesson: Lesson, rng: np.random.Generator) -> Lesson:
    """A batch seen from other sides, so that a network cannot tell the sensors by their surroundings."""
    angle = rng.uniform(0, 2 * np.pi, (len(lesson.miss), 1))
    points = (lesson.view.offset @ [1, 1j]) * np.exp(1j * angle)
    offset = np.stack([points.real * rng.choice([-1, 1], angle.shape), points.imag], -1)
    return lesson._replace(view=lesson.view._replace(offset=offset.astype(np.float32)))

"""The spatial `mlp` and `lstm-3d`: networks that correct a first guess from the nodes around a position."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from bandcast.forecast.slots import evenly
from bandcast.learn import compiled
from bandcast.learn.evolution import evolve
from bandcast.learn.settings import Setting
from bandcast.learn.training import mean_loss, train
from bandcast.maps.interface import Cells, Estimate, Readings, Training
from bandcast.maps.networks import layers, lessons, view
from bandcast.maps.networks.layers import Lesson
from bandcast.maps.networks.nodes import Nodes, Usual
from bandcast.maps.networks.view import BESIDE, Asked, Kernel
from bandcast.maps.sources import stations
from bandcast.maps.sources.family import MOST_SOURCES, Sources, origins
from bandcast.parallel import slices

_RATE = Setting(4e-3, 5e-4, 3e-2, least=1e-6, most=1)
_STEPS, _GENERATIONS = Setting(400, 400, 400, least=0, most=1_000_000), Setting(0, 0, 0, most=10_000)
BATCH, _MOST_LESSONS, _PIECE = 64, 16_000, 4096
_SPOTS_ACROSS = 120
_NEAR_STATIONS, _NEAR_SPOTS = 10, 24  # further nodes have no link to a cell


@dataclass(frozen=True)
class Network(Sources):
    """The fields of `Sources` make the first guess."""

    fixed_m: np.ndarray  # with the next two, the stations' `Usual`
    fixed_level_db: np.ndarray
    fixed_miss_db: np.ndarray
    spot_m: float
    miss_reach_m: float
    miss_nugget: float
    scale_db: float  # the unit of the network's levels
    overall_db: float  # the spread of all readings, which is what is known far from them
    widest_m: float  # the widest gap to a node in training
    widening: np.ndarray  # of the starting sd, for each kind of question
    n_near: int
    n_slots: int
    width: int
    weights: np.ndarray

    SETTINGS: ClassVar[dict[str, Setting]]
    SLOTS: ClassVar[int]

    @classmethod
    def fit(cls, training: Training, **given: Any) -> Self:
        settings = {name: setting.default for name, setting in cls.SETTINGS.items()} | given
        model, taught, held_out = cls.prepared(training, settings)
        net, mask, seed = model.net(training.seed), None, training.seed
        if settings["generations"]:
            fitness = mean_loss(layers.loss, compiled.rows(taught, np.arange(2 * BATCH) % len(taught.miss)))
            net, mask = evolve(net, fitness, generations=settings["generations"], seed=seed)
        score = mean_loss(layers.loss, held_out)
        if settings["steps"]:
            net = train(
                net,
                layers.loss,
                taught,
                steps=settings["steps"],
                seed=seed,
                validate=lambda latest: score(layers.tempered(latest, held_out)),
                batch_size=BATCH,
                rate=settings["rate"],
                mask=mask,
                prepare=lessons.turned,
            )
        return replace(model, weights=compiled.flatten(layers.tempered(net, held_out))[0])

    @classmethod
    def prepared(cls, training: Training, settings: dict[str, Any]) -> tuple[Self, Lesson, Lesson]:
        """An untrained model, lessons to train it on, and lessons to stop by."""
        station_m, n_channels = stations.find(training.readings), len(training.freq_hz)
        guessed_m = station_m if settings.get("sources") else station_m[:0]
        sources = Sources.found(training, guessed_m, settings.get("sources", 0))
        readings = stations.lately(training.readings, station_m, n_channels)
        spot_m = max(np.ptp(readings.xy_m, axis=0).max() / _SPOTS_ACROSS, stations.SAME_M)
        unknown = np.full((len(station_m), n_channels), np.nan)
        nodes = Nodes.of(readings, sources, Usual(station_m, unknown, unknown), spot_m)
        n_spots, n_slots = len(nodes.usual.xy_m) - nodes.n_stations, cls.SLOTS if nodes.n_stations else 1
        n_near = _NEAR_SPOTS if n_spots > _NEAR_SPOTS else _NEAR_STATIONS
        count = int(np.clip(settings["steps"] * BATCH, 1000, _MOST_LESSONS))
        drawn = lessons.draw(readings, nodes, sources, training.horizon, count, n_near, training.seed)
        kernel, scale_db = lessons.best_kernel(nodes, drawn, n_slots)
        gap_m = view.apart_m(nodes, drawn.asked)[1][:, 0]
        fixed_m, fixed_level_db, fixed_miss_db = (part[: nodes.n_stations] for part in nodes.usual)
        model = cls(
            **{item.name: getattr(sources, item.name) for item in fields(sources)},
            fixed_m=fixed_m,
            fixed_level_db=fixed_level_db,
            fixed_miss_db=fixed_miss_db,
            spot_m=spot_m,
            miss_reach_m=kernel.reach_m,
            miss_nugget=kernel.nugget,
            scale_db=scale_db,
            overall_db=max(float(readings.level_db.std()), 1),
            widest_m=float(np.quantile(np.r_[gap_m[np.isfinite(gap_m)], spot_m], 0.98)) + spot_m,
            widening=np.ones(4),
            n_near=n_near,
            n_slots=n_slots,
            width=settings["width"],
            weights=np.zeros(0),
        )

        def lesson(rows: np.ndarray) -> Lesson:
            asked, level_db, group, _ = compiled.rows(drawn, rows)
            windows_db = nodes.windows_db(*_series_of(asked), n_slots)
            miss, busy = (level_db - asked.guess.mean_db) / scale_db, level_db > asked.threshold_db
            targets = miss.astype(np.float32), busy.astype(np.float32), group
            return Lesson(model._view(nodes, asked), view.series(windows_db, scale_db), *targets)

        model = replace(model, widening=lessons.widening(lesson(evenly(len(drawn.level_db), _PIECE))))
        return model, lesson(np.flatnonzero(~drawn.held_out)), lesson(np.flatnonzero(drawn.held_out))

    def net(self, seed: int) -> Any:
        raise NotImplementedError

    def predict(self, known: Readings, at: Cells) -> Estimate:
        known = stations.lately(known, self.fixed_m, len(self.usual_db), at.slot)
        heard = stations.rows(known)[0]
        row, lead = origins(heard, at.slot)
        slots = heard[np.unique(row[row >= 0])][:, None] - np.arange(self.n_slots)
        fitted = Usual(self.fixed_m, self.fixed_level_db, self.fixed_miss_db)
        nodes = Nodes.of(known, self, fitted, float(self.spot_m), slots)
        without = stations.disowned(self.fixed_m, known, at)
        near = nodes.nearest(at, int(self.n_near), without)
        guesses = self.guesses(nodes.followed, row, lead, at, without >= 0)
        asked = Asked(at.xy_m, at.channel, lead, near, np.broadcast_to(row[:, None], near.shape), *guesses)
        answer, order = np.zeros((3, len(at))), np.lexsort((at.channel, row))
        for cells in (order[part] for part in slices(len(at), _PIECE)):
            answer[:, cells] = self._answer(nodes, compiled.rows(asked, cells))
        return Estimate(*answer)

    def _answer(self, nodes: Nodes, asked: Asked) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Many cells share a series, and its LSTM runs once.
        row, node, channel = _series_of(asked)
        shape = len(nodes.followed.slot) + 1, nodes.n_stations + 2, len(self.usual_db) + 2
        key = np.ravel_multi_index((row + 1, np.minimum(node, nodes.n_stations) + 1, channel + 1), shape)
        keys, which = np.unique(key, return_inverse=True)
        row, node, channel = (index - 1 for index in np.unravel_index(keys, shape))
        windows_db = nodes.windows_db(row, node, channel, int(self.n_slots))
        memory, seen = (
            self._net.remember(view.series(windows_db, self.scale_db))[which],
            self._view(nodes, asked),
        )
        shift, sd, logit = layers.outputs(self._net(seen, memory), seen)

        # Beyond any gap that training saw, the answer fades into what is known of the whole map.
        far = -np.expm1(np.minimum(1 - view.apart_m(nodes, asked)[1][:, 0] / self.widest_m, 0))
        mean_db = (1 - far) * (asked.guess.mean_db + self.scale_db * shift) + far * self.usual_db[
            asked.channel
        ]
        sd_db = self.scale_db * sd
        sd_db = np.sqrt(
            (1 - far) * sd_db**2 + far * (np.maximum(sd_db, self.scale_db) ** 2 + self.overall_db**2)
        )
        p_busy = (1 - far) * special.expit(logit) + far * special.ndtr((mean_db - asked.threshold_db) / sd_db)
        return mean_db, sd_db, p_busy

    def _view(self, nodes: Nodes, asked: Asked) -> view.View:
        kernel = Kernel(self.miss_reach_m, self.miss_nugget)
        seen = view.build(nodes, asked, kernel, self.scale_db, int(self.n_slots), self.widest_m)
        return seen._replace(sd=seen.sd * self.widening.astype(np.float32)[seen.kind.astype(int)])

    @cached_property
    def _net(self) -> Any:
        return compiled.filled(self.net(0), self.weights)


def _series_of(asked: Asked) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, node and channel of each series, which broadcast to (cell, channel, neighbour)."""
    return asked.row[:, None], asked.near[:, None], (asked.channel[:, None] + BESIDE)[..., None]


class MlpInSpace(Network):
    SLOTS = 1
    SETTINGS: ClassVar = {
        "width": Setting(32, 16, 128, least=1, most=1024),
        "rate": _RATE,
        "steps": _STEPS,
        "generations": _GENERATIONS,
    }

    def net(self, seed: int) -> layers.AlongSpace:
        return layers.AlongSpace(int(self.n_near), int(self.width), rng=np.random.default_rng(seed))


class Lstm3d(Network):
    SLOTS = 12
    CONVOLVES: ClassVar = False
    SETTINGS: ClassVar = MlpInSpace.SETTINGS | {
        "width": Setting(6, 4, 16, least=1, most=64),
        "sources": Setting(MOST_SOURCES, MOST_SOURCES, MOST_SOURCES, least=0, most=7),
    }

    def net(self, seed: int) -> layers.Joined:
        return layers.Joined(int(self.width), self.CONVOLVES, rng=np.random.default_rng(seed))


class Lstm3dCnn(Lstm3d):
    CONVOLVES = True

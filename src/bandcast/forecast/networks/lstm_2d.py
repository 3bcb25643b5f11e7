"""`lstm-2d`: an LSTM for each channel, whose outputs feed one MLP that forecasts all channels."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bandcast.forecast import estimates
from bandcast.forecast.interface import Forecast, Past, Training
from bandcast.forecast.networks import windows
from bandcast.forecast.networks.windows import N_OUTPUTS, N_SLOTS, Targets, Window, WindowNetwork
from bandcast.forecast.slots import evenly, take
from bandcast.learn import compiled
from bandcast.learn.bank import JoinedBank
from bandcast.learn.cells import Array
from bandcast.learn.evolution import evolve
from bandcast.learn.settings import Setting
from bandcast.learn.training import mean_loss, train

_WIDTH, _RATE = Setting(8, 4, 16, least=1, most=64), Setting(1e-2, 1e-3, 4e-2, least=1e-6, most=1)
_STEPS, _GENERATIONS = Setting(400, 400, 400, least=1, most=1_000_000), Setting(0, 0, 0, most=10_000)
_N_WIDE = 48
_PIECE = 4096  # origins times channels that are run at a time
_MOST_LESSONS = 200_000  # origins times channels
Lessons = tuple[Window, Targets]  # over (origin, channel)


def _arguments(given: Window) -> tuple[Array, Array]:
    return given.slots.swapaxes(1, 2), given.side[:, None]


def loss(net: JoinedBank, batch: Lessons) -> tuple[Array, Array]:
    return windows.losses(net(*_arguments(batch[0]))[:, 0], *batch)


def batch_size(n_channels: int) -> int:
    """Origins in a batch; each brings all its channels."""
    return 8 * max(1, 16 // n_channels)


def sample(lessons: Lessons) -> Lessons:
    """Two batches, to judge a genome by."""
    return compiled.rows(lessons, evenly(compiled.count(lessons), 2 * batch_size(lessons[1].seen.shape[1])))


@dataclass(frozen=True)
class Lstm2d(WindowNetwork):
    SETTINGS: ClassVar = {"width": _WIDTH, "rate": _RATE, "steps": _STEPS, "generations": _GENERATIONS}

    @classmethod
    def fit(
        cls,
        training: Training,
        *,
        width: int = _WIDTH.default,
        rate: float = _RATE.default,
        steps: int = _STEPS.default,
        generations: int = _GENERATIONS.default,
    ) -> Self:
        model = cls(np.zeros(0), width, *windows.usual(training))
        earlier, later = model.lessons(training)
        size, seed = batch_size(len(model.duty)), training.seed
        net, mask = model.net(later[0], seed), None
        if generations:
            net, mask = evolve(net, mean_loss(loss, sample(earlier)), generations=generations, seed=seed)
        validate = mean_loss(loss, later)
        net = train(
            net,
            loss,
            earlier,
            steps=steps,
            seed=seed,
            validate=validate,
            batch_size=size,
            rate=rate,
            mask=mask,
        )
        return replace(model, weights=compiled.flatten(net)[0])

    def predict(self, past: Past) -> Forecast:
        level_db, origin = past.channels_db(N_SLOTS)
        size, net, parts = max(1, _PIECE // len(self.duty)), None, []
        order = np.argsort(origin, kind="stable")
        for start in range(0, len(level_db), size):
            given = self.window(level_db[start : start + size].swapaxes(1, 2), slice(None))
            net = net or compiled.filled(self.net(given, 0), self.weights)
            asked = order[origin[order] // size == start // size]
            cells = origin[asked] - start, past.channel[asked]
            parts.append([part[cells] for part in (net(*_arguments(given))[:, 0], *given)])
        out, *asked_for = (np.concatenate(part)[np.argsort(order)] for part in zip(*parts, strict=True))
        return windows.forecast(out, Window(*asked_for), past)

    def net(self, given: Window, seed: int) -> JoinedBank:
        rng = np.random.default_rng(seed)
        return JoinedBank(*_arguments(given), self.width, _N_WIDE, N_OUTPUTS, rng=rng)

    def lessons(self, training: Training) -> tuple[Lessons, Lessons]:
        """From the earlier sweeps, to train on, and from the later ones, to stop by."""
        n_channels, split = len(self.duty), len(training.earlier.slots) - 1

        def of(data: Training, origin: np.ndarray) -> Lessons:
            past_db, future_db = (
                take(data.level_db, data.slots.around(origin, offsets)).swapaxes(1, 2)
                for offsets in (np.arange(1 - N_SLOTS, 1), estimates.leads(data.horizon))
            )
            given = self.window(past_db, slice(None))
            truth = self.targets(given, future_db, slice(None))
            windows.require(truth.seen)
            return given, truth

        earlier = evenly(split, max(64, _MOST_LESSONS // n_channels))
        later = split + evenly(len(training.slots) - 1 - split, max(8, _PIECE // n_channels))
        return of(training.first(split + 1), earlier), of(training, later)

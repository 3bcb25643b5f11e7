"""`mlp`: one feed-forward network for all channels, from a channel's last slots to its next."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from bandcast.forecast import estimates
from bandcast.forecast.interface import Examples, Forecast, Past, Training
from bandcast.forecast.networks import windows
from bandcast.forecast.networks.windows import N_OUTPUTS, N_SLOTS, Targets, Window, WindowNetwork
from bandcast.learn import compiled
from bandcast.learn.cells import Array, Mlp
from bandcast.learn.settings import Setting
from bandcast.learn.training import mean_loss, train

_WIDTH, _RATE = Setting(64, 16, 128, least=1, most=1024), Setting(5e-3, 5e-4, 3e-2, least=1e-6, most=1)
_STEPS = Setting(800, 800, 800, least=1, most=1_000_000)


def _inputs(given: Window) -> Array:
    # Older slots count for less at first, or their noise would drown the latest.
    faded = given.slots * (np.arange(N_SLOTS, 0, -1, dtype=np.float32)[:, None] ** -0.5)
    return faded.__array_namespace__().concatenate([faded.reshape(len(faded), -1), given.side], -1)


def _loss(net: Mlp, batch: tuple[Window, Targets]) -> tuple[Array, Array]:
    return windows.losses(net(_inputs(batch[0])), *batch)


@dataclass(frozen=True)
class MlpInTime(WindowNetwork):
    SETTINGS: ClassVar = {"width": _WIDTH, "rate": _RATE, "steps": _STEPS}

    @classmethod
    def fit(
        cls,
        training: Training,
        *,
        width: int = _WIDTH.default,
        rate: float = _RATE.default,
        steps: int = _STEPS.default,
    ) -> Self:
        model = cls(np.zeros(0), width, *windows.usual(training.sample))
        earlier = model._lessons(training.earlier.examples(32_768, most_cells=4_000_000))
        later = model._lessons(training.validation)
        net = model._net(earlier[0], training.seed)
        net = train(
            net,
            _loss,
            earlier,
            steps=steps,
            seed=training.seed,
            validate=mean_loss(_loss, later),
            rate=rate,
            patience=3,
        )
        return cls(compiled.flatten(net)[0], width, *windows.usual(training))

    def predict(self, past: Past) -> Forecast:
        given = self.window(past.level_db[:, -N_SLOTS:], past.channel)
        net = compiled.filled(self._net(given, 0), self.weights)
        return windows.forecast(net(_inputs(given)), given, past)

    def _net(self, given: Window, seed: int) -> Mlp:
        n_in = given.slots[0].size + given.side.shape[-1]
        return Mlp(n_in, self.width, N_OUTPUTS, rng=np.random.default_rng(seed))

    def _lessons(self, examples: Examples) -> tuple[Window, Targets]:
        past = examples.past
        given = self.window(past.neighbour_db(0, N_SLOTS), past.channel)
        truth = self.targets(given, examples.future_db[:, estimates.leads(past.horizon) - 1], past.channel)
        windows.require(truth.seen)
        return given, truth

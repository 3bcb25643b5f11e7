"""The `pretrained` forecaster: shipped weights, the log's rhythms, and a head that is tuned to the log."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from typing import Self

import numpy as np
from scipy import special

from bandcast.forecast import estimates
from bandcast.forecast.interface import Examples, Forecast, Past, Training
from bandcast.forecast.pretrained import adapt, cues, net
from bandcast.forecast.pretrained.adapt import Lessons
from bandcast.forecast.pretrained.net import Head, Targets, Trunk
from bandcast.forecast.pretrained.rhythms import Rhythms

_STEPS, _RATE, _MOST = 200, 1e-3, 8192
_SHARES = 0, 0.25, 0.5, 1


@cache
def _shipped() -> tuple[Trunk, Head]:
    with (resources.files(__package__) / "weights.npz").open("rb") as file, np.load(file) as arrays:
        trunk, head = ([arrays[name].astype(np.float32) for name in part._fields] for part in (Trunk, Head))
    return Trunk(*trunk), Head(*head)


def _lessons(examples: Examples, rhythms: Rhythms) -> Lessons:
    given = cues.of(examples.past, rhythms)
    return Lessons(_shipped()[0](given.summary), given.by_lead, Targets.of(examples, given))


def _earlier_lessons(training: Training) -> Lessons:
    earlier = training.earlier
    examples = earlier.examples(_MOST, start=min(24, len(earlier.slots) // 4), most_cells=4_000_000)
    return _lessons(examples, earlier.once(Rhythms.find))


def _later_lessons(training: Training) -> Lessons:
    return _lessons(training.validation, training.earlier.once(Rhythms.find))


def _towards(tuned: Head, share: float) -> Head:
    return Head(*(old + share * (new - old) for old, new in zip(_shipped()[1], tuned, strict=True)))


def _trial(training: Training) -> tuple[Head, float]:
    """A head tuned on the earlier sweeps, and the share of that change which serves the later ones best."""
    tuned = adapt.tuned(
        _shipped()[1], training.once(_earlier_lessons), steps=_STEPS, rate=_RATE, seed=training.seed
    )
    later = training.once(_later_lessons)
    return tuned, min(_SHARES, key=lambda share: later.losses(_towards(tuned, share)).sum())


@dataclass(frozen=True)
class Pretrained(Rhythms):
    # All the weights are kept, so that a saved model outlives those that were shipped with it.
    entry: np.ndarray
    gate: np.ndarray
    back: np.ndarray
    spread: np.ndarray
    rhythm: np.ndarray
    out: np.ndarray
    direct: np.ndarray

    @classmethod
    def _of(cls, rhythms: Rhythms, head: Head) -> Self:
        return cls(*vars(rhythms).values(), *(part.astype(np.float16) for part in (*_shipped()[0], *head)))

    @classmethod
    def draft(cls, training: Training) -> Self:
        return cls._of(training.earlier.once(Rhythms.find), _towards(*training.once(_trial)))

    @classmethod
    def fit(cls, training: Training) -> Self:
        head, share = training.once(_trial)
        if share:
            lessons = training.once(_earlier_lessons).joined(training.once(_later_lessons))
            head = adapt.tuned(_shipped()[1], lessons, steps=_STEPS, rate=_RATE, seed=training.seed)
        return cls._of(training.once(Rhythms.find), _towards(head, share))

    @cached_property
    def _net(self) -> tuple[Trunk, Head]:
        trunk, head = (
            [getattr(self, name).astype(np.float32) for name in part._fields] for part in (Trunk, Head)
        )
        return Trunk(*trunk), Head(*head)

    def predict(self, past: Past) -> Forecast:
        (trunk, head), given = self._net, cues.of(past, self)
        outputs = head(trunk(given.summary), given.by_lead)[:, : past.horizon]
        centre_db = np.where(np.isnan(past.last_db), np.float32(np.nan), given.centre_db)
        level_db = centre_db[:, None, None] + given.scale_db[:, None, None] * net.levels(outputs)
        parts = level_db[..., net.MEAN], level_db[..., : net.MEAN], special.expit(outputs[..., net.BUSY])
        mean_db, deciles_db, p_busy = (estimates.at_every_step(part, past.horizon) for part in parts)
        stays_free = special.expit(-outputs[..., net.START].astype(float))
        stays_free = stays_free.repeat(np.diff(estimates.leads(past.horizon), prepend=0), axis=1)
        return Forecast(mean_db, deciles_db, p_busy, stays_free.cumprod(1))

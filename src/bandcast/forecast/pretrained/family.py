"""The `pretrained` forecaster: shipped weights, the log's rhythms, and a head that is tuned to the log."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import resources
from typing import Self

import numpy as np
from scipy import special

from bandcast.forecast import estimates
from bandcast.forecast.interface import Examples, Forecast, Past, Training
from bandcast.forecast.pretrained import adapt, cues, net
from bandcast.forecast.pretrained.adapt import Lessons
from bandcast.forecast.pretrained.context import Context
from bandcast.forecast.pretrained.net import Head, Targets, Trunk
from bandcast.forecast.pretrained.record import Record
from bandcast.forecast.pretrained.rhythms import Rhythms
from bandcast.parallel import side_by_side

_RATE = 1.5e-3
# Shares of the tuning, and their handicaps: the band may yet change, which suits the shipped head.
_SHARES = {0.3: 1.0, 0.6: 1.0, 1.0: 1.01}
_PROMISING = 0.8  # a chance of staying clear
_FINEST_STEP_DB = 0.09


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
    most = int(np.clip(5 * len(training.slots), 4096, 16384))
    examples = earlier.examples(most, start=min(24, len(earlier.slots) // 4), most_cells=4_000_000)
    return _lessons(examples, earlier.once(Rhythms.find))


def _later_lessons(training: Training) -> Lessons:
    return _lessons(training.validation, training.earlier.once(Rhythms.find))


def _towards(tuned: Head, share: float) -> Head:
    return Head(*(old + share * (new - old) for old, new in zip(_shipped()[1], tuned, strict=True)))


def _tuned(training: Training, lessons: Lessons) -> Head:
    """Bins mostly repeat each other, so it is more sweeps that earn more steps."""
    steps = int(np.clip(len(training.slots) // 8, 80, 400))
    return adapt.tuned(_shipped()[1], lessons, steps=steps, rate=_RATE, seed=training.seed)


def _trial(training: Training) -> tuple[Head, float]:
    """A head tuned on the earlier sweeps, and the share of that change which serves the later ones best."""
    tuned, later = _tuned(training, training.once(_earlier_lessons)), training.once(_later_lessons)
    return tuned, min(_SHARES, key=lambda share: later.losses(_towards(tuned, share)).sum() * _SHARES[share])


def _trial_hazard(training: Training) -> np.ndarray:
    """(example, lead): what the trial expected of the later sweeps."""
    later = training.once(_later_lessons)
    odds = _towards(*training.once(_trial))(later.state, later.by_lead)[:, : training.horizon, net.START]
    return special.expit(odds.astype(float))


def _surprise(training: Training, hazard: np.ndarray) -> float:
    """How much more often per slot than the trial's `hazard`, the bins that it rated well turned busy."""
    later = training.once(_later_lessons)
    widths = np.diff(estimates.leads(training.horizon), prepend=0)
    good = ((1 - hazard) ** widths).prod(1) > _PROMISING
    at_risk, started = (part[good] for part in later.truth.starts(training.horizon))
    excess = started.sum() - (hazard[good] * at_risk).sum()
    # Half, because one stretch of sweeps is weak evidence for the next.
    return max(float(excess / 2 / (at_risk.sum() + 10 * training.horizon)), 0.0)


def _step_db(training: Training) -> float:
    """The step that levels are rounded to, counted from 0 dB; 0 if there is none."""
    level_db = training.sample.level_db[-256:]
    level_db = np.unique(level_db[~np.isnan(level_db)]).astype(float)
    step_db = round(np.diff(level_db).min(), 3) if len(level_db) > 2 else 0.0
    on_steps = step_db > _FINEST_STEP_DB and np.abs((level_db / step_db + 0.5) % 1 - 0.5).max() < 0.01
    return float(step_db * on_steps)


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
    surprise: float  # added to each slot's chance of turning busy
    step_db: float
    record: Record | None = None

    @classmethod
    def _of(cls, rhythms: Rhythms, head: Head, surprise: float = 0.0, step_db: float = 0.0) -> Self:
        weights: list = [part.astype(np.float16) for part in (*_shipped()[0], *head)]
        return cls(*vars(rhythms).values(), *weights, surprise=surprise, step_db=step_db)  # type: ignore[misc]

    @classmethod
    def untuned(cls, n_channels: int) -> Self:
        return cls._of(Rhythms.none(n_channels), _shipped()[1])

    @classmethod
    def draft(cls, training: Training) -> Self:
        earlier = training.earlier
        return cls._of(earlier.once(Rhythms.find), _towards(*training.once(_trial)), 0.0, _step_db(earlier))

    @classmethod
    def fit(cls, training: Training) -> Self:
        lessons = training.once(_earlier_lessons).joined(training.once(_later_lessons))
        head = _towards(_tuned(training, lessons), training.once(_trial)[1])
        record, hazard = Record.fit(training, _trial_hazard(training), training.once(_later_lessons).truth)
        fitted = cls._of(training.once(Rhythms.find), head, _surprise(training, hazard), _step_db(training))
        return replace(fitted, record=record)

    @cached_property
    def _net(self) -> tuple[Trunk, Head]:
        trunk, head = (
            [getattr(self, name).astype(np.float32) for name in part._fields] for part in (Trunk, Head)
        )
        return Trunk(*trunk), Head(*head)

    def predict(self, past: Past) -> Forecast:
        pieces = side_by_side(self._predict, past.pieces())
        return Forecast(*map(np.concatenate, zip(*pieces, strict=True)))

    def _predict(self, past: Past) -> Forecast:
        (trunk, head), context = self._net, Context(past)
        given = cues.of_piece(past, context, self)
        state = trunk(given.summary)
        outputs = at_leads = head(state, given.by_lead)[:, : past.horizon]
        if past.horizon > estimates.N_LEADS:
            outputs = head.at_every_step(state, cues.by_step(past, context, self))
        centre_db = np.where(np.isnan(past.last_db), np.float32(np.nan), given.centre_db)
        level_db = centre_db[:, None, None] + given.scale_db[:, None, None] * net.levels(outputs)
        mean_db, deciles_db = level_db[..., net.MEAN], level_db[..., : net.MEAN]
        p_busy = special.expit(outputs[..., net.BUSY])
        if step_db := self.step_db:
            # The outer deciles stay between the steps, or far more than 80% would lie within them.
            inner_db = (deciles_db[..., 1:-1] / step_db).round() * step_db
            deciles_db[..., 1:-1] = inner_db.clip(deciles_db[..., :1], deciles_db[..., -1:])
        stays_free = special.expit(-at_leads[..., net.START].astype(float))
        p_clear = estimates.p_clear(stays_free, past.horizon)
        if self.record:
            p_busy, p_clear = self.record.mixed(1 - stays_free, p_busy, p_clear, past)
        p_busy += self.surprise * (1 - p_busy)
        p_clear *= (1 - self.surprise) ** np.arange(1, past.horizon + 1)
        return Forecast(mean_db, deciles_db, p_busy, p_clear)

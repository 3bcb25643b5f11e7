"""The models in a backtest: the label of each, and its forecasts for the test."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bandcast import registry
from bandcast.errors import BandcastError
from bandcast.forecast import fitting
from bandcast.forecast.evaluate import Outcome, mean_scores
from bandcast.forecast.interface import Examples, Forecast, Training
from bandcast.forecast.model import Model, named_or_saved
from bandcast.learn import settings
from bandcast.learn.family import Family
from bandcast.learn.threads import one_blas_thread

Entrant = Family | Model


class Result(NamedTuple):
    row: dict[str, Any]  # the scores, or the failure
    family: str | None = None  # the one that it came to
    outcome: Outcome | None = None


@dataclass(frozen=True)
class Contest:
    log: xr.DataArray
    everything: Training  # all sweeps and channels
    training: Training  # the sweeps before the test, on the channels of `examples`
    examples: Examples

    def result(self, model: Entrant, values: dict[str, float]) -> Result:
        start_s = self.training.ledger.now_s()
        with one_blas_thread():
            try:
                name, ahead = self._of_fitted(model) if isinstance(model, Model) else self._of(model, values)
            except Exception as error:  # any model may fail without ending the others
                reason = (
                    str(error) if isinstance(error, BandcastError) else f"{type(error).__name__}: {error}"
                )
                return Result({"failure": reason})
            seconds, outcome = self.training.ledger.now_s() - start_s, Outcome.of(ahead, self.examples)
            return Result({"seconds": seconds} | mean_scores(ahead, self.examples, outcome), name, outcome)

    def _of(self, family: Family, values: dict[str, float]) -> tuple[str, Forecast]:
        name, forecaster, joint = fitting.fitted(family, self.training, **values)
        return name, joint.forecast(forecaster, self.examples.past)

    def _of_fitted(self, model: Model) -> tuple[str, Forecast]:
        test, examples = self.everything, self.examples
        model.check(self.log)
        if model.fitted_until_s >= test.slots.time_s[len(self.training.slots)]:
            raise BandcastError("It was fitted on the sweeps that would test it, or on later ones.")
        model.steps_in(test.horizon)
        if not np.array_equal(model.threshold_db, test.threshold_db, equal_nan=True):
            raise BandcastError("It was fitted for another threshold than the test uses.")
        channel = self.training.slots.bins[examples.past.channel]
        past = Examples.at(replace(test, horizon=model.horizon), examples.origin, channel).past
        parts: Any = model.joint.forecast(model.forecaster, past)
        return model.name, Forecast(*(part[:, : test.horizon] for part in parts))


def labelled(models: Any) -> dict[str, Entrant]:
    """Whatever a user gave for one model or several, by the labels of their rows."""
    if models is None:
        models = registry.usual()
    elif (
        isinstance(models, str | PathLike | type)
        or not isinstance(models, Iterable)
        or hasattr(models, "predict")
    ):
        models = [models]
    entrants: dict[str, Entrant] = {}
    for given in models:
        model = given if isinstance(given, Family) else named_or_saved(given, of_plan=True)
        entrant = model if isinstance(model, Model) else Family.of(model)
        if isinstance(entrant, Family) and any(
            entrant.source is getattr(e, "source", None) for e in entrants.values()
        ):
            continue
        note = "fitted" if isinstance(entrant, Model) else settings.typed(entrant.preset)
        labels = (_label(entrant.name, note, number) for number in range(1, len(entrants) + 2))
        entrants[next(label for label in labels if label not in entrants)] = entrant
    if not entrants:
        raise BandcastError("Name at least one model to backtest.")
    return entrants


def _label(name: str, note: str, number: int) -> str:
    notes = ", ".join(filter(None, [note, str(number) * (number > 1)]))
    return f"{name} ({notes})" if notes else name

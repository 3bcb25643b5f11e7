"""A backtest's split of the log, the models that enter it, and the result of each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import registry, spectrum, units
from bandcast.errors import BandcastError
from bandcast.forecast import fitting
from bandcast.forecast import horizon as horizons
from bandcast.forecast.evaluate import Outcome, mean_scores
from bandcast.forecast.interface import Examples, Forecast, Training
from bandcast.forecast.model import Model, named_or_saved
from bandcast.forecast.slots import Slots, seconds
from bandcast.learn import settings
from bandcast.learn.family import Family
from bandcast.learn.threads import one_blas_thread

_MOST_EXAMPLES = 5120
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

    @classmethod
    def on(
        cls,
        whole: xr.DataArray,
        fitted: list[Model],
        horizon: int | str,
        threshold_db: ArrayLike | None,
        band_hz: units.Range | None,
        pfa: float,
        seed: int,
    ) -> Self:
        """The test of a log, which the `fitted` models and the options of `backtest` decide."""
        log, n_sweeps = spectrum.within(whole, band_hz), len(whole)
        n_train = int(horizons.TRAINING_SHARE * n_sweeps)
        step_s, n_slots = horizons.pace(log[: max(n_train, 2)], horizon)
        horizons.require(log, horizons.sweeps_to_test(n_slots), f"A backtest of {n_slots:,} slots")
        for model in fitted:  # the test starts after all that any of them has seen, if the log allows
            seen = int(np.searchsorted(seconds(log["time"].to_numpy()), model.fitted_until_s, "right"))
            n_train = max(n_train, seen) if seen + n_slots <= n_sweeps else n_train
        if threshold_db is None:
            threshold_db = next((m.threshold_db for m in fitted if len(m.freq_hz) == log.sizes["freq"]), None)
        threshold_db = fitting.threshold_for(whole[:n_train], threshold_db, pfa, band_hz)
        everything = Training(Slots.of(log, step_s, n_slots), threshold_db, n_slots, seed)
        examples = everything.sample.examples(_MOST_EXAMPLES, start=n_train - 1, stop=n_sweeps - n_slots)
        return cls(log, everything, everything.sample.first(n_train), examples)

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
            spent_s, outcome = self.training.ledger.now_s() - start_s, Outcome.of(ahead, self.examples)
            return Result({"seconds": spent_s} | mean_scores(ahead, self.examples, outcome), name, outcome)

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
        entrant = model if isinstance(model, Model) else _family(model)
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


class _Unavailable(NamedTuple):
    """A plug-in that cannot be imported. It fails in its own row, like any other model."""

    reason: str

    def fit(self, _: Training) -> None:
        raise BandcastError(self.reason)


def _family(model: Any) -> Family:
    try:
        return Family.of(model)
    except BandcastError as error:
        return Family(model, _Unavailable(str(error)))


def _label(name: str, note: str, number: int) -> str:
    notes = ", ".join(filter(None, [note, str(number) * (number > 1)]))
    return f"{name} ({notes})" if notes else name

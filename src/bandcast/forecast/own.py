"""A user's own forecaster, as a built-in one: levels get deciles and P(busy), and any model is saved."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bandcast.errors import BandcastError, warn
from bandcast.forecast import answers, estimates
from bandcast.forecast.interface import Forecast, Past, Training
from bandcast.forecast.residuals import LevelAndErrors
from bandcast.forecast.slots import Slots, evenly, take
from bandcast.learn import attributes, saving
from bandcast.learn.family import Family
from bandcast.learn.scores import DECILES

_EARLIER = 2 / 3  # of the sweeps; a forecast's errors are measured on the rest
_MOST_TRIALS, _LEAST_ORIGINS = 5120, 64


@dataclass
class _Refit:
    settings: dict[str, float]
    probe_db: np.ndarray  # what the model answered before it was saved


@dataclass(frozen=True, eq=False)
class Own:
    """Stands in a `Model` where a built-in forecaster would."""

    family: Family
    model: Any
    known: np.ndarray  # (channel,): whether training saw it
    errors: LevelAndErrors | None = None  # of a model that gives only levels
    recipe: tuple[Training, dict[str, float]] | None = None  # what `model` was fitted with

    @classmethod
    def fit(cls, family: Family, training: Training, values: dict[str, float]) -> Self:
        own = cls._bare(family, training, values)
        if len(own._probe()) > 1:
            return own
        # Errors on the sweeps that a model learnt from would be too small.
        start = int(_EARLIER * len(training.slots)) if hasattr(family.source, "fit") else 0
        draft = cls._bare(family, training.first(start), values) if start else own
        return replace(own, errors=draft._errors(training, max(start - 1, 0)))

    def predict(self, past: Past) -> Forecast:
        name = self.family.name
        parts, n_lacking = answers.gathered(name, self.model, past, self.known)
        if n_lacking:
            warn(
                f"The model '{name}' returned NaN or infinity for {n_lacking:,} of {len(past):,} examples; "
                "climatology stands in for those."
            )
        if not parts:
            unknown = np.full((len(past), past.horizon, len(DECILES)), np.nan, np.float32)
            return Forecast(unknown[..., 0], unknown, unknown[..., 0])
        if (len(parts) == 1) != bool(self.errors):
            raise answers.changeable(name)
        return self.errors.around(parts[0], past) if self.errors else Forecast(*parts)

    def arrays(self) -> dict[str, np.ndarray]:
        """For a saved model. One that only a pickle could keep is fitted again on opening."""
        name = self.family.name
        arrays = saving.arrays_of(name, "errors", self.errors) if self.errors else {}
        try:
            return arrays | saving.arrays_of(name, "forecaster", self.model)
        except attributes.NotPlain:
            if not self.recipe:
                raise
        training, values = self.recipe
        again = _Refit({**self.family.preset, **values}, self._probe()[0])
        arrays |= attributes.packed(name, "refit", again)
        if not isinstance(self.family.source, type):
            with suppress(attributes.NotPlain):  # then only the same instance can open it
                arrays |= attributes.packed(name, "unfitted", self.family.source)
        warn(
            f"The file of the model '{name}' holds the {len(training.slots):,} sweeps that it learnt from, "
            "because it can only be kept by fitting it again; whoever gets the file gets them."
        )
        return arrays | saving.arrays_of(name, "slots", training.slots)

    @classmethod
    def restored(cls, family: Family, saved: saving.Saved) -> Self:
        """From what `arrays` gave."""
        header, arrays = saved.header, saved.arrays
        errors = saving.rebuilt(LevelAndErrors, arrays, "errors") if "errors.width_db" in arrays else None
        if "slots.sweeps_db" not in arrays:
            return cls(family, saved.model("forecaster"), ~np.isnan(arrays["joint.usual_mean_db"]), errors)
        slots = saving.rebuilt(Slots, arrays, "slots")
        training = Training(slots, arrays["threshold_db"], header["horizon"], header["seed"])
        again = attributes.unpacked(_Refit, saving.fields_of(arrays, "refit"))
        if saving.fields_of(arrays, "unfitted"):
            family = replace(family, source=saved.model("unfitted"))
        own = cls._bare(family, training, again.settings)
        if not np.allclose(own._probe()[0], again.probe_db, rtol=0, atol=0.01, equal_nan=True):
            warn(
                f"The model '{family.name}' was fitted again on opening, and forecasts otherwise than when "
                "it was saved: its code has changed, or it is random and ignores training.seed."
            )
        return replace(own, errors=errors)

    @classmethod
    def _bare(cls, family: Family, training: Training, values: dict[str, float]) -> Self:
        # It gets copies, so that a change in place spoils neither the log nor the other models.
        slots = replace(training.slots, sweeps_db=training.slots.sweeps_db.copy())
        copied = replace(training, slots=slots, threshold_db=training.threshold_db.copy())
        model = family.fit(copied, **values)
        return cls(family, model, ~np.isnan(training.level_db).all(0), None, (training, values))

    def _probe(self) -> answers.Parts:
        """Its answer to a few examples, whose count is not the horizon, so that swapped axes show."""
        assert self.recipe
        training, _ = self.recipe
        seen = ~np.isnan(training.level_db)
        sweep = len(seen) - 1 - seen.any(1)[::-1].argmax()
        channel = np.resize(np.flatnonzero(seen[sweep]), 5 + (training.horizon == 5))
        past = Past(training.slots, 0 * channel + sweep, channel, training.threshold_db, training.horizon)
        return answers.checked(self.family.name, self.model, past)

    def _errors(self, training: Training, start: int) -> LevelAndErrors:
        """Of forecasts from the sweep `start` on."""
        slots, leads, n_channels = training.slots, estimates.leads(training.horizon), len(self.known)
        origin = start + evenly(len(slots) - 1 - start, max(_MOST_TRIALS // n_channels, _LEAST_ORIGINS))
        pairs = origin.repeat(n_channels), np.tile(np.arange(n_channels), len(origin))
        past = Past(slots, *pairs, training.threshold_db, training.horizon)
        parts, _ = answers.gathered(self.family.name, self.model, past, self.known, leads - 1)
        if not parts:
            raise BandcastError(f"The log has too few levels to measure the errors of '{self.family.name}'.")
        point_db = parts[0].reshape(len(origin), n_channels, -1).swapaxes(1, 2)
        future_db = take(training.level_db, slots.around(origin, leads))
        errors = LevelAndErrors(*LevelAndErrors.measure(training, point_db, future_db))
        tried = ~np.isnan(errors.error_deciles_db).any((1, 2))
        if tried.any():  # a channel that was silent meanwhile errs as most do
            errors.error_deciles_db[~tried] = np.median(errors.error_deciles_db[tried], axis=0)
            errors.width_db[~tried] = np.median(errors.width_db[tried])
        return errors

"""Fit a predictor to a hop sequence, predict with it, save it and load it."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from bandcast import files, progress, registry, units
from bandcast.errors import BandcastError, check_count
from bandcast.hops import family, inputs
from bandcast.hops.family import Fitted, Outlook
from bandcast.hops.interface import CONTEXT, MOST_HORIZON, Past, Predictor, Training
from bandcast.learn import saving
from bandcast.learn.threads import one_blas_thread

LEAST_HOPS = 8
_HEADER = "horizon", "seed"


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted hop predictor. `channels` are the labels that it saw, rising; None for continuous values."""

    fitted: Fitted = field(repr=False)
    horizon: int
    seed: int
    channels: np.ndarray | None = field(repr=False)

    def __repr__(self) -> str:
        return f"Model(name={self.name!r}, kind={self.kind!r}, horizon={self.horizon})"

    @property
    def name(self) -> str:
        """The family; for `auto`, the one that it chose."""
        return self.fitted.name

    @property
    def kind(self) -> str:
        return "values" if self.channels is None else "labels"

    @property
    def predictor(self) -> Predictor:
        return self.fitted.predictor

    @property
    def _names(self) -> np.ndarray | None:
        return self.channels if self.channels is not None and self.channels.dtype.kind == "U" else None

    def predict(self, past: Any, slots: Any = None) -> np.ndarray:
        """The value or likeliest channel in each of the `horizon` slots after the last of `past`."""
        guess = self.outlook(past, slots).guess[0]
        if self._names is not None:
            return self._names.take(guess.astype(int), mode="clip")
        return guess if self.channels is None else guess.astype(self.channels.dtype)

    def probabilities(self, past: Any, slots: Any = None) -> np.ndarray:
        """(step, channel), with the channels in the order of `channels`."""
        if (chances := self.outlook(past, slots).probabilities) is None:
            raise BandcastError("This model predicts continuous values; only labels have probabilities.")
        return chances[0]

    def outlook(self, past: Any, slots: Any = None) -> Outlook:
        hops, last = inputs.latest(past, slots, CONTEXT, self._names)
        silent = last - int(hops.slots[-1])  # slots at the end that are known to be missed
        if silent > MOST_HORIZON:
            raise BandcastError(f"The past ends in {silent:,} missed slots, too many to predict across.")
        hops = replace(hops, channels=self.channels if self._names is None else np.arange(len(self._names)))
        example = Past(hops, np.array([len(hops) - 1]), self.horizon + silent)
        guess, chances = self.fitted.outlook(example)
        return Outlook(guess[:, silent:], None if chances is None else chances[:, silent:])

    def save(self, path: files.PathLike) -> None:
        arrays = saving.arrays_of(self.name, "predictor", self.predictor)
        arrays |= {} if self.channels is None else {"channels": self.channels}
        arrays |= {} if self.fitted.levels is None else {"levels": self.fitted.levels}
        saving.save(path, "hops", {key: getattr(self, key) for key in ("name", *_HEADER)}, arrays)


def fit(
    sequence: Any,
    model: str = "auto",
    horizon: int = 10,
    seed: int = 0,
    *,
    slots: Any = None,
    kind: str | None = None,
    tune_s: float | str | None = None,
    **settings: float | str,
) -> Model:
    """Fit the named model to predict the next `horizon` slots of a column of numbers, a `Hopper` or a `Log`.

    Integers and names are labels and floats are continuous values, unless `kind` is "labels" or "values".
    `slots` gives the slot of each hop when some were missed; None and NaN mark missed slots too.
    `tune_s` is the time for tuning a network, and `settings` are the model's own, such as `order=2`.
    """
    name = registry.check(model, kind="hops")
    values = family.shared_out([name], settings)[name]
    training = training_for(sequence, horizon, seed, slots, kind, tune_s)
    inputs.require(len(training.hops), LEAST_HOPS, "A model")
    with progress.task(f"Fitting {name}"), one_blas_thread():
        fitted = family.fit(name, training, **values)
    channels = training.hops.channels
    if channels is not None and (channels == np.floor(channels)).all():
        channels = channels.astype(np.int64)
    if training.hops.names is not None:
        channels = training.hops.names
    return Model(fitted, int(horizon), int(seed), channels)


def training_for(
    sequence: Any, horizon: int, seed: int, slots: Any, kind: str | None, tune_s: float | str | None
) -> Training:
    check_count("horizon", horizon)
    check_count("seed", seed, least=0)
    if horizon > MOST_HORIZON:
        raise BandcastError(f"horizon can be {MOST_HORIZON:,} slots at most, not {horizon:,}.")
    seconds = units.parse_s(tune_s) if isinstance(tune_s, str) else tune_s or 0
    if not isinstance(seconds, Real) or not 0 <= float(seconds) < np.inf:
        raise BandcastError(f"The time for tuning must be zero or more seconds, not {tune_s}.")
    return Training(inputs.whole(sequence, slots, kind), int(horizon), int(seed), float(seconds))


def load(path: files.PathLike) -> Model:
    """A model that `Model.save` wrote."""
    header, arrays = saving.load(path, "hops")
    try:
        predictor = registry.get(header["name"], kind="hops")(**saving.fields_of(arrays, "predictor"))
        fitted = Fitted(header["name"], predictor, arrays.get("levels"))
        return Model(fitted, **{key: header[key] for key in _HEADER}, channels=arrays.get("channels"))
    except BandcastError as error:
        raise BandcastError(f"{path}: its model '{header['name']}' is not registered here.") from error
    except (KeyError, TypeError) as error:
        raise BandcastError(f"{path}: this saved model is incomplete.") from error

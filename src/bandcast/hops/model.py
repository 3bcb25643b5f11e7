"""Fit a predictor to a hop sequence, predict with it, save it and load it."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from bandcast import files, progress, registry, units
from bandcast.errors import BandcastError, check_count
from bandcast.hops import fitting, inputs
from bandcast.hops.fitting import Fitted, Outlook
from bandcast.hops.interface import CONTEXT, MOST_HORIZON, Past, Predictor, Training
from bandcast.learn import saving
from bandcast.learn.family import shared_out
from bandcast.learn.threads import one_blas_thread

LEAST_HOPS = 8
_HEADER = "horizon", "seed"


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted hop predictor, from `fit` or `bandcast.load`.

    `horizon` is how many slots it predicts. `channels` are the labels that it saw, rising; None for
    continuous values.
    """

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
        """Whether it predicts "labels" or "values"."""
        return "values" if self.channels is None else "labels"

    @property
    def predictor(self) -> Predictor:
        """The family's own object, with what it found, such as a `period`."""
        return self.fitted.predictor

    @property
    def _names(self) -> np.ndarray | None:
        return self.channels if self.channels is not None and self.channels.dtype.kind == "U" else None

    def predict(self, past: Any, slots: Any = None) -> np.ndarray:
        """The value or likeliest channel in each of the `horizon` slots after the last of `past`.

        `past` and `slots` are like `sequence` and `slots` in `fit`. Only the latest 512 hops are read.
        """
        guess = self.outlook(past, slots).guess[0]
        if self._names is not None:
            return self._names.take(guess.astype(int), mode="clip")
        return guess if self.channels is None else guess.astype(self.channels.dtype)

    def probabilities(self, past: Any, slots: Any = None) -> np.ndarray:
        """The chance of each channel after `past`: (step, channel), in the order of `channels`."""
        if (chances := self.outlook(past, slots).probabilities) is None:
            raise BandcastError("This model predicts continuous values; only labels have probabilities.")
        return chances[0]

    def outlook(self, past: Any, slots: Any = None) -> Outlook:
        """What `predict` and `probabilities` give, as a batch of one example."""
        hops, last = inputs.latest(past, slots, CONTEXT, self._names)
        silent = last - int(hops.slots[-1])  # slots at the end that are known to be missed
        if silent > MOST_HORIZON:
            raise BandcastError(f"The past ends in {silent:,} missed slots, too many to predict across.")
        hops = replace(hops, channels=self.channels if self._names is None else np.arange(len(self._names)))
        example = Past(hops, np.array([len(hops) - 1]), self.horizon + silent)
        guess, chances = self.fitted.outlook(example)
        return Outlook(guess[:, silent:], None if chances is None else chances[:, silent:])

    def save(self, path: files.PathLike) -> None:
        """Write the model to the file `path`, for `bandcast.load` or `--model`."""
        arrays = saving.arrays_of(self.name, "predictor", self.predictor)
        arrays |= {} if self.channels is None else {"channels": self.channels}
        arrays |= {} if self.fitted.levels is None else {"levels": self.fitted.levels}
        saving.save(path, "hops", {key: getattr(self, key) for key in ("name", *_HEADER)}, arrays)


def fit(
    sequence: Any,
    model: Any = "auto",
    horizon: int = 10,
    seed: int = 0,
    *,
    slots: Any = None,
    kind: str | None = None,
    tune_s: float | str | None = None,
    **settings: float | str,
) -> Model:
    """Fit a model that predicts the next `horizon` slots of a hop sequence.

    `sequence` is a column of numbers or names, a `Hopper` or a `Log`. Integers and names are channel labels
    and floats are continuous values, unless `kind` is "labels" or "values". `slots` gives the slot of each
    hop when some were missed; None and NaN mark missed slots too.
    `model` is a family's name, or a class or `mine.py` of your own, and `settings` are its own, such as
    `order=2`. `tune_s` is the time in seconds for tuning a network. The same `seed` gives the same model.
    Returns a `Model`.
    """
    name = registry.check(model, kind="hops")
    values = shared_out([name], settings, "hops")[name]
    training = training_for(sequence, horizon, seed, slots, kind, tune_s)
    inputs.require(len(training.hops), LEAST_HOPS, "A model")
    with progress.task(f"Fitting {name}"), one_blas_thread():
        fitted = fitting.fit(name, training, **values)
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
    with saving.opened(path, "hops") as saved:
        fitted = Fitted(saved.header["name"], saved.model("predictor"), saved.arrays.get("levels"))
        return Model(
            fitted, **{key: saved.header[key] for key in _HEADER}, channels=saved.arrays.get("channels")
        )

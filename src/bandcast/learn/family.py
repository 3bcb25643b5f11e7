"""A family of models of any kind, built in or a user's own: its settings, and how it is fitted."""

import inspect
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bandcast import registry, user_code
from bandcast.errors import BandcastError
from bandcast.learn import settings
from bandcast.learn.settings import Setting


@dataclass(frozen=True)
class Family:
    """`source` has a class method `fit` that returns the fitted model, a plain method `fit`, or none."""

    name: str
    source: Any  # a class, or an instance that is copied for each fit

    @classmethod
    def of(cls, model: Any, kind: str = "forecast") -> Self:
        """From whatever a user gave for a model."""
        if isinstance(model, cls):
            return model
        name = registry.check(model, kind=kind)
        return cls(name, registry.get(name, kind=kind))

    @property
    def is_own(self) -> bool:
        return user_code.is_own(self.source)

    @property
    def settings(self) -> dict[str, Setting]:
        """Those in `SETTINGS`. The other numbers that a user's `__init__` takes can be set, but not tuned."""
        listed = getattr(self.source, "SETTINGS", {})
        if not isinstance(listed, Mapping) or not all(isinstance(one, Setting) for one in listed.values()):
            raise BandcastError(
                f"The SETTINGS of the model '{self.name}' must map names to Setting(default, low, high)."
            )
        if not self.is_own or self._builds_itself:
            return dict(listed)
        defaults = {name: parameter.default for name, parameter in self._constructor.items()}
        return {
            name: Setting(default, default, default, -math.inf, math.inf)
            for name, default in defaults.items()
            if type(default) in (int, float) and name not in ("horizon", "seed")
        } | dict(listed)

    @property
    def preset(self) -> dict[str, float]:
        """The settings that a user's instance was made with, where they are not the defaults."""
        if isinstance(self.source, type):
            return {}
        held = {name: getattr(self.source, name, setting.default) for name, setting in self.settings.items()}
        return {name: value for name, value in held.items() if value != self.settings[name].default}

    def fit(self, training: Any, **values: float) -> Any:
        """The fitted model. Each setting goes to `__init__` if that takes it, and otherwise to `fit`."""
        with _seeded(training.seed) if self.is_own else nullcontext():
            return self._fitted(training, values)

    def _fitted(self, training: Any, values: dict[str, float]) -> Any:
        if self._builds_itself:
            with self.blamed("fit"):
                model = self.source.fit(training, **values)
            if not hasattr(model, "predict"):
                raise BandcastError(f"The class method fit of the model '{self.name}' must return the model.")
            return model
        defaults = {name: setting.default for name, setting in getattr(self.source, "SETTINGS", {}).items()}
        wanted = defaults | values
        later = {name: value for name, value in wanted.items() if name not in self._constructor}
        with self.blamed("__init__"):
            if isinstance(self.source, type):
                model = self.source(**{name: wanted[name] for name in wanted if name not in later})
            else:  # an instance keeps what it was made with, unless a value is given
                model = deepcopy(self.source)
                for name in values.keys() - later:
                    setattr(model, name, values[name])
        if not hasattr(model, "fit"):
            if later:
                raise BandcastError(f"The model '{self.name}' must take {', '.join(later)} in __init__.")
            return model
        with self.blamed("fit"):
            result = model.fit(training, **later)
        return result if isinstance(result, type(model)) else model

    def blamed(self, method: str) -> AbstractContextManager:
        return blamed(self.name, self.source, method)

    @property
    def _builds_itself(self) -> bool:
        return isinstance(inspect.getattr_static(self.source, "fit", None), classmethod | staticmethod)

    @property
    def _constructor(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(user_code.class_of(self.source)).parameters


def blamed(name: str, model: Any, method: str) -> AbstractContextManager:
    """Around a call to a model. What a user's own raises becomes a sentence with its name and the line."""
    if not user_code.is_own(model):
        return nullcontext()
    return user_code.blamed(f"The model '{name}' failed in {method}")


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """NumPy's global generator, which scikit-learn draws from when it is given no seed."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def shared_out(models: Iterable[Any], given: Mapping[str, object], kind: str) -> dict[str, dict[str, float]]:
    """For each model's name, those of the `given` settings that it has. One that none has is an error."""
    names = [registry.check(model, kind=kind) for model in models]
    if not given:  # no model need be imported
        return {name: {} for name in names}
    return settings.shared_out({name: Family.of(name, kind).settings for name in names}, given)

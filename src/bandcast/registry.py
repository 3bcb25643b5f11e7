"""Models by name: forecasters, hop predictors and map models. Each is imported on first use.

Wherever a model's name is asked for, a user may give a class, an instance, `mine.py`, `mine.py:Class` or
`module:Class`. `check` turns each into a name. Only `check` and `register` ever take in new code.
"""

import os
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from bandcast import user_code
from bandcast.errors import BandcastError

_BUILT_IN = {
    "hops": {
        "commonest": "bandcast.hops.patterns.commonest:Commonest",
        "periodic": "bandcast.hops.patterns.periodic:Periodic",
        "markov": "bandcast.hops.patterns.markov:Markov",
        "recency": "bandcast.hops.patterns.recency:Recency",
        "recurrence": "bandcast.hops.generators.recurrence:Recurrence",
        "truncated": "bandcast.hops.generators.truncated:Truncated",
        "textbook": "bandcast.hops.generators.textbook:Textbook",
        "parity": "bandcast.hops.generators.parity:Parity",
        "polynomial": "bandcast.hops.chaos.polynomial:Polynomial",
        "kernel": "bandcast.hops.chaos.kernel:Kernel",
        "local": "bandcast.hops.chaos.local:Local",
        "quantised": "bandcast.hops.chaos.quantised:Quantised",
        "auto": "bandcast.hops.auto:Auto",
        "ntcn-gru": "bandcast.hops.networks.models:NtcnGru",
        "tcn": "bandcast.hops.networks.models:Tcn",
        "tcn-gru": "bandcast.hops.networks.models:TcnGru",
        "lstm": "bandcast.hops.networks.models:Lstm",
        "tcn-embedded": "bandcast.hops.networks.models:TcnEmbedded",
    },
    "forecast": {
        "persistence": "bandcast.forecast.classical.persistence:Persistence",
        "climatology": "bandcast.forecast.classical.climatology:Climatology",
        "seasonal": "bandcast.forecast.classical.seasonal:Seasonal",
        "smoothing": "bandcast.forecast.classical.smoothing:Smoothing",
        "markov": "bandcast.forecast.classical.markov:Markov",
        "lstm": "bandcast.forecast.networks.lstm:Lstm",
        "pretrained": "bandcast.forecast.pretrained.family:Pretrained",
        "auto": "bandcast.forecast.auto:Auto",
        "hmm": "bandcast.forecast.classical.hmm:Hmm",
        "mlp": "bandcast.forecast.networks.mlp:MlpInTime",
        "lstm-2d": "bandcast.forecast.networks.lstm_2d:Lstm2d",
    },
    "maps": {
        "idw": "bandcast.maps.interpolation.idw:Idw",
        "kriging": "bandcast.maps.interpolation.kriging:Kriging",
        "auto": "bandcast.maps.auto:Auto",
        "sources": "bandcast.maps.sources.family:Sources",
        "mlp": "bandcast.maps.networks.family:MlpInSpace",
        "lstm-3d": "bandcast.maps.networks.family:Lstm3d",
        "lstm-3d-cnn": "bandcast.maps.networks.family:Lstm3dCnn",
    },
}
_ON_REQUEST = {
    "maps": {"sources", "mlp", "lstm-3d", "lstm-3d-cnn"},
    "hops": {"ntcn-gru", "tcn", "tcn-gru", "lstm", "tcn-embedded"},
    "forecast": {"lstm", "hmm", "mlp", "lstm-2d"},
}  # slow, so they run only where they are named
_given: dict[str, dict[str, Any]] = {kind: {} for kind in _BUILT_IN}  # by `check`; these too run on request


@cache
def _models(kind: str) -> dict[str, Any]:
    from importlib.metadata import entry_points

    if kind not in _BUILT_IN:
        raise BandcastError(f"There is no kind of model '{kind}'; choose from {', '.join(_BUILT_IN)}.")
    added = {entry.name.lower(): entry.value for entry in entry_points(group=f"bandcast.{kind}")}
    return {**_BUILT_IN[kind], **added, **_BUILT_IN[kind]}  # built-in names come first, and win


def kinds() -> list[str]:
    """The kinds of model: "hops", "forecast" and "maps"."""
    return list(_BUILT_IN)


def names(*, kind: str = "forecast") -> list[str]:
    """The names of the models of a `kind`: the built-in ones, then those that were registered."""
    return list(_models(kind))


def usual(*, kind: str = "forecast") -> list[str]:
    """The models that are compared when none is named."""
    return [name for name in _models(kind) if name not in _ON_REQUEST[kind]]


def built_in(*, kind: str = "forecast") -> list[str]:
    """The usual models, less those that a user added."""
    return [name for name in usual(kind=kind) if name in _BUILT_IN[kind]]


def register(name: str, model: Any, *, kind: str = "forecast") -> None:
    """Give a model of your own a `name`, and a place in every backtest that names no models.

    `model` is a class, an instance, `mine.py`, `mine.py:Class` or `module:Class`. `kind` is "forecast",
    "hops" or "maps". An installed package does the same with an entry point in the group `bandcast.<kind>`.
    """
    models = _models(kind)
    if name.lower() in _BUILT_IN[kind]:
        raise BandcastError(f"'{name}' is a built-in model; give yours another name.")
    models[name.lower()] = user_code.model_in(model)
    _given[kind].pop(name.lower(), None)


def check(model: Any, *, kind: str = "forecast") -> str:
    """The name under which `get` finds what a user gave for a model, or an error that lists the choices."""
    if isinstance(model, str | os.PathLike) and (_has(model, kind) or not user_code.is_named(model)):
        return _known(str(model), kind)
    model = user_code.model_in(model)
    path = f"{(own := user_code.class_of(model)).__module__}:{own.__qualname__}"
    for name, known in _models(kind).items():
        if known is model or (model is own and isinstance(known, str) and known == path):
            return name
    name = own.__name__.lower()
    name = f"own-{name}" if name in _BUILT_IN[kind] else name
    _given[kind][name] = model
    return name


def get(name: str, *, kind: str = "forecast") -> Any:
    """The class, or a user's instance, of this `name`. It is never taken for a file or a module."""
    model = (_models(kind) | _given[kind])[_known(name, kind)]
    if not isinstance(model, str):
        return model
    return resolve_name(model) if name.lower() in _BUILT_IN[kind] else user_code.model_in(model)


def is_saved(model: Any, *, kind: str = "forecast") -> bool:
    """Whether what a user gave for a model is the file of a saved one, and not a name or code."""
    if not isinstance(model, str | os.PathLike) or user_code.is_named(model):
        return False
    return not _has(model, kind) and (Path(model).exists() or bool(Path(model).suffix))


def files_of(model: Any, *, kind: str = "forecast") -> list[str]:
    """The files that what a user gave for a model is read from, which no output may replace."""
    if not isinstance(model, str | os.PathLike):
        return []
    code, rest = user_code.split(model)
    return [file for file in (code, rest if is_saved(model, kind=kind) else "") if file]


def _has(name: object, kind: str) -> bool:
    return str(name).lower() in _models(kind) | _given[kind]


def _known(name: str, kind: str) -> str:
    if not _has(name, kind):
        hint = f"give its file, {name}.py, or " if os.path.isfile(f"{name}.py") else ""  # noqa: PTH113
        raise BandcastError(f"There is no model '{name}'; {hint}choose from {', '.join(_models(kind))}.")
    return name.lower()

"""Models by name, imported on first use.

Add one with `register`, or from another package with an entry point in the group `bandcast.forecast`.
"""

from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from bandcast.errors import BandcastError

_BUILT_IN = {
    "hops": {
        "commonest": "bandcast.hops.patterns.commonest:Commonest",
        "periodic": "bandcast.hops.patterns.periodic:Periodic",
        "markov": "bandcast.hops.patterns.markov:Markov",
        "recency": "bandcast.hops.patterns.recency:Recency",
        "recurrence": "bandcast.hops.generators.recurrence:Recurrence",
        "truncated": "bandcast.hops.generators.truncated:Truncated",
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


@cache
def _models(kind: str) -> dict[str, type | str]:
    from importlib.metadata import entry_points

    added = {entry.name.lower(): entry.value for entry in entry_points(group=f"bandcast.{kind}")}
    return {**_BUILT_IN[kind], **added, **_BUILT_IN[kind]}  # built-in names come first, and win


def kinds() -> list[str]:
    return list(_BUILT_IN)


def names(*, kind: str = "forecast") -> list[str]:
    return list(_models(kind))


def usual(*, kind: str = "forecast") -> list[str]:
    """The models that are compared when none is named."""
    return [name for name in _models(kind) if name not in _ON_REQUEST.get(kind, ())]


def built_in(*, kind: str = "forecast") -> list[str]:
    """The usual models, less those that a user added."""
    return [name for name in usual(kind=kind) if name in _BUILT_IN[kind]]


def register(name: str, model: type | str, *, kind: str = "forecast") -> None:
    """Make a class, or the `module:Class` that names one, available wherever a model is asked for."""
    if name.lower() in _BUILT_IN[kind]:
        raise BandcastError(f"'{name}' is a built-in model; give yours another name.")
    _models(kind)[name.lower()] = model


def check(name: str, *, kind: str = "forecast") -> str:
    """`name` as it is registered, or an error that lists the choices."""
    if not isinstance(name, str) or name.lower() not in _models(kind):
        raise BandcastError(f"There is no model '{name}'; choose from {', '.join(_models(kind))}.")
    return name.lower()


def is_saved(model: str, *, kind: str = "forecast") -> bool:
    """Whether what a user typed for a model is the file of a saved one, and not a name."""
    return model.lower() not in _models(kind) and (Path(model).exists() or bool(Path(model).suffix))


def get(name: str, *, kind: str = "forecast") -> Any:
    model = _models(kind)[check(name, kind=kind)]
    return resolve_name(model) if isinstance(model, str) else model

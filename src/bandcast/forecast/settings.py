"""The settings of forecasters: each family's own, and one that they all have."""

from collections.abc import Iterable, Mapping
from typing import Any

from bandcast import registry
from bandcast.learn import settings
from bandcast.learn.settings import Setting

_RECENT = Setting(1.0, 0.1, 1.0, least=0.001)  # the share of the sweeps to learn from, the latest


def of(name: str) -> dict[str, Setting]:
    return {**getattr(registry.get(name), "SETTINGS", {}), "recent": _RECENT}


def typed(models: Iterable[object], texts: Iterable[str] | None) -> dict[str, Any]:
    """What a user typed after `--set`, as keywords that cannot be mistaken for those of `fit`."""
    given = settings.parse(texts or [])
    shared_out([model for model in models if isinstance(model, str)], given)
    return given


def shared_out(names: Iterable[str], given: Mapping[str, object]) -> dict[str, dict[str, float]]:
    """For each model, those of the settings that it has. One that none has is an error."""
    if not given:
        return {name: {} for name in names}
    return settings.shared_out({name: of(name) for name in names}, given)

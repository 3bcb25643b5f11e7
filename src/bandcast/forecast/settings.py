"""The settings of forecasters: each family's own, and one that they all have."""

from collections.abc import Iterable, Mapping
from typing import Any

from bandcast.learn import settings
from bandcast.learn.family import Family
from bandcast.learn.settings import Setting

_RECENT = Setting(1.0, 0.1, 1.0, least=0.001)  # the share of the sweeps to learn from, the latest
_TAKEN = {  # by `fit`, `backtest` and `tune`
    *("log", "model", "models", "horizon", "threshold_db", "plan", "guard_hz", "band_hz", "pfa", "seed"),
    *("scheduler", "trials", "time_s", "journal"),
}


def of(family: Family) -> dict[str, Setting]:
    return {name: one for name, one in family.settings.items() if name not in _TAKEN} | {"recent": _RECENT}


def typed(models: Mapping[str, object], texts: Iterable[str] | None) -> dict[str, Any]:
    """What a user typed after `--set`, as keywords that cannot be mistaken for those of `fit`."""
    given = settings.parse(texts or [])
    shared_out(
        {label: Family.of(model) for label, model in models.items() if isinstance(model, str | Family)}, given
    )
    return given


def shared_out(families: Mapping[str, Family], given: Mapping[str, object]) -> dict[str, dict[str, float]]:
    """For each model's label, those of the settings that it has. One that none has is an error."""
    return settings.shared_out({label: of(family) for label, family in families.items()}, given)

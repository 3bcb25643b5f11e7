"""Frequency hoppers: find their sequences, predict them and audit them. Names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bandcast.hops.auditing.assessment import Audit as Audit
    from bandcast.hops.auditing.assessment import audit as audit
    from bandcast.hops.backtesting import backtest as backtest
    from bandcast.hops.finding.hopper import Hopper as Hopper
    from bandcast.hops.finding.hopper import find as find
    from bandcast.hops.finding.hopper import labelled as labelled
    from bandcast.hops.finding.hopper import table as table
    from bandcast.hops.logs.log import Log as Log
    from bandcast.hops.logs.reader import read as read
    from bandcast.hops.model import Model as Model
    from bandcast.hops.model import fit as fit
    from bandcast.hops.study.running import experiment as experiment

_HOMES = {
    "Audit": "auditing.assessment",
    "Hopper": "finding.hopper",
    "Log": "logs.log",
    "Model": "model",
    "audit": "auditing.assessment",
    "backtest": "backtesting",
    "experiment": "study.running",
    "find": "finding.hopper",
    "fit": "model",
    "labelled": "finding.hopper",
    "read": "logs.reader",
    "table": "finding.hopper",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})

"""The five networks, as choices of parts and settings."""

from typing import ClassVar

from bandcast.hops.interface import CONTEXT
from bandcast.hops.networks.family import Network
from bandcast.learn.settings import Setting


class _Dropout(Setting):
    """Searched mostly near zero: a little dropout already costs a noise-free fit its precision."""

    def at(self, position: float) -> float:
        return round(float(self.high * position**6), 3)

    def position(self, value: float) -> float:
        return (value / self.high) ** (1 / 6)


def _fixed(default: float, least: float, most: float) -> Setting:
    return Setting(default, default, default, least, most)


_SWITCH = _fixed(1, 0, 1)
_COMMON = {
    "window": _fixed(0, 0, CONTEXT // 4),  # 0 lets the horizon choose
    "steps": _fixed(1000, 1, 1_000_000),
    "rate": _fixed(1e-2, 1e-6, 1),
    "trials": _fixed(0, 0, 10_000),
}
_TCN = {
    "kernel_size": Setting(3, 2, 5, least=1, most=16),
    "kernels": Setting(16, 8, 32, least=1, most=256),
    "dropout": _Dropout(0.0, 0, 0.3, most=0.9),
    "stacks": Setting(2, 1, 4, most=8),
    **_COMMON,
}


class NtcnGru(Network):
    SETTINGS: ClassVar = {**_TCN, "feedback": _SWITCH, "gru": _SWITCH, "attention": _SWITCH}


class TcnGru(Network):
    SETTINGS: ClassVar = {**_TCN, "feedback": _SWITCH}
    FIXED: ClassVar = {"gru": 1}


class Tcn(Network):
    SETTINGS: ClassVar = {**_TCN, "feedback": _SWITCH}


class TcnEmbedded(Network):
    """Point by point, on a delay embedding."""

    SETTINGS: ClassVar = {**_TCN, "dimension": Setting(3, 1, 6, most=16), "delay": Setting(1, 1, 4, most=24)}
    FIXED: ClassVar = {"block": 1}


class Lstm(Network):
    """Point by point. `kernels` is the number of cells."""

    SETTINGS: ClassVar = {"kernels": Setting(32, 8, 64, least=1, most=256), **_COMMON}
    FIXED: ClassVar = {"block": 1}

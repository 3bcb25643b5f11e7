"""Quantities as people type and read them."""

import math
import re
from decimal import Decimal

from bandcast.errors import BandcastError

Range = str | tuple[float, float]  # of frequencies: `88M:108M`, or a pair in Hz

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?"
_FREQUENCY = rf"({_NUMBER})\s*([kmg]?)(?:hz)?"
_PREFIX_POWER = {"": 0, "k": 3, "m": 6, "g": 9}
_UNIT_S = {
    name: seconds
    for names, seconds in [
        ("us µs", 1e-6),
        ("ms", 1e-3),
        ("s sec secs second seconds", 1.0),
        ("m min mins minute minutes", 60.0),
        ("h hr hrs hour hours", 3600.0),
        ("d day days", 86400.0),
        ("w week weeks", 604800.0),
    ]
    for name in names.split()
}


def _scaled_hz(number: str, prefix: str) -> float:
    # Decimal keeps 433.92M exactly 433920000.
    return float(Decimal(number).scaleb(_PREFIX_POWER[prefix]))


def parse_hz(value: str | float) -> float:
    """`433.92M`, `200 kHz` or a number of Hz. Letter case is ignored: nobody means millihertz."""
    if isinstance(value, str):
        match = re.fullmatch(_FREQUENCY, value.strip().lower())
        hz = _scaled_hz(*match.groups()) if match else math.nan
    else:
        hz = float(value)
    if not math.isfinite(hz):
        raise BandcastError(f"'{value}' is not a frequency; write it like 433.92M or 200 kHz.")
    return hz


def parse_range_hz(value: str | tuple[str | float, str | float]) -> tuple[float, float]:
    """`88M:108M`, `88-108 MHz` or a pair, as (low, high)."""
    if isinstance(value, str):
        match = re.fullmatch(rf"{_FREQUENCY}\s*(?::|-|–|\.\.|to)\s*{_FREQUENCY}", value.strip().lower())
        if not match:
            raise BandcastError(f"'{value}' is not a frequency range; write it like 88M:108M.")
        low, low_prefix, high, high_prefix = match.groups()
        if not low_prefix and float(low) < float(high):
            low_prefix = high_prefix
        low_hz, high_hz = _scaled_hz(low, low_prefix), _scaled_hz(high, high_prefix)
    else:
        low_hz, high_hz = map(parse_hz, value)
    if not low_hz < high_hz:
        raise BandcastError(f"The range {value!r} must go from a lower frequency to a higher one.")
    return low_hz, high_hz


def parse_s(text: str) -> float:
    """`2h`, `90 s` or `1h30m`, in seconds. The unit is required."""
    part = rf"({_NUMBER})\s*([a-zµ]+)\s*"
    typed = text.strip().lower()
    parts = re.findall(part, typed) if re.fullmatch(f"(?:{part})+", typed) else []
    if not parts or any(unit not in _UNIT_S for _, unit in parts):
        raise BandcastError(f"'{text}' is not a duration; write it like 90s, 15min, 2h or 1d.")
    return sum(float(number) * _UNIT_S[unit] for number, unit in parts)


def parse_share(value: str | float) -> float:
    """`90%` or 0.9."""
    match = re.fullmatch(rf"({_NUMBER})\s*(%?)", str(value).strip())
    if not match or (share := float(match[1]) / (100 if match[2] else 1)) > 1:
        raise BandcastError(f"'{value}' is not a share from 0 to 1; write it like 90% or 0.9.")
    return share


def format_hz(hz: float, digits: int = 7) -> str:
    """`433.92 MHz`, to at most `digits` significant digits."""
    hz = float(f"{hz:.{digits}g}")
    for scale, unit in [(1e9, "GHz"), (1e6, "MHz"), (1e3, "kHz")]:
        if abs(hz) >= scale:
            return f"{hz / scale:.12g} {unit}"
    return f"{hz:.12g} Hz"


def format_s(seconds: float) -> str:
    """`2 h`, `17 min` or `1 ms`, to three significant digits."""
    for least_s, unit in [(172800, "days"), (5400, "h"), (100, "min"), (1, "s"), (1e-3, "ms")]:
        if abs(seconds) >= least_s:
            return f"{float(f'{seconds / _UNIT_S[unit]:.3g}'):g} {unit}"
    return f"{seconds * 1e6:.3g} µs" if seconds else "0 s"

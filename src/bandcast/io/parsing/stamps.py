"""Time stamps in their many spellings, as nanoseconds since 1970.

Stamps that differ only in their digits share a layout. Each layout is matched once, and its digits are then
read as columns, so that millions of stamps cost little and a damaged one costs only itself.
"""

import re
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from bandcast.errors import BandcastError

INVALID = np.iinfo(np.int64).min
_BATCH = 2**14  # small enough to stay in the processor's cache
_YEARS = 1900, 2150
_MONTH_STARTS = np.arange(str(_YEARS[0]), str(_YEARS[1]), dtype="M8[M]").astype("M8[D]").astype(np.int64)
_MONTHS = b"jan feb mar apr may jun jul aug sep oct nov dec".split()
_NAME = rb"(?P<name>" + b"|".join(_MONTHS) + rb")[a-z]*\.?"
_FRACTION = rb"(?:[.,](?P<fraction>0{1,9})0*)?"
_CLOCK = (
    rb"(?:[\s,;|t_]+(?P<hour>00?)[:.-]?(?P<minute>00)(?:[:.-]?(?P<second>00)" + _FRACTION + rb")?"
    rb"(?:\s*(?P<half>[ap])\.?m\.?)?"
    rb"\s*(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>00):?(?P<zone_minute>00)?)?)?"
)
_DATES = [
    rb"(?P<year>0000)[-/.](?P<month>00?)[-/.](?P<day>00?)",
    rb"(?P<year>0000)(?P<month>00)(?P<day>00)",
    rb"(?P<day>00?)\.(?P<month>00?)\.(?P<year>0000|00)",
    rb"(?P<day>00?)(?P<either>[-/])(?P<month>00?)[-/](?P<year>0000|00)",
    rb"(?P<day>00?)[-. ]+" + _NAME + rb"[-, ]+(?P<year>0000|00)",
    _NAME + rb" +(?P<day>00?),? +(?P<year>0000)",
]
_PATTERNS = [
    re.compile(rb"\s*" + pattern + rb"\s*", re.IGNORECASE)
    for pattern in [
        *(date + _CLOCK for date in _DATES),
        rb"0*[,;|\t]\s*" + _DATES[0] + _CLOCK,  # after the row numbers that pandas writes
        rb"(?P<epoch>0{9,10})" + _FRACTION + rb"(?:\s*[,;|\t].*)?",  # rtl_power -E adds a device label
        rb"(?P<epoch>0{10})(?P<fraction>(?:000){1,3})",
    ]
]
_TO_LAYOUT = bytes.maketrans(b"123456789", b"0" * 9)


class Times(NamedTuple):
    ns: np.ndarray  # INVALID where the text is no time
    utc: np.ndarray  # whether the stamp says its zone, and so has been turned into UTC


class DayOrMonth(BandcastError):
    """Every date could start with its day or with its month."""


def is_stamp(text: str) -> bool:
    return _match(text.encode().translate(_TO_LAYOUT)) is not None


def is_spreadsheet_date(number: float) -> bool:
    """Whether it may be a count of days since 1900, as a spreadsheet saves a date that lost its format."""
    return 25_000 < number < 75_000


def parse_iso(time: object) -> tuple[np.datetime64, bool]:
    """An ISO 8601 time, and whether it names its zone and so has become UTC."""
    try:
        parsed = datetime.fromisoformat(str(time))
        if not 1900 < parsed.year < 2200:
            raise ValueError
    except ValueError:
        raise BandcastError(f"'{time}' is not a time; write it like 2025-06-01T12:00:00Z.") from None
    plain = parsed.astimezone(UTC).replace(tzinfo=None) if parsed.tzinfo else parsed
    return np.datetime64(plain, "ns"), bool(parsed.tzinfo)


def parse(name: str, stamps: np.ndarray, *, month_first: bool | None = None) -> Times:
    """Read an array of byte strings. If day and month look alike, it takes `month_first` or is an error."""
    times = Times(np.full(stamps.size, INVALID), np.zeros(stamps.size, bool))
    if not stamps.size:
        return times
    chars = stamps.view(np.uint8).reshape(stamps.size, -1)
    digits = chars - np.uint8(ord("0"))
    digits *= digits < 10
    layouts = (chars - digits).view(stamps.dtype)[:, 0]
    starts = np.flatnonzero(np.r_[True, layouts[1:] != layouts[:-1]])
    distinct, kind = np.unique(layouts[starts], return_inverse=True)
    kind = np.repeat(kind, np.diff(starts, append=stamps.size))
    groups = np.split(np.argsort(kind, kind="stable"), np.cumsum(np.bincount(kind))[:-1])

    swapped, either = times.ns.copy(), np.zeros(stamps.size, bool)
    for layout, members in zip(distinct, groups, strict=True):
        if not (match := _match(layout)):
            continue
        found = {key: value for key, value in match.groupdict().items() if value}
        for where in np.split(members, range(_BATCH, members.size, _BATCH)):
            group = digits.take(where, axis=0)
            parts = {key: _number(group, *match.span(key)) for key in found if found[key].isdigit()}
            times.ns[where] = _instants(parts, found)
            times.utc[where] = bool(found.keys() & {"utc", "sign", "epoch"})
            if "either" in found:
                either[where] = True
                swapped[where] = _instants(parts | {"day": parts["month"], "month": parts["day"]}, found)

    by_day, by_month = (np.count_nonzero(ns[either] != INVALID) for ns in (times.ns, swapped))
    if np.count_nonzero(either) <= min(2, int(np.count_nonzero(times.ns[~either] != INVALID))):
        times.ns[either] = INVALID  # a year that lost its first digits, not another spelling
    elif by_month > by_day or (by_month == by_day and month_first):
        times.ns[either] = swapped[either]
    elif by_month == by_day and month_first is None and (unsure := either & (times.ns != swapped)).any():
        example = stamps[unsure.argmax()].decode(errors="replace").strip()
        raise DayOrMonth(
            f"{name}: in {example!r} the day cannot be told from the month; save the dates as YYYY-MM-DD."
        )
    return times


def _match(layout: bytes) -> re.Match[bytes] | None:
    return next((match for pattern in _PATTERNS if (match := pattern.fullmatch(layout))), None)


def _number(digits: np.ndarray, start: int, stop: int) -> np.ndarray:
    value = digits[:, start].astype(np.int64)
    for column in range(start + 1, stop):
        value *= 10
        value += digits[:, column]
    return value


def _instants(parts: dict[str, np.ndarray], found: dict[str, bytes]) -> np.ndarray:
    fraction_ns = parts.get("fraction", 0) * 10 ** (9 - len(found.get("fraction", b"")))
    if "epoch" in parts:
        valid = parts["epoch"] < (_YEARS[1] - 1970) * 365 * 86400
        return np.where(valid, parts["epoch"] * 10**9 + fraction_ns, INVALID)
    year, day = parts["year"], parts["day"]
    if len(found["year"]) == 2:
        year = year + np.where(year < 70, 2000, 1900)
    month = _MONTHS.index(found["name"].lower()) + 1 if "name" in found else parts["month"]
    hour, minute, second = (parts.get(key, 0) for key in ("hour", "minute", "second"))
    if "half" in found:
        hour = np.where(hour > 12, 24, hour % 12 + 12 * (found["half"].lower() == b"p"))
    zone_min = parts.get("zone_hour", 0) * 60 + parts.get("zone_minute", 0)
    index = (year - _YEARS[0]) * 12 + month - 1
    days = _MONTH_STARTS.take(index, mode="clip") + day - 1
    valid = (index >= 0) & (days < _MONTH_STARTS.take(index + 1, mode="clip")) & (day >= 1)
    valid &= (month >= 1) & (month <= 12) & (hour < 24) & (minute < 60) & (second <= 60) & (zone_min <= 840)
    minutes = (days * 24 + hour) * 60 + minute + (zone_min if found.get("sign") == b"-" else -zone_min)
    return np.where(valid, (minutes * 60 + second) * 10**9 + fraction_ns, INVALID)

"""From the times that a clock showed to times that increase strictly. No sweep is dropped on the way."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from bandcast import units
from bandcast.errors import BandcastError, warn

_SECOND_NS = 10**9
_HOUR_NS = 3600 * _SECOND_NS
_YEAR_NS = 8766 * _HOUR_NS


def zone(timezone: str | None) -> ZoneInfo | None:
    try:
        return None if timezone is None else ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise BandcastError(f"'{timezone}' is not a time zone; write it like Europe/Berlin or UTC.") from None


def settle(
    name: str, shown_ns: np.ndarray, utc: np.ndarray, line: np.ndarray, timezone: ZoneInfo | None
) -> tuple[np.ndarray, np.ndarray | None, str]:
    """The sweeps' times, the order in which to put the sweeps if it is not the file's, and their zone."""
    ns = shown_ns.copy()
    if timezone and not utc.all():
        ns[~utc] = to_utc(ns[~utc], timezone)
    elif utc.any() and not utc.all():
        raise BandcastError(
            f"{name}: the time on line {line[utc.argmin()] + 1} names no zone but others do; "
            "give its zone with --timezone."
        )
    # A clock that was not yet set, or a damaged year: decades from a log that is itself far shorter.
    for end, inner, next_in in [(0, 1, 2), (-1, -2, -3)] if ns.size >= 5 else []:
        if (ns[end] - ns[inner]) * (inner - end) < -20 * _YEAR_NS and np.ptp(ns[1:-1]) < _YEAR_NS:
            ns[end] = 2 * ns[inner] - ns[next_in]
            warn(f"{name}: the time on line {line[end] + 1} is far from its neighbours; put it next to them.")
    order, steps = None, np.diff(ns)
    if np.count_nonzero(steps < 0) >= max(2, np.count_nonzero(steps) / 3):
        # No clock steps back this often: the rows were sorted some other way.
        if newest_first := (steps <= 0).all():
            order = np.arange(ns.size)[::-1]
        else:
            order = np.argsort(ns, kind="stable")
        if not newest_first:
            warn(
                f"{name}: the sweeps are out of order from line {line[1:][steps < 0][0] + 1}; sorted by time."
            )
        ns = ns[order]
    elif (steps < 0).any():
        ns = _unwrap(name, _mend(name, ns, line), line, ask_zone=not (timezone or utc.any()))
    return spread(ns).view("M8[ns]"), order, "UTC" if timezone or utc.any() else "local"


def to_utc(local_ns: np.ndarray, timezone: ZoneInfo | str) -> np.ndarray:
    """In the hour that repeats, the order of the times tells the first pass from the second."""
    local, own = pd.DatetimeIndex(local_ns.view("M8[ns]")), zone(str(timezone))
    readings = [
        local.tz_localize(own, ambiguous=np.full(local.size, summer), nonexistent=pd.Timedelta("1h")).asi8
        for summer in (True, False)
    ]
    first, second = np.minimum(*readings), np.maximum(*readings)
    edges = np.flatnonzero(np.diff(first != second, prepend=False, append=False))
    hourly = _typical_ns(local_ns) >= _HOUR_NS
    for start, stop in edges.reshape(-1, 2):
        steps = np.diff(local_ns[start:stop])
        if (back := steps <= 0 if hourly else steps < 0).any():
            start += back.argmax() + 1
        elif start > 0 or stop == local.size:
            continue  # a log that begins in that hour and runs on begins in the second pass
        first[start:stop] = second[start:stop]
    return first


def last_hours(local_ns: np.ndarray) -> np.ndarray:
    """As much of the end as `to_utc` needs to go on from there."""
    ns = local_ns[np.r_[True, local_ns[1:] != local_ns[:-1]]]
    far = np.flatnonzero(np.abs(ns - ns[-1]) > 2 * _HOUR_NS)
    return ns[far[-1] if far.size else 0 :]


def spread(ns: np.ndarray) -> np.ndarray:
    """Space the times that share a stamp evenly up to the next stamp, though not across a pause."""
    starts = np.flatnonzero(np.r_[True, ns[1:] != ns[:-1]])
    if starts.size == ns.size:
        return ns
    typical_ns, counts = _typical_ns(ns), np.diff(starts, append=ns.size)
    room_ns = np.r_[np.diff(ns[starts]), typical_ns]
    room_ns[room_ns > 10 * float(typical_ns)] = typical_ns
    index = np.arange(ns.size)
    ns = ns + (index - np.repeat(starts, counts)) * np.repeat(room_ns // counts, counts)
    return np.maximum.accumulate(ns - index) + index  # a nanosecond apart where there is no room


def _typical_ns(ns: np.ndarray) -> int:
    steps = np.diff(ns)
    return int(np.quantile(steps[steps > 0], 0.5, method="lower")) if (steps > 0).any() else _SECOND_NS


def _mend(name: str, ns: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Replace each lone stamp that is far from its neighbours. Unwrapping it would move all the rest."""
    if ns.size < 3:
        return ns
    typical_ns = _typical_ns(ns)
    before, after = np.r_[ns[1] - 2 * typical_ns, ns[:-1]], np.r_[ns[1:], ns[-1]]
    middle = before + (after - before) // 2
    lone = (after >= before) & (np.abs(ns - middle) > 10.0 * (after - before) + _SECOND_NS)
    lone[0] &= ns[0] - ns[1] > 24 * _HOUR_NS and not lone[1]
    lone[-1] = False
    if lone.any():
        warn(f"{name}: the time on line {line[lone][0] + 1} is far from its neighbours; put it next to them.")
    return np.where(lone, middle, ns)


def _unwrap(name: str, ns: np.ndarray, line: np.ndarray, *, ask_zone: bool) -> np.ndarray:
    steps, typical_ns = np.diff(ns), _typical_ns(ns)
    back = steps < 0
    if not back.any():
        return ns
    an_hour = (steps + _HOUR_NS >= 0) & (steps + _HOUR_NS <= 3.0 * typical_ns)
    moves_ns = np.where(back, np.where(an_hour, _HOUR_NS, typical_ns - steps), 0)
    amount = units.format_s(moves_ns[back][0] / 1e9)
    place = f"{name}: the clock steps back by {amount} on line {line[1:][back][0] + 1}"
    if float(ns.max()) + moves_ns.sum(dtype=float) > 7e18:
        raise BandcastError(f"{place}, and too far in all to be put in order.")
    advice = " (--timezone gives true UTC)" if ask_zone and an_hour[back].any() else ""
    warn(f"{place}; moved the later times forward to keep the order{advice}.")
    return ns + np.r_[0, np.cumsum(moves_ns)]

"""`--start`, `--stop` and `--band`: the part of a log or a recording that was asked for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from bandcast import units
from bandcast.errors import BandcastError
from bandcast.io.parsing import stamps
from bandcast.recording import Recording

if TYPE_CHECKING:
    import xarray as xr

_HOUR_NS = 3600 * 10**9
_UNIX_FROM_S = 1e9  # no log lasts 31 years, so such a number is a Unix time


class NothingSelectedError(BandcastError):
    """The input lies wholly outside `start` and `stop`."""


@dataclass(frozen=True)
class Selection:
    """From `start` to before `stop`: times, or durations from the beginning (from the end if negative)."""

    start: Any = None
    stop: Any = None
    band_hz: units.Range | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        for end in self._ends:  # a slip should not cost a pass over the log
            _parsed(end)
        if self.band_hz is not None:
            units.parse_range_hz(self.band_hz)

    @classmethod
    def asked(cls, reading: Mapping[str, Any], band_hz: units.Range | None = None) -> "Selection":
        """From the options of `read`."""
        return cls(reading.get("start"), reading.get("stop"), band_hz, reading.get("timezone"))

    @property
    def _ends(self) -> list[Any]:
        return [end for end in (self.start, self.stop) if end is not None]

    @property
    def is_relative(self) -> bool:
        """Whether it depends on where the log begins or ends."""
        return any(isinstance(_parsed(end), float) for end in self._ends)

    def of(self, log: "xr.DataArray") -> "xr.DataArray":
        from bandcast import spectrum  # xarray is slow to load, and recordings need none

        if self._ends:
            ns, undated = log["time"].to_numpy().astype("M8[ns]").view(np.int64), spectrum.is_undated(log)
            name, utc = log.attrs.get("source") or "The log", log.attrs.get("timezone") == "UTC"
            first, stop = np.searchsorted(ns, self._span_ns(name, int(ns[0]), int(ns[-1]), utc, undated))
            if first >= stop:
                raise _nothing(name, "sweep", int(ns[0]), int(ns[-1]), undated)
            log = log[first:stop].assign_attrs({"undated": 1} if undated else {})
        return spectrum.within(log, self.band_hz)

    def of_recording(self, whole: Recording) -> Recording:
        """Its times still count from the first sample of the whole."""
        if not self._ends:
            return whole
        undated = whole.start is None
        zero_ns = 0 if whole.start is None else int(whole.start.astype("M8[ns]").view(np.int64))
        first_ns = zero_ns + round(whole.segments[0].start_s * 1e9)
        last_ns = first_ns + round(whole.duration_s * 1e9)
        span_ns = self._span_ns(whole.name, first_ns, last_ns, whole.timezone == "UTC", undated)
        first, stop = whole.sample_at(np.array([(ns - zero_ns) / 1e9 for ns in span_ns])).tolist()
        if first >= stop:
            raise _nothing(whole.name, "sample", first_ns, last_ns, undated)
        segments = tuple(
            one._replace(
                first=begin - first,
                count=end - begin,
                start_s=one.start_s + (begin - one.first) / whole.rate_hz,
            )
            for one in whole.segments
            if (begin := max(one.first, first)) < (end := min(one.first + one.count, stop))
        )
        # The annotations in `stored` number the samples of the whole.
        return replace(
            whole, fetch=lambda at, count: whole.fetch(first + at, count), segments=segments, stored=None
        )

    def rules_out(self, shown_ns: np.ndarray) -> bool:
        """Whether sweeps with these rising stamps lie outside, whatever becomes of their zone."""
        start, stop = (None if end is None else _parsed(end) for end in (self.start, self.stop))
        # Sweeps that share a stamp are spread over up to ten steps.
        slack_ns = 10 * int(np.diff(shown_ns).max(initial=10**9)) + 15 * _HOUR_NS * bool(self.timezone)
        early = isinstance(start, tuple) and int(shown_ns[-1]) + slack_ns < start[0]
        return early or (isinstance(stop, tuple) and int(shown_ns[0]) - slack_ns >= stop[0])

    def _span_ns(self, name: str, first_ns: int, last_ns: int, utc: bool, undated: bool) -> list[int]:
        def ns(end: Any) -> int:
            if isinstance(parsed := _parsed(end), float):
                from_ns = last_ns if parsed < 0 else first_ns
                return min(max(from_ns + round(parsed * 1e9), first_ns), last_ns + 1)
            if undated:
                raise BandcastError(
                    f"{name}: it has no dates; select by a duration such as 90s, or date it with --recorded."
                )
            if parsed[1] and not utc:
                raise BandcastError(f"{name}: its times name no zone and '{end}' does; give --timezone too.")
            if self.timezone and utc and not parsed[1]:
                from bandcast.io.assembly import clock

                return int(clock.to_utc(np.array(parsed[:1]), self.timezone)[0])
            return parsed[0]

        return [
            first_ns if self.start is None else ns(self.start),
            last_ns + 1 if self.stop is None else ns(self.stop),
        ]


def _parsed(end: Any) -> float | tuple[int, bool]:
    """Seconds, or an instant in ns and whether it names its zone."""
    if isinstance(end, timedelta | np.timedelta64):
        end = np.timedelta64(end) / np.timedelta64(1, "s")
    elif isinstance(end, Real) and _UNIX_FROM_S <= float(end) < 9e9:
        return round(float(end) * 1e6) * 1000, True
    if isinstance(end, Real) and abs(float(end)) < 9e9:
        return float(end)
    try:
        if isinstance(end, str) and not re.match(r"\d{4}-|\d{8}(T|$)", end):
            seconds = 0.0 if end == "0" else min(units.parse_s(end.strip().lstrip("+-")), 1e10)
            return -seconds if end.strip().startswith("-") else seconds
        time, utc = stamps.parse_iso(end)
    except BandcastError:
        raise BandcastError(
            f"'{end}' is not a time such as 2025-06-01T12:00, nor a duration such as 90s or -2h."
        ) from None
    return int(time.view(np.int64)), utc


def _nothing(name: str, what: str, first_ns: int, last_ns: int, undated: bool) -> BandcastError:
    first, last = (np.datetime_as_string(np.datetime64(ns, "ns"), "s") for ns in (first_ns, last_ns))
    extent = (
        f"lasts {units.format_s((last_ns - first_ns) / 1e9)}" if undated else f"runs from {first} to {last}"
    )
    return NothingSelectedError(f"{name}: no {what} lies between --start and --stop; it {extent}.")

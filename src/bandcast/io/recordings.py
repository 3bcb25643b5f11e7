"""The one opener of IQ recordings."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypedDict

import numpy as np

from bandcast import recording, units
from bandcast.errors import BandcastError, check_count
from bandcast.files import PathLike
from bandcast.io.iq import opening
from bandcast.io.parsing import stamps
from bandcast.io.selection import Selection
from bandcast.recording import Recording

if TYPE_CHECKING:
    from datetime import datetime, timedelta

    from numpy.typing import ArrayLike

    When: TypeAlias = str | float | datetime | timedelta | np.datetime64 | np.timedelta64 | None

Samples: TypeAlias = PathLike | Recording | np.ndarray


class Reading(TypedDict, total=False):
    """The options of `read` and `open_recording`, which whatever opens files hands on."""

    timezone: str | None
    rate_hz: str | float | None
    center_hz: str | float | None
    recorded: "str | datetime | np.datetime64 | None"
    start: "When"
    stop: "When"
    datatype: str | None
    channel: int
    freqs_hz: "units.Range | ArrayLike | None"
    sweep_s: str | float | None


def open_recording(
    source: Samples,
    *,
    rate_hz: str | float | None = None,
    center_hz: str | float | None = None,
    recorded: "str | datetime | np.datetime64 | None" = None,
    start: "When" = None,
    stop: "When" = None,
    datatype: str | None = None,
    channel: int = 0,
    timezone: str | None = None,
    freqs_hz: "units.Range | ArrayLike | None" = None,
    sweep_s: str | float | None = None,
) -> Recording:
    """Open a SigMF, WAV or raw file, or an array of complex samples. The samples stay where they are.

    An option overrides the file's metadata, which overrides its name.

    Args:
        source: A path, a one-dimensional complex array, or a `Recording` to change or cut.
        rate_hz: Samples a second, such as 2.4e6 or "2.4M".
        center_hz: The tuning. With retunes it sets the first, and the others keep their distance from it.
        recorded: When the first sample was taken, in ISO 8601.
        start, stop: The part to keep: times, or durations such as "90s" from the beginning and "-2s" from
            the end.
        datatype: How a raw file is encoded, such as "cu8" or "ci16_be". By default its extension says.
        channel: Which of several IQ channels to read, from 0.
        timezone: The zone of a start that names none, such as "Europe/Berlin", to get UTC.
        freqs_hz, sweep_s: Options of `read` that do not apply to IQ, and are refused.

    Returns:
        A `Recording`, whose `samples(first, count)` are complex64 with full scale 1.
    """
    if freqs_hz is not None or sweep_s is not None:
        raise BandcastError("--freqs and --sweep-time are for logs of sweeps, not for IQ recordings.")
    check_count("channel", channel, least=0)
    rate = None if rate_hz is None else units.parse_hz(re.sub(r"(?i)sps$|s/s$", "", str(rate_hz)))
    if isinstance(source, str | os.PathLike):
        path = Path(os.path.expanduser(source))  # noqa: PTH111  (leaves an unknown ~user as it is)
        opened = opening.of_file(path, rate, datatype, channel)
    elif isinstance(source, Recording):
        opened = source if rate is None else _at_rate(source, opening.checked_rate(source.name, rate))
    else:
        values = np.asarray(source)
        if values.ndim != 1 or values.dtype.kind != "c" or not values.size:
            raise BandcastError("A recording is a file, or a one-dimensional array of complex samples.")
        opened = recording.of_array(values, rate_hz=opening.checked_rate("The array", rate))
    if center_hz is not None:
        hz, first_hz = units.parse_hz(center_hz), opened.center_hz or 0
        segments = (s._replace(center_hz=hz + ((s.center_hz or 0) - first_hz)) for s in opened.segments)
        opened = replace(opened, segments=tuple(segments))
    if recorded is not None:
        time, utc = stamps.parse_iso(recorded)
        opened = replace(opened, start=time, timezone="UTC" if utc else "local")
    if timezone and opened.start is not None and opened.timezone == "local":
        from bandcast.io.assembly import clock  # pandas is slow to load

        utc_ns = clock.to_utc(np.array([opened.start]).view(np.int64), timezone)
        opened = replace(opened, start=utc_ns.view("M8[ns]")[0], timezone="UTC")
    return Selection(start, stop, timezone=timezone).of_recording(opened)


def is_recording(source: object) -> bool:
    """Whether it is IQ and not a sweep log. A WAV file is told by content, and the rest by name."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Recording) or (isinstance(source, np.ndarray) and source.dtype.kind == "c")
    return opening.is_iq(source if isinstance(source, Path) else Path(source))


def _at_rate(opened: Recording, rate_hz: float) -> Recording:
    segments = (s._replace(start_s=s.start_s * opened.rate_hz / rate_hz) for s in opened.segments)
    return replace(opened, rate_hz=rate_hz, segments=tuple(segments))

"""The one opener of IQ recordings."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypedDict

import numpy as np

from bandcast import recording, units
from bandcast.errors import BandcastError, check_count, warn
from bandcast.files import PathLike
from bandcast.io.iq import names, raw, wav
from bandcast.io.iq.stored import Capture, Stored
from bandcast.io.selection import Selection
from bandcast.io.source import reading
from bandcast.recording import Recording, Segment

if TYPE_CHECKING:
    from datetime import datetime, timedelta

    from numpy.typing import ArrayLike

    When: TypeAlias = str | float | datetime | timedelta | np.datetime64 | np.timedelta64 | None

Samples: TypeAlias = PathLike | Recording | np.ndarray
_PROBE_SAMPLES, _WILD = 4096, 1e15  # integers read as floats are often larger than this
_PAIR = (".sigmf-meta", ".sigmf-data")
_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")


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
    """A SigMF, WAV or raw file, or an array of complex samples, as a recording. Samples stay on disk.

    The options override the metadata, which overrides the file's name. With retunes, `center_hz` is the
    first tuning and the others keep their distance from it. `datatype` says how a raw file is encoded,
    and `recorded` when it began. `start` and `stop` select a part, as in `read`.
    """
    if freqs_hz is not None or sweep_s is not None:
        raise BandcastError("--freqs and --sweep-time are for logs of sweeps, not for IQ recordings.")
    check_count("channel", channel, least=0)
    rate = None if rate_hz is None else units.parse_hz(re.sub(r"(?i)sps$|s/s$", "", str(rate_hz)))
    if isinstance(source, str | os.PathLike):
        path = Path(os.path.expanduser(source))  # noqa: PTH111  (leaves an unknown ~user as it is)
        opened = _of_file(path, rate, datatype, channel)
    elif isinstance(source, Recording):
        opened = source if rate is None else _at_rate(source, _rate(source.name, rate))
    else:
        values = np.asarray(source)
        if values.ndim != 1 or values.dtype.kind != "c" or not values.size:
            raise BandcastError("A recording is a file, or a one-dimensional array of complex samples.")
        opened = recording.of_array(values, rate_hz=_rate("The array", rate))
    if center_hz is not None:
        hz, first_hz = units.parse_hz(center_hz), opened.center_hz or 0
        segments = (s._replace(center_hz=hz + ((s.center_hz or 0) - first_hz)) for s in opened.segments)
        opened = replace(opened, segments=tuple(segments))
    if recorded is not None:
        time, utc = names.parse_time(recorded)
        opened = replace(opened, start=time, timezone="UTC" if utc else "local")
    if timezone and opened.start is not None and opened.timezone == "local":
        from bandcast.io.assembly import clock  # pandas is slow to load

        utc_ns = clock.to_utc(np.array([opened.start]).view(np.int64), clock.zone(timezone))  # type: ignore[arg-type]
        opened = replace(opened, start=utc_ns.view("M8[ns]")[0], timezone="UTC")
    return Selection(start, stop, timezone=timezone).of_recording(opened)


def is_recording(source: object) -> bool:
    """Whether it is IQ and not a sweep log. A WAV file is told by content, and the rest by name."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Recording) or (isinstance(source, np.ndarray) and source.dtype.kind == "c")
    path = Path(source)
    return bool(raw.datatype_of(path) or _archive(path) or _is_pair(path) or _is_wav(path))


def _archive(path: Path) -> Path | None:
    return next(
        (p for p in (path, *path.parents) if p.name.lower().endswith(_ARCHIVES) and p.is_file()), None
    )


def _is_pair(path: Path) -> bool:
    return path.suffix.lower() in _PAIR


def _is_wav(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with reading(str(path)), path.open("rb") as file:
        return wav.is_wav(file.read(12))


def _stored(path: Path, datatype: str | None) -> Stored:
    if archive := _archive(path):
        from bandcast.io.iq import sigmf_archive  # the library is slow to load

        return sigmf_archive.read(archive, None if archive == path else path.relative_to(archive).as_posix())
    if path.stat() and not path.is_file():
        raise BandcastError(f"{path}: a recording must be a file, not a folder or a pipe.")
    if _is_pair(path) and not (datatype and not path.with_suffix(_PAIR[0]).exists()):
        from bandcast.io.iq import sigmf_meta

        return sigmf_meta.read(path)
    if _is_wav(path):
        return wav.read(path)
    if datatype := datatype or raw.datatype_of(path):
        return raw.read(path, datatype)
    raise BandcastError(
        f"{path}: it is not SigMF or WAV, and its name does not say how samples are stored; "
        "for raw IQ give --datatype (datatype in Python), such as cu8, cs16 or cf32."
    )


def _of_file(path: Path, rate_hz: float | None, datatype: str | None, channel: int) -> Recording:
    with reading(str(path)):
        stored = _stored(path, datatype)
    name, encoding, last = stored.name, stored.encoding, stored.captures[-1]
    if datatype and not stored.format.startswith("raw"):
        raise BandcastError(f"{name}: it states its own sample type ({stored.format}); drop --datatype.")
    if not stored.n_samples:
        raise BandcastError(f"{name}: it holds no samples.")
    if channel >= encoding.channels:
        raise BandcastError(f"{name}: it has no channel {channel}; the last is {encoding.channels - 1}.")
    rate_hz = _rate(name, stored.rate_hz if rate_hz is None else rate_hz)
    if (stored.stop_byte - last.byte) % encoding.frame_bytes:
        warn(f"{name}: it ends in the middle of a sample; dropped that one.")
    if encoding.dtype.kind == "f":
        size = np.abs(stored.read(channel, 0, min(stored.n_samples, _PROBE_SAMPLES)))
        if np.mean((size > _WILD) & (size < np.inf)) > 0.01:
            raise BandcastError(f"{name}: its samples are absurd as {stored.format}; is that their type?")
    segments, start = _segments(stored.captures, stored.n_samples, rate_hz)
    own = [_archive(path) or path, stored.data, *(map(path.with_suffix, _PAIR) if _is_pair(path) else [])]
    return Recording(
        partial(stored.read, channel),
        rate_hz,
        segments,
        scale=encoding.scale,
        zero=encoding.zero,
        rails=encoding.rails,
        real=encoding.real,
        start=start,
        timezone="UTC" if stored.utc and start is not None else "local",
        name=name,
        format=stored.format,
        paths=tuple(dict.fromkeys(own)),
        stored=stored,
    )


def _rate(name: str, rate_hz: float | None) -> float:
    if rate_hz is None:
        raise BandcastError(
            f"{name}: the sample rate is unknown; give --rate (rate_hz in Python), such as 2.4M."
        )
    if not 1 <= rate_hz <= 1e12:
        raise BandcastError(
            f"{name}: the sample rate cannot be {rate_hz:g} Hz; give --rate (rate_hz in Python)."
        )
    return float(rate_hz)


def _at_rate(opened: Recording, rate_hz: float) -> Recording:
    segments = (s._replace(start_s=s.start_s * opened.rate_hz / rate_hz) for s in opened.segments)
    return replace(opened, rate_hz=rate_hz, segments=tuple(segments))


def _segments(
    captures: list[Capture], n_samples: int, rate_hz: float
) -> tuple[tuple[Segment, ...], np.datetime64 | None]:
    """Captures that run on at one tuning are joined. The sample count is trusted before the clock."""
    segments: list[Segment] = []
    start, start_s, before = None, 0.0, captures[0]
    in_ms = all(c.time is None or c.time == c.time.astype("M8[ms]") for c in captures)
    for capture, stop in zip(captures, [*(c.first for c in captures[1:]), n_samples], strict=True):
        start_s += (capture.first - before.first) / rate_hz
        lost_s = 0.0
        if capture.index is not None and (before.index is not None or not before.first) and capture.first:
            lost_s = (capture.index - (before.index or 0) - (capture.first - before.first)) / rate_hz
        elif capture.time is not None and start is not None:
            lost_s = float((capture.time - start) / np.timedelta64(1, "s")) - start_s
            lost_s *= lost_s > (1e-3 if in_ms else 2e-6)  # stamps are rounded
        start_s += max(lost_s, 0.0)
        if start is None and capture.time is not None:
            start = capture.time - np.timedelta64(round(start_s * 1e9), "ns")
        center_hz = None if capture.center_hz is None else float(capture.center_hz)
        if segments and lost_s <= 0 and center_hz == segments[-1].center_hz:
            segments[-1] = segments[-1]._replace(count=stop - segments[-1].first)
        else:
            segments.append(Segment(capture.first, stop - capture.first, center_hz, start_s))
        before = capture
    return tuple(segments), start

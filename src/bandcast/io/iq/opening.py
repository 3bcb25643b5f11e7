"""An IQ file as a recording: which format it is in, and where it was retuned or lost samples."""

from functools import partial
from pathlib import Path

import numpy as np

from bandcast.errors import BandcastError, warn
from bandcast.io.iq import raw, wav
from bandcast.io.iq.stored import Capture, Stored
from bandcast.io.source import reading
from bandcast.recording import Recording, Segment

_PROBE_SAMPLES, _WILD = 4096, 1e15  # integers read as floats are often larger than this
_PAIR = (".sigmf-meta", ".sigmf-data")
_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")


def is_iq(path: Path) -> bool:
    return bool(raw.datatype_of(path) or _archive(path) or _is_pair(path) or _is_wav(path))


def _archive(path: Path) -> Path | None:
    """The SigMF archive that the path is, or leads into."""
    if ".sigmf" not in str(path).lower():
        return None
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


def of_file(path: Path, rate_hz: float | None, datatype: str | None, channel: int) -> Recording:
    with reading(str(path)):
        stored = _stored(path, datatype)
    name, encoding, last = stored.name, stored.encoding, stored.captures[-1]
    if datatype and not stored.format.startswith("raw"):
        raise BandcastError(f"{name}: it states its own sample type ({stored.format}); drop --datatype.")
    if not stored.n_samples:
        raise BandcastError(f"{name}: it holds no samples.")
    if channel >= encoding.channels:
        raise BandcastError(f"{name}: it has no channel {channel}; the last is {encoding.channels - 1}.")
    rate_hz = checked_rate(name, stored.rate_hz if rate_hz is None else rate_hz)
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


def checked_rate(name: str, rate_hz: float | None) -> float:
    if rate_hz is None:
        raise BandcastError(
            f"{name}: the sample rate is unknown; give --rate (rate_hz in Python), such as 2.4M."
        )
    if not 1 <= rate_hz <= 1e12:
        raise BandcastError(
            f"{name}: the sample rate cannot be {rate_hz:g} Hz; give --rate (rate_hz in Python)."
        )
    return float(rate_hz)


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

"""SigMF metadata.

The `sigmf` library supplies the schema, the datatypes and the file names. It does not read the samples:
in 1.14 its readers disagree about header bytes, and its byte boundaries ignore `core:offset`.
"""

import json
from pathlib import Path, PureWindowsPath
from typing import Any

import jsonschema
import numpy as np
import sigmf
from sigmf.sigmffile import dtype_info

from bandcast.errors import BandcastError, warn
from bandcast.io import limits
from bandcast.io.iq import names, raw
from bandcast.io.iq.stored import Capture, Encoding, Stored
from bandcast.io.parsing import stamps

META, DATA = sigmf.SIGMF_METADATA_EXT, sigmf.SIGMF_DATASET_EXT
_GLOBAL_KEYS = ("sample_rate", "num_channels", "offset", "trailing_bytes", "metadata_only")
_CAPTURE_KEYS = ("sample_start", "frequency", "header_bytes", "global_index")


def read(path: Path) -> Stored:
    """From either file of a pair."""
    meta = path if path.suffix.lower() == META else _sibling(path, META)
    if not meta.is_file():
        raise BandcastError(f"{path}: its metadata, {meta.name}, is missing; --datatype reads it without.")
    limits.check(str(meta), "bytes of metadata", meta.stat().st_size, limits.METADATA_BYTES)
    metadata = parse(str(meta), meta.read_bytes())
    own = dataset(str(meta), metadata)
    data = meta.with_name(own) if own else _sibling(meta, DATA)
    if not data.is_file():
        raise BandcastError(f"{meta}: its samples, {data.name}, are missing.")
    return locate(str(path), metadata, data, 0, data.stat().st_size)


def _sibling(path: Path, suffix: str) -> Path:
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def parse(name: str, text: bytes) -> dict[str, Any]:
    """Only the keys that bear on the samples are held to the schema: many real files break it elsewhere."""
    try:
        metadata = json.loads(text, parse_constant=lambda _: None)
    except (ValueError, RecursionError) as error:
        raise BandcastError(f"{name}: the metadata is not JSON ({error}).") from None
    if not isinstance(metadata, dict) or not isinstance(metadata.get("global"), dict):
        raise BandcastError(f"{name}: the metadata has no global section.")
    captures = metadata["captures"] = metadata.get("captures") or [{}]
    if not isinstance(captures, list) or not all(isinstance(capture, dict) for capture in captures):
        raise BandcastError(f"{name}: captures must be a list of objects.")
    limits.check(name, "captures", len(captures), limits.TUNINGS)
    if metadata["global"].get("core:sample_rate") == 0:  # as recorders write one that they do not know
        del metadata["global"]["core:sample_rate"]
    schema = sigmf.schema.get_schema()["properties"]
    _check(name, [metadata["global"]], _GLOBAL_KEYS, schema["global"])
    _check(name, captures, _CAPTURE_KEYS, schema["captures"]["items"])
    if metadata["global"].get("core:metadata_only"):
        raise BandcastError(f"{name}: it is marked as metadata only, so it has no samples.")
    return metadata


def _check(name: str, sections: list[dict], keys: tuple[str, ...], schema: dict) -> None:
    for key in (f"core:{key}" for key in keys):
        validator = jsonschema.Draft202012Validator(schema["properties"][key])
        for section in sections:
            if section.get(key) is None:
                section.pop(key, None)
            elif error := next(validator.iter_errors(section[key]), None):
                raise BandcastError(f"{name}: {key} is not valid ({error.message[:100]}).")


def dataset(name: str, metadata: dict[str, Any]) -> str | None:
    """The data file's name, where the metadata gives one."""
    own = metadata["global"].get("core:dataset")
    if own and (not isinstance(own, str) or PureWindowsPath(own).name != own or own == ".." or "\0" in own):
        raise BandcastError(f"{name}: core:dataset must name a file in the same folder, not {own!r}.")
    return own or None


def locate(
    name: str, metadata: dict[str, Any], data: Path, byte: int, size: int, scratch: Any = None
) -> Stored:
    """The dataset takes `size` bytes of `data`, from `byte`."""
    about = metadata["global"]
    datatype = str(about.get("core:datatype"))
    try:
        raw.encoding(datatype)  # dtype_info accepts any word with a number in it
        kind = dtype_info(datatype.lower())
    except BandcastError:
        raise BandcastError(f"{name}: core:datatype is {datatype}, not one such as ci16_le.") from None
    encoding = Encoding(
        kind["component_dtype"], not kind["is_complex"], int(about.get("core:num_channels", 1))
    )
    stop_byte = byte + size - int(about.get("core:trailing_bytes", 0))

    listed = sorted(metadata["captures"], key=lambda capture: capture.get("core:sample_start", 0))
    offset = numbering_offset(metadata)
    captures = [Capture(0, byte)]
    for capture in listed:
        first = max(int(capture.get("core:sample_start", 0)) - offset, 0)
        before = captures[-1]
        at = (
            before.byte
            + (first - before.first) * encoding.frame_bytes
            + int(capture.get("core:header_bytes", 0))
        )
        if at + encoding.frame_bytes > stop_byte:
            if first:
                warn(f"{name}: the data ends before the capture at sample {first + offset:,}.")
            stop_byte = min(stop_byte, at - int(capture.get("core:header_bytes", 0)))
            break
        if first == before.first:
            captures.pop()
        # A recorder may state only what changed.
        center_hz = capture.get("core:frequency", before.center_hz)
        time = _time(name, capture.get("core:datetime"))
        captures.append(Capture(first, at, center_hz, time, capture.get("core:global_index")))

    named = names.parse(Path(name), bare=False)
    first_hz = next((c.center_hz for c in captures if c.center_hz is not None), named.center_hz)
    captures = [c._replace(center_hz=first_hz) if c.center_hz is None else c for c in captures]
    rate_hz = about.get("core:sample_rate", named.rate_hz)
    return Stored(
        name, f"SigMF, {datatype}", data, encoding, captures, stop_byte, rate_hz, True, metadata, scratch
    )


def numbering_offset(metadata: dict[str, Any]) -> int:
    """The number of the file's first sample. Some writers count from zero in spite of `core:offset`."""
    offset = int(metadata["global"].get("core:offset", 0))
    starts = [
        capture["core:sample_start"] for capture in metadata["captures"] if "core:sample_start" in capture
    ]
    return offset if min(starts, default=offset) >= offset else 0


def _time(name: str, text: object) -> np.datetime64 | None:
    if not text:
        return None
    try:
        return stamps.parse_iso(text)[0]
    except BandcastError:
        warn(f"{name}: ignored core:datetime {text!r}, which is not a time.")
        return None

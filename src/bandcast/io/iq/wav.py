"""IQ in WAV and RF64 files. Recorders often leave the sizes wrong, so each is checked against the file."""

import re
import struct
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bandcast.errors import BandcastError, warn
from bandcast.io.iq import names
from bandcast.io.iq.stored import Capture, Encoding, Stored

_DTYPES = {(1, 8): "u1", (1, 16): "<i2", (1, 24): "<i4", (1, 32): "<i4", (3, 32): "<f4", (3, 64): "<f8"}
_EXTENSIBLE = 0xFFFE
_UNSET = (0, 0x7FFFFFFF, 0xFFFFFFFF)
_MOST_CHUNKS = 1000
_MOST_CHUNK_BYTES = 2**16
_FOOTER_BYTES = 128  # an ID3 tag, or padding


def is_wav(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE"


def read(path: Path) -> Stored:
    with path.open("rb") as file:
        chunks, data = _walk(path, file)
    if data is None or len(chunks.get(b"fmt ", b"")) < 16:
        raise BandcastError(
            f"{path}: the WAV file has no {'fmt' if data else 'data'} chunk; is it cut short?"
        )
    tag, channels, rate_hz, _, _, bits = struct.unpack_from("<HHIIHH", chunks[b"fmt "])
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(chunks[b"fmt "][24:26], "little")
    bits = -(-bits // 8) * 8  # 12 bits are stored at the top of 16
    if (tag, bits) not in _DTYPES:
        raise BandcastError(f"{path}: the WAV file is neither PCM nor float (format {tag}, {bits} bits).")
    if not channels or channels % 2:
        raise BandcastError(f"{path}: IQ needs two channels and this WAV file has {channels}; is it audio?")
    if re.fullmatch(r"(SDRSharp|HDSDR)_.*_AF", path.stem):
        raise BandcastError(f"{path}: a name that ends in _AF marks audio, not IQ; record the baseband.")
    encoding = Encoding(np.dtype(_DTYPES[tag, bits]), channels=channels // 2, packed=bits == 24)
    named = names.parse(path, bare=False)
    center_hz, start = _auxi(chunks.get(b"auxi", b""))
    capture = Capture(0, data[0], center_hz or named.center_hz, named.start if start is None else start)
    kind = f"WAV, {bits}-bit{' float' * (tag == 3)}"
    utc = start is not None or named.utc
    return Stored(str(path), kind, path, encoding, [capture], data[1], rate_hz or None, utc)


def _walk(path: Path, file: BinaryIO) -> tuple[dict[bytes, bytes], tuple[int, int] | None]:
    """The start of each small chunk, and where the samples start and stop."""
    chunks: dict[bytes, bytes] = {}
    data, at, end = None, 12, path.stat().st_size
    for _ in range(_MOST_CHUNKS):
        if at + 8 > end:
            break
        file.seek(at)
        name, size = struct.unpack("<4sI", file.read(8))
        at += 8
        if name == b"data" and data is None:
            if size == 0xFFFFFFFF and b"ds64" in chunks:
                size = int.from_bytes(chunks[b"ds64"][8:16], "little")
            size = _data_bytes(path, file, at, size, end)
            data = at, at + size
        else:
            chunks.setdefault(name, file.read(min(size, _MOST_CHUNK_BYTES)))
        at += size + size % 2
    return chunks, data


def _data_bytes(path: Path, file: BinaryIO, at: int, stated: int, end: int) -> int:
    """A size is believed if the file ends there or another chunk follows. It may have wrapped at 4 GiB."""
    for size in reversed(range(stated, end - at + 1, 2**32)):
        file.seek(after := at + size + size % 2)
        head = file.read(8)
        fits = after + 8 + int.from_bytes(head[4:], "little") <= end
        if (size and end - after <= _FOOTER_BYTES) or (fits and re.match(rb"[\w ]{4}", head)):
            return size
    if stated not in _UNSET:
        warn(
            f"{path}: the header promises {stated:,} bytes of samples; read the {end - at:,} that are there."
        )
    return end - at


def _auxi(payload: bytes) -> tuple[float | None, np.datetime64 | None]:
    """The centre and the start, from SpectraVue's structure or from SDR Console's XML."""
    text = payload.replace(b"\0", b"")  # the XML is usually UTF-16
    if b"<?xml" in text[:8] or b"RadioCenterFreq" in text:
        center, seconds = (
            re.search(key + rb"""=["'](\d{1,12}(?:\.\d+)?)["']""", text)
            for key in (b"RadioCenterFreq", b"UTCSeconds")
        )
        known = seconds and 0 < float(seconds[1]) < 7e9
        start = np.datetime64(round(float(seconds[1]) * 1e6) * 1000, "ns") if seconds and known else None
        return float(center[1]) if center else None, start
    if len(payload) < 36:
        return None, None
    year, month, _, day, hour, minute, second, ms, center_hz = struct.unpack_from("<8H16xI", payload)
    try:
        time = datetime(year, month, day, hour, minute, second, 1000 * ms)
    except ValueError:  # left blank
        return float(center_hz), None
    return float(center_hz), np.datetime64(time, "ns") if 1970 <= year < 2200 else None

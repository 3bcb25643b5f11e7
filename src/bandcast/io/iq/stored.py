"""Samples in a file: how they are encoded, where they lie, and reading them a piece at a time."""

from bisect import bisect_right
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bandcast.errors import BandcastError


@dataclass(frozen=True)
class Encoding:
    """`dtype` is that of one I or Q value. 24-bit values are `packed`, and read as the top of an int32."""

    dtype: np.dtype
    real: bool = False
    channels: int = 1
    packed: bool = False
    midpoint: bool = False  # an unsigned zero lies halfway between two codes, as an RTL-SDR's does

    @property
    def frame_bytes(self) -> int:
        return (3 if self.packed else self.dtype.itemsize) * (1 if self.real else 2) * self.channels

    @property
    def scale(self) -> float:
        return 1.0 if self.dtype.kind == "f" else 2.0 ** (1 - 8 * self.dtype.itemsize)

    @property
    def zero(self) -> float:
        return 1 / self.scale - 0.5 * self.midpoint if self.dtype.kind == "u" else 0.0

    @property
    def rails(self) -> tuple[int, int] | None:
        if self.dtype.kind == "f":
            return None
        limits = np.iinfo(self.dtype)
        return limits.min, limits.max - 255 * self.packed

    def decode(self, stored: np.ndarray, channel: int) -> np.ndarray:
        """Bytes as the (count, 2) values of one channel."""
        if self.packed:
            wide = np.zeros((stored.size // 3, 4), np.uint8)
            wide[:, 1:] = stored.reshape(-1, 3)
            stored = wide.ravel()
        values = stored.view(self.dtype).reshape(-1, self.channels, 1 if self.real else 2)[:, channel]
        if self.real:
            values = np.column_stack([values, np.full_like(values, self.zero)])
        return np.ascontiguousarray(values, self.dtype.newbyteorder("="))


class Capture(NamedTuple):
    """From sample `first`, which lies at `byte`. `index` is its place in the receiver's own count."""

    first: int
    byte: int
    center_hz: float | None = None
    time: np.datetime64 | None = None
    index: int | None = None  # type: ignore[assignment]


@dataclass(frozen=True, eq=False)
class Stored:
    """What a file says about its samples. The last capture ends at `stop_byte` of `data`."""

    name: str
    format: str
    data: Path
    encoding: Encoding
    captures: list[Capture]
    stop_byte: int
    rate_hz: float | None = None
    utc: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)
    scratch: Any = None  # the folder that `data` was unpacked into, which goes when this does

    def __getstate__(self) -> dict[str, Any]:
        """Another process has another working folder, and must not remove the scratch folder."""
        return self.__dict__ | {"data": self.data.absolute(), "scratch": None}

    @property
    def n_samples(self) -> int:
        last = self.captures[-1]
        return last.first + max(self.stop_byte - last.byte, 0) // self.encoding.frame_bytes

    def read(self, channel: int, first: int, count: int) -> np.ndarray:
        # Plain reads, since the pages of a mapped file would add up in resident memory.
        size = self.encoding.frame_bytes
        stored = np.empty(count * size, np.uint8)
        number, done = bisect_right(self.captures, first, key=lambda capture: capture.first), 0
        try:
            with self.data.open("rb") as file:
                while done < count:
                    capture = self.captures[number - 1]
                    stop = self.captures[number].first - first if number < len(self.captures) else count
                    part = stored[done * size : stop * size]
                    file.seek(capture.byte + (first + done - capture.first) * size)
                    if file.readinto(part.data) < part.size:
                        raise BandcastError(f"{self.name}: the file has shrunk since it was opened.")
                    number, done = number + 1, stop
        except OSError as error:
            raise BandcastError(f"{self.name}: cannot read it ({error.strerror}).") from error
        return self.encoding.decode(stored, channel)

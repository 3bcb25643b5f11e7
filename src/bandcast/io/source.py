"""The bytes of a file, plain or compressed. They are read once and in order, so a pipe works too."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from bandcast.errors import BandcastError, warn
from bandcast.files import natural_order
from bandcast.io import limits
from bandcast.io.selection import Selection

if TYPE_CHECKING:
    from bandcast.io.assembly.scratch import Scratch

BLOCK_BYTES = 2**21
_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}


class Source:
    """One stream of bytes. `path` is set if they lie on disk as they are.

    `packed` is the file that they are unpacked from, whose position shows how much they expand.
    `sources(origin)` gives them again.
    """

    def __init__(
        self,
        name: str,
        stream: Any,
        stored_bytes: int,
        path: Path | None = None,
        packed: Any = None,
        origin: Path | None = None,
    ) -> None:
        self.name, self.stored_bytes, self.path, self.origin = name, stored_bytes, path, origin
        self.month_first: bool | None = None  # kept here by `day_order.times`
        self.cut_short = False
        self.selection = Selection()  # levels outside it need not be kept
        self.opening: list[str] | None = None  # kept here by `text.opening`, which each format calls
        self._chunks = self._read(stream, packed)
        self._ahead = [next(self._chunks, b"")]

    @cached_property
    def scratch(self) -> "Scratch":
        """Where its levels wait. `read` gives all its sources the same."""
        from bandcast.io.assembly.scratch import Scratch  # it loads xarray

        return Scratch()

    def head(self) -> bytes:
        """The start, for telling the format: a block, or more if that holds no whole line."""
        while not any(end in self._ahead[-1] for end in b"\r\n") and (chunk := next(self._chunks, b"")):
            self._ahead.append(chunk)
            limits.check(self.name, "bytes in one line", sum(map(len, self._ahead)), limits.LINE_BYTES)
        return b"".join(self._ahead)

    def first_bytes(self, count: int) -> bytes:
        return self._ahead[0][:count]

    def starts_with(self, magic: bytes) -> bool:
        return self._ahead[0].startswith(magic)

    def chunks(self) -> Iterator[bytes]:
        return chain(self._ahead, self._chunks)

    def whole(self) -> bytes:
        """All of it, for formats that are not read in order. It can still be read afterwards."""
        self._ahead = [b"".join(self.chunks())]
        return self._ahead[0]

    def _read(self, stream: Any, packed: Any) -> Iterator[bytes]:
        total, ended = 0, False
        while not ended:
            pieces, size = [], 0
            with reading(self.name):
                try:
                    # read1 hands over all that precedes a truncation; read would discard it.
                    while size < BLOCK_BYTES and (piece := stream.read1(BLOCK_BYTES - size)):
                        pieces.append(piece)
                        size += len(piece)
                except EOFError:
                    if not total + size:
                        raise
                    self.cut_short = True
                    warn(f"{self.name}: the compressed file is cut short; read what comes before the cut.")
            total, ended = total + size, size < BLOCK_BYTES
            limits.check(self.name, "bytes", total, limits.TEXT_BYTES)
            if packed:
                limits.check_expansion(self.name, total, packed.tell(), limits.EXPANSION_FROM_BYTES)
            if size:
                yield b"".join(pieces)


def sources(path: Path) -> Generator[Source]:
    """The file's content, or that of each file in a zip archive."""
    if path.is_dir():
        raise BandcastError(f"{path}: this is a folder; name a file in it.")
    with reading(str(path)), path.open("rb") as file:
        magic, size = file.peek(8), path.stat().st_size
        if magic.startswith(b"PK\x03\x04"):
            yield from _members(path, zipfile.ZipFile(file))
            return
        opener = next((opener for start, opener in _OPENERS.items() if magic.startswith(start)), None)
        with (opener or nullcontext)(file) as stream:
            plain, packed = path.is_file() and not opener, path.is_file() and opener
            yield Source(str(path), stream, size, path if plain else None, file if packed else None, path)


def _members(path: Path, archive: zipfile.ZipFile) -> Iterator[Source]:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    members.sort(key=lambda member: natural_order(member.filename))
    unpacked_bytes = sum(member.file_size for member in members)
    limits.check(str(path), "bytes", unpacked_bytes, limits.TEXT_BYTES)
    limits.check_expansion(str(path), unpacked_bytes, path.stat().st_size, limits.EXPANSION_FROM_BYTES)
    for member in members:
        if member.flag_bits & 1:
            raise BandcastError(f"{path}: the archive is encrypted; unpack it first.")
        with archive.open(member) as stream:
            yield Source(f"{path} ({member.filename})", stream, member.compress_size, origin=path)


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except BandcastError:
        raise
    except (
        OSError,
        EOFError,
        ValueError,
        NotImplementedError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
    ) as error:
        cause = getattr(error, "strerror", None) or f"the compressed data is damaged: {error}"
        raise BandcastError(f"{name}: cannot read it ({cause}).") from error

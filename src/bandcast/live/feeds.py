"""Where the text of sweeps comes from: a growing file or a pipe. Each feed runs in a thread of its own."""

import os
from collections.abc import Generator, Iterator
from itertools import takewhile
from pathlib import Path
from threading import Event
from typing import BinaryIO, NamedTuple, Protocol

from bandcast.errors import BandcastError
from bandcast.io.source import reading
from bandcast.live import lines

_POLL_S = 0.01
_CHUNK_BYTES = 2**20
_BACKLOG_BYTES = 48 * 2**20
_MARK_BYTES = 4096


class Break(NamedTuple):
    """The text does not go on from where it was."""

    message: str
    lost: bool = False  # whether the source is away until more text comes


class Backlog(bytes):
    """Text from before the watch began. It is learnt from, and raises no events."""


class Feed(Protocol):
    name: str

    def chunks(self, stop: Event) -> Iterator[bytes | Break]: ...


class GrowingFile:
    """Like `tail -F`, from the latest stretch of what the file holds."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        if path.is_dir():
            raise BandcastError(f"{path}: this is a folder; name the log in it.")
        with reading(self.name):
            path.stat()

    def chunks(self, stop: Event) -> Iterator[bytes | Break]:
        with reading(self.name):
            file: BinaryIO | None = self._path.open("rb", buffering=0)
            first = True
            while file:
                with file:
                    if first:
                        yield _backlog(file)
                    first, file = False, (yield from self._follow(file, stop))

    def _follow(self, file: BinaryIO, stop: Event) -> Generator[bytes | Break, None, BinaryIO | None]:
        """Returns the file that took this one's name, open where its news begin."""
        gone, mark = False, _mark(file)
        while not stop.is_set():
            if _mark(file) != mark:
                yield Break("The log was truncated or rewritten; reading it from its start.")
                file.seek(0)
                mark = b""
            if chunk := file.read(_CHUNK_BYTES):
                mark = (mark + chunk[-_MARK_BYTES:])[-_MARK_BYTES:]
                yield chunk
                continue
            try:
                named = self._path.stat()
                # A writer keeps to the renamed file until it is told otherwise, so an empty one can wait.
                if named.st_size and not os.path.samestat(named, os.fstat(file.fileno())):
                    successor = self._path.open("rb", buffering=0)
                    yield file.read()
                    successor.seek(file.tell())
                    if _mark(successor) != _mark(file):  # or else it is a longer copy, as rsync makes
                        yield Break("The log was rotated; following the new file.")
                        successor.seek(0)
                    return successor
                gone = False
            except OSError:
                if not gone:
                    yield Break("The log was moved or removed; waiting for it to come back.", lost=True)
                gone = True
            stop.wait(_POLL_S)
        return None


def _mark(file: BinaryIO) -> bytes:
    """The bytes before the reading position, as they are on disk now."""
    position = file.tell()
    file.seek(max(position - _MARK_BYTES, 0))
    return file.read(min(position, _MARK_BYTES))


def _backlog(file: BinaryIO) -> Backlog:
    if (size := os.fstat(file.fileno()).st_size) <= _BACKLOG_BYTES:
        return Backlog(file.read(size))
    opening = file.read(_BACKLOG_BYTES // 8).splitlines(keepends=True)[: lines.OPENING_LINES]
    header = b"".join(takewhile(lambda line: not lines.is_row(line), opening))
    file.seek(size - _BACKLOG_BYTES)
    return Backlog(header + file.read(_BACKLOG_BYTES).partition(b"\n")[2])


class Pipe:
    """An open binary stream, or a named pipe, until its writer closes it."""

    def __init__(self, stream: BinaryIO | Path, name: str) -> None:
        self.name, self._stream = name, stream

    def chunks(self, stop: Event) -> Iterator[bytes | Break]:
        with reading(self.name):
            if isinstance(self._stream, Path):
                with self._stream.open("rb", buffering=0) as stream:
                    yield from _until_closed(stream, stop)
            else:
                yield from _until_closed(self._stream, stop)


def _until_closed(stream: BinaryIO, stop: Event) -> Iterator[bytes]:
    read = getattr(stream, "read1", stream.read)  # `read` would wait for a whole chunk
    while not stop.is_set() and (chunk := read(_CHUNK_BYTES)):
        yield chunk

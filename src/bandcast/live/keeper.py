"""What was heard, added to a file as it comes."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from bandcast import files
from bandcast.errors import BandcastError, warn
from bandcast.live import lines
from bandcast.live.lines import Sweeps

_SYNC_S = 1.0
_LOOK_BYTES = 8 * 2**20


class Keeper:
    """Rows are written unbuffered as they come, so a kill cannot take more than the one under way."""

    def __init__(self, path: files.PathLike, inputs: Iterable[files.PathLike]) -> None:
        self.path = Path(path)
        files.check_output(path, inputs)
        if self.path.suffix.lower() not in (".csv", ".txt", ".log", ""):
            raise BandcastError(f"{path}: sweeps are kept as text; name a .csv file, and convert it later.")
        self._header, self._last_line = b"", b""
        self._of_hops: bool | None = None  # the format of what the file held before
        self._synced_s, self._failing = time.monotonic(), False
        try:
            with self.path.open("a+b") as file:
                if size := file.tell():
                    file.seek(0)
                    opening = file.read(_LOOK_BYTES).splitlines()[: lines.OPENING_LINES]
                    file.seek(max(size - _LOOK_BYTES, 0))
                    self._resume(opening, file.read())
        except OSError as error:
            raise BandcastError(f"{path}: cannot write it ({error.strerror or error}).") from error

    def _resume(self, opening: list[bytes], tail: bytes) -> None:
        """A watch that starts again adds to what it kept before, and to nothing else."""
        assembler = lines.Assembler(str(self.path))
        assembler.add(b"\n".join(opening[:20]) + b"\n")
        if not assembler.started:
            raise BandcastError(f"{self.path}: it exists and is not a sweep log; name another file.")
        self._of_hops = any(map(lines.is_hop, opening))
        self._last_line = b"".join(tail[: tail.rfind(b"\n") + 1].splitlines(keepends=True)[-1:])

    def add(self, parts: list[Sweeps]) -> None:
        if parts and self._last_line:
            parts, self._last_line = _after(self._last_line, parts), b""
        for part in parts:
            if self._of_hops == bool(part.header):
                raise BandcastError(f"{self.path}: it holds a log of another format; name another file.")
            if part.rows:
                self._write(part.header, part.rows)

    def _write(self, header: bytes, text: bytes) -> None:
        try:
            with self.path.open("a+b", buffering=0) as file:  # anew each time, so that it can be rotated
                if header != self._header or not file.tell():
                    text = header + text
                if file.tell():
                    file.seek(-1, os.SEEK_END)
                    text = text if file.read(1) == b"\n" else b"\n" + text
                while text:
                    text = text[file.write(text) :]
                if time.monotonic() - self._synced_s > _SYNC_S:
                    os.fsync(file.fileno())
                    self._synced_s = time.monotonic()
            self._header, self._failing = header, False
        except OSError as error:  # a full disk is no reason to stop watching
            if not self._failing:
                warn(f"{self.path}: cannot write it ({error.strerror}); sweeps are not kept until that ends.")
            self._failing = True


def _after(line: bytes, parts: list[Sweeps]) -> list[Sweeps]:
    """The backlog of a followed file may have been kept already, up to this line."""
    for at, part in enumerate(parts):
        _, found, rest = part.rows.partition(line)
        if found:
            return [part._replace(rows=rest), *parts[at + 1 :]]
    return parts

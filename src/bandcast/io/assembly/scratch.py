"""Levels that wait on disk, because there are too many for memory."""

import mmap
import tempfile
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from bandcast import tiles
from bandcast.errors import BandcastError


class Scratch:
    """Its file has no name, so nothing is left behind however the process ends.

    In a `shared` folder it has one, and takes all levels at once, so that other machines can read them.
    """

    def __init__(self, shared: Path | None = None) -> None:
        self.shared, self._room = shared, 0 if shared else tiles.MEMORY_CELLS
        self._file: IO[bytes] | None = None

    def kept(self, power_db: Any) -> Any:
        """The levels themselves while there is room in memory, and then a stand-in that indexes alike."""
        if not isinstance(power_db, np.ndarray):
            return power_db
        self._room -= power_db.size
        if self._room >= 0 or not power_db.size:
            return power_db
        try:
            file = self._file = self._file or self._opened()
            offset = file.tell()
            file.write(np.ascontiguousarray(power_db, np.float32).data)
            file.flush()
        except OSError as error:
            raise BandcastError(
                f"{self.shared or tempfile.gettempdir()}: a log this large needs scratch space there "
                f"({error.strerror}); TMPDIR chooses another folder."
            ) from error
        return _Spilled(file.name if self.shared else self, offset, power_db.shape)

    def _opened(self) -> IO[bytes]:
        file: IO[bytes]
        if self.shared:
            file = tempfile.NamedTemporaryFile(dir=self.shared, delete=False)  # noqa: SIM115
        else:
            file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


@dataclass(frozen=True)
class _Spilled:
    home: Scratch | str
    offset: int
    shape: tuple[int, ...]

    def __getitem__(self, key: Any) -> np.ndarray:
        if isinstance(self.home, Scratch):
            return self._from(self.home._file)[key]
        with Path(self.home).open("rb") as file:
            return self._from(file)[key]

    def _from(self, file: Any) -> np.ndarray:
        """Mapped for this one use: pages that stayed mapped would count as memory."""
        skipped, size = self.offset % mmap.ALLOCATIONGRANULARITY, 4 * self.shape[0] * self.shape[1]
        mapped = mmap.mmap(
            file.fileno(), skipped + size, access=mmap.ACCESS_READ, offset=self.offset - skipped
        )
        return np.ndarray(self.shape, np.float32, mapped, skipped)

    def __reduce__(self) -> Any:
        if isinstance(self.home, Scratch):  # no other process can open it
            return np.array, (self[:, :],)
        return _Spilled, (self.home, self.offset, self.shape)

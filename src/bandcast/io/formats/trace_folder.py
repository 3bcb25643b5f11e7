"""A folder often holds thousands of traces that differ only in their levels. Those are read as one log."""

from pathlib import Path

import numpy as np
import xarray as xr

from bandcast import spectrum, tiles
from bandcast.io.assembly import merge, undated
from bandcast.io.formats import trace

_SPACED = bytes.maketrans(b",;", b"  ")
_MOST_BYTES = 2**22


class Run:
    """A trace that was read in full, and the following files that have the same text around their levels."""

    def __init__(self, first: xr.DataArray, path: Path) -> None:
        self._first, self._names, self._rows = first, [str(path)], []  # type: ignore[var-annotated]
        self._n_bins, content = first.shape[1], _content(path)
        self._top = b"".join(content.splitlines(keepends=True)[: -self._n_bins])
        self._marks = _marks(content[len(self._top) :])
        self._freqs = content[len(self._top) :].translate(_SPACED).split()[::2]
        # Only if its own text gives just what the full reader found, is the short way the same.
        levels_db = self._levels(content)
        self._plain = levels_db is not None and np.array_equal(levels_db[None], first.variable.data)
        self._plain = self._plain and _rising(self._freqs)

    def takes(self, path: Path) -> bool:
        if not self._plain or len(self._names) * self._n_bins > tiles.TILE_CELLS:
            return False
        if (levels_db := self._levels(_content(path))) is None:
            return False
        self._names.append(str(path))
        self._rows.append(levels_db)
        return True

    def log(self) -> xr.DataArray:
        if not self._rows:
            return self._first
        power_db = np.vstack([self._first.to_numpy(), *self._rows])
        attrs = self._first.attrs | {"source": merge.named(self._names)}
        log = spectrum.build(
            power_db, time=undated.nominal(len(power_db)), freq_hz=self._first["freq"], **attrs
        )
        return undated.noted(log, self._names, self._top.decode(errors="replace"))

    def _levels(self, content: bytes) -> np.ndarray | None:
        body = content[len(self._top) :]
        cells = body.translate(_SPACED).split()
        alike = content.startswith(self._top) and body.endswith(b"\n") and _marks(body) == self._marks
        if not alike or len(cells) != 2 * self._n_bins or cells[::2] != self._freqs:
            return None
        try:
            levels_db = np.fromiter(map(float, cells[1::2]), float, self._n_bins)
        except ValueError:
            return None
        return levels_db.astype(np.float32) if np.abs(levels_db).max() < -trace.BLANK_BELOW_DB else None


def _content(path: Path) -> bytes:
    """Nothing, if it is not a small file. The full reader will say what is wrong with it."""
    try:
        return path.read_bytes() if 0 < path.stat().st_size < _MOST_BYTES else b""
    except OSError:
        return b""


def _marks(body: bytes) -> list[int]:
    chars = np.frombuffer(body, np.uint8)
    return [int(np.count_nonzero(chars == mark)) for mark in b",;\n"]


def _rising(cells: list[bytes]) -> bool:
    try:
        return bool((np.diff(list(map(float, cells))) > 0).all())
    except ValueError:
        return False

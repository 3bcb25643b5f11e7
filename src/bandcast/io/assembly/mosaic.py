"""A spectrum laid out from patches of levels, which may lie in memory, in a scratch file or in a store."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bandcast import spectrum, tiles
from bandcast.errors import BandcastError
from bandcast.io import limits
from bandcast.io.assembly import axis

Places = range | np.ndarray


class Patch(NamedTuple):
    levels: Any  # anything that `[sweeps, bins]` indexes along each axis, or an array
    rows: Places  # where its sweeps go, rising
    columns: Places  # where its bins go, rising
    sweeps: np.ndarray | None = None  # which sweeps those are, unless they are all of them in order


def places(index: np.ndarray) -> Places:
    """Rising indices as a range if they leave none out, which costs nothing to keep or to send."""
    unbroken = tiles.run(index)
    return range(unbroken.start, unbroken.stop) if isinstance(unbroken, slice) else index


def columns(grids: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """One frequency axis for all the grids, and where the bins of each lie on it."""
    if all(grid is grids[0] or np.array_equal(grid, grids[0]) for grid in grids):
        return grids[0], [np.arange(grids[0].size)] * len(grids)
    distinct = {grid.tobytes(): grid for grid in grids}
    freq_hz = np.concatenate(list(distinct.values()))
    chosen, column = axis.union(freq_hz, np.concatenate(list(map(spectrum.bin_width_hz, distinct.values()))))
    ends = np.cumsum([grid.size for grid in distinct.values()])[:-1]
    placed = dict(zip(distinct, np.split(column, ends), strict=True))
    return freq_hz[chosen], [placed[grid.tobytes()] for grid in grids]


@dataclass
class Mosaic:
    """Fetches levels for `tiles.deferred`. Where patches overlap they agree, or one is unobserved."""

    name: str
    patches: list[Patch]

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        limits.check_loaded(self.name, rows.size, columns.size)
        power_db = np.full((rows.size, columns.size), np.nan, np.float32)
        painted, first, last = np.zeros(rows.size, bool), int(rows[0]), int(rows[-1])
        for patch in self.patches:
            if patch.rows[0] > last or patch.rows[-1] < first:
                continue
            (row, sweeps), (column, bins) = _common(rows, patch.rows), _common(columns, patch.columns)
            if row.size and column.size:
                levels = _taken(patch.levels, sweeps if patch.sweeps is None else patch.sweeps[sweeps], bins)
                key = tiles.outer(tiles.run(row), tiles.run(column))
                power_db[key] = np.fmax(power_db[key], levels) if painted[row].any() else levels
                painted[row] = True
        return power_db


def _common(wanted: np.ndarray, held: Places) -> tuple[np.ndarray, np.ndarray]:
    """The places in `wanted` and in `held` of what both have."""
    first, stop = wanted.searchsorted((held[0], held[-1] + 1))
    near = wanted[first:stop]
    if isinstance(held, range):
        return np.arange(first, stop), near - held.start
    found = np.flatnonzero(held[place := held.searchsorted(near)] == near)
    return first + found, place[found]


def _taken(levels: Any, sweeps: np.ndarray, bins: np.ndarray) -> np.ndarray:
    rows, columns = tiles.run(sweeps) if (sweeps[1:] > sweeps[:-1]).all() else sweeps, tiles.run(bins)
    if isinstance(levels, xr.Variable):
        return levels[rows, columns].to_numpy()
    return levels[tiles.outer(rows, columns)]


@dataclass
class Stored:
    """Fetches from a NetCDF or Zarr variable in boxes, since both are slow at scattered cells."""

    name: str
    variable: xr.Variable

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        limits.check_loaded(self.name, rows.size, columns.size)
        power_db = np.empty((rows.size, columns.size), np.float32)
        width = min(int(columns[-1] - columns[0]) + 1, tiles.STRIP_BINS)
        for row, sweeps in _boxes(rows, tiles.stretch_sweeps(width)):
            for column, bins in _boxes(columns, tiles.STRIP_BINS):
                try:
                    box = self.variable[sweeps[0] : sweeps[-1] + 1, bins[0] : bins[-1] + 1].to_numpy()
                except Exception as error:  # HDF5 and the codecs report damage with almost any exception
                    raise BandcastError(f"{self.name}: its levels are damaged or cut short.") from error
                power_db[row, column] = _taken(box, sweeps - sweeps[0], bins - bins[0])
        return power_db


def _boxes(index: np.ndarray, size: int) -> list[tuple[slice, np.ndarray]]:
    edges = np.r_[0, np.flatnonzero(np.diff(index // size)) + 1, index.size]
    return [(slice(first, stop), index[first:stop]) for first, stop in pairwise(edges)]

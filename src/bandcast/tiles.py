"""Spectra too large for memory: levels that are fetched when asked for, and the tiles to ask for them in.

A spectrum that fits in memory is one tile, so the same code serves both.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise, product
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from bandcast import cluster, progress

MEMORY_CELLS = 25_000_000  # the report on so many, held whole, takes about 1 GB
TILE_CELLS = 2**22
STRIP_BINS = 2**15
SHARED = "bandcast_shared"  # in a spectrum's `encoding`: other machines can fetch its levels too

Fetch = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from rising sweeps and rising bins to their levels


class _Fetched(xr.backends.BackendArray):
    def __init__(self, fetch: Fetch, shape: tuple[int, ...]) -> None:
        self.fetch, self.shape, self.dtype = fetch, shape, np.dtype(np.float32)

    def __getitem__(self, key: Any) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._get)

    def _get(self, key: tuple) -> np.ndarray:
        sweeps, bins = (
            np.arange(*part.indices(size)) if isinstance(part, slice) else np.atleast_1d(part % size)
            for part, size in zip(key, self.shape, strict=True)
        )
        if sweeps.size and bins.size:
            (sweeps, row), (bins, column) = _rising(sweeps), _rising(bins)
            values = self.fetch(sweeps, bins)[row][:, column]
        else:
            values = np.empty((sweeps.size, bins.size), np.float32)
        return values[tuple(0 if isinstance(part, int | np.integer) else slice(None) for part in key)]

    def __deepcopy__(self, _: dict) -> "_Fetched":
        return self


def _rising(index: np.ndarray) -> tuple[np.ndarray, Any]:
    return (index, slice(None)) if (index[1:] > index[:-1]).all() else np.unique(index, return_inverse=True)


def deferred(fetch: Fetch, shape: tuple[int, ...]) -> Any:
    """Data for a `DataArray`. Indexing it costs nothing, and `to_numpy` fetches what is left and keeps it."""
    lazy: Any = indexing.LazilyIndexedArray(_Fetched(fetch, shape))
    return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy))


def is_large(log: xr.DataArray) -> bool:
    """Whether it must be walked tile by tile."""
    return log.size > MEMORY_CELLS


def is_deferred(log: xr.DataArray) -> bool:
    """Whether its levels have yet to be fetched."""
    return not log.variable._in_memory


def loaded(log: xr.DataArray) -> xr.DataArray:
    """`log` itself, whose levels are now in memory if they fit there."""
    if is_deferred(log) and not is_large(log):
        log.variable.data = xr.Variable(log.dims, log.values, fastpath=True)  # `load` would import Dask
    return log


def derived(log: xr.DataArray, fetch: Fetch) -> xr.DataArray:
    """Like `log`, with the levels that `fetch` gives. They are worked out at once if they fit in memory."""
    made = xr.DataArray(deferred(fetch, log.shape), log.coords, log.dims, log.name, log.attrs)
    made.encoding[SHARED] = log.encoding.get(SHARED, False)
    return loaded(made)


def run(index: np.ndarray) -> Any:
    """Rising indices as a slice if they leave none out, which is far quicker to index with."""
    unbroken = index.size and index[-1] - index[0] == index.size - 1
    return slice(int(index[0]), int(index[-1]) + 1) if unbroken else index


def outer(rows: Any, columns: Any) -> tuple[Any, Any]:
    """A key for numpy that takes every one of the columns in every one of the rows."""
    return (
        (rows, columns) if isinstance(rows, slice) or isinstance(columns, slice) else (rows[:, None], columns)
    )


def cut(size: int, step: int) -> list[slice]:
    """Steps up to `size`. A short rest goes to the last, since a sliver is too little to judge."""
    edges = [*range(0, max(size - step // 4, 1), step), size]
    return [slice(*ends) for ends in pairwise(edges)]


def strips(log: xr.DataArray) -> list[slice]:
    """Runs of bins that are a tile wide."""
    return cut(log.shape[1], STRIP_BINS if is_large(log) else log.shape[1])


def stretch_sweeps(n_bins: int) -> int:
    """How many sweeps make about a tile. It is a power of two, and so fits the chunks of a store."""
    return 1 << max(TILE_CELLS // max(n_bins, 16), 1).bit_length() - 1


def stretches(n_sweeps: int, n_bins: int) -> list[slice]:
    """Runs of sweeps that are about a tile large."""
    return cut(n_sweeps, stretch_sweeps(n_bins))


def grid(log: xr.DataArray) -> list[tuple[slice, slice]]:
    """The sweeps and the bins of each tile, stretch by stretch."""
    if not is_large(log):
        return [(slice(0, log.shape[0]), slice(0, log.shape[1]))]
    return list(product(stretches(len(log), min(log.shape[1], STRIP_BINS)), strips(log)))


def levels(log: xr.DataArray, sweeps: Any = slice(None), bins: Any = slice(None)) -> np.ndarray:
    """Some of the levels, without infinities. Do not write to them."""
    return without_infinities(loaded(log).variable[sweeps, bins].values)


def without_infinities(values: np.ndarray) -> np.ndarray:
    """They are the logarithm of zero power, and count as unobserved."""
    infinite = np.isinf(values)
    return np.where(infinite, np.float32(np.nan), values) if infinite.any() else values


def each(
    log: xr.DataArray, doing: str = "Going through the log"
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """The sweeps, the bins and the levels of each tile."""
    keys = grid(log)
    if len(keys) == 1:
        yield *keys[0], levels(log)
        return
    with progress.task(doing, len(keys)) as advance:
        for sweeps, bins in keys:
            yield sweeps, bins, levels(log, sweeps, bins)
            advance()


def sampled(log: xr.DataArray, most_cells: int) -> np.ndarray:
    """The levels of evenly spaced sweeps; of all, if the log fits in memory."""
    return levels(log, slice(None, None, -(-log.size // most_cells) if is_large(log) else 1))


def portable(part: xr.DataArray) -> xr.DataArray:
    """A part of a log to hand to a worker: with its levels, unless the worker can fetch them itself."""
    return part.compute() if cluster.in_use() and not part.encoding.get(SHARED) else part

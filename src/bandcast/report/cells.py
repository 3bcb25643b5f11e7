"""Where the cells of an axis truly lie, and how to merge them without losing a peak or a gap."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import xarray as xr
from scipy import ndimage

from bandcast import tiles

# Stamps cut to whole seconds make some steps twice the usual one; those are no gap.
_GAP_STEPS = 2.5
_MOST_STRETCHES = 6


@dataclass(frozen=True)
class Cells:
    """Cell i spans `low[i]` to `high[i]` and holds source indices from `first[i]` to the next cell's."""

    low: np.ndarray
    high: np.ndarray
    first: np.ndarray
    merged: int = 1

    def __len__(self) -> int:
        return len(self.first)

    @property
    def gaps(self) -> np.ndarray:
        """The empty space after each cell but the last."""
        return self.low[1:] - self.high[:-1]

    def merge(self, most: int) -> "Cells":
        """At most `most` cells, each a run of these. Runs end at gaps, the widest first if there are many."""
        if len(self) <= most:
            return self
        gaps = self.gaps
        after_gap = np.flatnonzero(gaps > 0)
        after_gap = after_gap[np.argsort(-gaps[after_gap], kind="stable")[: most // 2]] + 1
        run = -(-len(self) // (most - len(after_gap)))
        starts = np.union1d(np.arange(0, len(self), run), after_gap)
        return Cells(self.low[starts], self.high[np.r_[starts[1:], len(self)] - 1], self.first[starts], run)

    def pool(self, values: np.ndarray, axis: int = 0, combine: np.ufunc = np.fmax) -> np.ndarray:
        """Each cell's greatest value, or NaN if it has none."""
        if len(self) == values.shape[axis]:
            return values
        return combine.reduceat(values, self.first, axis=axis)

    def stretches(self) -> list[slice]:
        """The cells, cut at gaps so wide that what lies on both sides would shrink to slivers."""
        gaps = self.gaps
        widest = np.argsort(-gaps)[: _MOST_STRETCHES - 1]
        rest = self.high[-1] - self.low[0] - np.cumsum(gaps[widest])
        cuts = np.flatnonzero(gaps[widest] > 2 * rest).max(initial=-1) + 1
        edges = [0, *np.sort(widest[:cuts]) + 1, len(self)]
        return [slice(start, stop) for start, stop in pairwise(edges)]


def pooled(log: xr.DataArray, rows: Cells, columns: Cells) -> np.ndarray:
    """The greatest level in each cell, however large the log is."""
    peak_db = np.full((len(rows), len(columns)), np.nan, np.float32)
    for sweeps, bins, tile in tiles.each(log, "Drawing the log"):
        reached = []
        for axis, (cells, own) in enumerate([(rows, sweeps), (columns, bins)]):
            first, stop = (
                max(cells.first.searchsorted(own.start, "right") - 1, 0),
                cells.first.searchsorted(own.stop),
            )
            starts = (cells.first[first:stop] - own.start).clip(0)
            reached.append(slice(first, stop))
            tile = _peaks(tile, starts, axis)
        peak_db[*reached] = np.fmax(peak_db[*reached], tile)
    return peak_db


def _peaks(tile: np.ndarray, starts: np.ndarray, axis: int) -> np.ndarray:
    if len(starts) in (0, tile.shape[axis]):
        return tile if len(starts) else tile.take(starts, axis)
    if axis == 0 and tile.size > 1000 * len(starts):  # `reduceat` is slow across rows
        return np.array([np.fmax.reduce(part) for part in np.split(tile, starts)[1:]])
    return np.fmax.reduceat(tile, starts, axis=axis)


def around(position: np.ndarray, seen: np.ndarray, *, lead: float, lone: float) -> Cells:
    """A cell for each position that was seen. Neighbours touch unless something is missing between them.

    `lead` is the share of a cell that lies before its position: 0 for a sweep, 0.5 for a bin.
    `lone` is the size of the cell if there is only one.
    """
    spacing = np.diff(position)
    if not spacing.size:
        return Cells(position - lead * lone, position + (1 - lead) * lone, np.zeros(1, int))
    usual = np.quantile(spacing, 0.5, method="lower")
    usual = ndimage.median_filter(spacing, 7, mode="constant", cval=usual)
    touch = spacing <= _GAP_STEPS * usual
    step = np.where(touch, spacing, usual)
    before, after = np.insert(step, 0, step[0]), np.append(step, step[-1])
    least = np.minimum(before, after)  # the size of a cell on its side that faces a gap
    low = position - lead * np.where(np.insert(touch, 0, True), before, least)
    high = position + (1 - lead) * np.where(np.append(touch, True), after, least)
    high[:-1][touch] = low[1:][touch]  # exactly, whatever the rounding
    return Cells(low[seen], high[seen], np.flatnonzero(seen))

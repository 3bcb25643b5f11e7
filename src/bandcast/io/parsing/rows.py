"""The rows of a file as arrays: each has a time stamp, a fixed number of leading values, and levels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from bandcast.errors import BandcastError, warn
from bandcast.io import limits

_ROW_CELLS = 24  # what is known of a row takes as much memory as so many levels


@dataclass
class Rows:
    stamps: np.ndarray  # as text, or ns in a binary file; one for each run of rows that share it
    heads: np.ndarray  # (head_fields, row) float64
    table: np.ndarray  # (4, row): line, stamp, count and filled
    levels: np.ndarray  # float32, row after row
    n_lines: int
    remarks: list[tuple[int, str]] = field(default_factory=list)  # lines without a stamp, such as headers
    unreadable: list[tuple[int, str]] = field(default_factory=list)  # levels that are text, by line
    last: bool = True  # whether the file ends with these

    @property
    def line(self) -> np.ndarray:
        """Each row's line in the file, from 0."""
        return self.table[0]

    @property
    def stamp(self) -> np.ndarray:
        """Each row's index into `stamps`."""
        return self.table[1]

    @property
    def count(self) -> np.ndarray:
        """How many levels each row has."""
        return self.table[2]

    @property
    def filled(self) -> np.ndarray:
        """The count without empty fields at the end, with which spreadsheets pad short rows."""
        return self.table[3]

    def offsets(self) -> np.ndarray:
        """Where each row starts in `levels`."""
        offsets = np.cumsum(self.count, dtype=np.int32)  # the limit on cells keeps them in range
        offsets -= self.count
        return offsets

    def only(self, which: np.ndarray) -> "Rows":
        """A copy of some of the rows."""
        table, count = self.table[:, which], self.count[which]
        used, table[1] = np.unique(table[1], return_inverse=True)
        index = np.repeat(self.offsets()[which] - (np.cumsum(count) - count), count) + np.arange(count.sum())
        return Rows(self.stamps[used], self.heads[:, which], table, self.levels[index], 0)


def of_hops(
    ns: np.ndarray | int, low_hz: np.ndarray, high_hz: np.ndarray, levels: np.ndarray, samples: int = 0
) -> Rows:
    """Records of a binary file as the rows of a sweep log. `levels` is (record, bin)."""
    n_rows, n_bins = levels.shape
    heads, table = np.empty((4, n_rows)), np.full((4, n_rows), n_bins, np.int32)
    heads[0], heads[1], heads[3] = low_hz, high_hz, samples
    heads[2] = (heads[1] - heads[0]) / n_bins
    table[0], table[1] = np.arange(n_rows), np.arange(n_rows) if np.ndim(ns) else 0
    return Rows(np.atleast_1d(np.asarray(ns, np.int64)), heads, table, levels.ravel(), n_rows)


def batches(name: str, blocks: Iterable[Rows | None]) -> Iterator[Rows]:
    """The blocks of one file, joined as far as memory allows. None stands for a cut-off last line."""
    from bandcast import tiles  # it loads xarray, which the readers of tables do without

    parts: list[Rows] = []
    n_lines, sizes, most = 0, [], tiles.MEMORY_CELLS
    for part in blocks:
        if part is None:
            warn(f"{name}: skipped line {n_lines + 1}, the last, which is cut off.")
            continue
        limits.check(name, "lines", n_lines + part.n_lines, limits.LINES)
        part.table[0] += n_lines
        part.remarks = [(line + n_lines, remark) for line, remark in part.remarks]
        part.unreadable = [(line + n_lines, cell) for line, cell in part.unreadable]
        n_lines += part.n_lines
        parts.append(part)
        sizes.append(part.levels.size + _ROW_CELLS * part.n_lines)
        # Half stays behind, so that the last batch is never too small to tell sound rows from damaged ones.
        if sum(sizes) > most and (half := len(parts) // 2):
            batch, parts, sizes = joined(parts[:half]), parts[half:], sizes[half:]
            batch.last, most = False, tiles.MEMORY_CELLS // 2
            yield batch
    if not parts:
        raise BandcastError(f"{name}: it holds no whole row of levels.")
    batch, parts = joined(parts), []
    yield batch


def joined(parts: list[Rows]) -> Rows:
    stamps, heads, table, levels = (
        np.concatenate([getattr(part, array) for part in parts], axis=-1)
        for array in ("stamps", "heads", "table", "levels")
    )
    n_stamps = np.array([part.stamps.size for part in parts], np.int32)
    table[1] += np.repeat(np.cumsum(n_stamps, dtype=np.int32) - n_stamps, [part.line.size for part in parts])
    remarks = [remark for part in parts for remark in part.remarks]
    unreadable = [cell for part in parts for cell in part.unreadable]
    return Rows(
        stamps, heads, table, levels, sum(part.n_lines for part in parts), remarks, unreadable, parts[-1].last
    )


def copy_runs(
    target: np.ndarray, target_starts: np.ndarray, values: np.ndarray, starts: np.ndarray, length: int
) -> None:
    """Copy `length` consecutive float32 values from each start to each target start, both flat."""

    def runs(array: np.ndarray) -> np.ndarray:
        # One opaque item a run makes each a single memcpy.
        return np.ndarray(array.size - length + 1, f"V{4 * length}", array, strides=(4,))

    batch = max(1, 2**17 // length)
    into, out_of = runs(target), runs(values)
    for at in range(0, starts.size, batch):
        into[target_starts[at : at + batch]] = out_of[starts[at : at + batch]]

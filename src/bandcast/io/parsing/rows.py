"""Lines of text as arrays: each line is a time stamp, a fixed number of leading values, and levels."""

import math
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bandcast import tiles
from bandcast.errors import BandcastError, warn
from bandcast.io import limits
from bandcast.io.parsing import text
from bandcast.io.source import Source

_STAMP_BYTES = 48
_ROW_CELLS = 24  # what is known of a row takes as much memory as so many levels
# Loading the compiled scanner takes as long as Python needs for this much text.
_COMPILED_FROM_BYTES = 20 * 2**20
_seen_bytes = 0


class Layout(NamedTuple):
    separator: str
    stamp_fields: int
    head_fields: int
    tidy: Callable[[bytes], bytes] = bytes  # rewrites a block of lines first, and keeps their number


@dataclass
class Rows:
    stamps: (
        np.ndarray
    )  # the time stamps (text, or ns in a binary file), once for each run of rows sharing one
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


def read(source: Source, layout: Layout) -> Iterator[Rows]:
    limits.check(source.name, "bytes", source.stored_bytes, limits.TEXT_BYTES)
    return batches(source.name, _parsed(source, layout))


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
    """The blocks of one file, joined as far as memory allows. Every format that can be long passes here."""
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
            batch, parts, sizes, most = (
                joined(parts[:half]),
                parts[half:],
                sizes[half:],
                tiles.MEMORY_CELLS // 2,
            )
            batch.last = False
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


def report_lines(name: str, n_good: int, faults: dict[str, np.ndarray], place: str = "line") -> None:
    """Warn of the lines skipped for each cause. Refuse a file that is mostly so."""
    for cause, lines in faults.items():
        if lines.size > n_good:
            raise BandcastError(f"{name}: {place} {lines.min() + 1}{_more(lines.size)} {cause}.")
    if not n_good:
        raise BandcastError(f"{name}: it holds no whole row of levels.")
    for cause, lines in faults.items():
        if lines.size:
            warn(f"{name}: skipped {place} {lines.min() + 1}{_more(lines.size)}, which {cause}.")


def report(
    name: str, rows: Rows, good: np.ndarray, faults: dict[str, np.ndarray], place: str = "line"
) -> None:
    """Like `report_lines`, and the same for the unreadable levels in the good rows."""
    report_lines(name, int(np.count_nonzero(good)), faults, place)
    if rows.unreadable:
        kept = np.isin([line for line, _ in rows.unreadable], rows.line[good])
        if n_cells := int(kept.sum()):
            line, cell = rows.unreadable[kept.argmax()]
            fault = f"{name}: {cell.strip()[:40]!r} on line {line + 1}{_more(n_cells)} is not a number"
            if n_cells > rows.filled[good].sum() / 2:
                raise BandcastError(f"{fault}.")
            warn(f"{fault}; it counts as unobserved.")


def _more(count: int) -> str:
    return f" (and {count - 1:,} more like it)" if count > 1 else ""


def _parsed(source: Source, layout: Layout) -> Iterator[Rows | None]:
    """Each block's rows in order, parsed on several cores. None stands for a cut-off last line."""
    global _seen_bytes
    workers = min(os.cpu_count() or 1, 8)
    earlier, cut = b"", False
    with ThreadPoolExecutor(workers) as pool:
        waiting: deque[Future[Rows]] = deque()
        for block in map(layout.tidy, text.blocks(source)):
            if not block.endswith((b"\n", b"\r")):
                *lines, last = map(text.decode, (earlier + block).splitlines()[-32:])
                first_level = layout.stamp_fields + layout.head_fields
                if cut := source.cut_short or text.ends_mid_number(
                    last, lines, layout.separator, first_level
                ):
                    block = block[: block.rfind(b"\r") + 1]
            _seen_bytes += len(block)
            large = max(_seen_bytes, source.stored_bytes) >= _COMPILED_FROM_BYTES
            waiting.append(pool.submit(_parse_compiled if large else _parse, block, layout))
            earlier = block
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
    if cut:
        yield None


def _parse_compiled(block: bytes, layout: Layout) -> Rows:
    from bandcast.io.parsing.scanner import scan

    if len(block) < 16 or not block.endswith(b"\n"):
        return _parse(block, layout)
    chars, separator = np.frombuffer(block, np.uint8), ord(layout.separator)
    n_lines = int(np.count_nonzero(chars == ord("\n")))
    stamps = np.zeros((n_lines + 1, _STAMP_BYTES), np.uint8)
    heads, table = np.empty((layout.head_fields, n_lines)), np.empty((4, n_lines), np.int32)
    levels = np.empty(np.count_nonzero(chars == separator), np.float32)
    words = np.ndarray(chars.size - 7, np.uint64, block, strides=(1,))
    n_rows, n_stamps, n_levels = scan(
        chars, words, separator, layout.stamp_fields, stamps, heads, table, levels
    )
    if n_rows < 0:
        return _parse(block, layout)
    used = stamps[:n_stamps].view(f"S{_STAMP_BYTES}")[:, 0]
    used = used.astype(f"S{np.strings.str_len(used).max()}")
    return Rows(used, heads, table, levels[:n_levels], n_lines)


class _Numbers(dict[str, float]):
    """Levels repeat, so each spelling is converted once. Infinity marks text."""

    def __missing__(self, spelling: str) -> float:
        value = text.number(spelling)
        self[spelling] = value = math.inf if value is None else value
        return value


def _parse(block: bytes, layout: Layout) -> Rows:
    separator, stamp_fields, head_fields, _ = layout
    first_level, lines, dated = stamp_fields + head_fields, block.splitlines(), re.compile(r"\d").search
    stamps: list[str] = []
    heads: list[str] = []
    cells: list[str] = []
    table, remarks = [], []
    for index, raw in enumerate(lines):
        if not raw:
            continue
        line = text.decode(raw)
        fields = text.split(line, separator)
        stamp = separator.join(fields[:stamp_fields])
        if not stamps or stamp != stamps[-1]:
            if not dated(stamp):
                if "".join(fields).strip():
                    remarks.append((index, line))
                continue
            stamps.append(stamp)
        fields += [""] * (first_level - len(fields))
        end = len(fields)
        while end > first_level and not fields[end - 1].strip():
            end -= 1
        heads += fields[stamp_fields:first_level]
        cells += fields[first_level:]
        table.append((index, len(stamps) - 1, len(fields) - first_level, end - first_level))
    convert = _Numbers().__getitem__
    rows = Rows(
        np.array([stamp.encode()[:_STAMP_BYTES] for stamp in stamps], bytes),
        np.fromiter(map(convert, heads), float, len(heads)).reshape(len(table), head_fields).T,
        np.array(table, np.int32).reshape(-1, 4).T,
        np.fromiter(map(convert, cells), np.float32, len(cells)),
        len(lines),
        remarks,
    )
    rows.heads[np.isinf(rows.heads)] = np.nan
    words = np.flatnonzero(np.isinf(rows.levels))
    rows.levels[words] = np.nan
    at_lines = rows.line[np.searchsorted(rows.offsets(), words, "right") - 1]
    rows.unreadable = [
        (line, cells[word]) for line, word in zip(at_lines.tolist(), words.tolist(), strict=True)
    ]
    return rows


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

"""Lines of text as `Rows`. NumPy takes plain lines, or in a large file the scanner, and Python the rest."""

import math
import operator
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from bandcast.io import limits
from bandcast.io.parsing import rows, text
from bandcast.io.parsing.rows import Rows
from bandcast.io.source import Source
from bandcast.parallel import side_by_side

MOST_THREADS = 8
_STAMP_BYTES = 48
_COMPILED_FROM_BYTES = 24 * 2**20  # NumPy parses so much in the time that the scanner takes to load
_seen_bytes = 0  # in this process, since many small files are worth the scanner too


class Layout(NamedTuple):
    separator: str
    stamp_fields: int
    head_fields: int
    tidy: Callable[[bytes], bytes] = bytes  # rewrites a block of lines first, and keeps their number


def read(source: Source, layout: Layout) -> Iterator[Rows]:
    """The rows in batches that fit in memory."""
    limits.check(source.name, "bytes", source.stored_bytes, limits.TEXT_BYTES)
    parsed = side_by_side(operator.call, _tasks(source, layout), MOST_THREADS)
    return rows.batches(source.name, (part for parts in parsed for part in parts))


def _tasks(source: Source, layout: Layout) -> Iterator[Callable[[], Iterable[Rows | None]]]:
    global _seen_bytes
    earlier, cut, first_level = b"", False, layout.stamp_fields + layout.head_fields
    from_bytes = _COMPILED_FROM_BYTES // (24 if "numba" in sys.modules else 1)  # numba is most of the wait
    for block in map(layout.tidy, text.blocks(source)):
        if not block.endswith((b"\n", b"\r")):
            *above, last = map(text.decode, (earlier + block).splitlines()[-32:])
            if cut := source.cut_short or text.ends_mid_number(last, above, layout.separator, first_level):
                block = block[: block.rfind(b"\r") + 1]
        _seen_bytes += len(block)
        large = max(_seen_bytes, source.stored_bytes) >= from_bytes
        yield partial(_parts, block, layout, compiled=large and block.endswith(b"\n"))
        earlier = block
    if cut:
        yield lambda: [None]


def _parts(block: bytes, layout: Layout, *, compiled: bool) -> list[Rows]:
    """Where the scanner stops, as at a header, Python takes a stretch: a longer one each time."""
    if not compiled:
        top = block.find(b"\n") + 1  # it may be a header
        rest = _load(block[top:], layout)
        return [_parse(block[:top], layout), rest] if rest else [_parse(block, layout)]
    parts, at, stretch_bytes = [], 0, 1
    while at < len(block):
        if len(block) - at >= 16:
            part, n_bytes = _scan(block, at, layout)
            parts.append(part)
            at += n_bytes
        if at < len(block):
            stop = block.find(b"\n", at + stretch_bytes - 1) + 1 or len(block)
            parts.append(_parse(block[at:stop], layout))
            at, stretch_bytes = stop, stretch_bytes * 3
    return parts


def _load(block: bytes, layout: Layout) -> Rows | None:
    """What `_parse` gives, if every line is a stamp and equally many plain numbers."""
    if not block.isascii() or b'"' in block or b"\0" in block:
        return None
    separator, lines = layout.separator.encode(), block.splitlines()
    rests = [line.split(separator, layout.stamp_fields)[layout.stamp_fields :] for line in lines]
    numbers = [rest[0] for rest in rests if rest and rest[0].strip()]
    if not numbers or len(numbers) < len(lines):
        return None
    shown = np.array([line[: -len(rest) - 1] for line, rest in zip(lines, numbers, strict=True)], object)
    new = np.r_[True, shown[1:] != shown[:-1]]
    if not all(map(re.compile(rb"\d").search, shown[new])):
        return None
    if separator != b"," and b"," in block:
        numbers = [rest.replace(b",", b".") for rest in numbers]
    try:
        values = np.loadtxt(numbers, delimiter=layout.separator, comments=None, ndmin=2)
    except ValueError:
        return None
    if (n_levels := values.shape[1] - layout.head_fields) < 0:
        return None
    values[~(np.abs(values) < 1e38)] = np.nan
    table = np.full((4, len(lines)), n_levels, np.int32)
    table[0], table[1] = np.arange(len(lines)), np.cumsum(new) - 1
    heads, levels = np.hsplit(values, [layout.head_fields])
    stamps = np.array([stamp[:_STAMP_BYTES] for stamp in shown[new]], bytes)
    return Rows(stamps, heads.T.copy(), table, levels.astype(np.float32).ravel(), len(lines))


def _scan(block: bytes, at: int, layout: Layout) -> tuple[Rows, int]:
    """The plain lines from byte `at` on, and their length."""
    from bandcast.io.parsing import scanner  # numba is slow to load

    chars, separator = np.frombuffer(block, np.uint8, offset=at), ord(layout.separator)
    words = np.ndarray(chars.size - 7, np.uint64, block, at, strides=(1,))
    most_rows, most_levels = scanner.count(chars, separator)
    stamps = np.zeros((most_rows + 1, _STAMP_BYTES), np.uint8)
    heads, table = np.empty((layout.head_fields, most_rows)), np.empty((4, most_rows), np.int32)
    levels = np.empty(most_levels, np.float32)
    n_bytes, n_lines, n_rows, n_stamps, n_levels = scanner.scan(
        chars, words, separator, layout.stamp_fields, stamps, heads, table, levels
    )
    used = stamps[:n_stamps].view(f"S{_STAMP_BYTES}")[:, 0]
    used = used.astype(f"S{np.strings.str_len(used).max(initial=1)}")
    found = heads[:, :n_rows], table[:, :n_rows], levels[:n_levels]
    if n_bytes < chars.size:  # or the unused rest would be kept too
        found = found[0].copy(), found[1].copy(), found[2].copy()
    return Rows(used, *found, n_lines), n_bytes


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
    found = Rows(
        np.array([stamp.encode()[:_STAMP_BYTES] for stamp in stamps], bytes),
        np.fromiter(map(convert, heads), float, len(heads)).reshape(len(table), head_fields).T,
        np.array(table, np.int32).reshape(-1, 4).T,
        np.fromiter(map(convert, cells), np.float32, len(cells)),
        len(lines),
        remarks,
    )
    found.heads[np.isinf(found.heads)] = np.nan
    words = np.flatnonzero(np.isinf(found.levels))
    found.levels[words] = np.nan
    at_lines = found.line[np.searchsorted(found.offsets(), words, "right") - 1]
    found.unreadable = [
        (line, cells[word]) for line, word in zip(at_lines.tolist(), words.tolist(), strict=True)
    ]
    return found

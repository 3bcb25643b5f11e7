"""The rows of a table in delimited text, as cells by column."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from bandcast.errors import BandcastError, warn
from bandcast.io.parsing import text
from bandcast.io.source import Source
from bandcast.io.tables.cells import Cells
from bandcast.io.tables.header import SPACES, Header

POLARS_FROM_BYTES = 2**19
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)?")

Batch = tuple[np.ndarray, Sequence[Cells]]  # the line of each row, from 1, and the cells by column


def batches(
    source: Source, header: Header, numeric: list[int], size_bytes: int | None, *, logged: bool
) -> Iterator[Batch]:
    """The rows in about so much text at a time, without empty rows, comments and repeated headers.

    The columns in `numeric` may come as numbers already.
    """
    above = header.first_line
    for blocks in _grouped(source, header.first_line, size_bytes):
        n_lines = sum(map(_n_line_feeds, blocks))
        if blocks and not blocks[-1].endswith(b"\n"):
            last = blocks.pop()
            if source.cut_short or (logged and _is_cut(last, b"".join(blocks[-2:]), header)):
                warn(f"{source.name}: skipped line {above + n_lines + 1}, the last, which is cut off.")
            else:
                blocks, n_lines = [*blocks, last + b"\n"], n_lines + 1
        large = blocks and sum(map(len, blocks)) >= POLARS_FROM_BYTES
        if large and numeric and (cells := _plain_cells(blocks, n_lines, header, numeric)):
            yield np.arange(above + 1, above + 1 + n_lines), cells
        else:
            body = _tidied(b"".join(blocks), header.separator)
            found = _many_cells(body, header, above) if large else _split_cells(body, header, above)
            line, cells = found or _any_cells(source.name, body, header, above)
            if line.size or above == header.first_line:
                yield line, cells
        above += n_lines


def _grouped(source: Source, n_skipped: int, size_bytes: int | None) -> Iterator[list[bytes]]:
    """Blocks of whole lines below the header. A last line without its end is a block of its own."""
    blocks: list[bytes] = []
    size = 0
    for block in text.blocks(source):
        at = 0
        while n_skipped and at < len(block):
            at, n_skipped = _LINE.match(block, at).end(), n_skipped - 1  # type: ignore[union-attr]
        block = block[at:] if b"\n" in block else block[at:].replace(b"\r", b"\n")
        if size_bytes is not None and size > size_bytes and block.endswith(b"\n"):
            yield blocks
            blocks, size = [], 0
        end = block.rfind(b"\n") + 1
        blocks += filter(None, [block[:end], block[end:].strip(b"\0")])
        size += len(block)
    yield blocks


def _is_cut(last: bytes, before: bytes, header: Header) -> bool:
    tail = _tidied(before[-(2**14) :] + last, header.separator)
    *earlier, line = map(text.decode, tail.split(b"\n")[-32:])
    width = len(header.headings)
    short = len(text.split(line, header.separator)) < width
    return short or text.ends_mid_number(line, earlier[1:], header.separator, width - 1)


def _tidied(body: bytes, separator: str) -> bytes:
    if b"\r" in body:
        body = body.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if separator == SPACES:
        body = re.sub(rb"(?m)^ +", b"", re.sub(rb"[ \t]+", b" ", body))
    return body.lstrip(b"\0")


def _n_line_feeds(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))  # faster than `bytes.count`


def _plain_cells(blocks: list[bytes], n_lines: int, header: Header, numeric: list[int]) -> Sequence[Cells]:
    """In one pass and without a copy, if every line is a row and every number is plain; or else nothing."""
    import polars as pl

    if any(b'"' in block or b"#" in block for block in blocks):
        return []
    schema = {str(at): pl.Float64 if at in numeric else pl.String for at in range(len(header.headings))}
    with suppress(pl.exceptions.PolarsError):
        frame = pl.scan_csv(
            blocks, separator=header.separator, has_header=False, schema=schema, quote_char=None
        ).collect()
        if frame.height == n_lines and not all(frame[:, place].has_nulls() for place in numeric):
            return frame.get_columns()
    return []


def _split_cells(body: bytes, header: Header, above: int) -> Batch | None:
    """What `_any_cells` gives, a column at a time; or None unless every line is a whole, unquoted row."""
    width, chars = len(header.headings), np.frombuffer(body, np.uint8)
    ends = np.flatnonzero((chars == ord(header.separator)) | (chars == ord("\n")))
    whole = np.array_equal(ends[width - 1 :: width], np.flatnonzero(chars == ord("\n")))
    content = body.decode("utf-8", "replace")
    if not (body and whole) or any(mark in content for mark in '"#\0\ufeff'):
        return None
    cells = content[:-1].replace("\n", header.separator).split(header.separator)
    columns = [list(map(str.strip, cells[place::width])) for place in range(width)]
    endless = np.diff(ends, prepend=0).max() >= csv.field_size_limit()
    if endless or "" in columns[0] or header.headings[0] in columns[0]:
        return None
    return np.arange(above + 1, above + 1 + len(columns[0])), columns


def _any_cells(name: str, body: bytes, header: Header, above: int) -> Batch:
    content, width = io.StringIO(body.decode("utf-8", "replace")), len(header.headings)
    reader = csv.reader(content, delimiter=header.separator, skipinitialspace=True)
    rows, lines, line = [], [], above + 1
    try:
        for row in reader:
            row = [cell.strip().strip("\ufeff\0") for cell in row]
            if any(row) and not row[0].startswith("# ") and row[:width] != header.headings:
                if any(row[width:]):
                    raise BandcastError(f"{name}: line {line} has more than {width} cells.")
                rows.append(row[:width] + [""] * (width - len(row)))
                lines.append(line)
            line = above + reader.line_num + 1
    except csv.Error:
        raise BandcastError(f"{name}: on line {line}, a cell or a quotation never ends.") from None
    return np.array(lines, int), [list(column) for column in zip(*rows, strict=True)]


def _many_cells(body: bytes, header: Header, above: int) -> Batch | None:
    """What `_any_cells` gives, from polars; or None if the text is too irregular for it."""
    import polars as pl

    separator = header.separator
    names = [str(place) for place in range(len(header.headings) + 1)]
    with suppress(pl.exceptions.PolarsError):
        start = (separator.join(names) + "\n").encode()
        frame = pl.read_csv(start + body, separator=separator, infer_schema=False, encoding="utf8-lossy")
        if frame.height != _n_line_feeds(body):
            return None
        frame = frame.select(pl.all().str.strip_chars(" \t\ufeff\0").replace("", None)).with_row_index()
        again = pl.all_horizontal(
            pl.col(name).fill_null("") == heading
            for name, heading in zip(names, header.headings, strict=False)
        )
        skipped = pl.all_horizontal(pl.col(names).is_null()) | pl.col("0").str.starts_with("# ") | again
        frame = frame.filter(~skipped.fill_null(False))
        if frame[names[-1]].is_null().all() and f'{separator} "'.encode() not in body:
            return frame["index"].to_numpy() + above + 1, frame.select(names[:-1]).get_columns()
    return None

"""The rows of a table in delimited text, as cells by column."""

import codecs
import csv
import io
import mmap
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bandcast.errors import BandcastError, warn
from bandcast.io.parsing import text
from bandcast.io.source import Source, reading
from bandcast.io.tables.columns import Cells
from bandcast.io.tables.header import SPACES, Header

POLARS_FROM_BYTES = 2**19


def cells(
    source: Source, header: Header, numeric: list[int], logged: bool
) -> tuple[np.ndarray, Sequence[Cells]]:
    """The line of each row, and the cells by column. Skips empty rows, comments and repeated headers.

    The columns in `numeric` may come as numbers already.
    """
    many = len(source.head()) >= POLARS_FROM_BYTES
    if many and numeric and (found := _clean_cells(source, header, numeric)):
        return found
    body = source.whole().removeprefix(codecs.BOM_UTF8)
    if b"\r" in body:
        body = body.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    body = b"".join(body.split(b"\n", header.first_line)[header.first_line :]).strip(b"\0")
    separator, width = header.separator, len(header.headings)
    if separator == SPACES:
        body, separator = re.sub(rb"(?m)^ +", b"", re.sub(rb"[ \t]+", b" ", body)), " "
    if (logged or source.cut_short) and body[-1:] not in b"\n":
        *earlier, last = map(text.decode, body[-(2**14) :].split(b"\n")[-32:])
        short = len(text.split(last, separator)) < width
        if source.cut_short or short or text.ends_mid_number(last, earlier[1:], separator, width - 1):
            line = source.lines_left_out + header.first_line + body.count(b"\n") + 1
            warn(f"{source.name}: skipped line {line}, the last, which is cut off.")
            body = body[: body.rfind(b"\n") + 1]
    if len(body) >= POLARS_FROM_BYTES and (found := _many_cells(body, separator, header)):
        return found
    reader = csv.reader(
        io.StringIO(body.decode("utf-8", "replace")), delimiter=separator, skipinitialspace=True
    )
    rows, lines, line = [], [], header.first_line + 1
    try:
        for row in reader:
            row = [cell.strip().strip("\ufeff\0") for cell in row]
            if any(row) and not row[0].startswith("# ") and row[:width] != header.headings:
                if any(row[width:]):
                    line += source.lines_left_out
                    raise BandcastError(f"{source.name}: line {line} has more than {width} cells.")
                rows.append(row[:width] + [""] * (width - len(row)))
                lines.append(line)
            line = header.first_line + reader.line_num + 1
    except csv.Error:
        line += source.lines_left_out
        raise BandcastError(f"{source.name}: on line {line}, a cell or a quotation never ends.") from None
    return np.array(lines, int), [list(column) for column in zip(*rows, strict=True)]


def _clean_cells(
    source: Source, header: Header, numeric: list[int]
) -> tuple[np.ndarray, Sequence[Cells]] | None:
    """The same in one pass and without a copy, if every line is a row and every number is plain."""
    import polars as pl

    content: bytes | mmap.mmap
    if source.path:
        with reading(source.name), source.path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    else:
        content = source.whole()
    above = re.match(rb"(?:[^\r\n]*\r?\n){%d}" % header.first_line, content)
    if (
        not above
        or content[-1:] != b"\n"
        or any(content.find(mark, above.end()) >= 0 for mark in (b'"', b"#"))
    ):
        return None
    schema = {str(at): pl.Float64 if at in numeric else pl.String for at in range(len(header.headings))}
    with suppress(pl.exceptions.PolarsError):
        frame = pl.scan_csv(
            source.path.resolve() if source.path else source.whole(),
            separator=header.separator,
            has_header=False,
            skip_lines=header.first_line,
            schema=schema,
            quote_char=None,
            glob=False,
        ).collect()
        whole = frame.height == _n_lines(content) - header.first_line
        if whole and not all(frame[:, place].has_nulls() for place in numeric):
            return np.arange(header.first_line + 1, header.first_line + 1 + frame.height), frame.get_columns()
    return None


def _n_lines(body: bytes | mmap.mmap) -> int:
    chars = np.frombuffer(body, np.uint8)[:-1]
    return 1 + sum(
        int(np.count_nonzero(part == ord("\n"))) for part in np.array_split(chars, 1 + chars.size // 2**18)
    )


def _many_cells(body: bytes, separator: str, header: Header) -> tuple[np.ndarray, Sequence[Cells]] | None:
    """The same from polars, or None if the text is too irregular for it."""
    import polars as pl

    names = [str(place) for place in range(len(header.headings) + 1)]
    with suppress(pl.exceptions.PolarsError):
        start = (separator.join(names) + "\n").encode()
        frame = pl.read_csv(start + body, separator=separator, infer_schema=False, encoding="utf8-lossy")
        if frame.height != _n_lines(body):
            return None
        frame = frame.select(pl.all().str.strip_chars(" \t\ufeff\0").replace("", None)).with_row_index()
        again = pl.all_horizontal(
            pl.col(name).fill_null("") == heading
            for name, heading in zip(names, header.headings, strict=False)
        )
        skipped = pl.all_horizontal(pl.col(names).is_null()) | pl.col("0").str.starts_with("# ") | again
        frame = frame.filter(~skipped.fill_null(False))
        if frame[names[-1]].is_null().all() and f'{separator} "'.encode() not in body:
            return frame["index"].to_numpy() + header.first_line + 1, frame.select(names[:-1]).get_columns()
    return None

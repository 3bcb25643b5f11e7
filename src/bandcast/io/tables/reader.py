"""Opening a table: finding the columns that were asked for, and going through its rows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from bandcast.errors import BandcastError
from bandcast.files import PathLike
from bandcast.io.parsing import text
from bandcast.io.source import Source, sources
from bandcast.io.tables import delimited, parquet
from bandcast.io.tables import header as headers
from bandcast.io.tables.columns import Column
from bandcast.io.tables.header import Header
from bandcast.io.tables.table import Table
from bandcast.io.tables.values import Converter

_NOT_TEXT = re.compile(r"[\x01-\x08\x0e-\x1a\x7f\ufffd]|\0+")


def read(
    file: PathLike | Source,
    columns: Mapping[str, Column],
    *,
    headerless: Sequence[Sequence[str]] = (),
    timezone: str | None = None,
    logged: bool = False,
) -> Table:
    """The columns asked for, with at least one row. `timezone` turns times without a zone into UTC.

    A table that was `logged` may have been stopped in the middle of its last line, which is then skipped.
    """
    if not isinstance(file, Source):
        with closing(sources(Path(file))) as found:
            tables = [
                read(one, columns, headerless=headerless, timezone=timezone, logged=logged) for one in found
            ]
        if len(tables) != 1:
            raise BandcastError(f"{file}: the archive must hold one table, not {len(tables)}.")
        return tables[0]
    return next(batches(file, columns, None, headerless=headerless, timezone=timezone, logged=logged))


def batches(
    source: Source,
    columns: Mapping[str, Column],
    size_bytes: int | None,
    *,
    headerless: Sequence[Sequence[str]] = (),
    timezone: str | None = None,
    logged: bool = False,
) -> Iterator[Table]:
    """Like `read`, in batches of about so much text, or of as many cells as that would hold."""
    header = _header(source, columns, headerless)
    converter = Converter(source, header, columns, timezone)
    if parquet.is_parquet(source):
        for first, frame in parquet.frames(source, size_bytes and size_bytes // 12):
            row = np.arange(first + 1, first + frame.height + 1)
            yield converter.filled(Table(source.name, row, "row"), frame.get_columns())
        return
    kept = header.places.items()
    numeric = [places[0] for key, (places, _) in kept if columns[key].kind in ("number", "hz", "seconds")]
    for line, cells in delimited.batches(source, header, numeric, size_bytes, logged=logged):
        yield converter.filled(Table(source.name, line), cells)


def has(source: Source, columns: Mapping[str, Column]) -> bool:
    """Whether a header names all the required columns. The source can still be read afterwards."""
    header = header_of(source, columns)
    return header is not None and not headers.missing(header, columns)


def header_of(source: Source, columns: Mapping[str, Column]) -> Header | None:
    """The line that names most of the columns, if any does."""
    if parquet.is_parquet(source):
        headings = parquet.headings(source)
        return Header(0, "", headings, headers.places(headings, columns))
    return headers.named(text.opening(source), columns)


def _header(source: Source, columns: Mapping[str, Column], layouts: Sequence[Sequence[str]]) -> Header:
    start = text.decode(source.first_bytes(4096))
    if not parquet.is_parquet(source) and len(_NOT_TEXT.findall(start)) > len(start) / 4:
        raise BandcastError(f"{source.name}: it is not a table, which is text in UTF-8 or Parquet.")
    header = header_of(source, columns)
    if header and header.places and not headers.missing(header, columns):
        return header
    if not parquet.is_parquet(source) and (
        bare := headers.unnamed(source.name, text.opening(source), columns, layouts)
    ):
        return bare
    if not source.head().strip():
        raise BandcastError(f"{source.name}: it is empty.")
    if header and (lacking := headers.missing(header, columns)):
        names = " or ".join(
            filter(None, map(str.strip, [lacking[0], *columns[lacking[0]].aliases.split(",")[:2]]))
        )
        where = f"the header on line {header.first_line}" if header.first_line else "it"
        raise BandcastError(f"{source.name}: {where} has no column {names}.")
    wanted = ", ".join([key for key, column in columns.items() if column.required] or columns)
    raise BandcastError(f"{source.name}: no line names the columns {wanted} (delimited text as UTF-8).")

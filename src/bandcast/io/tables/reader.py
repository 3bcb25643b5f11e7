"""Finding the columns that were asked for, and turning their cells into values."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bandcast.errors import BandcastError
from bandcast.files import PathLike
from bandcast.io.parsing import stamps, text
from bandcast.io.source import Source, sources
from bandcast.io.tables import columns as kinds
from bandcast.io.tables import delimited, parquet
from bandcast.io.tables import header as headers
from bandcast.io.tables.columns import CellError, Cells, Column
from bandcast.io.tables.header import Header

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Table:
    name: str
    line: np.ndarray  # each row's line in the file, or its row in Parquet, from 1
    place: str = "line"
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    headings: dict[str, str] = field(default_factory=dict)  # as written; "" without a header
    units: dict[str, str] = field(default_factory=dict)  # in each heading, in lower case, or ""
    utc: bool = False  # whether the times are known to be UTC
    lately: dict[str, np.ndarray] = field(default_factory=dict)  # the last local times, shared by batches

    def __getitem__(self, key: str) -> np.ndarray:
        return self.columns[key]

    def __contains__(self, key: str) -> bool:
        return key in self.columns

    def __len__(self) -> int:
        return self.line.size

    def fault(self, row: int, cause: str) -> BandcastError:
        return BandcastError(f"{self.name}: on {self.place} {self.line[row]}, {cause}.")

    def check(self, good: np.ndarray, cause: str) -> None:
        if not good.all():
            raise self.fault(int(good.argmin()), cause)

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.columns, copy=False)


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
    lately: dict[str, np.ndarray] = {}
    if parquet.is_parquet(source):
        for first, frame in parquet.frames(source, size_bytes and size_bytes // 12):
            table = Table(source.name, np.arange(first + 1, first + frame.height + 1), "row", lately=lately)
            yield _filled(table, frame.get_columns(), header, columns, timezone)
        return
    kept = header.places.items()
    numeric = [places[0] for key, (places, _) in kept if columns[key].kind in ("number", "hz", "seconds")]
    fits = size_bytes is None or (source.path and source.stored_bytes <= size_bytes)
    for part in [source] if fits else _parts(source, header, size_bytes or 0):
        line, cells = delimited.cells(part, header, numeric, logged)
        if line.size or not part.lines_left_out:
            table = Table(source.name, line + part.lines_left_out, lately=lately)
            yield _filled(table, cells, header, columns, timezone)


def _parts(source: Source, header: Header, size_bytes: int) -> Iterator[Source]:
    """The table as several smaller ones, each under the same header."""
    top, held, left_out = b"", bytearray(), 0

    def part() -> Source:
        made = Source(source.name, io.BytesIO(top + held), len(held))
        made.lines_left_out, made.cut_short = left_out, source.cut_short and not held.endswith(b"\n")
        return made

    for block in text.blocks(source):
        if len(held) > size_bytes:
            yield part()
            left_out += (held.count(b"\n") or held.count(b"\r")) - (not top) * header.first_line
            top = top or b"".join(held[: 2**22].splitlines(keepends=True)[: header.first_line])
            held = bytearray()
        held += block
    yield part()


def _filled(
    table: Table, cells: Sequence[Cells], header: Header, columns: Mapping[str, Column], timezone: str | None
) -> Table:
    if not len(table):
        raise BandcastError(f"{table.name}: the table has no rows.")
    for key, (places, unit) in header.places.items():
        table.headings[key], table.units[key] = header.headings[places[-1]], unit
        try:
            own = _joined(*(cells[place] for place in places))
            table.columns[key] = _values(table, key, columns[key], own, header.separator, timezone)
        except CellError as error:
            row, cause = error.args
            raise table.fault(row, f"column {table.headings[key] or places[-1] + 1!r}: {cause}") from None
    return table


def has(source: Source, columns: Mapping[str, Column]) -> bool:
    """Whether a header names all the required columns. The source can still be read afterwards."""
    header = _named(source, columns)
    return header is not None and not headers.missing(header, columns)


def _named(source: Source, columns: Mapping[str, Column]) -> Header | None:
    if parquet.is_parquet(source):
        headings = parquet.headings(source)
        return Header(0, "", headings, headers.places(headings, columns))
    return headers.named(text.opening(source), columns)


def _header(source: Source, columns: Mapping[str, Column], layouts: Sequence[Sequence[str]]) -> Header:
    header = _named(source, columns)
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


def _joined(first: Cells, second: "Cells | None" = None) -> Cells:
    """A date and a time of day as one cell, unless the time column is complete without the date."""
    if second is None or not re.fullmatch(r"\d\d?:\d\d.*", str(second[0]).strip()):
        return first if second is None else second
    if isinstance(first, list) or isinstance(second, list):
        return [f"{date} {time}".strip() for date, time in zip(first, second, strict=True)]
    return first.cast(str) + " " + second.cast(str)


def _values(
    table: Table, key: str, column: Column, cells: Cells, separator: str, timezone: str | None
) -> np.ndarray:
    unit = table.units[key]
    first = str(next((cell for cell in cells[:100] if cell not in (None, "")), "")).strip()
    if column.kind == "text":
        values = kinds.words(cells)
        blank = values == ""
    elif column.elapsed and abs(text.number(first) or 0) < 1e7 and text.number(first) is not None:
        if not unit and 25_000 < text.number(first) < 75_000:  # type: ignore[operator]
            raise CellError(0, f"{first} may be a spreadsheet's date; write a date, or head it 'time (s)'")
        elapsed_s = kinds.quantities(cells, "seconds", unit, separator)[0]
        blank = ~(np.abs(elapsed_s) < 5e9)
        values = np.round(np.where(blank, np.nan, elapsed_s) * 1e9).astype("M8[ns]")
    elif column.kind == "time" or (
        column.kind == "seconds" and stamps.is_stamp(first) and text.number(first) is None
    ):
        ns, utc = kinds.times(table.name, cells)
        blank = ns == stamps.INVALID
        local = ~(utc | blank | (unit in ("utc", "gmt")))
        if timezone and local.any():
            from bandcast.io.assembly import clock  # it loads pandas

            # Only the times before tell which pass of a repeated hour a batch begins in.
            shown = np.r_[table.lately.get(key, ns[:0]), ns[local]]
            ns[local] = clock.to_utc(shown, clock.zone(timezone))[-local.sum() :]  # type: ignore[arg-type]
            table.lately[key] = clock.last_hours(shown)
        elif local.any() and utc[~blank].any():
            raise CellError(local.argmax(), "this time names no zone but others do; give it with --timezone")
        table.utc = bool(timezone) or not local.any()
        values = ns.view("M8[ns]") if column.kind == "time" else np.where(blank, np.nan, ns / 1e9)
    else:
        values, own_unit = kinds.quantities(cells, column.kind, unit, separator)
        if key == "power_db":
            values, converted = kinds.in_db(values, table.headings[key])
            table.units[key] = converted.lower() or unit
        blank = np.isnan(values)
        bare = values[~own_unit & ~blank]
        if column.kind == "hz" and not unit and bare.size and 0 < np.abs(bare).max() < column.bare_from_hz:
            row = int(np.argmax(~own_unit & ~blank))
            heading = table.headings[key] or "Frequency"
            raise CellError(row, f"{values[row]:g} needs a unit, in the cell or as in '{heading} (MHz)'")
    if not column.blanks and blank.any():
        raise CellError(blank.argmax(), "the value is missing")
    return values

"""Filling a table from its cells, by what each column's kind and heading say."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from bandcast.errors import BandcastError
from bandcast.io.parsing import level_units, stamps, text
from bandcast.io.source import Source
from bandcast.io.tables.cells import CellError, Cells, quantities, times, words
from bandcast.io.tables.columns import Column
from bandcast.io.tables.header import Header
from bandcast.io.tables.table import Table


@dataclass
class Converter:
    """One serves all the batches of a file."""

    source: Source
    header: Header
    columns: Mapping[str, Column]
    timezone: str | None
    _last_local_ns: dict[str, np.ndarray] = field(default_factory=dict)

    def filled(self, table: Table, cells: Sequence[Cells]) -> Table:
        if not len(table):
            raise BandcastError(f"{table.name}: the table has no rows.")
        for key, (places, unit) in self.header.places.items():
            table.headings[key], table.units[key] = self.header.headings[places[-1]], unit
            try:
                table.columns[key], blank = self._values(table, key, _joined(*(cells[at] for at in places)))
                if not self.columns[key].blanks and blank.any():
                    raise CellError(blank.argmax(), "the value is missing")
            except CellError as error:
                column = table.headings[key] or places[-1] + 1
                raise table.fault(error.row, f"column {column!r}: {error}") from None
        return table

    def _values(self, table: Table, key: str, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """The column, and which of its cells are blank."""
        column, unit = self.columns[key], table.units[key]
        if column.kind == "text":
            return (values := words(cells)), values == ""
        first = str(next((cell for cell in cells[:100] if cell not in (None, "")), "")).strip()
        number = text.number(first)
        if column.elapsed and number is not None and abs(number) < 1e7:
            if not unit and stamps.is_spreadsheet_date(number):
                raise CellError(
                    0, f"{first} may be a spreadsheet's date; write a date, or head it 'time (s)'"
                )
            elapsed_s = quantities(cells, "seconds", unit, self.header.separator)[0]
            blank = ~(np.abs(elapsed_s) < 5e9)
            return np.round(np.where(blank, np.nan, elapsed_s) * 1e9).astype("M8[ns]"), blank
        if column.kind == "time" or (column.kind == "seconds" and number is None and stamps.is_stamp(first)):
            ns, blank = self._instants(table, key, cells)
            return ns.view("M8[ns]") if column.kind == "time" else np.where(blank, np.nan, ns / 1e9), blank
        return self._numbers(table, key, cells)

    def _instants(self, table: Table, key: str, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        ns, utc = times(self.source, cells)
        blank = ns == stamps.INVALID
        local = ~(utc | blank | (table.units[key] in ("utc", "gmt")))
        if self.timezone and local.any():
            from bandcast.io.assembly import clock  # it loads pandas

            # Only the times before tell which pass of a repeated hour a batch begins in.
            shown = np.r_[self._last_local_ns.get(key, ns[:0]), ns[local]]
            ns[local] = clock.to_utc(shown, self.timezone)[-local.sum() :]
            self._last_local_ns[key] = clock.last_hours(shown)
        elif local.any() and (utc & ~blank).any():
            raise CellError(local.argmax(), "this time names no zone but others do; give it with --timezone")
        table.utc = bool(self.timezone) or not local.any()
        return ns, blank

    def _numbers(self, table: Table, key: str, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        column, unit = self.columns[key], table.units[key]
        values, own_unit = quantities(cells, column.kind, unit, self.header.separator)
        if key == "power_db":
            values, converted = level_units.in_db(values, table.headings[key])
            table.units[key] = converted.lower() or unit
        blank = np.isnan(values)
        if column.kind == "hz" and not unit:
            bare = ~(own_unit | blank)
            large = (values >= column.bare_from_hz) | (values <= -column.bare_from_hz)
            if not (bare & large).any() and values[bare].any():
                row, heading = int(bare.argmax()), table.headings[key] or "Frequency"
                raise CellError(row, f"{values[row]:g} needs a unit, in the cell or as in '{heading} (MHz)'")
        return values, blank


def _joined(first: Cells, second: "Cells | None" = None) -> Cells:
    """A date and a time of day as one cell, unless the time column is complete without the date."""
    if second is None or not re.fullmatch(r"\d\d?:\d\d.*", str(second[0]).strip()):
        return first if second is None else second
    if isinstance(first, list) or isinstance(second, list):
        return [f"{date} {time}".strip() for date, time in zip(first, second, strict=True)]
    return first.cast(str) + " " + second.cast(str)

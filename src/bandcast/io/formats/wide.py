"""The wide table: a time column, then a column of levels for each frequency."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr

from bandcast import tiles
from bandcast.io.assembly import pieces, sweep_rows
from bandcast.io.assembly.merge import merge
from bandcast.io.assembly.pieces import Piece
from bandcast.io.formats import wide_header
from bandcast.io.formats.wide_header import FREQUENCY_HEADING, TIME_HEADING, Header, frequencies
from bandcast.io.parsing import day_order, lines, rows, skipped, stamps, text
from bandcast.io.source import Source
from bandcast.io.tables import parquet


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    if parquet.is_parquet(source):
        return _read_parquet(source, timezone)
    if not (found := wide_header.find(text.opening(source))):
        return None
    first, separator = found
    tables = lines.read(source, lines.Layout(separator, len(first.stamp_headings), head_fields=0))
    kept = pieces.kept(source, _pieces(source, tables, first, separator))
    parts = [
        pieces.joined(source.name, list(own), timezone, format="wide table", source=source.name)
        for _, own in groupby(kept, lambda piece: piece.attrs.pop("header"))
    ]
    return merge(parts)


def _pieces(source: Source, tables: Iterable[rows.Rows], first: Header, separator: str) -> Iterator[Piece]:
    """Tables that were joined end to end each keep their own header."""
    name, headers, known = source.name, [first], None
    for table in tables:
        times, headers, remarks = day_order.times(source, table.stamps), headers[-1:], []
        for line, remark in table.remarks:
            if line > first.line:
                header = wide_header.of_line(line, remark, separator)
                if header and header.stamp_headings[-1]:
                    headers.append(header)
                else:
                    remarks.append(line)
        section = np.searchsorted([header.line for header in headers], table.line) - 1
        timed = (times.ns != stamps.INVALID)[table.stamp] & (section >= 0)
        n_columns = np.array([len(header.headings) for header in headers])[section]
        good = timed & (table.filled <= n_columns) & (n_columns <= table.count)
        faults = {
            "does not start with a time such as 2025-01-31T18:00:00": np.r_[
                table.line[~timed & (section >= 0)], np.array(remarks, int)
            ],
            "does not have one level for each frequency in the header": table.line[timed & ~good],
        }
        skipped.report_rows(name, table, good, faults)

        offset = table.offsets()
        for index, header in enumerate(headers):
            if not (own := np.flatnonzero(good & (section == index))).size:
                continue
            if header is not known:
                freq_hz, unit = frequencies(name, header.headings, f"on line {header.line + 1}, ")
                known = header
            stamp, in_utc = table.stamp[own], re.search(r"(?i)utc\W*$", header.stamp_headings[-1])
            shown = stamps.Times(times.ns[stamp], times.utc[stamp] | bool(in_utc))
            power_db = sweep_rows.levels(table.levels, offset[own], freq_hz)
            attrs = {"unit": unit, "header": header.line}
            yield Piece(power_db, np.sort(freq_hz), table.line[own], shown, attrs=attrs)


def _read_parquet(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    names = parquet.headings(source)
    # pandas saves its index as the last column, under a name of its own if it has none.
    timing = [name for name in names if TIME_HEADING.fullmatch(name[:50])] or ["__index_level_0__"]
    headings = [name for name in names if name not in timing and not name.startswith("__index")]
    if timing[0] not in names or not headings or not FREQUENCY_HEADING.fullmatch(headings[0][:100]):
        return None
    freq_hz, unit = frequencies(source.name, headings)
    batches = parquet.sweeps(
        source, timing[0], [headings[at] for at in np.argsort(freq_hz)], tiles.MEMORY_CELLS // 2
    )
    found = (Piece(power_db, np.sort(freq_hz), row, times) for row, times, power_db in batches)
    return pieces.gather(source, found, timezone, unit=unit, format="wide table (Parquet)")

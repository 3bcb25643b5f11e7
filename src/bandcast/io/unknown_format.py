"""Why a file is in no format that bandcast reads, as nearly as its start shows."""

import math
from pathlib import Path

from bandcast.io import tables
from bandcast.io.formats import long
from bandcast.io.parsing import stamps, text
from bandcast.io.source import Source
from bandcast.io.tables.cells import quantity
from bandcast.io.tables.columns import BARE_FROM_HZ

_WORKBOOKS = {".xls", ".xlsx", ".xlsm", ".ods", ".numbers"}
_MEANINGS = {"time": "time", "freq_hz": "frequency", "power_db": "level"}


def cause(path: Path, source: Source) -> str:
    """The sentence that follows the file's name."""
    if not source.head().strip():
        return "it is empty"
    if path.suffix.lower() in _WORKBOOKS:
        return "it is a spreadsheet's workbook; save the sheet as CSV"
    return (
        _lacking_column(source)
        or _spreadsheet_dates(text.opening(source))
        or _untimed_wide_table(text.opening(source))
        or "it is in no format that bandcast reads (text as UTF-8); "
        "a bare matrix needs --freqs, and raw IQ --datatype"
    )


def _lacking_column(source: Source) -> str | None:
    header = tables.header_of(source, long.COLUMNS)
    lacking = [key for key in _MEANINGS if not header or key not in header.places]
    if not header or len(lacking) != 1:
        return None
    if lacking == ["time"] and len(header.headings) == 2:  # a trace needs none
        return "no line under its header has a frequency and a level"
    meaning = _MEANINGS[lacking[0]]
    found = " and a ".join(other for other in _MEANINGS.values() if other != meaning)
    return f"it has a {found} column, but none for the {meaning}; head that one '{meaning}'"


def _spreadsheet_dates(opening: list[str]) -> str | None:
    """Rows that start with much the same count of days."""
    starts = []
    for index, line in enumerate(opening):
        cells = text.split(line[:200], text.first_separator(line))
        if len(cells) > 1 and stamps.is_spreadsheet_date(days := text.number(cells[0]) or 0):
            starts.append((index, cells[0].strip(), days))
    if len(starts) < len(opening) / 2 or not 0 <= starts[-1][2] - starts[0][2] < len(starts):
        return None
    return (
        f"line {starts[0][0] + 1} starts with {starts[0][1]}, which may be a spreadsheet's date; "
        "format the dates as YYYY-MM-DD and the times as hh:mm:ss, and save it again"
    )


def _untimed_wide_table(opening: list[str]) -> str | None:
    for number, line in enumerate(opening, 1):
        others = text.split(line[:500], text.first_separator(line))[1:6]
        heads_hz = [quantity(cell.strip(), "hz")[0] for cell in others]
        if len(others) > 1 and all(BARE_FROM_HZ <= hz < math.inf for hz in heads_hz):
            return (
                f"line {number} names frequencies, so the first column must be headed 'time' and hold times"
            )
    return None

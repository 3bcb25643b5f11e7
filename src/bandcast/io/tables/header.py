"""Where a table starts among titles and notes, what separates its cells, and which column is which."""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from bandcast.errors import BandcastError
from bandcast.io.parsing import stamps, text
from bandcast.io.tables.columns import Column

SPACES = " "
NO_SEPARATOR = "\x1f"
_WIDEST = 20_000  # characters of a line that are searched for headings
_UNIT = re.compile(r"[kmg]?hz|[mu]?s|db\w*|deg|utc", re.IGNORECASE)


class Header(NamedTuple):
    first_line: int  # of the rows, from 0
    separator: str
    headings: list[str]  # empty strings in a table without a header
    places: dict[str, tuple[list[int], str]]  # each column's place (or two: date and time) and unit


def fields(line: str, separator: str) -> list[str]:
    cells = line.split() if separator == SPACES else [cell.strip() for cell in text.split(line, separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def places(headings: list[str], columns: Mapping[str, Column]) -> dict[str, tuple[list[int], str]]:
    """The best heading for each column. No heading serves two."""
    matches = sorted(
        (match[0], order, place, key, match[1])
        for place, heading in enumerate(headings)
        if re.search(r"[^\W\d]", heading)
        for order, (key, column) in enumerate(columns.items())
        if (match := column.match(key, heading))
    )
    found: dict[str, tuple[list[int], str]] = {}
    for *_, place, key, unit in matches:
        if key not in found and all(place not in taken for taken, _ in found.values()):
            found[key] = [place], unit
    dates = [place for place, heading in enumerate(headings) if heading.casefold() in ("date", "day")]
    for key, ([place], unit) in list(found.items()):
        if dates and columns[key].kind in ("time", "seconds") and "time" in headings[place].casefold():
            found[key] = [dates[0], place], unit
    return {key: found[key] for key in columns if key in found}


def missing(header: Header, columns: Mapping[str, Column]) -> list[str]:
    return [key for key, column in columns.items() if column.required and key not in header.places]


def named(opening: list[str], columns: Mapping[str, Column]) -> Header | None:
    """The line that names most of the columns. It may still lack some that are required."""
    best, best_score, n_rows = None, (False, 0, 0), 0
    for index, line in enumerate(opening):
        line = line[:_WIDEST].lstrip("#% ")
        if re.match(r'"?[-+]?\d', line):
            if (n_rows := n_rows + 1) > (2 if best_score[0] else 20):
                break
            continue
        marks = [mark for mark in text.SEPARATORS if mark in line]
        for separator in marks or [NO_SEPARATOR, SPACES]:
            headings = fields(line, separator)
            header = Header(index + 1, separator, headings, places(headings, columns))
            if separator == SPACES and not _aligned(header, opening):
                continue
            score = not missing(header, columns), len(header.places), len(headings)
            if header.places and score > best_score:
                best, best_score = header, score
    return best and _with_units(best, opening, columns)


def _with_units(header: Header, opening: list[str], columns: Mapping[str, Column]) -> Header:
    """The units may stand on a line of their own, under the headings."""
    below = fields("".join(opening[header.first_line :][:1]), header.separator)
    below = [unit.strip("()[]") for unit in below]
    if re.search(r"\d", "".join(below)) or not any(_UNIT.fullmatch(unit) for unit in below):
        return header
    if all(columns[key].kind == "text" for key in header.places):
        return header
    pairs = zip_longest(header.headings, below[: len(header.headings)])
    headings = [_in_unit(heading, unit or "") for heading, unit in pairs]
    return Header(header.first_line + 1, header.separator, headings, places(headings, columns))


def _in_unit(heading: str, unit: str) -> str:
    if not _UNIT.fullmatch(unit) or re.search(rf"[\W_]{unit}\W*$", heading, re.IGNORECASE):
        return heading
    return f"{heading} ({unit})"


def _aligned(header: Header, opening: list[str]) -> bool:
    """Whether words stand above columns of numbers, and so are no title."""
    below = next((line.split() for line in opening[header.first_line :] if line.strip()), [])
    return len(below) == len(header.headings) and any(text.number(cell) is not None for cell in below)


def unnamed(
    name: str, opening: list[str], columns: Mapping[str, Column], layouts: Sequence[Sequence[str]]
) -> Header | None:
    """A table without a header, whose number of columns picks one of `layouts`."""
    by_width, above = {len(layout): layout for layout in layouts}, ""
    for index, line in enumerate(opening):
        for separator in [text.first_separator(line).strip(SPACES) or NO_SEPARATOR, NO_SEPARATOR, SPACES]:
            cells = fields(line[:_WIDEST], separator)
            layout = by_width.get(len(cells), ())
            if not layout or not all(map(_fits, cells, (columns[key] for key in layout))):
                continue
            if len(cells) > 1 and len(fields(above, separator)) == len(cells):
                return None  # it has a header, which may put the columns in another order
            if separator == "," and len(cells) == 2 and 1 in by_width:
                _check_not_decimal(name, opening[index:], index)
            found = {key: ([place], "") for place, key in enumerate(layout)}
            return Header(index, separator, [""] * len(cells), found)
        if re.match(r'\s*"?[-+]?\d[-+\d.,;:|"\s]*$', line):
            return None
        above = line if line.strip(' \t,;|"') and not line.startswith("#") else above
    return None


def _fits(cell: str, column: Column) -> bool:
    if column.kind == "text":
        return True
    number = re.sub(r"(?<=[\d.])\s*(?:[kmg]?hz|[kmg]|[mu]?s|dbm?)$", "", cell, flags=re.IGNORECASE)
    is_number = bool(cell) and not text.is_missing(cell) and text.number(number) is not None
    return is_number or (column.kind in ("time", "seconds") and stamps.is_stamp(cell))


def _check_not_decimal(name: str, lines: list[str], first: int) -> None:
    """Pairs such as 3,14 are two columns if the first rises, as times and slots do."""
    pairs = [re.fullmatch(r"(-?\d{1,18}),\d+", line.strip()) for line in lines if "," in line]
    firsts = [int(pair[1]) for pair in pairs if pair]
    if len(firsts) == len(pairs) and firsts != sorted(firsts):
        raise BandcastError(
            f"{name}: on line {first + 1}, {lines[0].strip()!r} may be one number or two; add a header line."
        )

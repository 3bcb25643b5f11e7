"""Where the points of a trace start under an analyser's notes, and whether they are a trace at all."""

import re
from typing import NamedTuple

import numpy as np

from bandcast.io.parsing import stamps, text
from bandcast.io.tables import header
from bandcast.io.tables.cells import quantity
from bandcast.io.tables.columns import BARE_FROM_HZ, FREQUENCY

_NUMBER = re.compile(
    r"[-+−]?(?:\d{1,3}(?:\s\d{3})+|\.?\d)[\d.,']*(?:e[-+]?\d+)?(?:\s*(?:[kmg]?hz|[kmg]|db\w*))?",
    re.IGNORECASE,
)
_LEVEL_HEADING = re.compile(r"level|power|amp|db|trace|rssi|mag|signal|psd|value|max|peak|av[eg]|^\W*$", re.I)
_OTHER_AXIS = re.compile(r"\W*(time|date|t\b|t_|sec|epoch|slot|index|sample|chan|lat|lon)", re.IGNORECASE)
_MOST_TRACES = 6


class Start(NamedTuple):
    line: int
    separator: str
    notes: str  # the lines above the first point
    headings: list[str]  # of the frequency and of each trace; empty strings without a header
    places: list[int]
    width: int  # cells on a line


def fields(line: str, separator: str) -> list[str]:
    cells = header.fields(line.replace("\0", ""), separator)
    if len(cells) == 2 and " " in cells[1] and not _NUMBER.fullmatch(cells[1]):
        parts = cells[1].split()  # tinySA puts spaces between its traces
        return [cells[0], *parts] if _NUMBER.fullmatch(parts[0]) else cells
    return cells


def is_point(cells: list[str]) -> bool:
    numbers = [bool(_NUMBER.fullmatch(cell[:100])) or text.is_missing(cell) for cell in cells[:2]]
    return len(cells) > 1 and all(numbers) and not text.is_missing(cells[0])


def find(opening: list[str]) -> Start | None:
    lines = [(index, line[:1000]) for index, line in enumerate(opening) if line.strip(' \t,;|"')]
    for at, (index, line) in enumerate(lines):
        separator = text.first_separator(line)
        if not is_point(first := fields(line, separator)):
            continue
        while (
            at
            and separator != header.SPACES
            and separator in (before := lines[at - 1][1])
            and _NUMBER.fullmatch(before.split(separator)[0])
        ):
            at, index = at - 1, lines[at - 1][0]  # points whose level is blank or damaged
        if at > 1 and _is_heading(lines[at - 2][1], separator) and _is_spoilt(lines[at - 1][1], separator):
            at, index = at - 1, lines[at - 1][0]  # or the heading's units would be lost with it
        above = lines[at - 1][1].replace("\0", "").lstrip("#%! ") if at else ""
        if separator == header.SPACES:
            above = re.sub(r"\s+([(\[])", r"\1", above)
        headings = header.fields(above, separator)
        notes = "\n".join(opening[:index]).replace("\0", "")
        named = [place for place, cell in enumerate(headings) if re.match(r"\W*(freq|[kmg]?hz)", cell, re.I)]
        named = named or header.places(headings, {"freq_hz": FREQUENCY}).get("freq_hz", ([], ""))[0]
        worded = len(headings) >= len(first) and not any(map(_NUMBER.fullmatch, headings))
        if named and named[0] < len(first) and (worded or len(headings) == 1):
            headings += [""] * len(first)
            # A row number has no heading either, but it stands before the frequency.
            places = [
                place
                for place, cell in enumerate(headings[: len(first)])
                if place != named[0] and _LEVEL_HEADING.search(cell) and "%" not in cell
                if cell or place > named[0]
            ]
            places = [named[0], *places]
            found = Start(index, separator, notes, [headings[place] for place in places], places, len(first))
            return found if len(places) > 1 else None
        points = [fields(line, separator) for _, line in lines[at : at + 32]]
        if _is_wide_table(headings, first):
            return None
        if (worded and _OTHER_AXIS.match(headings[0])) or not _looks_like_one(points, worded):
            return None
        return Start(index, separator, notes, [""] * len(first), list(range(len(first))), len(first))
    return None


def _is_wide_table(headings: list[str], first: list[str]) -> bool:
    """Whether frequencies head the levels, so that the first column holds seconds or a spreadsheet's days."""
    start, *heads_hz = (quantity(cell, "hz")[0] for cell in [first[0], *headings[1:]])
    headed = len(headings) == len(first) and all(BARE_FROM_HZ <= hz < np.inf for hz in heads_hz)
    # Above two columns, it is more likely a note such as "Centre,433920000".
    return headed and start < BARE_FROM_HZ and (len(first) > 2 or stamps.is_spreadsheet_date(start))


def _is_heading(line: str, separator: str) -> bool:
    cells = header.fields(line, separator)
    return len(cells) > 1 and "freq" in cells[0].lower() and bool(_LEVEL_HEADING.search(cells[1]))


def _is_spoilt(line: str, separator: str) -> bool:
    """Whether it is a point with a damaged frequency, or a rule of dashes."""
    return bool(_NUMBER.fullmatch("".join(header.fields(line, separator)[1:2])) or not re.search(r"\w", line))


def _looks_like_one(points: list[list[str]], titled: bool) -> bool:
    """Without a header: frequencies that run one way and are no row numbers, and levels, not labels."""
    pairs = [[quantity(row[0], "hz")[0], quantity(row[1], "number")[0]] for row in points if is_point(row)]
    freq_hz, levels = np.array([pair for pair in pairs if np.isfinite(pair[0])], float).reshape(-1, 2).T
    if freq_hz.size < max(2, len(points) / 2) or len(points[0]) > 1 + _MOST_TRACES or freq_hz.min() < 0:
        return False
    steps = np.diff(freq_hz)
    counted = freq_hz[0] <= 1 and (steps == 1).all()
    labels = ((levels >= 0) & (levels == levels.round())).all() and freq_hz.max() < BARE_FROM_HZ
    epoch = 1e9 < freq_hz[0] < 2.2e9 and np.median(np.abs(steps)) <= 60
    if epoch or (titled and not (levels < 0).any()):  # the title may be the header of another table
        return False
    one_way = abs(np.sign(steps).sum()) > steps.size / 2
    return bool(one_way and not counted and not labels and not (np.abs(levels) > 1e4).all())

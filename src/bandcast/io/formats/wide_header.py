"""The header of a wide table: where it stands, and the frequencies that it names."""

import re
from typing import NamedTuple

import numpy as np

from bandcast import units
from bandcast.errors import BandcastError
from bandcast.io import limits
from bandcast.io.parsing import level_units, stamps, text
from bandcast.io.tables.columns import BARE_FROM_HZ

TIME_HEADING = re.compile(r"(?=.*(?:time|date))(?:time|date|stamp|utc|local|unix|epoch|[ms\W_])+", re.I)
FREQUENCY_HEADING = re.compile(
    r"\s*(?P<number>\d[\d.,'\s]*?(?:e[+-]?\d+)?)[\s_]*[(\[]?(?P<unit>[kmg]?(?:hz)?)[)\]]?"
    r"[\s_]*(?:[(\[]?(?P<level>db(?:m|uv/m|uv)?)[)\]]?)?\s*",
    re.IGNORECASE,
)


class Header(NamedTuple):
    line: int
    stamp_headings: list[str]
    headings: list[str]


def find(opening: list[str]) -> tuple[Header, str] | None:
    """The first header and its separator."""
    found = [(header, mark) for mark in text.separators(opening) if (header := _first(opening, mark))]
    return max(found, key=lambda pair: len(pair[0].headings), default=None)


def of_line(index: int, line: str, separator: str) -> Header | None:
    """The line as a header: one or two headings without digits, and then a frequency."""
    if line[:1].isdigit():
        return None
    fields = [field.strip() for field in text.split(line, separator)]
    while fields and not fields[-1]:
        fields.pop()
    for n_stamp in (1, 2):
        if len(fields) <= n_stamp or re.search(r"\d", fields[n_stamp - 1]):
            return None
        if FREQUENCY_HEADING.fullmatch(fields[n_stamp][:100]):
            return Header(index, fields[:n_stamp], fields[n_stamp:])
        if n_stamp == 1 and re.search(r"\d", fields[1]) and _only_the_first_is_damaged(fields):
            return Header(index, fields[:1], fields[1:])  # `frequencies` will name it
    return None


def _only_the_first_is_damaged(fields: list[str]) -> bool:
    others = [FREQUENCY_HEADING.fullmatch(field[:100]) for field in fields[2:6]]
    return bool(TIME_HEADING.fullmatch(fields[0][:50]) and others and all(others))


def _first(opening: list[str], separator: str) -> Header | None:
    """The header that names its time column, or else one that stands right above a dated row.

    A note such as "Gain, 20" looks like a header too, and a frequency such as 433920000 like epoch seconds.
    """
    named = above = None
    for index, line in enumerate(opening):
        if header := of_line(index, line, separator):
            above = header
            if TIME_HEADING.fullmatch("".join(header.stamp_headings)[:50]):
                named = header
        elif (header := named or above) and any(fields := text.split(line[:500], separator)):
            header = _as_the_row_shows(header, fields)
            stamp = separator.join(fields[: len(header.stamp_headings)])
            if stamps.is_stamp(stamp) and (named or ":" in stamp):
                return header
            above = None
    return named


def _as_the_row_shows(header: Header, fields: list[str]) -> Header:
    """A number after a whole time is a level, so the second heading is a damaged frequency."""
    first, *second = header.stamp_headings
    if not second or len(fields) < 2 or TIME_HEADING.fullmatch(second[0][:50]):
        return header
    whole = stamps.is_stamp(fields[0]) and (":" in fields[0] or (text.number(fields[0]) or 0) >= 1e9)
    if whole and text.number(fields[1]) is not None:
        return Header(header.line, [first], second + header.headings)
    return header


def frequencies(name: str, headings: list[str], where: str = "") -> tuple[np.ndarray, str]:
    """Each heading's frequency, and the unit of level if they all name the same."""
    limits.check(name, "bins", len(headings), limits.BINS)
    place = f"{name}: {where}the heading"
    freq_hz, named = np.empty(len(headings)), set()
    for column, heading in enumerate(headings):
        if heading.isdecimal() and len(heading) < 14:  # as bandcast writes them, by the thousand
            freq_hz[column] = int(heading)
            named.add("dB")
            continue
        match = FREQUENCY_HEADING.fullmatch(heading) if len(heading) <= 100 else None
        try:
            freq_hz[column] = units.parse_hz(text.plain(match["number"]) + match["unit"] if match else "")
        except BandcastError:
            match = None
        if not match:
            raise BandcastError(
                f"{place} {heading[:40]!r} is not a frequency such as 433920000 or 433.92 MHz."
            )
        bare = not match["unit"] and re.fullmatch(r"\d+[.,]\d+", heading) and freq_hz[column] < BARE_FROM_HZ
        if bare and (freq_hz[column] % 1 or re.fullmatch(r"\d{1,3}[.,]\d{3}", heading)):
            raise BandcastError(f"{place} {heading!r} needs a unit, such as '{heading} MHz'.")
        named.add(level_units.named(match["level"] or ""))
    distinct_hz, counts = np.unique(freq_hz, return_counts=True)
    if counts.max() > 1:
        raise BandcastError(
            f"{place} {units.format_hz(distinct_hz[counts.argmax()])} appears more than once."
        )
    return freq_hz, named.pop() if len(named) == 1 else "dB"

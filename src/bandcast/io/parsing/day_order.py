"""Dates such as 03/04/2025 in a file that is read in pieces: any piece may show which number is the day."""

import re
from contextlib import closing

import numpy as np

from bandcast.errors import noted
from bandcast.io.parsing import stamps, text
from bandcast.io.source import Source, sources

_DATE = re.compile(rb"(?<![\d./-])(\d\d?)[-/](\d\d?)[-/](?:\d{4}|\d\d)(?!\d)")
_LOOKED_AT_BYTES = 2**12


def times(source: Source, shown: np.ndarray) -> stamps.Times:
    """`stamps.parse` for some of the stamps of `source`."""
    try:
        return stamps.parse(source.name, shown, month_first=source.month_first)
    except stamps.DayOrMonth:
        source.month_first = _month_first(source)
        return stamps.parse(source.name, shown, month_first=source.month_first)


def _month_first(source: Source) -> bool | None:
    """What most dates show, from a second pass over the file. None if they are all alike, and for a pipe."""
    if not (source.origin and source.origin.is_file()):
        return None
    lead = 0
    with closing(sources(source.origin)) as members, noted(lambda _: None):  # the first pass gives warnings
        for member in members:
            for block in text.blocks(member) if member.name == source.name else ():
                lead += sum((int(second) > 12) - (int(first) > 12) for first, second in _dates(block))
    return lead > 0 if lead else None


def _dates(block: bytes) -> list[tuple[bytes, bytes]]:
    """Most blocks lie within one day, and then their first lines say it all."""
    top, bottom = (
        _DATE.findall(end)
        for end in (block[:_LOOKED_AT_BYTES], block[block.rfind(b"\n", 0, -_LOOKED_AT_BYTES) + 1 :])
    )
    return top if top and top[:1] == bottom[-1:] else _DATE.findall(block)

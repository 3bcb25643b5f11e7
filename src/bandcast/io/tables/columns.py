"""The kinds of column in a table: how their headings are told, and how their cells become values."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from bandcast.io.parsing import stamps, text

if TYPE_CHECKING:
    import polars as pl

Cells: TypeAlias = "list[str] | pl.Series"  # a short table does without polars, which is slow to load
Kind = Literal["number", "hz", "seconds", "time", "text"]

BARE_FROM_HZ = 1e5  # below this, a frequency such as 433.92 more likely means MHz
_SCALES: dict[str, dict[str, float]] = {
    "hz": {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "k": 1e3, "m": 1e6, "g": 1e9},
    "seconds": {"s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9, "min": 60},
    "number": dict.fromkeys(["db", "dbm", "dbfs", "dbuv", "dbμv", "deg", "degrees", "°", "m"], 1),
    "time": dict.fromkeys(["utc", "gmt", "local", "s", "ms", "us", "ns"], 1),
    "text": {},
}
_WITH_UNIT = re.compile(r"(.*[\d.])\s*([^\W\d]+|°)")
_LINEAR = re.compile(r"(?:[(\[]|[ _](?=\w\w$|w$))([munμ]?)([wv])(?:atts?|olts?)?[)\]]?$")
_LINEAR_UNITS = {"w": (10, 30, "dBm"), "v": (20, 120, "dBuV")}
_PREFIXES = {"": 1, "m": 1e-3, "u": 1e-6, "μ": 1e-6, "n": 1e-9}
_DURATION = re.compile(r"(\d+):(\d\d):(\d\d(?:[.,]\d+)?)")


@dataclass(frozen=True)
class Column:
    """`aliases` are other headings, best first. Case, spaces and punctuation do not count."""

    kind: Kind
    aliases: str = ""  # such as "frequency, centre frequency"
    required: bool = True
    blanks: bool = False  # whether a cell may be empty or say "nan": it becomes NaN, NaT or ""
    bare_from_hz: float = BARE_FROM_HZ  # frequencies below this must name their unit
    elapsed: bool = False  # whether a time may be a number of seconds, which then count from 1970

    def match(self, key: str, heading: str) -> tuple[int, str] | None:
        """How good a heading is for this column (0 is best) and the unit that it names, if it fits."""
        heading, scales = heading[:100].casefold(), _SCALES[self.kind]
        names = [_letters(name) for name in [key, *self.aliases.split(",")]]
        if (words := key.rsplit("_", 1))[-1] in scales:
            names[0] = _letters(words[0])
        readings = [(heading, "")]
        if inner := re.fullmatch(r"(.*?)[(\[](.*)[)\]]\s*", heading):
            # A note in brackets says nothing, but an unknown unit of frequency must not pass for Hz.
            known = (unit := inner[2].strip()) in scales
            readings += [(inner[1], unit * known)] if known or self.kind not in ("hz", "seconds") else []
        whole = _letters(heading)
        for unit in sorted(scales, key=len, reverse=True):
            if (len(unit) > 1 and whole.endswith(unit)) or re.search(rf"[\W_]{unit}\W*$", heading):
                readings.insert(
                    0, (re.sub(r"in$" if " in " in heading else "$", "", whole[: -len(unit)]), unit)
                )
                break
        for name, unit in readings:
            if (name := _letters(name)) and name in names:
                return names.index(name), unit
        if whole in names[1:] or (whole and whole == readings[0][1] and self.kind == "hz"):
            return len(names), readings[0][1]
        return None


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


class CellError(Exception):
    """Its arguments are the row and the cause."""


def quantities(cells: Cells, kind: Kind, unit: str, separator: str) -> tuple[np.ndarray, np.ndarray]:
    """The values in Hz, seconds or as they stand, and whether each cell names its own unit."""
    values, todo = np.full(len(cells), np.nan), np.arange(len(cells))
    if not isinstance(cells, list) and cells.dtype.is_numeric():
        values, cells = cells.cast(float).to_numpy(writable=True), []
        values[np.abs(values) >= 1e38] = np.nan
    elif not isinstance(cells, list):
        plain = cells.cast(str) if separator == "," else cells.cast(str).str.replace(",", ".", literal=True)
        numbers = plain.cast(float, strict=False)
        values, failed = numbers.to_numpy(writable=True), numbers.is_null() & cells.is_not_null()
        values[np.abs(values) >= 1e38] = np.nan
        if not plain.filter(failed).str.contains(r"\d[.,]\d{3}").any():
            todo = failed.arg_true().to_numpy()
            cells = cells.gather(todo)
    spellings, index = distinct(cells)
    own = np.zeros(values.size, bool)
    if spellings:
        grouping = _grouping(spellings, separator, lambda one: todo[np.argmax(index == one)])
        read = np.array([quantity(cell.replace(grouping, ""), kind) for cell in spellings], float)[index]
        if (bad := np.isinf(read[:, 0])).any():
            what = {"hz": "a frequency", "seconds": "a time"}.get(kind, "a number")
            raise CellError(todo[bad.argmax()], f"{spellings[index[bad.argmax()]][:40]!r} is not {what}")
        values[todo], own[todo] = read[:, 0], read[:, 1]
    if _SCALES[kind].get(unit, 1) != 1:
        values[~own] = in_unit(values[~own], kind, unit)
    return values, own


def in_unit(values: np.ndarray, kind: Kind, unit: str) -> np.ndarray:
    """Values that are in this unit, as Hz or seconds."""
    scale = _SCALES[kind].get(unit, 1)
    # Rounding keeps 433.92 MHz exactly 433920000.
    return np.round(values * scale, 3) if scale > 100 else values * scale


def in_db(levels: np.ndarray, heading: str) -> tuple[np.ndarray, str]:
    """Levels that are headed as watts or volts in dBm or dBuV, and that unit; others as they are, and "".

    Negative levels show that a heading such as "Level (V)" means something else, like a polarisation.
    """
    match = _LINEAR.search(heading := heading.strip().casefold())
    if not match or "db" in heading or np.count_nonzero(levels < 0) > np.count_nonzero(levels > 0):
        return levels, ""
    factor, offset_db, unit = _LINEAR_UNITS[match[2]]
    return factor * np.log10(np.where(levels > 0, levels * _PREFIXES[match[1]], np.nan)) + offset_db, unit


def _grouping(spellings: list[str], separator: str, row_of: Callable[[int], int]) -> str:
    """The mark that groups thousands in this column, which a lone cell such as 1,234 cannot tell."""
    for mark, other in [(",", "."), (".", ",")]:
        grouped = re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d+)?[^\d.,]*").fullmatch
        marked = [cell for cell in spellings if mark in cell]
        if marked and all(map(grouped, marked)):
            if any(cell.count(mark) > 1 or other in cell for cell in marked):
                return mark
            if mark == separator:
                cause = f"in {marked[0]!r} the comma may mark decimals or thousands; use a decimal point"
                raise CellError(row_of(spellings.index(marked[0])), cause)
    return ""


def quantity(cell: str, kind: Kind) -> tuple[float, bool]:
    """A cell's value, with infinity for text, and whether it names its unit."""
    if (value := text.number(cell)) is not None:
        return value, False
    match = _WITH_UNIT.fullmatch(cell[:100].casefold())
    if match and match[2] in _SCALES[kind] and (value := text.number(match[1])) is not None:
        return float(in_unit(np.array(value), kind, match[2])), True
    if kind == "seconds" and (match := _DURATION.fullmatch(cell[:100])):
        return int(match[1]) * 3600 + int(match[2]) * 60 + float(text.plain(match[3])), True
    return math.inf, False


def times(name: str, cells: Cells) -> stamps.Times:
    """Empty cells are `stamps.INVALID`, which is NaT."""
    if not isinstance(cells, list) and hasattr(cells.dtype, "time_zone"):
        ns = cells.dt.epoch("ns").fill_null(stamps.INVALID).to_numpy(writable=True)
        return stamps.Times(ns, np.full(ns.size, bool(getattr(cells.dtype, "time_zone", None))))
    spellings, index = distinct(cells)
    found = stamps.parse(name, np.array([cell.encode()[:64] for cell in spellings], bytes))
    for one in np.flatnonzero(found.ns == stamps.INVALID).tolist():
        if not text.is_missing(spellings[one]):
            cause = f"{spellings[one][:40]!r} is not a time such as 2025-01-31T18:00:00"
            raise CellError(np.argmax(index == one), cause)
    return stamps.Times(found.ns[index], found.utc[index])


def words(cells: Cells) -> np.ndarray:
    """The text, without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    spellings, index = distinct(cells)
    return np.array([re.sub(r"^'(?=\s*[-+=@])", "", cell) for cell in spellings], object)[index]


def distinct(cells: Cells) -> tuple[list[str], np.ndarray]:
    """The spellings as they first appear, and which of them each cell has."""
    if isinstance(cells, list):
        seen: dict[str, int] = {}
        index = np.array([seen.setdefault(cell, len(seen)) for cell in cells], int)
        return list(seen), index
    import polars as pl

    # Times and sites come in runs, and then only the first of each run needs looking up.
    cells = cells.cast(str).fill_null("")
    starts = cells.ne_missing(cells.shift()).arg_true()
    lengths, cells = np.diff(starts.to_numpy(), append=len(cells)), cells.gather(starts)
    unique = cells.unique(maintain_order=True)
    index = cells.cast(pl.Enum(unique)).to_physical().to_numpy()
    return unique.str.strip_chars(" \t\ufeff\0").to_list(), np.repeat(index, lengths)

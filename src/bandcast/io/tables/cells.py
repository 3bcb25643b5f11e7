"""How the cells of one column become numbers, times or words."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, SupportsIndex, TypeAlias

import numpy as np

from bandcast.errors import BandcastError
from bandcast.io.parsing import day_order, stamps, text
from bandcast.io.source import Source
from bandcast.io.tables.columns import SCALES, Kind

if TYPE_CHECKING:
    import polars as pl

Cells: TypeAlias = "list[str] | pl.Series"  # a short table does without polars, which is slow to load

_WITH_UNIT = re.compile(r"(.*[\d.])\s*([^\W\d]+|°)")
_DURATION = re.compile(r"(\d+):(\d\d):(\d\d(?:[.,]\d+)?)")


class CellError(BandcastError):
    """A cell that is not of its column's kind. The caller adds the file and the line."""

    def __init__(self, row: SupportsIndex, cause: str) -> None:
        super().__init__(cause)
        self.row = int(row)


def quantities(cells: Cells, kind: Kind, unit: str, separator: str) -> tuple[np.ndarray, np.ndarray]:
    """The values in Hz, seconds or as they stand, and whether each cell names its own unit."""
    todo: np.ndarray | range = range(len(cells))  # the rows whose cells are left to read one by one
    if isinstance(cells, list):
        values = np.full(len(cells), np.nan)
        with suppress(ValueError):  # most columns are nothing but plain numbers
            values, cells = _finite(np.fromiter(map(float, cells), float, len(cells))), []
    elif cells.dtype.is_numeric():
        values, cells = _finite(cells.cast(float).to_numpy(writable=True)), []
    else:
        plain = cells.cast(str) if separator == "," else cells.cast(str).str.replace(",", ".", literal=True)
        numbers = plain.cast(float, strict=False)
        values, failed = _finite(numbers.to_numpy(writable=True)), numbers.is_null() & cells.is_not_null()
        if not plain.filter(failed).str.contains(r"\d[.,]\d{3}").any():
            todo = failed.arg_true().to_numpy()
            cells = cells.gather(todo)
    spellings, index = _distinct(cells)
    own = np.zeros(values.size, bool)
    if spellings:
        todo = np.asarray(todo)
        grouping = _grouping(spellings, separator, lambda one: todo[np.argmax(index == one)])
        read = np.array([quantity(cell.replace(grouping, ""), kind) for cell in spellings], float)[index]
        if (bad := np.isinf(read[:, 0])).any():
            what = {"hz": "a frequency", "seconds": "a time"}.get(kind, "a number")
            raise CellError(todo[bad.argmax()], f"{spellings[index[bad.argmax()]][:40]!r} is not {what}")
        values[todo], own[todo] = read[:, 0], read[:, 1]
    if SCALES[kind].get(unit, 1) != 1:
        values[~own] = in_unit(values[~own], kind, unit)
    return values, own


def _finite(values: np.ndarray) -> np.ndarray:
    values[(values >= 1e38) | (values <= -1e38)] = np.nan
    return values


def in_unit(values: np.ndarray, kind: Kind, unit: str) -> np.ndarray:
    """Values that are in this unit, as Hz or seconds."""
    scale = SCALES[kind].get(unit, 1)
    # Rounding keeps 433.92 MHz exactly 433920000.
    return np.round(values * scale, 3) if scale > 100 else values * scale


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
    if match and match[2] in SCALES[kind] and (value := text.number(match[1])) is not None:
        return float(in_unit(np.array(value), kind, match[2])), True
    if kind == "seconds" and (match := _DURATION.fullmatch(cell[:100])):
        return int(match[1]) * 3600 + int(match[2]) * 60 + float(text.plain(match[3])), True
    return math.inf, False


def times(source: Source, cells: Cells) -> stamps.Times:
    """Empty cells are `stamps.INVALID`, which is NaT."""
    if not isinstance(cells, list) and hasattr(cells.dtype, "time_zone"):
        ns = cells.dt.epoch("ns").fill_null(stamps.INVALID).to_numpy(writable=True)
        return stamps.Times(ns, np.full(ns.size, bool(getattr(cells.dtype, "time_zone", None))))
    spellings, index, lengths = _runs(cells)
    found = day_order.times(source, np.array([cell.encode()[:64] for cell in spellings], bytes))
    for one in np.flatnonzero(found.ns == stamps.INVALID).tolist():
        if not text.is_missing(spellings[one]):
            cause = f"{spellings[one][:40]!r} is not a time such as 2025-01-31T18:00:00"
            raise CellError(lengths[: np.argmax(index == one)].sum(), cause)
    return stamps.Times(found.ns[index].repeat(lengths), found.utc[index].repeat(lengths))


def words(cells: Cells) -> np.ndarray:
    """The text, without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    spellings, index = _distinct(cells)
    return np.array([re.sub(r"^'(?=\s*[-+=@])", "", cell) for cell in spellings], object)[index]


def _distinct(cells: Cells) -> tuple[list[str], np.ndarray]:
    """The spellings as they first appear, and which of them each cell has."""
    spellings, index, lengths = _runs(cells)
    return spellings, index.repeat(lengths)


def _runs(cells: Cells) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The same for each run of equal cells, as times and sites come in, and the lengths of the runs."""
    if isinstance(cells, list):
        seen = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
        index = np.fromiter(map(seen.__getitem__, cells), int, len(cells))
        return list(seen), index, np.ones(index.size, int)
    import polars as pl

    lengths, firsts = cells.cast(str).fill_null("").rle().struct.unnest().get_columns()
    unique = firsts.unique(maintain_order=True)
    index = firsts.cast(pl.Enum(unique)).to_physical().to_numpy()
    return unique.str.strip_chars(" \t\ufeff\0").to_list(), index, lengths.to_numpy().astype(int)

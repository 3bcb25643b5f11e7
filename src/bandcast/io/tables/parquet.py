"""Parquet files as columns. What the columns mean is for the readers of tables to say."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import numpy as np

from bandcast.errors import BandcastError
from bandcast.io import limits
from bandcast.io.parsing import binary, stamps
from bandcast.io.source import Source
from bandcast.io.tables.cells import CellError, quantities, times

if TYPE_CHECKING:
    import polars as pl

_YEARS_S = np.array(["1900", "2150"], "M8[s]").astype(int).tolist()


def is_parquet(source: Source) -> bool:
    return source.starts_with(b"PAR1")


def headings(source: Source) -> list[str]:
    with _scanned(source) as table:
        return table.collect_schema().names()


def frames(source: Source, cells: int | None = None) -> Iterator[tuple[int, "pl.DataFrame"]]:
    """The number of its first row and the frame, for batches of about so many cells or for the whole."""
    import polars as pl

    with _scanned(source) as table:
        schema, n_rows = table.collect_schema(), table.select(pl.len()).collect().item()
        stored = 0 if cells is None else source.stored_bytes
        limits.check_shape(source.name, n_rows, len(schema), stored)
        # Lists and bytes mean nothing here, and would fail as text.
        odd = [name for name, dtype in schema.items() if dtype.is_nested() or dtype == pl.Binary]
        blanks = [pl.lit(None, pl.String).alias(name) for name in odd]
        table = table.with_columns(pl.col(pl.Boolean).cast(pl.UInt8), *blanks)
        step = max(cells // len(schema) if cells else n_rows, 1)
        for first in range(0, max(n_rows, 1), step):
            with _without_panics():
                frame = table.slice(first, step).collect()
            _check_years(source.name, first, frame)
            yield first, frame


def _check_years(name: str, first: int, frame: "pl.DataFrame") -> None:
    """A time such as the year 9999 would wrap around in nanoseconds."""
    import polars as pl

    for column in frame.select(pl.selectors.datetime()).get_columns():
        per_s = {"ms": 10**3, "us": 10**6, "ns": 10**9}[column.dtype.time_unit]  # type: ignore[attr-defined]
        wild = ~(column.to_physical() // per_s).is_between(*_YEARS_S)
        if wild.any():
            raise BandcastError(
                f"{name}: on row {first + wild.arg_true()[0] + 1}, column {column.name!r}: "
                "the time is not in the years 1900 to 2149."
            )


@contextmanager
def _without_panics() -> Iterator[None]:
    """On a damaged page, polars prints a Rust backtrace and then raises. So stderr waits for success."""
    if threading.current_thread() is not threading.main_thread() or sys.__stderr__ is None:
        yield
        return
    with TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
        held.seek(0)
        stderr.write(held.read())


def sweeps(
    source: Source, timing: str, bins: list[str], cells: int
) -> Iterator[tuple[np.ndarray, stamps.Times, np.ndarray]]:
    """Batches of rows: their numbers, their times, and the levels in the columns `bins`."""
    for first, table in frames(source, cells):
        if not table.height:
            raise BandcastError(f"{source.name}: the table has no rows.")
        place = timing
        try:
            ns, utc = times(source, table[timing])
            if (ns == stamps.INVALID).any():
                raise CellError(ns.argmin(), "the time is missing")
            power_db = np.empty((len(bins), table.height), np.float32)
            for at, place in enumerate(bins):
                power_db[at] = binary.finite(quantities(table[place], "number", "", "")[0])
        except CellError as error:
            raise BandcastError(
                f"{source.name}: on row {first + error.row + 1}, column {place!r}: {error}."
            ) from None
        yield first + np.arange(table.height), stamps.Times(ns, utc), np.ascontiguousarray(power_db.T)


@contextmanager
def _scanned(source: Source) -> Iterator["pl.LazyFrame"]:
    import polars as pl

    try:
        yield pl.scan_parquet(source.path.resolve() if source.path else source.whole(), glob=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise BandcastError(f"{source.name}: the Parquet file is damaged or cut short.") from error

"""Parquet files as columns. What the columns mean is for the readers of tables to say."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from bandcast.errors import BandcastError
from bandcast.io import columns, limits, records, stamps
from bandcast.io.source import Source

if TYPE_CHECKING:
    import polars as pl


def is_parquet(source: Source) -> bool:
    return source.starts_with(b"PAR1")


def headings(source: Source) -> list[str]:
    with _scanned(source) as table:
        return table.collect_schema().names()


def frame(source: Source) -> "pl.DataFrame":
    import polars as pl

    with _scanned(source) as table:
        schema = table.collect_schema()
        limits.check(
            source.name, "cells", table.select(pl.len()).collect().item() * len(schema), limits.CELLS
        )
        # Lists and bytes mean nothing here, and would fail as text.
        odd = [name for name, dtype in schema.items() if dtype.is_nested() or dtype == pl.Binary]
        blanks = [pl.lit(None, pl.String).alias(name) for name in odd]
        return table.with_columns(pl.col(pl.Boolean).cast(pl.UInt8), *blanks).collect()


def sweeps(source: Source, timing: str, bins: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The time of each row in ns, whether it is in UTC, and the levels in the columns `bins`."""
    table = frame(source)
    if not table.height:
        raise BandcastError(f"{source.name}: the table has no rows.")
    place = timing
    try:
        ns, utc = columns.times(source.name, table[timing])
        if (ns == stamps.INVALID).any():
            raise columns.CellError(ns.argmin(), "the time is missing")
        power_db = np.empty((len(bins), table.height), np.float32)
        for at, place in enumerate(bins):
            power_db[at] = records.finite(columns.quantities(table[place], "number", "", "")[0])
    except columns.CellError as error:
        raise BandcastError(
            f"{source.name}: on row {error.args[0] + 1}, column {place!r}: {error.args[1]}."
        ) from None
    return ns, utc, np.ascontiguousarray(power_db.T)


@contextmanager
def _scanned(source: Source) -> Iterator["pl.LazyFrame"]:
    import polars as pl

    try:
        yield pl.scan_parquet(source.path.resolve() if source.path else source.whole(), glob=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise BandcastError(f"{source.name}: the Parquet file is damaged or cut short.") from error

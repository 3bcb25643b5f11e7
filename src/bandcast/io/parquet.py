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
            yield first, table.slice(first, step).collect()


def sweeps(
    source: Source, timing: str, bins: list[str], cells: int
) -> Iterator[tuple[np.ndarray, stamps.Times, np.ndarray]]:
    """Batches of rows: their numbers, their times, and the levels in the columns `bins`."""
    for first, table in frames(source, cells):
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
                f"{source.name}: on row {first + error.args[0] + 1}, column {place!r}: {error.args[1]}."
            ) from None
        yield first + np.arange(table.height), stamps.Times(ns, utc), np.ascontiguousarray(power_db.T)


@contextmanager
def _scanned(source: Source) -> Iterator["pl.LazyFrame"]:
    import polars as pl

    try:
        yield pl.scan_parquet(source.path.resolve() if source.path else source.whole(), glob=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise BandcastError(f"{source.name}: the Parquet file is damaged or cut short.") from error

"""Parquet files as columns. What the columns mean is for the readers of tables to say."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bandcast.errors import BandcastError
from bandcast.io import limits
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
        plain = [name for name, dtype in schema.items() if not dtype.is_nested() and dtype != pl.Binary]
        # Lists and bytes mean nothing here, and would fail as text.
        columns = [pl.col(name) if name in plain else pl.lit(None, str).alias(name) for name in schema]
        return table.with_columns(pl.col(pl.Boolean).cast(pl.UInt8)).with_columns(columns).collect()


@contextmanager
def _scanned(source: Source) -> Iterator["pl.LazyFrame"]:
    import polars as pl

    try:
        yield pl.scan_parquet(source.path.resolve() if source.path else source.whole(), glob=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise BandcastError(f"{source.name}: the Parquet file is damaged or cut short.") from error

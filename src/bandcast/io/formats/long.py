"""The long table: a time, a frequency and a level on each row, as text or Parquet."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import tiles
from bandcast.errors import BandcastError
from bandcast.io import limits, tables
from bandcast.io.assembly import pieces
from bandcast.io.assembly.merge import merge
from bandcast.io.assembly.pieces import Piece
from bandcast.io.parsing import level_units, skipped, stamps
from bandcast.io.source import Source
from bandcast.io.tables import Column, parquet
from bandcast.io.tables.columns import FREQUENCY, LEVEL

COLUMNS = {
    "time": Column("time", "timestamp, datetime, date, utc, epoch, t", elapsed=True),
    "freq_hz": FREQUENCY,
    "power_db": LEVEL,
    "site": Column("text", "sensor, receiver, station", required=False, blanks=True),
    "lat": Column("number", "latitude", required=False, blanks=True),
}


class _Laid(NamedTuple):
    """A batch of rows as sweeps."""

    power_db: np.ndarray
    freq_hz: np.ndarray
    start: np.ndarray  # each sweep's first row
    last: np.ndarray | slice  # the rows of the last sweep, unless they were resorted
    resorted: bool


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    if not (columns := _columns(source)):
        return None
    kind = "long table" + " (Parquet)" * parquet.is_parquet(source)
    zone = timezone.key if timezone else None
    batches = tables.batches(source, columns, 2 * tiles.MEMORY_CELLS, timezone=zone, logged=True)
    found = list(pieces.kept(source, _pieces(source.name, batches)))
    resorted = [piece.attrs.pop("resorted") for piece in found]
    alike = all(np.isin(one.freq_hz, other.freq_hz).mean() > 0.5 for one, other in pairwise(found))
    # Unless the rows are in order of time, each piece may hold a part of any sweep.
    groups = [found] if alike and not any(resorted) else [[piece] for piece in found]
    return merge([pieces.joined(source.name, own, None, format=kind, source=source.name) for own in groups])


def _columns(source: Source) -> dict[str, Column] | None:
    """What to read, if it is a long table. A lone heading in dBm or dBuV is the level, in any language."""
    header = tables.header_of(source, COLUMNS)
    if not header or not {"time", "freq_hz"} <= header.places.keys():
        return None
    if "power_db" in header.places:
        return COLUMNS
    levels = [heading for heading in header.headings if level_units.named(heading) != "dB"]
    if len(levels) != 1:
        return None
    return COLUMNS | {"power_db": replace(LEVEL, aliases=levels[0].replace(",", ""))}


def _pieces(name: str, batches: Iterable[tables.Table]) -> Iterator[Piece]:
    """The rows of a batch's last sweep wait for the next batch, which may have more of it."""
    first: dict[str, np.ndarray] = {}
    waiting = None
    for table, following in pairwise(chain(batches, [None])):
        assert table is not None
        first = first or {key: table[key][:1].copy() for key in ("site", "lat") if key in table}
        _check_one_place(table, first)
        held = [table["time"].view(np.int64), table["freq_hz"], table["power_db"], table.line]
        held = held if waiting is None else list(map(np.concatenate, zip(waiting, held, strict=True)))
        if not (laid := _as_listed(*held[:3])):
            if (cut := _cut_rows(*held[1:3])).any():
                skipped.report(name, cut.size, {"is cut off": held[3][cut] - 1}, table.place)
                held = [values[~cut] for values in held]
            laid = _sorted_out(name, *held[:3])
        waiting, start = None, laid.start
        if following is not None and not laid.resorted:
            waiting, start = [values[laid.last].copy() for values in held], start[:-1]
        if start.size:
            times = stamps.Times(held[0][start], np.full(start.size, table.utc))
            attrs = {"unit": table.level_unit(), "resorted": laid.resorted}
            yield Piece(laid.power_db[: start.size], laid.freq_hz, held[3][start] - 1, times, attrs=attrs)


def _check_one_place(table: tables.Table, first: dict[str, np.ndarray]) -> None:
    several = "site" in table and (table["site"] != first["site"][0]).any()
    if "lat" in table:
        several |= np.ptp(np.nan_to_num(np.r_[first["lat"], table["lat"]], nan=first["lat"][0])) > 1e-3
    if several:
        raise BandcastError(
            f"{table.name}: it holds readings from several places, which is for `bandcast map`."
        )


def _as_listed(ns: np.ndarray, freq_hz: np.ndarray, levels: np.ndarray) -> _Laid | None:
    """The quick way, for the usual table: each later time lists the same rising frequencies."""
    later = ns[1:] > ns[:-1]
    if not later.any() or np.count_nonzero(ns[1:] != ns[:-1]) != np.count_nonzero(later):
        return None
    n_bins = int(later.argmax()) + 1
    start = np.arange(0, ns.size, n_bins)
    even = np.count_nonzero(later) == start.size - 1 and later[start[1:] - 1].all()
    if not (even and (np.diff(freq_hz[:n_bins]) > 0).all() and (freq_hz[n_bins:] == freq_hz[:-n_bins]).all()):
        return None
    power_db = np.empty((start.size, n_bins), np.float32)
    power_db[-1] = np.nan
    power_db.reshape(-1)[: levels.size] = levels
    return _Laid(power_db, freq_hz[:n_bins].copy(), start, slice(start[-1], None), False)


def _cut_rows(freq_hz: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A row that ends inside its frequency has no level, and a frequency that no other sweep has."""
    if not (blank := np.isnan(levels)).any():
        return blank
    count = np.bincount(column := pd.factorize(freq_hz)[0])
    return blank & (count[column] == 1) & (np.median(count) >= 3)


def _sorted_out(name: str, ns: np.ndarray, freq_hz: np.ndarray, levels: np.ndarray) -> _Laid:
    column, axis_hz = pd.factorize(freq_hz, sort=True)
    order = _by_time(ns, column)
    sweep = _sweeps(ns[order], column[order], axis_hz.size)
    limits.check_shape(name, n_sweeps := int(sweep.max()) + 1, axis_hz.size)
    start = np.empty(n_sweeps, int)
    start[sweep[::-1]] = np.arange(sweep.size)[order][::-1]
    power_db = np.full((n_sweeps, axis_hz.size), np.nan, np.float32)
    power_db[sweep, column[order]] = levels[order]
    return _Laid(power_db, axis_hz, start, sweep == n_sweeps - 1, not isinstance(order, slice))


def _by_time(ns: np.ndarray, column: np.ndarray) -> np.ndarray | slice:
    """The file's order, in which the clock may step back, unless the rows were sorted some other way."""
    steps = np.diff(ns)
    n_back, n_changes = np.count_nonzero(steps < 0), np.count_nonzero(steps)
    by_frequency = np.count_nonzero(np.diff(column)) == column.max() > 0
    if n_back and (by_frequency or (steps <= 0).all() or n_back >= max(2, n_changes / 10)):
        return np.lexsort((column, ns))
    return slice(None)


def _sweeps(ns: np.ndarray, column: np.ndarray, n_bins: int) -> np.ndarray:
    """The sweep of each row: those that share a time, or one pass of a scanner that stamps each reading."""
    new = np.r_[True, ns[1:] != ns[:-1]]
    restarts = np.r_[True, column[1:] <= column[:-1]]
    if 0.75 * np.count_nonzero(restarts) <= ns.size / n_bins <= 0.5 * np.count_nonzero(new):
        return np.cumsum(restarts) - 1
    sweep = np.cumsum(new) - 1
    if (restarts & ~new).any():
        # A frequency that recurs under one stamp belongs to a further sweep.
        again = pd.Series(column).groupby(sweep * n_bins + column).cumcount().to_numpy()
        sweep = pd.factorize(sweep * (again.max() + 1) + again, sort=True)[0]
        # If each sweep is one rising pass, the order says more: a later level must not fill a lost row.
        if again.any() and np.count_nonzero(new | restarts) < 1.5 * (sweep.max() + 1):
            return np.cumsum(new | restarts) - 1
    return sweep

"""The long table: a time, a frequency and a level on each row, as text or Parquet."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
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
from bandcast.io.parsing import stamps
from bandcast.io.source import Source
from bandcast.io.tables import Column, parquet

FREQUENCY = Column("hz", "frequency, f, center frequency, centre frequency, center freq, center, centre")
LEVEL = Column(
    "number",
    "level, amplitude, rssi, dbm, db, dbfs, pwr, psd, signal, magnitude, value, busy, occupied, occupancy",
    blanks=True,
)
_COLUMNS = {
    "time": Column("time", "timestamp, datetime, date, utc, epoch, t", elapsed=True),
    "freq_hz": FREQUENCY,
    "power_db": LEVEL,
    "site": Column("text", "sensor, receiver, station", required=False, blanks=True),
    "lat": Column("number", "latitude", required=False, blanks=True),
}


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    if not tables.has(source, _COLUMNS):
        return None
    kind = "long table" + " (Parquet)" * parquet.is_parquet(source)
    zone = timezone.key if timezone else None
    batches = tables.batches(source, _COLUMNS, 2 * tiles.MEMORY_CELLS, timezone=zone, logged=True)
    found = list(pieces.kept(source, _pieces(source.name, batches)))
    resorted = [piece.attrs.pop("resorted") for piece in found]
    alike = all(np.isin(one.freq_hz, other.freq_hz).mean() > 0.5 for one, other in pairwise(found))
    # Unless the rows are in order of time, each piece may hold a part of any sweep.
    groups = [found] if alike and not any(resorted) else [[piece] for piece in found]
    return merge([pieces.joined(source.name, own, None, format=kind, source=source.name) for own in groups])


def _pieces(name: str, batches: Iterable[tables.Table]) -> Iterator[Piece]:
    """The rows of a batch's last sweep wait for the next batch, which may have more of it."""
    first: dict[str, np.ndarray] = {}
    waiting = None
    for table, following in pairwise(chain(batches, [None])):
        assert table is not None
        first = first or {key: table[key][:1].copy() for key in ("site", "lat") if key in table}
        several = "site" in table and (table["site"] != first["site"][0]).any()
        if several or (
            "lat" in table
            and np.ptp(np.nan_to_num(np.r_[first["lat"], table["lat"]], nan=first["lat"][0])) > 1e-3
        ):
            raise BandcastError(
                f"{name}: it holds readings from several places, which is for `bandcast map`."
            )
        held = [table["time"].view(np.int64), table["freq_hz"], table["power_db"], table.line]
        held = held if waiting is None else list(map(np.concatenate, zip(waiting, held, strict=True)))
        column, freq_hz = pd.factorize(held[1], sort=True)
        order = _by_time(held[0], column)
        ns, column, levels, line = held[0][order], column[order], held[2][order], held[3][order]
        sweep = _sweeps(ns, column, freq_hz.size)
        limits.check_shape(name, n_sweeps := int(sweep.max()) + 1, freq_hz.size)
        start = np.empty(n_sweeps, int)
        start[sweep[::-1]] = np.arange(sweep.size)[::-1]
        power_db = np.full((n_sweeps, freq_hz.size), np.nan, np.float32)
        power_db[sweep, column] = levels
        waiting, resorted = None, not isinstance(order, slice)
        if following is not None and not resorted:
            waiting, start = [values[sweep == n_sweeps - 1] for values in held], start[:-1]
        if start.size:
            times = stamps.Times(ns[start], np.full(start.size, table.utc))
            attrs = {"unit": level_unit(table), "resorted": resorted}
            yield Piece(power_db[: start.size], freq_hz, line[start] - 1, times, attrs=attrs)


def level_unit(table: tables.Table) -> str:
    return unit_of(f"{table.headings['power_db']} {table.units['power_db']}")


def unit_of(heading: str) -> str:
    """The calibrated unit that a heading names, or else dB."""
    match = re.search(r"db(?:[ (](?!m))?(m|[uµμ]v/m|[uµμ]v)(?![a-z/])", heading.lower())
    return "dB" + match[1].replace("v", "V").translate(str.maketrans("µμ", "uu")) if match else "dB"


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
    if ns.size <= 0.5 * n_bins * np.count_nonzero(new) and ns.size >= 0.75 * n_bins * np.count_nonzero(
        restarts
    ):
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

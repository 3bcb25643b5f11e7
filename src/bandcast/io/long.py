"""The long table: a time, a frequency and a level on each row, as text or Parquet."""

import re
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum
from bandcast.errors import BandcastError
from bandcast.io import clock, limits, parquet, tables
from bandcast.io.source import Source
from bandcast.io.tables import Column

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
    table = tables.read(source, _COLUMNS, timezone=timezone.key if timezone else None, logged=True)
    several = "site" in table and (table["site"] != table["site"][0]).any()
    if several or ("lat" in table and np.ptp(np.nan_to_num(table["lat"], nan=table["lat"][0])) > 1e-3):
        raise BandcastError(
            f"{source.name}: it holds readings from several places, which is for `bandcast map`."
        )
    column, freq_hz = pd.factorize(table["freq_hz"], sort=True)
    ns = table["time"].view(np.int64)
    order = _by_time(ns, column)
    ns, column, line = ns[order], column[order], table.line[order]
    sweep = _sweeps(ns, column, freq_hz.size)
    limits.check_shape(source.name, n_sweeps := int(sweep.max()) + 1, freq_hz.size)
    first = np.empty(n_sweeps, int)
    first[sweep[::-1]] = np.arange(sweep.size)[::-1]
    time, resorted, zone = clock.settle(
        source.name, ns[first], np.full(n_sweeps, table.utc), line[first] - 1, None
    )
    power_db = np.full((n_sweeps, freq_hz.size), np.nan, np.float32)
    power_db[sweep if resorted is None else np.argsort(resorted)[sweep], column] = table["power_db"][order]
    unit = unit_of(table.headings["power_db"])
    return spectrum.build(power_db, time=time, freq_hz=freq_hz, unit=unit, timezone=zone, format=kind)


def unit_of(heading: str) -> str:
    """The calibrated unit that a heading names, or else dB."""
    match = re.search(r"db(m|[uµμ]v/m|[uµμ]v)(?![a-z/])", heading.lower())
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
    return sweep

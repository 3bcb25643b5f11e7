"""Tables of observations and of queries, checked and taken apart into arrays."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bandcast import units
from bandcast.errors import BandcastError, warn
from bandcast.maps.arrays import distinct

MOST_ROWS = 50_000_000
MOST_DB = 1000  # anything beyond is a code for "no value", or not in dB
RANGES = {"lat": ("latitude", -90, 90), "lon": ("longitude", -180, 180)}


@dataclass(frozen=True)
class Rows:
    time_s: np.ndarray  # (row,): seconds since 1970, in UTC if the table named a zone
    freq_hz: np.ndarray  # (row,)
    power_db: np.ndarray  # (row,); zeros in a query
    spot: np.ndarray  # (row,): which distinct pair of a site and a position
    lat: np.ndarray  # (spot,)
    lon: np.ndarray
    name: np.ndarray  # (spot,): the site, or "" where the table names none

    @classmethod
    def observed(cls, table: pd.DataFrame) -> Self:
        """Rows without a level are gaps. Those without a position are left out, with a warning."""
        where = _place(table, "observations")
        columns = _columns(table, where, "power_db")
        keep = np.isfinite(columns["power_db"])
        _check(table, where, ~keep | (abs(columns["power_db"]) < MOST_DB), "power_db is not a level in dB")
        nowhere = np.isnan(columns["lat"]) | np.isnan(columns["lon"])
        zero = (columns["lat"] == 0) & (columns["lon"] == 0)
        if (
            zero.any()
            and np.min(abs(columns["lat"]) + abs(columns["lon"]), where=~zero & ~nowhere, initial=999) > 1
        ):
            nowhere |= zero  # what many GPS receivers write until they have a fix
        if not (keep & ~nowhere).any():
            raise BandcastError(f"{where}: no row has both a level and a position.")
        if lost := np.count_nonzero(keep & nowhere):
            warn(f"{where}: left out {lost:,} of {len(keep):,} rows, which have no position.")
        return cls._of(table, where, columns, keep & ~nowhere)

    @classmethod
    def asked(cls, table: pd.DataFrame) -> Self:
        where = _place(table, "queries")
        columns = _columns(table, where) | {"power_db": np.zeros(len(table))}
        return cls._of(table, where, columns, np.ones(len(table), bool))

    @classmethod
    def _of(cls, table: pd.DataFrame, where: str, columns: dict[str, np.ndarray], keep: np.ndarray) -> Self:
        for key, (word, low, high) in RANGES.items():
            good = ~keep | ((low <= columns[key]) & (columns[key] <= high))
            value = columns[key][good.argmin()] if len(good) else 0
            _check(table, where, good, f"the {word} {value:g} is not between {low} and {high} degrees")
        _check(table, where, ~keep | np.isfinite(columns["time"]), "the time is missing")
        positive = np.isfinite(columns["freq_hz"]) & (columns["freq_hz"] > 0)
        _check(table, where, ~keep | positive, "freq_hz is not a frequency above zero")
        site, names = pd.factorize(table["site"]) if "site" in table else (np.full(len(table), -1), [])
        lat, lon, site = columns["lat"][keep], columns["lon"][keep], site[keep]
        spot, first = distinct(site, lat, lon)
        name = np.array([*map(str, names), ""], object)[site[first]]
        kept = (columns[key][keep] for key in ("time", "freq_hz", "power_db"))
        return cls(*kept, spot, lat[first], lon[first], name)  # type: ignore[call-arg]

    def once(self) -> Self:
        """Without repeated rows, which validation would take for readings that agree perfectly."""
        first = distinct(self.spot, self.time_s, self.freq_hz, self.power_db)[1]
        per_row = "time_s", "freq_hz", "power_db", "spot"
        return replace(self, **{name: getattr(self, name)[first] for name in per_row})


def stamps(values: Any) -> pd.DatetimeIndex:
    """Times without a zone; those that name one are turned into UTC."""
    if pd.api.types.is_numeric_dtype(pd.Index(values)) and len(values):
        raise BandcastError("Times must be dates such as 2025-01-31T18:00, not bare numbers.")
    time = pd.DatetimeIndex(pd.to_datetime(values, utc=True, format="ISO8601", cache=False, errors="coerce"))
    if time.hasnans and (bad := time.isna() & pd.Index(values).notna() & (pd.Index(values) != "")).any():
        typed = pd.Index(values)[bad.argmax()]
        raise BandcastError(f"Times must be dates such as 2025-01-31T18:00, not '{typed}'.")
    return time.tz_localize(None)


def seconds(values: Any) -> np.ndarray:
    return (stamps(values).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _place(table: pd.DataFrame, what: str) -> str:
    if not isinstance(table, pd.DataFrame):
        raise BandcastError(
            f"The {what} must be a pandas.DataFrame; bandcast.maps.read makes one from a file."
        )
    return str(table.attrs.get("source") or f"The {what}")


def _columns(table: pd.DataFrame, where: str, *more: str) -> dict[str, np.ndarray]:
    needed = ["time", "lat", "lon", "freq_hz", *more]
    if lacking := [key for key in needed if key not in table]:
        raise BandcastError(f"{where}: there is no column {lacking[0]}; a map needs {', '.join(needed)}.")
    if len(table) > MOST_ROWS:
        raise BandcastError(f"{where}: {len(table):,} rows are more than the {MOST_ROWS:,} that a map takes.")
    columns = {"time": seconds(table["time"])}
    for key in needed[1:]:
        column = table[key]
        if key == "freq_hz" and not pd.api.types.is_numeric_dtype(column):
            column = column.map({typed: units.parse_hz(typed) for typed in column.dropna().unique()})
        numbers = pd.to_numeric(column, errors="coerce")
        _check(table, where, (numbers.notna() | column.isna()).to_numpy(), f"{key} is not a number")
        columns[key] = numbers.to_numpy(float, na_value=np.nan)
    return columns


def _check(table: pd.DataFrame, where: str, good: np.ndarray, cause: str) -> None:
    if not good.all():
        raise BandcastError(f"{where}: in row {table.index[good.argmin()]}, {cause}.")

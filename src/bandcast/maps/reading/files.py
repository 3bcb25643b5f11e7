"""Observations from files: a table of readings, or a list of sites that points to each sensor's log."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum, units
from bandcast.errors import BandcastError, warn
from bandcast.files import PathLike
from bandcast.io import reader, tables
from bandcast.io.source import sources
from bandcast.io.tables import Column, Table
from bandcast.maps import observations
from bandcast.maps.reading import tracks

_PLACE = {
    "site": Column(
        "text",
        "sensor, station, receiver, node, device, site id, sensor id",
        required=False,
        blanks=True,
    ),
    "lat": Column("number", "latitude, gps lat, gps latitude", required=False, blanks=True),
    "lon": Column("number", "longitude, long, lng, gps lon, gps longitude", required=False, blanks=True),
}
_CELL = {
    "time": Column("time", "timestamp, datetime, date time, date, utc"),
    "freq_hz": Column("hz", "frequency, centre frequency, center frequency"),
}
_READINGS = (
    _PLACE
    | _CELL
    | {"power_db": Column("number", "level, rssi, rss, amplitude, signal, db, dbm", blanks=True)}
)
_SITES = _PLACE | {
    "site": Column("text", f"{_PLACE['site'].aliases}, name, id", required=False, blanks=True),
    "log": Column("text", "file, path, log file, file name, recording"),
    "track": Column("text", "gpx, route", required=False, blanks=True),
    "timezone": Column("text", "zone, tz", required=False, blanks=True),
    "offset_db": Column("number", required=False, blanks=True),
}


def read(
    paths: reader.Paths,
    *,
    track: PathLike | None = None,
    timezone: str | None = None,
    band_hz: units.Range | None = None,
) -> pd.DataFrame:
    """Tables of observations, or site lists, as one table of time, site, lat, lon, freq_hz and power_db.

    With a GPX `track`, the file is one moving sensor's table or log. `timezone` is that of clocks
    that name none; times are then in UTC. `attrs["files"]` lists everything that was read.
    """
    files = reader.listed(paths)
    parts = [part for path in files for part in _parts(path, track, timezone, band_hz)]
    zoned = [part.attrs["utc"] for part in parts]
    if any(zoned) and not all(zoned):
        raise BandcastError(
            f"{parts[zoned.index(False)].attrs['source']}: its times name no zone but those of "
            f"{parts[zoned.index(True)].attrs['source']} do; give it with --timezone."
        )
    table = pd.concat(parts, ignore_index=True).dropna(subset="power_db", ignore_index=True)
    if table.empty:
        raise BandcastError(f"{files[0]}: it holds no level{' in that band' if band_hz else ''}.")
    unit = {part.attrs["unit"] for part in parts if len(part)}
    zones = {part.attrs.get("timezone", timezone) for part in parts} - {None}
    calibrated = [
        str(part["site"].iloc[0])
        for part in parts
        if part.attrs["calibrated"] and "site" in part and len(part)
    ]
    table.attrs = {
        "source": ", ".join(map(str, files)),
        "unit": unit.pop() if len(unit) == 1 else "dB",
        "calibrated": all(part.attrs["calibrated"] for part in parts) or calibrated,
        "utc": all(zoned),
        "timezone": timezone or (zones.pop() if len(zones) == 1 else None),
        "files": [*map(str, files), *(name for part in parts for name in part.attrs["files"])],
    }
    return table


def queries(path: PathLike, timezone: str | None = None) -> pd.DataFrame:
    """A table of time, lat, lon, freq_hz and optionally site."""
    needed = {key: replace(_PLACE[key], required=True, blanks=False) for key in observations.RANGES}
    table = tables.read(path, _PLACE | _CELL | needed, timezone=timezone)
    _check_positions(table)
    return table.frame()


def _parts(
    path: Path, track: PathLike | None, timezone: str | None, band_hz: units.Range | None
) -> list[pd.DataFrame]:
    if _has(path, _SITES) and not _has(path, _READINGS):
        if track:
            raise BandcastError(f"{path}: this is a site list; name each track in its column 'track'.")
        return _sites(path, timezone, band_hz)
    if track and not _has(path, _READINGS):
        return [_tracked(_long(reader.read(path, timezone=timezone), band_hz, 0), track)]
    needed = {} if track else {key: replace(_PLACE[key], required=True) for key in observations.RANGES}
    try:
        table = tables.read(path, _READINGS | needed, timezone=timezone)
    except BandcastError as error:
        if _has(path, {"time": _CELL["time"]}) and _has(path, {"freq_hz": _CELL["freq_hz"]}):
            raise
        hint = "a receiver's log needs a site list (site,lat,lon,log) or a --track"
        raise BandcastError(f"{str(error).removesuffix('.')}; {hint}.") from None
    _check_positions(table)
    table.check(table["freq_hz"] > 0, "the frequency is not above zero")
    table.check(~(abs(table["power_db"]) >= observations.MOST_DB), "the power is not a level in dB")
    frame = table.frame()
    if band_hz is not None:
        frame = frame[frame["freq_hz"].between(*units.parse_range_hz(band_hz))]
    unit = "dBm" if table.units["power_db"] == "dbm" else "dB"
    frame.attrs = {"source": table.name, "utc": table.utc, "unit": unit, "calibrated": False, "files": []}
    return [_tracked(frame, track) if track else frame]


def _sites(path: Path, timezone: str | None, band_hz: units.Range | None) -> list[pd.DataFrame]:
    table, undated = tables.read(path, _SITES), []
    parts: list[pd.DataFrame] = []
    _check_positions(table)
    for row, site in enumerate(table.frame().to_dict("records")):
        if not site.get("track") and np.isnan([site.get("lat", np.nan), site.get("lon", np.nan)]).any():
            raise table.fault(row, "the site needs a latitude and a longitude, or a track")
        file = _beside(path, site["log"])
        if not file.exists():
            raise table.fault(row, f"there is no log {file}")
        log = reader.read(file, timezone=(zone := site.get("timezone") or timezone))
        part = _long(log, band_hz, sum(map(len, parts)))
        if np.isfinite(offset_db := site.get("offset_db", np.nan)):
            part["power_db"] -= offset_db
            part.attrs["calibrated"] = True
        part["site"] = site.get("site") or site["log"]
        part.attrs |= {"files": [str(file)], "timezone": zone}
        undated += [file] if log.attrs.get("nominal_time") else []
        parts.append(
            _tracked(part, _beside(path, site["track"]))
            if site.get("track")
            else part.assign(lat=site["lat"], lon=site["lon"])
        )
    if 0 < len(undated) < len(parts):
        warn(f"{undated[0]}: it has no times, so it tells only of mean levels.")
    return parts


def _beside(listing: Path, name: str) -> Path:
    return listing.parent / Path(name.replace("\\", "/")).expanduser()


def _long(log: xr.DataArray, band_hz: units.Range | None, n_before: int) -> pd.DataFrame:
    """One row for each observed cell. A sensor may have nothing in the band."""
    source, freq_hz = log.attrs.get("source", "The log"), log["freq"].to_numpy()
    if spectrum.unit(log) == spectrum.BUSY:
        raise BandcastError(f"{source}: it says only busy or free, and a map needs levels.")
    low_hz, high_hz = (-np.inf, np.inf) if band_hz is None else units.parse_range_hz(band_hz)
    inside = slice(np.searchsorted(freq_hz, low_hz), np.searchsorted(freq_hz, high_hz, "right"))
    freq_hz, level_db = freq_hz[inside], log.isel(freq=inside).to_numpy()
    seen = np.isfinite(level_db)
    if n_before + np.count_nonzero(seen) > observations.MOST_ROWS:
        raise BandcastError(
            f"{source}: with it there are over {observations.MOST_ROWS:,} levels; choose a --band."
        )
    sweep, column = np.nonzero(seen)
    frame = pd.DataFrame(
        {"time": log["time"].to_numpy()[sweep], "freq_hz": freq_hz[column], "power_db": level_db[seen]}
    )
    unit = spectrum.unit(log)
    frame.attrs = {
        "source": source,
        "utc": log.attrs.get("timezone") == "UTC",
        "unit": unit,
        "calibrated": unit == "dBm",
        "files": [],
    }
    return frame


def _tracked(frame: pd.DataFrame, track: PathLike) -> pd.DataFrame:
    if not frame.attrs["utc"]:
        raise BandcastError(
            f"{frame.attrs['source']}: its times name no zone, and a GPX track is in UTC; "
            "give the zone with --timezone."
        )
    frame.attrs["files"] = [*frame.attrs["files"], str(track)]
    if frame.empty:
        return frame
    lat, lon = tracks.positions(track, frame["time"].to_numpy())
    return frame.assign(lat=lat, lon=lon).dropna(subset="lat")


def _has(path: Path, columns: dict[str, Column]) -> bool:
    if path.is_dir():
        return False
    with closing(sources(path)) as found:
        return any(tables.has(source, columns) for source in found)


def _check_positions(table: Table) -> None:
    for key, (word, low, high) in observations.RANGES.items():
        if key in table and (outside := (table[key] < low) | (table[key] > high)).any():
            cause = f"the {word} {table[key][outside][0]:g} is not between {low} and {high} degrees"
            raise table.fault(int(outside.argmax()), cause)

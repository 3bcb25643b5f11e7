"""Receivers' logs as observations: those of a site list, or one with its track."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum, units
from bandcast.errors import BandcastError, warn
from bandcast.io import reader, tables
from bandcast.maps import observations
from bandcast.maps.reading import columns, tracks


def of_sites(path: Path, timezone: str | None, band_hz: units.Range | None) -> list[pd.DataFrame]:
    table, undated = tables.read(path, columns.SITES), []
    parts: list[pd.DataFrame] = []
    columns.check_positions(table)
    for row, site in enumerate(table.frame().to_dict("records")):
        if not site.get("track") and np.isnan([site.get("lat", np.nan), site.get("lon", np.nan)]).any():
            raise table.fault(row, "the site needs a latitude and a longitude, or a track")
        file = _beside(path, site["log"])
        if not file.exists():
            raise table.fault(row, f"there is no log {file}")
        log = reader.read(file, timezone=(zone := site.get("timezone") or timezone))
        part = long(log, band_hz, sum(map(len, parts)))
        if np.isfinite(offset_db := site.get("offset_db", np.nan)):
            part["power_db"] -= offset_db
            part.attrs["calibrated"] = True
        part["site"] = site.get("site") or site["log"]
        part.attrs |= {"files": [str(file)], "timezone": zone}
        undated += [file] if log.attrs.get("nominal_time") else []
        parts.append(
            tracks.placed(part, _beside(path, site["track"]))
            if site.get("track")
            else part.assign(lat=site["lat"], lon=site["lon"])
        )
    if 0 < len(undated) < len(parts):
        warn(f"{undated[0]}: it has no times, so it tells only of mean levels.")
    return parts


def _beside(listing: Path, name: str) -> Path:
    return listing.parent / Path(name.replace("\\", "/")).expanduser()


def long(log: xr.DataArray, band_hz: units.Range | None, n_before: int) -> pd.DataFrame:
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

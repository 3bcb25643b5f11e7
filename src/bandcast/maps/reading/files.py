"""Observations from files: a table of readings, or a list of sites that points to each sensor's log."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from bandcast import units
from bandcast.errors import BandcastError
from bandcast.files import PathLike
from bandcast.io import reader, tables
from bandcast.maps import observations
from bandcast.maps.reading import columns, logs, tracks


def read(
    paths: reader.Paths,
    *,
    track: PathLike | None = None,
    timezone: str | None = None,
    band_hz: units.Range | None = None,
) -> pd.DataFrame:
    """Read tables of observations, or site lists that point to receivers' logs, as one table.

    Args:
        paths: One file or several. A site list has the columns site, lat, lon and log.
        track: A GPX file with the route of the one moving sensor whose table or log is given.
        timezone: The zone of clocks that name none, such as "Europe/Berlin". Times are then in UTC.
        band_hz: Only this range, such as "863M:870M".

    Returns:
        A row for each reading: time, lat, lon, freq_hz, power_db and, where the files name one, site.
        `attrs["files"]` lists everything that was read.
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
    needed = {key: replace(columns.PLACE[key], required=True, blanks=False) for key in observations.RANGES}
    table = tables.read(path, columns.PLACE | columns.CELL | needed, timezone=timezone)
    columns.check_positions(table)
    return table.frame()


def _parts(
    path: Path, track: PathLike | None, timezone: str | None, band_hz: units.Range | None
) -> list[pd.DataFrame]:
    if columns.has(path, columns.SITES) and not columns.has(path, columns.READINGS):
        if track:
            raise BandcastError(f"{path}: this is a site list; name each track in its column 'track'.")
        return logs.of_sites(path, timezone, band_hz)
    if track and not columns.has(path, columns.READINGS):
        return [tracks.placed(logs.long(reader.read(path, timezone=timezone), band_hz, 0), track)]
    needed = {} if track else {key: replace(columns.PLACE[key], required=True) for key in observations.RANGES}
    try:
        table = tables.read(path, columns.READINGS | needed, timezone=timezone)
    except BandcastError as error:
        if columns.has(path, {"time": columns.CELL["time"]}) and columns.has(
            path, {"freq_hz": columns.CELL["freq_hz"]}
        ):
            raise
        hint = "a receiver's log needs a site list (site,lat,lon,log) or a --track"
        raise BandcastError(f"{str(error).removesuffix('.')}; {hint}.") from None
    columns.check_positions(table)
    table.check(table["freq_hz"] > 0, "the frequency is not above zero")
    table.check(~(abs(table["power_db"]) >= observations.MOST_DB), "the power is not a level in dB")
    frame = table.frame()
    if band_hz is not None:
        frame = frame[frame["freq_hz"].between(*units.parse_range_hz(band_hz))]
    unit = "dBm" if table.units["power_db"] == "dbm" else "dB"
    frame.attrs = {"source": table.name, "utc": table.utc, "unit": unit, "calibrated": False, "files": []}
    return [tracks.placed(frame, track) if track else frame]

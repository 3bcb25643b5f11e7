"""The columns of a table of readings and of a site list, under the headings that people give them."""

from contextlib import closing
from pathlib import Path

from bandcast.io import tables
from bandcast.io.source import sources
from bandcast.io.tables import Column, Table
from bandcast.maps import observations

PLACE = {
    "site": Column(
        "text",
        "sensor, station, receiver, node, device, site id, sensor id",
        required=False,
        blanks=True,
    ),
    "lat": Column("number", "latitude, gps lat, gps latitude", required=False, blanks=True),
    "lon": Column("number", "longitude, long, lng, gps lon, gps longitude", required=False, blanks=True),
}
CELL = {
    "time": Column("time", "timestamp, datetime, date time, date, utc"),
    "freq_hz": Column("hz", "frequency, centre frequency, center frequency"),
}
READINGS = (
    PLACE | CELL | {"power_db": Column("number", "level, rssi, rss, amplitude, signal, db, dbm", blanks=True)}
)
SITES = PLACE | {
    "site": Column("text", f"{PLACE['site'].aliases}, name, id", required=False, blanks=True),
    "log": Column("text", "file, path, log file, file name, recording"),
    "track": Column("text", "gpx, route", required=False, blanks=True),
    "timezone": Column("text", "zone, tz", required=False, blanks=True),
    "offset_db": Column("number", required=False, blanks=True),
}


def has(path: Path, columns: dict[str, Column]) -> bool:
    if path.is_dir():
        return False
    with closing(sources(path)) as found:
        return any(tables.has(source, columns) for source in found)


def check_positions(table: Table) -> None:
    for key, (word, low, high) in observations.RANGES.items():
        if key in table and (outside := (table[key] < low) | (table[key] > high)).any():
            cause = f"the {word} {table[key][outside][0]:g} is not between {low} and {high} degrees"
            raise table.fault(int(outside.argmax()), cause)

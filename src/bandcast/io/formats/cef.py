"""The exchange format of ITU-R SM.1809 (CEF): `Key value` lines, and then a time and levels for each scan."""

import re
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr

from bandcast.errors import BandcastError, warn
from bandcast.io import limits
from bandcast.io.assembly import pieces, sweep_rows
from bandcast.io.parsing import level_units, lines, rows, stamps, text
from bandcast.io.source import Source

NAME = "ITU-R SM.1809 CEF"
_KEY = re.compile(r'\W*([a-z]+)[\s:=,;"]+(.*)', re.IGNORECASE)
_SCAN = re.compile(r'[\s"]*\d\d?:\d\d:\d\d(?:\.\d+)?(?: ?[AP]M)?[ "]*([,;\t|])', re.IGNORECASE)
_DAY_NS = 86400 * 10**9


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    opening, name = text.opening(source), source.name
    scans = ((at, match[1]) for at, line in enumerate(opening) if (match := _SCAN.match(line)))
    first_line, separator = next(scans, (len(opening), ","))
    matches = (_KEY.match(line[:5000]) for line in opening[:first_line])
    keys = {match[1].lower(): match[2].strip(' \t,;"') for match in matches if match}
    if not {"freqstart", "freqstop"} <= keys.keys():
        return None
    segments = _segments(name, keys, max(map(len, opening[first_line:]), default=0))
    layout = lines.Layout(
        separator, 1, 0, lambda block: re.sub(rb"; *,", b",", block) if b";" in block else block
    )
    if not stamps.is_stamp(date := keys.get("date", "")[:24]):
        raise BandcastError(f"{name}: its Date, {date!r}, is not a date such as 2025-01-31.")
    units = {level_units.named(unit) for unit in keys.get("levelunits", "").split(";")}
    if len(units) > 1:
        warn(f"{name}: its bands have different units ({keys['levelunits'][:40]}); levels stay as written.")
    attrs = {"unit": units.pop() if len(units) == 1 else "dB", "format": NAME, **_place(keys)}

    # Bands may share an end, so the columns are numbered until the doubles are gone.
    freq_hz = np.concatenate(segments)

    def piece(table: rows.Rows) -> pieces.Piece:
        ns, utc = stamps.parse(name, np.strings.add(f"{date} ".encode(), table.stamps))
        times = stamps.Times(ns[table.stamp], utc[table.stamp])
        return sweep_rows.piece(name, table, first_line, np.arange(sum(map(len, segments))), times)

    source.selection = replace(source.selection, start=None, stop=None, band_hz=None)  # no days or bins yet
    found = list(pieces.kept(source, map(piece, lines.read(source, layout))))
    shown = [one.times.ns for one in found if one.times]
    dated = np.split(_across_midnight(np.concatenate(shown)), np.cumsum(list(map(len, shown)))[:-1])
    for own_ns, ns in zip(shown, dated, strict=True):
        own_ns[:] = ns
    log = pieces.joined(name, found, timezone, **attrs)
    freq_hz, kept = np.unique(freq_hz, return_index=True)
    hop = np.repeat(np.arange(len(segments)), list(map(len, segments)))[kept]
    log = log if np.array_equal(kept, log["freq"]) else log.isel(freq=kept)
    return log.assign_coords(freq=freq_hz, hop=("freq", hop))


def _segments(name: str, keys: dict[str, str], longest_scan: int) -> list[np.ndarray]:
    """The frequencies of each band. Its points include both ends."""
    values = [
        [text.number(cell) or 0 for cell in keys.get(key, "").split(";")]
        for key in ("freqstart", "freqstop", "datapoints")
    ]
    bands = list(zip(*values, strict=False))
    sound = all(
        0 <= low <= high < 1e10 and count >= 1 and (low < high) == (count > 1) for low, high, count in bands
    )
    if not sound or len(set(map(len, values))) > 1:
        raise BandcastError(f"{name}: FreqStart, FreqStop and DataPoints do not describe one band each.")
    limits.check(name, "bins", int(sum(values[2])), limits.BINS)
    if sum(values[2]) > longest_scan:  # in characters
        raise BandcastError(f"{name}: no scan has the {int(sum(values[2])):,} levels that DataPoints says.")
    return [np.linspace(1e3 * low, 1e3 * high, int(count)).round(3) for low, high, count in bands]


def _across_midnight(ns: np.ndarray) -> np.ndarray:
    """Scans have only a time of day. A lone damaged one, between two that are close, starts no new day."""
    valid = np.flatnonzero(ns != stamps.INVALID)
    shown = ns[valid]
    across = shown[2:] - shown[:-2]
    lone = np.flatnonzero(
        (across > 0) & (across < _DAY_NS / 24) & (np.abs(np.diff(shown[:-1])) > _DAY_NS / 2)
    )
    shown[lone + 1] = shown[lone]
    ns[valid[1:]] += _DAY_NS * np.cumsum(np.diff(shown) < -_DAY_NS / 2)
    return ns


def _place(keys: dict[str, str]) -> dict[str, str | float]:
    found: dict[str, str | float] = {"site": keys["locationname"]} if keys.get("locationname") else {}
    for key in ("latitude", "longitude"):
        value = keys.get(key, "").upper()
        if match := re.fullmatch(r"(\d{1,3})\.(\d\d)\.(\d\d) ?([NSEW])", value):
            degrees = int(match[1]) + int(match[2]) / 60 + int(match[3]) / 3600
            found[key[:3]] = -degrees if match[4] in "SW" else degrees
        elif (decimal := text.number(value)) is not None and abs(decimal) <= 180:
            found[key[:3]] = decimal
    return found

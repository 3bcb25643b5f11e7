"""RF Explorer's CSV of many sweeps. Its CSV of one sweep is a plain trace."""

import re
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr

from bandcast import units
from bandcast.errors import BandcastError, warn
from bandcast.io import limits
from bandcast.io.assembly import pieces, sweep_rows, undated
from bandcast.io.parsing import lines, rows, stamps, text
from bandcast.io.source import Source
from bandcast.io.tables import header

_HEADINGS = re.compile(r'\W*sweep"? *([,;\t| ])\W*date\W+time\W+milliseconds', re.IGNORECASE)
_NUMBERED = re.compile(r"\d+([,;\t| ])")


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    opening, name = text.opening(source), source.name
    notes = "\n".join(line[:200] for line in opening).lower()
    if "rf explorer csv data file" not in notes:
        return None
    start_hz, step_hz = (_setting(name, notes, key) for key in ("start", "step"))
    headed = next(
        ((at, match[1]) for at, line in enumerate(opening) if (match := _HEADINGS.match(line))), None
    )
    if not headed:  # early versions number the sweeps and do not date them
        line, separator = next(
            ((at, match[1]) for at, line in enumerate(opening) if (match := _NUMBERED.match(line))), (0, ",")
        )
        tables = lines.read(source, lines.Layout(separator, stamp_fields=1, head_fields=0))
        count = re.search(r"per entry: *(\d{1,5})", notes)
        freq_hz = start_hz + step_hz * np.arange(int(count[1]) if count else 0)
        found = (sweep_rows.piece(name, table, line, freq_hz, None) for table in tables)
        return pieces.gather(source, found, None, unit="dBm", format="RF Explorer")

    line, separator = headed
    shown_mhz = np.array([text.number(cell) for cell in header.fields(opening[line], separator)[4:]], float)
    limits.check(name, "bins", shown_mhz.size, limits.BINS)
    freq_hz = start_hz + step_hz * np.arange(shown_mhz.size)  # the headings are rounded to 1 kHz
    if not shown_mhz.size or not (np.abs(shown_mhz * 1e6 - freq_hz) < max(1000, step_hz / 4)).all():
        raise BandcastError(
            f"{name}: the frequencies on line {line + 1} do not follow the start and the step above them"
            + "; a comma cannot both separate cells and mark decimals." * (separator == ",")
            + "." * (separator != ",")
        )
    tables = lines.read(source, lines.Layout(separator, stamp_fields=3, head_fields=1))
    found = (
        sweep_rows.piece(name, t, line + 1, freq_hz, _row_times(name, t, separator, notes)) for t in tables
    )
    return pieces.gather(source, found, timezone, unit="dBm", format="RF Explorer")


def _row_times(name: str, table: rows.Rows, separator: str, notes: str) -> stamps.Times:
    shown = np.array([stamp.partition(separator.encode())[2] for stamp in table.stamps], bytes)
    times, fraction_s = _times(name, shown, notes), np.nan_to_num(table.heads[0]).clip(0, 0.999)
    ns = times.ns[table.stamp]
    ns = np.where(ns == stamps.INVALID, ns, ns + np.round(fraction_s * 1000).astype(np.int64) * 10**6)
    return stamps.Times(ns, times.utc[table.stamp])


def _setting(name: str, notes: str, key: str) -> float:
    match = re.search(rf"{key} frequency: *(\d+(?:[.,]\d+)?) *([km]hz)", notes)
    if not match or not (hz := units.parse_hz(text.plain(match[1]) + match[2])) < 1e13:
        raise BandcastError(f"{name}: this RF Explorer file has no {key} frequency, so it holds no sweeps.")
    return hz


def _times(name: str, shown: np.ndarray, notes: str) -> stamps.Times:
    """Dates follow the computer's locale. The file's name may tell day from month, or else its version."""
    try:
        return stamps.parse(name, shown)
    except BandcastError:
        readings = [stamps.parse(name, shown, month_first=order) for order in (True, False)]
        saved = stamps.parse(name, np.array([undated.in_name(name).encode()], bytes)).ns[0]
        for times in readings:
            if saved != stamps.INVALID and abs(int(saved) - int(times.ns.max())) < 7 * 86400 * 10**9:
                return times
        if not re.search(r"format v00[5-9]", notes):
            raise
        warn(
            f"{name}: the day cannot be told from the month; took the month first, as RF Explorer writes it."
        )
        return readings[0]

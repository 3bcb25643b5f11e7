"""rtl_power, rx_power, soapy_power and hackrf_sweep: date, time, low, high, step, samples, levels."""

from functools import partial
from zoneinfo import ZoneInfo

import xarray as xr

from bandcast.io.assembly import hop_rows
from bandcast.io.parsing import day_order, lines, stamps, text
from bandcast.io.source import Source


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    if not (start := _first_row(source)):
        return None
    first_line, separator, first_fields = start
    tables = lines.read(source, lines.Layout(separator, stamp_fields=2, head_fields=4))
    float_edges = all("." in text.plain(edge) for edge in first_fields[2:4])
    timed = partial(day_order.times, source)
    return hop_rows.assemble(source, tables, timed, timezone, first_line=first_line, float_edges=float_edges)


def _first_row(source: Source) -> tuple[int, str, list[str]] | None:
    separators = text.separators(opening := text.opening(source))
    for index, line in enumerate(opening):
        for separator in separators:
            fields = text.split(line[:500], separator)
            if len(fields) > 6 and stamps.is_stamp(separator.join(fields[:2])):
                low_hz, high_hz, step_hz = (text.number(field) or 0 for field in fields[2:5])
                if high_hz > max(low_hz, 1000) and step_hz > 0:
                    return index, separator, fields
    return None

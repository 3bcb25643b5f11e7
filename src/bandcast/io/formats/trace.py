"""Traces, a frequency and a level on each line: from tinySA, RF Explorer, Keysight and anything else."""

import re
from contextlib import suppress

import numpy as np
import xarray as xr

from bandcast import spectrum
from bandcast.errors import BandcastError, warn
from bandcast.io import limits, tables
from bandcast.io.assembly import undated
from bandcast.io.formats import trace_start
from bandcast.io.parsing import level_units, skipped, text
from bandcast.io.source import Source
from bandcast.io.tables import parquet
from bandcast.io.tables.cells import CellError, in_unit, quantities
from bandcast.io.tables.columns import BARE_FROM_HZ, FREQUENCY, LEVEL

BLANK_BELOW_DB = -800  # analysers fill a trace that is off with -1000 or -2147.48
_MOST_WHOLE_MHZ = 20_000
_MOST_KHZ = 1e6  # the bands of wireless microphones
_ALL_COMMAS = re.compile(r"\d{1,4},\d{3},-\d+,\d")
_X_UNIT = re.compile(r"(?:x.axis.units?|freq\w* unit|x-unit|frequency range)\W+([kmg]?hz|s\b)", re.IGNORECASE)
_Y_UNIT = re.compile(r"(?:y.axis.units?|y-unit|data unit|rfunit|\(unit)\W+([\wµ/]+)", re.IGNORECASE)
_KEYSIGHT = re.compile(r"keysight|agilent|\b[EN][49]\d{3}[A-C]\b|N9\d{3}DATA", re.IGNORECASE)


def read(source: Source, channel: int | None = None) -> xr.DataArray | None:
    """`channel` picks one of several traces. The sweeps get their times from `undated`."""
    name = source.name
    if parquet.is_parquet(source):
        wanted = {"freq_hz": FREQUENCY, "power_db": LEVEL}
        if not tables.has(source, wanted):
            return None
        table = tables.read(source, wanted)
        unit = table.level_unit()
        return _sweeps(name, table["freq_hz"], table["power_db"], unit=unit, format="Parquet trace")
    if not (start := trace_start.find(opening := _with_points(text.opening(source)))):
        return None
    x_unit = re.search(r"[kmg]?hz", start.headings[0], re.IGNORECASE) or _X_UNIT.search(start.notes)
    prefix = x_unit[x_unit.lastindex or 0].lower() if x_unit else ""
    if prefix == "s":
        raise BandcastError(f"{name}: this trace runs over time (zero span), not over frequency.")
    line, freq_hz, own_unit, traces = _points(source, start, prefix)
    if (lost := np.isnan(freq_hz)).any():
        raise BandcastError(f"{name}: line {line[lost][0] + 1} has no frequency.")
    traces[traces < BLANK_BELOW_DB] = np.nan
    if not prefix and not own_unit:
        freq_hz = _without_unit(name, freq_hz, start)
    if (stray := _strays(freq_hz)).any():
        warn(f"{name}: skipped line {line[stray][0] + 1}, whose frequency is out of line with the others.")
    chosen = _chosen(name, traces, channel)
    heading, y_unit = start.headings[1 + chosen], _Y_UNIT.search(start.notes)
    levels, unit = level_units.in_db(traces[chosen], f"({y_unit[1]})" if y_unit else heading)
    unit = unit or level_units.named(f"{heading} {y_unit[1] if y_unit else opening[start.line]}")
    points = re.search(r"(?:number of|num) points\W+(\d{1,9})", start.notes, re.IGNORECASE)
    if points and int(points[1]) > line.size:
        warn(f"{name}: it has only {line.size:,} of the {int(points[1]):,} points that it announces.")
    kind = "Keysight trace" if _KEYSIGHT.search(start.notes) else "trace"
    log = _sweeps(name, freq_hz[~stray], levels[~stray], unit=unit, format=kind)
    return undated.noted(log, [name], start.notes)


def _with_points(lines: list[str]) -> list[str]:
    """RF Explorer on a computer with decimal commas separates by commas too: 433,920,-70,5."""
    if len(lines) < 3 or not all(map(_ALL_COMMAS.fullmatch, lines[:3])):
        return lines
    return [re.sub(r"^(\d+),(\d{3},-?\d+),(\d)$", r"\1.\2.\3", line) for line in lines]


def _without_unit(name: str, freq_hz: np.ndarray, start: trace_start.Start) -> np.ndarray:
    """Tools that write no header write MHz with decimals, whole Hz, or whole kHz before a semicolon."""
    small, whole = freq_hz.max() < BARE_FROM_HZ, (freq_hz % 1 == 0).all()
    maybe_hz = small and whole and freq_hz.max() > _MOST_WHOLE_MHZ
    maybe_khz = not small and whole and start.separator == ";" and freq_hz.max() < _MOST_KHZ
    if (small and start.headings[0]) or maybe_hz or maybe_khz:
        likely = "kHz" if maybe_khz else "Hz" if maybe_hz else "MHz"
        raise BandcastError(f"{name}: {freq_hz[0]:g} needs a unit; head the column 'Frequency ({likely})'.")
    return in_unit(freq_hz, "hz", "mhz") if small else freq_hz


def _points(
    source: Source, start: trace_start.Start, unit: str
) -> tuple[np.ndarray, np.ndarray, bool, np.ndarray]:
    """The line and the frequency of each point, whether cells name their unit, and each trace."""
    content = bytearray()
    for block in text.blocks(source):
        content += block
        limits.check(source.name, "bytes of traces", len(content), limits.TRACE_BYTES)
    lines = _with_points(text.decode_lines(bytes(content)))
    if not content.endswith((b"\n", b"\r")) and (
        source.cut_short or text.ends_mid_number(lines[-1], lines[start.line : -1][-32:], start.separator, 1)
    ):
        warn(f"{source.name}: skipped line {len(lines)}, the last, which is cut off.")
        lines.pop()
    with suppress(ValueError):  # most traces are nothing but plain numbers
        plain = "\n".join(lines[start.line :]).replace(start.separator, " ").split("\n")
        if plain[0].strip():
            values = np.loadtxt(plain, comments=None, ndmin=2).T
            if values.shape == (start.width, len(plain)) and (np.abs(values) < 1e38).all():
                freq_hz = in_unit(values[start.places[0]], "hz", unit)
                return start.line + np.arange(len(plain)), freq_hz, False, values[start.places[1:]]
    points, at, others = [], [], []
    for index, line in enumerate(lines[start.line :], start.line):
        fields = trace_start.fields(line, start.separator)
        cells = [fields[place] if place < len(fields) else "" for place in start.places]
        # A line without its separator may be a frequency and a level that ran together.
        if trace_start.is_point(cells) and (len(fields) > 1 or start.separator in line):
            points.append(cells)
            at.append(index)
        elif fields and fields[0].upper() != "END" and not line.startswith(("#", "!")):
            others.append(index)
    skipped.report(source.name, len(at), {"is not a frequency and a level": np.array(others, int)})
    first, *rest = map(list, zip(*points, strict=True))
    try:
        freq_hz, own_unit = quantities(first, "hz", unit, start.separator)
        traces = [quantities(own, "number", "", start.separator)[0] for own in rest]
    except CellError as error:
        raise BandcastError(f"{source.name}: on line {at[error.row] + 1}, {error}.") from None
    return np.array(at), freq_hz, bool(own_unit.any()), np.array(traces)


def _strays(freq_hz: np.ndarray) -> np.ndarray:
    """Points that break a run of even steps: a damaged frequency must not become a bin."""
    steps = np.diff(freq_hz)
    stray = np.zeros(freq_hz.size, bool)
    if steps.size < 6 or not (usual := np.median(steps)):
        return stray
    steps = steps / usual
    even, off_grid = np.abs(steps - 1) < 0.1, np.abs(steps - steps.round()) > 0.1
    if even.mean() > 0.6:
        below, above = steps[:-1], steps[1:]
        misplaced = (below < 0) | (above < 0) | (off_grid[:-1] & off_grid[1:])
        stray[1:-1] = misplaced & ~even[:-1] & ~even[1:] & (below + above > 0)
        ends = np.diff(freq_hz[~stray])[[0, -1]] / usual
        stray[[0, -1]] = (ends < 0) | (ends > 10) | (np.abs(ends - ends.round()) > 0.1)
    return stray


def _chosen(name: str, traces: np.ndarray, channel: int | None) -> int:
    if channel is not None:
        if channel >= len(traces):
            raise BandcastError(f"{name}: it has no trace {channel}; the last is {len(traces) - 1}.")
        return channel
    live = np.flatnonzero(~np.isnan(traces).all(axis=1))
    if live.size > 1:
        warn(f"{name}: it holds {live.size} traces; read the first (--channel {live[1]} reads the next).")
    return int(live[0]) if live.size else 0


def _sweeps(name: str, freq_hz: np.ndarray, levels: np.ndarray, **attrs: str) -> xr.DataArray:
    """A sweep ends where the frequencies start again. Points rounded to one frequency give their peak."""
    axis_hz, column = np.unique(freq_hz, return_inverse=True)
    steps = np.diff(freq_hz)
    sweep = np.zeros(freq_hz.size, int)
    if axis_hz.size <= np.count_nonzero(steps):
        sweep[1:] = np.cumsum(steps < 0 if np.sign(steps).sum() >= 0 else steps > 0)
    limits.check_shape(name, int(sweep[-1]) + 1, axis_hz.size)
    power_db = np.full((sweep[-1] + 1, axis_hz.size), np.nan, np.float32)
    np.fmax.at(power_db, (sweep, column), levels.astype(np.float32))
    time = undated.nominal(len(power_db))
    return spectrum.build(power_db, time=time, freq_hz=axis_hz, nominal_time=1, timezone="local", **attrs)  # type: ignore[arg-type]

"""Traces, a frequency and a level on each line: from tinySA, RF Explorer, Keysight and anything else."""

import re
from typing import NamedTuple

import numpy as np
import xarray as xr

from bandcast import spectrum
from bandcast.errors import BandcastError, warn
from bandcast.io import columns, header, limits, parquet, rows, tables, text, undated
from bandcast.io.long import FREQUENCY, LEVEL, unit_of
from bandcast.io.source import Source

_MOST_TRACES = 6
_BLANK_BELOW_DB = -800  # analysers fill a trace that is off with -1000 or -2147.48
_NUMBER = re.compile(
    r"[-+−]?(?:\d{1,3}(?:\s\d{3})+|\.?\d)[\d.,']*(?:e[-+]?\d+)?(?:\s*(?:[kmg]?hz|[kmg]|db\w*))?",
    re.IGNORECASE,
)
_LEVEL_HEADING = re.compile(r"level|power|amp|db|trace|rssi|mag|signal|psd|value|max|peak|av[eg]|^\W*$", re.I)
_OTHER_AXIS = re.compile(r"\W*(time|date|t\b|t_|sec|epoch|slot|index|sample|chan|lat|lon)", re.IGNORECASE)
_X_UNIT = re.compile(r"(?:x.axis.units?|freq\w* unit|x-unit|frequency range)\W+([kmg]?hz|s\b)", re.IGNORECASE)
_Y_UNIT = re.compile(r"(?:y.axis.units?|y-unit|data unit|rfunit|\(unit)\W+([\wµ/]+)", re.IGNORECASE)
_KEYSIGHT = re.compile(r"keysight|agilent|\b[EN][49]\d{3}[A-C]\b|N9\d{3}DATA", re.IGNORECASE)
_LINEAR_UNITS = {"w": (10, 30, "dBm"), "v": (20, 120, "dBuV")}


class _Start(NamedTuple):
    line: int
    separator: str
    notes: str  # the lines above the first point
    headings: list[str]  # of the frequency and of each trace; empty strings without a header
    places: list[int]


def read(source: Source, channel: int | None = None) -> xr.DataArray | None:
    """`channel` picks one of several traces. The sweeps get their times from `undated`."""
    name = source.name
    if parquet.is_parquet(source):
        wanted = {"freq_hz": FREQUENCY, "power_db": LEVEL}
        if not tables.has(source, wanted):
            return None
        table = tables.read(source, wanted)
        unit = unit_of(table.headings["power_db"])
        return _sweeps(name, table["freq_hz"], table["power_db"], unit=unit, format="Parquet trace")
    if not (start := _start(text.opening(source))):
        return None
    line, cells = _cells(source, start)
    x_unit = re.search(r"[kmg]?hz", start.headings[0], re.IGNORECASE) or _X_UNIT.search(start.notes)
    prefix = x_unit[x_unit.lastindex or 0].lower() if x_unit else ""
    if prefix == "s":
        raise BandcastError(f"{name}: this trace runs over time (zero span), not over frequency.")
    try:
        freq_hz, own_unit = columns.quantities(cells[0], "hz", prefix, start.separator)
        traces = np.array([columns.quantities(own, "number", "", start.separator)[0] for own in cells[1:]])
    except columns.CellError as error:
        raise BandcastError(f"{name}: on line {line[error.args[0]] + 1}, {error.args[1]}.") from None
    if (lost := np.isnan(freq_hz)).any():
        raise BandcastError(f"{name}: line {line[lost][0] + 1} has no frequency.")
    traces[traces < _BLANK_BELOW_DB] = np.nan
    if not prefix and not own_unit.any() and freq_hz.max() < columns.BARE_FROM_HZ:
        if start.headings[0]:
            raise BandcastError(f"{name}: {freq_hz[0]:g} needs a unit; head the column 'Frequency (MHz)'.")
        freq_hz = np.round(freq_hz * 1e6, 3)  # as all the tools that write no header do
    if (stray := _strays(freq_hz)).any():
        warn(f"{name}: skipped line {line[stray][0] + 1}, whose frequency is out of line with the others.")
    chosen = _chosen(name, traces, channel)
    levels, y_unit = traces[chosen], _Y_UNIT.search(start.notes)
    unit = unit_of(f"{start.headings[1 + chosen]} {y_unit[1] if y_unit else cells[1 + chosen][0]}")
    if y_unit and y_unit[1].lower() in _LINEAR_UNITS:
        factor, offset_db, unit = _LINEAR_UNITS[y_unit[1].lower()]
        levels = factor * np.log10(np.where(levels > 0, levels, np.nan)) + offset_db
    points = re.search(r"(?:number of|num) points\W+(\d{1,9})", start.notes, re.IGNORECASE)
    if points and int(points[1]) > line.size:
        warn(f"{name}: it has only {line.size:,} of the {int(points[1]):,} points that it announces.")
    kind = "Keysight trace" if _KEYSIGHT.search(start.notes) else "trace"
    log = _sweeps(name, freq_hz[~stray], levels[~stray], unit=unit, format=kind)
    return undated.noted(log, name, start.notes)


def _fields(line: str, separator: str) -> list[str]:
    fields = header.fields(line.replace("\0", ""), separator)
    if len(fields) == 2 and " " in fields[1] and not _NUMBER.fullmatch(fields[1]):
        parts = fields[1].split()  # tinySA puts spaces between its traces
        return [fields[0], *parts] if _NUMBER.fullmatch(parts[0]) else fields
    return fields


def _is_point(fields: list[str]) -> bool:
    numbers = [bool(_NUMBER.fullmatch(cell[:100])) or text.is_missing(cell) for cell in fields[:2]]
    return len(fields) > 1 and all(numbers) and not text.is_missing(fields[0])


def _start(opening: list[str]) -> _Start | None:
    lines = [(index, line[:1000]) for index, line in enumerate(opening) if line.strip(' \t,;|"')]
    for at, (index, line) in enumerate(lines):
        separator = next((mark for mark in ";\t|," if mark in line), header.SPACES)
        if not _is_point(first := _fields(line, separator)):
            continue
        while (
            at
            and separator != header.SPACES
            and separator in (before := lines[at - 1][1])
            and _NUMBER.fullmatch(before.split(separator)[0])
        ):
            at, index = at - 1, lines[at - 1][0]  # points whose level is blank or damaged
        above = lines[at - 1][1].replace("\0", "").lstrip("#%! ") if at else ""
        if separator == header.SPACES:
            above = re.sub(r"\s+([(\[])", r"\1", above)
        headings = header.fields(above, separator)
        notes = "\n".join(opening[:index]).replace("\0", "")
        named = [place for place, cell in enumerate(headings) if re.match(r"\W*(freq|[kmg]?hz)", cell, re.I)]
        named = named or header.places(headings, {"freq_hz": FREQUENCY}).get("freq_hz", ([], ""))[0]
        worded = len(headings) >= len(first) and not any(map(_NUMBER.fullmatch, headings))
        if named and named[0] < len(first) and (worded or len(headings) == 1):
            headings += [""] * len(first)
            # A row number has no heading either, but it stands before the frequency.
            places = [
                place
                for place, cell in enumerate(headings[: len(first)])
                if place != named[0] and _LEVEL_HEADING.search(cell) and "%" not in cell
                if cell or place > named[0]
            ]
            places = [named[0], *places]
            found = _Start(index, separator, notes, [headings[place] for place in places], places)
            return found if len(places) > 1 else None
        points = [_fields(line, separator) for _, line in lines[at:]]
        if (worded and _OTHER_AXIS.match(headings[0])) or not _looks_like_one(points, worded):
            return None
        return _Start(index, separator, notes, [""] * len(first), list(range(len(first))))
    return None


def _looks_like_one(points: list[list[str]], titled: bool) -> bool:
    """Without a header: frequencies that run one way and are no row numbers, and levels, not labels."""
    pairs = [
        [columns.quantity(row[0], "hz")[0], columns.quantity(row[1], "number")[0]]
        for row in points
        if _is_point(row)
    ]
    freq_hz, levels = np.array([pair for pair in pairs if np.isfinite(pair[0])], float).reshape(-1, 2).T
    if freq_hz.size < max(2, len(points) / 2) or len(points[0]) > 1 + _MOST_TRACES or freq_hz.min() < 0:
        return False
    steps = np.diff(freq_hz)
    counted = freq_hz[0] <= 1 and (steps == 1).all()
    labels = ((levels >= 0) & (levels == levels.round())).all() and freq_hz.max() < columns.BARE_FROM_HZ
    epoch = 1e9 < freq_hz[0] < 2.2e9 and np.median(np.abs(steps)) <= 60
    if epoch or (titled and not (levels < 0).any()):  # the title may be the header of another table
        return False
    one_way = abs(np.sign(steps).sum()) > steps.size / 2
    return bool(one_way and not counted and not labels and not (np.abs(levels) > 1e4).all())


def _cells(source: Source, start: _Start) -> tuple[np.ndarray, list[list[str]]]:
    """The line of each point, and the cells of the frequency and of each trace."""
    content = b"".join(text.blocks(source))
    limits.check(source.name, "bins", content.count(b"\n"), limits.BINS)
    lines = [text.decode(line) for line in content.splitlines()]
    if not content.endswith((b"\n", b"\r")) and (
        source.cut_short or text.ends_mid_number(lines[-1], lines[start.line : -1][-32:], start.separator, 1)
    ):
        warn(f"{source.name}: skipped line {len(lines)}, the last, which is cut off.")
        lines.pop()
    points, at, others = [], [], []
    for index, line in enumerate(lines[start.line :], start.line):
        fields = _fields(line, start.separator)
        cells = [fields[place] if place < len(fields) else "" for place in start.places]
        if _is_point(cells):
            points.append(cells)
            at.append(index)
        elif fields and fields[0].upper() != "END" and not line.startswith(("#", "!")):
            others.append(index)
    rows.report_lines(source.name, len(at), {"is not a frequency and a level": np.array(others, int)})
    return np.array(at), [list(column) for column in zip(*points, strict=True)]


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

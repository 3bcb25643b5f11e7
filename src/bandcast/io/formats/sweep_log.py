"""rtl_power, rx_power, soapy_power and hackrf_sweep: date, time, low, high, step, samples, levels."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import xarray as xr

from bandcast.errors import warn
from bandcast.io import limits
from bandcast.io.assembly import axis, pieces, sweep_bounds
from bandcast.io.assembly.pieces import Piece
from bandcast.io.assembly.tunings import Tunings
from bandcast.io.parsing import rows, stamps, text
from bandcast.io.source import Source


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    if not (start := _first_row(source)):
        return None
    first_line, separator, first_fields = start
    tables = rows.read(source, rows.Layout(separator, stamp_fields=2, head_fields=4))
    float_edges = all("." in text.plain(edge) for edge in first_fields[2:4])
    timed = partial(stamps.parse, source.name)
    return assemble(source, tables, timed, timezone, first_line=first_line, float_edges=float_edges)


def assemble(
    source: Source,
    tables: Iterable[rows.Rows],
    timed: Callable[[np.ndarray], stamps.Times],
    timezone: ZoneInfo | None,
    producer: str = "",
    *,
    first_line: int = -1,
    float_edges: bool = False,
    place: str = "line",
) -> xr.DataArray:
    """The spectrum from the batches of rows of any format that has a row for each tuning.

    `timed` reads their stamps. Without a `producer`, the rows tell which it is.
    """

    def each() -> Iterator[Piece]:
        known: dict[str, Any] = {"producer": producer, "float_edges": float_edges, "linear": None}
        unfinished = None
        for table in tables:
            table = rows.joined([unfinished, table]) if unfinished else table
            piece, unfinished = _piece(source.name, table, timed(table.stamps), known, first_line, place)
            del table
            if piece:
                yield piece

    return pieces.gather(source, each(), timezone, unit="dB")


def _piece(
    name: str, table: rows.Rows, times: stamps.Times, known: dict[str, Any], first_line: int, place: str
) -> tuple[Piece | None, rows.Rows | None]:
    """The whole sweeps, and the rows of one that may go on. `known` keeps what the first rows showed."""
    good, tunings, tuning = _sound_rows(name, table, times.ns, first_line, place)
    line, stamp, offset = table.line[good], table.stamp[good], table.offsets()[good]
    levels = table.levels

    repeats = _repeats(tunings, tuning, levels, offset)
    if not known["producer"] and tunings.hackrf.all():
        known["producer"] = "hackrf_sweep"
    elif not known["producer"]:
        # soapy_power alone writes the edges as floats, and its times in UTC.
        known["producer"] = "soapy_power" if known["float_edges"] and not repeats.any() else "rtl_power"
    producer = known["producer"]
    sweep = sweep_bounds.number(tunings, tuning, stamp, times.ns, one_stamp=producer == "rtl_power")
    if producer == "rtl_power" and sweep_bounds.scattered(sweep, tuning, stamp, times.ns):
        steps_ns = np.diff(times.ns[stamp])
        if steps_ns.min() < 0 < steps_ns.max():
            first = line[1:][steps_ns < 0][0] + 1
            warn(f"{name}: the rows are out of order from line {first}; sorted by time.")
        by_time = np.lexsort((tuning, times.ns[stamp]))
        line, stamp, offset, tuning = line[by_time], stamp[by_time], offset[by_time], tuning[by_time]
        sweep = np.unique(times.ns[stamp], return_inverse=True)[1]
    first_rows = np.searchsorted(sweep, np.arange(sweep[-1] + 1))
    unfinished = None
    if not table.last:
        unfinished = table.only(np.searchsorted(table.line, np.sort(line[first_rows[-1] :])))
        if first_rows.size == 1:
            limits.check(name, "bins", unfinished.levels.size, limits.BINS)
            return None, unfinished
    whole = slice(None if table.last else -1)

    n_bins = tunings.count - repeats
    limits.check(name, "bins", int(n_bins.sum()), limits.BINS)
    first_hz, step_hz = tunings.grid(n_bins)
    hop = np.repeat(np.arange(n_bins.size), n_bins)
    index = np.arange(hop.size) - np.repeat(np.cumsum(n_bins) - n_bins, n_bins)
    freq_hz = first_hz[hop] + index * step_hz[hop]
    if axis.overlap(freq_hz, hop, step_hz):
        keep = axis.trim(freq_hz, hop, step_hz, sweep_bounds.runs(tuning, sweep, n_bins.size), tunings.n_rows)
        hop, index, freq_hz = hop[keep], index[keep], freq_hz[keep]
        if (hidden := ~np.isin(tuning, hop)).any():
            warn(f"{name}: skipped {place} {line[hidden][0] + 1}, whose bins other hops cover.")
    chosen, column = axis.union(freq_hz, step_hz[hop])

    limits.check_shape(name, first_rows.size, chosen.size)
    power_db = np.full((first_rows.size, chosen.size), np.nan, np.float32)
    _fill(power_db, sweep, tuning, levels, offset, hop, index, column)
    if known["linear"] is None:
        known["linear"] = not tunings.hackrf.all() and not repeats.any() and _is_linear(power_db)
        if known["linear"]:
            warn(f"{name}: the levels are linear power; turned them into dB.")
    if known["linear"] and not (power_db < 0).any():
        power_db[power_db == 0] = np.nan
        power_db = 10 * np.log10(power_db)
    firsts = stamp[first_rows[whole]]
    shown = stamps.Times(times.ns[firsts], times.utc[firsts] | (producer == "soapy_power"))
    hop, attrs = pd.factorize(hop[chosen])[0], {"format": producer}
    return Piece(power_db[whole], freq_hz[chosen], line[first_rows[whole]], shown, hop, attrs), unfinished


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


def _sound_rows(
    name: str, table: rows.Rows, ns: np.ndarray, first_line: int, place: str
) -> tuple[np.ndarray | slice, Tunings, np.ndarray]:
    """The rows that can be trusted, their distinct tunings, and the tuning of each."""
    valid = ns != stamps.INVALID
    good = timed = np.ones(table.stamp.size, bool) if valid.all() else valid[table.stamp]
    if good.size:
        tunings, tuning = _distinct(name, table, slice(None))
        if not (whole := tunings.whole()).all():
            good = timed & whole[tuning]
    remarks = np.array([line for line, _ in table.remarks], int)
    untimed = np.r_[table.line[~timed], remarks]
    untimed = untimed[untimed > first_line]
    # Under nohup, what the driver says at each retune lands in the log, and may outnumber the rows.
    if untimed.size > np.count_nonzero(good) > np.count_nonzero(table.filled[~timed]):
        warn(f"{name}: skipped {untimed.size:,} lines of other text, from line {untimed.min() + 1} on.")
        untimed = untimed[:0]
    faults = {
        "does not start with a date and time": untimed,
        "does not have as many levels as its range and step call for": table.line[timed & ~good],
    }
    rows.report(name, table, good, faults, place)
    return (slice(None), tunings, tuning) if good.all() else (good, *_distinct(name, table, good))


def _distinct(name: str, table: rows.Rows, which: np.ndarray | slice) -> tuple[Tunings, np.ndarray]:
    low_hz, high_hz, step_hz, samples = table.heads[:, which]
    count = table.filled[which]

    def firsts(label: np.ndarray) -> np.ndarray:
        highest = np.maximum.accumulate(label)
        return np.searchsorted(highest, np.arange(highest[-1] + 1))

    # A log without losses repeats its first sweep, and then only that needs sorting out.
    keys, period = [low_hz, high_hz, step_hz, count], int(np.argmax(np.r_[low_hz[1:] == low_hz[0], True])) + 1
    if all((values[period:] == values[:-period]).all() for values in keys):
        keys = [values[:period] for values in keys]
    tuning = pd.factorize(keys[0], use_na_sentinel=False)[0]
    first = firsts(tuning)
    for values in keys[1:]:
        if (values[first][tuning] != values).any():
            label = pd.factorize(values, use_na_sentinel=False)[0]
            tuning = pd.factorize(tuning * tuning.size + label)[0]
            first = firsts(tuning)
    tuning = np.resize(tuning, count.size) if tuning.size < count.size else tuning
    limits.check(name, "different hops", first.size, limits.TUNINGS)
    columns = low_hz[first], high_hz[first], step_hz[first], count[first], samples[first]
    return Tunings(*columns, n_rows=np.bincount(tuning)), tuning


def _repeats(tunings: Tunings, tuning: np.ndarray, levels: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Whether each tuning's rows end in a copy of their last level, as osmocom's rtl_power writes them."""
    if not tunings.repeat_last(tunings.n_rows).any():
        return np.zeros(tunings.count.size, bool)
    last = offset + (tunings.count - 1)[tuning]
    differ = np.abs(levels[last] - levels[last - 1]) > 0.015  # the copy is rounded on its own
    return tunings.repeat_last(tunings.n_rows - np.bincount(tuning[differ], minlength=tunings.count.size))


def _fill(
    power_db: np.ndarray,
    sweep: np.ndarray,
    tuning: np.ndarray,
    levels: np.ndarray,
    offset: np.ndarray,
    hop: np.ndarray,
    index: np.ndarray,
    column: np.ndarray,
) -> None:
    """Put the rows in place. The first arrays have an entry for each row, the last three for each bin."""
    bounds = np.searchsorted(hop, np.arange(tuning.max() + 2))
    length = np.diff(bounds)
    first, last = np.minimum(bounds[:-1], hop.size - 1), bounds[1:] - 1
    unbroken = (index[last] - index[first] == length - 1) & (column[last] - column[first] == length - 1)
    run_length = length * unbroken
    for size in np.unique(run_length[run_length > 0]).tolist():
        which = slice(None) if (run_length == size).all() else (run_length == size)[tuning]
        targets = sweep[which] * power_db.shape[1] + column[first][tuning[which]]
        rows.copy_runs(power_db, targets, levels, offset[which] + index[first][tuning[which]], size)
    if (broken := np.flatnonzero(~unbroken & (length > 0))).size:
        by_tuning = np.split(np.argsort(tuning, kind="stable"), np.cumsum(np.bincount(tuning))[:-1])
        for one in broken:
            row, bins = by_tuning[one][:, None], slice(bounds[one], bounds[one + 1])
            power_db[sweep[row], column[bins]] = levels[offset[row] + index[bins]]


def _is_linear(values: np.ndarray) -> bool:
    """`rtl_power -L` and `soapy_power --linear` leave no mark, but dB come with two decimals or a sign."""
    if (values[0] < 0).any() or (values < 0).any():
        return False
    hundredths = values[:100][values[:100] > 0] * np.float64(100)
    return bool(
        (hundredths > 3e4).any() or (np.abs(hundredths - hundredths.round()) > 1e-3 * hundredths**0.25).any()
    )

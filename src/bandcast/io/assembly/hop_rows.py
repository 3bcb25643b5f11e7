"""The spectrum of a log that has a row for each hop: rtl_power, hackrf_sweep and their kin."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import xarray as xr

from bandcast.errors import warn
from bandcast.io import limits
from bandcast.io.assembly import axis, pieces, sweep_bounds
from bandcast.io.assembly.pieces import Piece
from bandcast.io.assembly.tunings import Tunings, distinct
from bandcast.io.parsing import rows, skipped, stamps
from bandcast.io.source import Source


@dataclass
class _Log:
    """What holds for a whole file. Its first batch of rows settles the producer, and whether it is linear."""

    name: str
    place: str  # what messages call a row
    first_line: int
    float_edges: bool
    producer: str
    linear: bool | None = None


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
    """From batches of rows, whose stamps `timed` reads. Without a `producer`, the rows tell which it is."""

    def each() -> Iterator[Piece]:
        log, unfinished = _Log(source.name, place, first_line, float_edges, producer), None
        for table in tables:
            table = rows.joined([unfinished, table]) if unfinished else table
            piece, unfinished = _piece(log, table, timed(table.stamps))
            del table
            if piece:
                yield piece

    return pieces.gather(source, each(), timezone, unit="dB")


def _piece(log: _Log, table: rows.Rows, times: stamps.Times) -> tuple[Piece | None, rows.Rows | None]:
    """The whole sweeps, and the rows of one that may go on."""
    good, tunings, tuning = _sound_rows(log, table, times.ns)
    line, stamp, offset = table.line[good], table.stamp[good], table.offsets()[good]
    repeats = _repeats(tunings, tuning, table.levels, offset)
    if not log.producer:
        soapy = log.float_edges and not repeats.any()  # it alone writes the edges as floats
        log.producer = "hackrf_sweep" if tunings.hackrf.all() else "soapy_power" if soapy else "rtl_power"

    sweep = sweep_bounds.number(tunings, tuning, stamp, times.ns, one_stamp=log.producer == "rtl_power")
    if log.producer == "rtl_power" and sweep_bounds.scattered(sweep, tuning, stamp, times.ns):
        steps_ns = np.diff(times.ns[stamp])
        if steps_ns.min() < 0 < steps_ns.max():
            first = line[1:][steps_ns < 0][0] + 1
            warn(f"{log.name}: the rows are out of order from line {first}; sorted by time.")
        by_time = np.lexsort((tuning, times.ns[stamp]))
        line, stamp, offset, tuning = line[by_time], stamp[by_time], offset[by_time], tuning[by_time]
        sweep = np.unique(times.ns[stamp], return_inverse=True)[1]
    first_rows, unfinished = np.searchsorted(sweep, np.arange(sweep[-1] + 1)), None
    if not table.last:
        unfinished = table.only(np.searchsorted(table.line, np.sort(line[first_rows[-1] :])))
        if first_rows.size == 1:
            limits.check(log.name, "bins", unfinished.levels.size, limits.BINS)
            return None, unfinished

    hop, index, freq_hz, step_hz = _bins(log, tunings, tunings.count - repeats, tuning, sweep, line)
    chosen, column = axis.union(freq_hz, step_hz[hop])
    limits.check_shape(log.name, first_rows.size, chosen.size)
    power_db = np.full((first_rows.size, chosen.size), np.nan, np.float32)
    _fill(power_db, sweep, tuning, table.levels, offset, hop, index, column)
    if log.linear is None:
        log.linear = not tunings.hackrf.all() and not repeats.any() and _is_linear(power_db)
        if log.linear:
            warn(f"{log.name}: the levels are linear power; turned them into dB.")
    if log.linear and not (power_db < 0).any():
        power_db[power_db == 0] = np.nan
        power_db = 10 * np.log10(power_db)

    firsts = first_rows if table.last else first_rows[:-1]
    shown = stamps.Times(times.ns[stamp[firsts]], times.utc[stamp[firsts]] | (log.producer == "soapy_power"))
    hop, attrs = pd.factorize(hop[chosen])[0], {"format": log.producer}
    return Piece(power_db[: firsts.size], freq_hz[chosen], line[firsts], shown, hop, attrs), unfinished


def _bins(
    log: _Log, tunings: Tunings, n_bins: np.ndarray, tuning: np.ndarray, sweep: np.ndarray, line: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The tuning, the place in its row and the frequency of each bin that is kept, and each tuning's step."""
    limits.check(log.name, "bins", int(n_bins.sum()), limits.BINS)
    first_hz, step_hz = tunings.grid(n_bins)
    hop = np.repeat(np.arange(n_bins.size), n_bins)
    index = np.arange(hop.size) - np.repeat(np.cumsum(n_bins) - n_bins, n_bins)
    freq_hz = first_hz[hop] + index * step_hz[hop]
    if not axis.overlap(freq_hz, hop, step_hz):
        return hop, index, freq_hz, step_hz
    keep = axis.trim(freq_hz, hop, step_hz, sweep_bounds.runs(tuning, sweep, n_bins.size), tunings.n_rows)
    if (hidden := ~np.isin(tuning, hop[keep])).any():
        warn(f"{log.name}: skipped {log.place} {line[hidden][0] + 1}, whose bins other hops cover.")
    return hop[keep], index[keep], freq_hz[keep], step_hz


def _sound_rows(
    log: _Log, table: rows.Rows, ns: np.ndarray
) -> tuple[np.ndarray | slice, Tunings, np.ndarray]:
    """The rows that can be trusted, their distinct tunings, and the tuning of each."""
    name, valid = log.name, ns != stamps.INVALID
    good = timed = np.ones(table.stamp.size, bool) if valid.all() else valid[table.stamp]
    if good.size:
        tunings, tuning = distinct(name, table, slice(None))
        if not (whole := tunings.whole()).all():
            good = timed & whole[tuning]
    remarks = np.array([line for line, _ in table.remarks], int)
    untimed = np.r_[table.line[~timed], remarks]
    untimed = untimed[untimed > log.first_line]
    # Under nohup, what the driver says at each retune lands in the log, and may outnumber the rows.
    if untimed.size > np.count_nonzero(good) > np.count_nonzero(table.filled[~timed]):
        warn(f"{name}: skipped {untimed.size:,} lines of other text, from line {untimed.min() + 1} on.")
        untimed = untimed[:0]
    faults = {
        "does not start with a date and time": untimed,
        "does not have as many levels as its range and step call for": table.line[timed & ~good],
    }
    skipped.report_rows(name, table, good, faults, log.place)
    return (slice(None), tunings, tuning) if good.all() else (good, *distinct(name, table, good))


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

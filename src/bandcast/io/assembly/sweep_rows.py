"""A sweep on each line, over frequencies that the lines themselves do not name."""

import numpy as np

from bandcast.errors import BandcastError
from bandcast.io import limits
from bandcast.io.assembly.pieces import Piece
from bandcast.io.parsing import rows, skipped, stamps


def piece(
    name: str, table: rows.Rows, first_line: int, freq_hz: np.ndarray, times: stamps.Times | None
) -> Piece:
    """`times` has an entry for each row. Without them, a damaged row keeps its place and is unobserved."""
    if not freq_hz.size or (np.diff(np.sort(freq_hz)) <= 0).any():
        raise BandcastError(f"{name}: its columns do not each have a frequency of their own.")
    own = table.line >= first_line
    if times is None:
        own &= (table.filled > 0) | (table.count == freq_hz.size)
    timed = own if times is None else own & (times.ns != stamps.INVALID)
    good = timed & (table.filled <= freq_hz.size) & (freq_hz.size <= table.count)
    remarks = np.array([line for line, _ in table.remarks if line >= first_line], int)
    faults = {
        "does not start with a time": np.r_[table.line[own & ~timed], remarks],
        f"does not have {freq_hz.size:,} levels, one for each frequency": table.line[timed & ~good],
    }
    skipped.report_rows(name, table, good, faults)
    limits.check_shape(name, int(np.count_nonzero(own)), freq_hz.size)
    starts = table.offsets()[good]
    power_db = levels(table.levels, starts, freq_hz)
    if times is not None:
        return Piece(
            power_db, np.sort(freq_hz), table.line[good], stamps.Times(times.ns[good], times.utc[good])
        )
    if table.last:  # what follows the last sweep is none
        own &= table.line <= table.line[good & (table.filled > 0)].max(initial=table.line[good][0])
        power_db = power_db[: np.count_nonzero(good & own)]
    if not good[own].all():
        power_db, seen = np.full((np.count_nonzero(own), freq_hz.size), np.nan, np.float32), power_db
        power_db[good[own]] = seen
    return Piece(power_db, np.sort(freq_hz), table.line[own], None)


def levels(values: np.ndarray, starts: np.ndarray, freq_hz: np.ndarray) -> np.ndarray:
    """The rows that begin at `starts`, with their columns in the order of their frequencies."""
    shape = starts.size, freq_hz.size
    if starts.size * freq_hz.size == values.size and (np.diff(starts) > 0).all():
        power_db = values.reshape(shape)
    else:
        power_db = np.empty(shape, np.float32)
        rows.copy_runs(power_db, np.arange(starts.size) * freq_hz.size, values, starts, freq_hz.size)
    return power_db if (np.diff(freq_hz) > 0).all() else power_db.take(np.argsort(freq_hz), axis=1)

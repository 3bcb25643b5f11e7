"""Level corrections: a table of frequencies, and the dB to add at each."""

from collections.abc import Mapping
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum, tiles, units
from bandcast.errors import BandcastError, warn
from bandcast.files import PathLike
from bandcast.io import tables
from bandcast.io.tables import Column, Table

Correction: TypeAlias = "PathLike | pd.DataFrame | Mapping[str | float, float]"

_MOST_DB = 200
_COLUMNS = {
    "freq_hz": Column("hz", "frequency"),
    "correction_db": Column("number", "db, offset, factor, antenna factor, add, value, level"),
}


def applied(log: xr.DataArray, correction: Correction) -> xr.DataArray:
    """`log` plus the table, interpolated. The coordinate `correction_db` keeps what was added."""
    log, table = spectrum.check(log), _table(correction)
    freq_hz, add_db = table["freq_hz"], table["correction_db"]
    table.check(np.isfinite(freq_hz) & (freq_hz >= 0), "the frequency is negative or missing")
    table.check(abs(add_db) <= _MOST_DB, f"the correction is not within ±{_MOST_DB} dB")
    known_hz, first, row = np.unique(freq_hz, return_index=True, return_inverse=True)
    table.check(add_db == add_db[first][row], "this frequency already has another correction")
    bin_hz = log["freq"].to_numpy()
    if len(known_hz) > 1:  # one row is an offset for every frequency
        spans = " to ".join(map(units.format_hz, known_hz[[0, -1]]))
        if bin_hz[-1] < known_hz[0] or known_hz[-1] < bin_hz[0]:
            raise BandcastError(f"{table.name}: it covers {spans}, which is no part of the log.")
        width_hz = spectrum.bin_width_hz(bin_hz)
        if outside := np.count_nonzero(
            (bin_hz + width_hz < known_hz[0]) | (known_hz[-1] < bin_hz - width_hz)
        ):
            warn(f"{table.name}: it covers {spans}; the {outside:,} bins beyond get its nearest value.")
    added_db = np.interp(bin_hz, known_hz, add_db[first]).astype(np.float32)
    total_db = added_db + spectrum.per_bin(log, "correction_db")
    return tiles.derived(log, partial(_added, log.variable, added_db)).assign_coords(
        correction_db=("freq", total_db)
    )


def _added(levels: xr.Variable, added_db: np.ndarray, sweeps: np.ndarray, bins: np.ndarray) -> np.ndarray:
    return levels[tiles.run(sweeps), tiles.run(bins)].to_numpy() + added_db[bins]


def _table(correction: Correction) -> Table:
    if not isinstance(correction, pd.DataFrame | Mapping):
        return tables.read(correction, _COLUMNS, headerless=[list(_COLUMNS)])
    rows = correction.items() if isinstance(correction, Mapping) else correction.itertuples(index=False)
    try:
        freq_hz, add_db = np.array([(units.parse_hz(hz), float(db)) for hz, db in rows]).T
    except (TypeError, ValueError):
        raise BandcastError("A correction table has two columns: frequency in Hz, then dB.") from None
    columns = {"freq_hz": freq_hz, "correction_db": add_db}
    return Table("The correction table", np.arange(len(freq_hz)), "row", columns)

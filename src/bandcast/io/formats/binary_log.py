"""`hackrf_sweep -B` and soapy_power's `soapy_power_bin`: a header and float32 levels for each tuning."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import xarray as xr

from bandcast.errors import warn
from bandcast.io.assembly import hop_rows, undated
from bandcast.io.parsing import binary, rows, stamps
from bandcast.io.source import Source

_HACKRF = np.dtype([("bytes", "<u4"), ("low_hz", "<u8"), ("high_hz", "<u8")])
_SOAPY = np.dtype(
    [
        ("magic", "S6"),
        *((name, "<f8") for name in ("start_s", "stop_s", "low_hz", "high_hz", "step_hz")),
        *[("samples", "<u8"), ("bytes", "<u8"), ("pad", "V2")],
    ]
)


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    if binary.starts_with(source, _HACKRF, _hackrf_count):
        tables = rows.batches(source.name, _hackrf_blocks(source))
        log = hop_rows.assemble(source, tables, _local, None, "hackrf_sweep binary", place="record")
        return log.assign_coords(time=undated.nominal(len(log))).assign_attrs(nominal_time=1)
    if not source.starts_with(b"SDRFF\2"):
        return None

    def in_utc(ns: np.ndarray) -> stamps.Times:
        """It takes the time in UTC for a local one, so reading the result as local gives UTC back."""
        ns = pd.DatetimeIndex(ns.view("M8[ns]"), tz="UTC").tz_convert(timezone).tz_localize(None).asi8
        return stamps.Times(ns, np.ones(ns.size, bool))

    tables, timed = rows.batches(source.name, _soapy_blocks(source)), in_utc if timezone else _local
    log = hop_rows.assemble(source, tables, timed, None, "soapy_power binary", place="record")
    if not timezone:
        warn(f"{source.name}: these times are off by their computer's UTC offset; --timezone mends them.")
    return log


def _local(ns: np.ndarray) -> stamps.Times:
    return stamps.Times(ns, np.zeros(ns.size, bool))


def _hackrf_blocks(source: Source) -> Iterator[rows.Rows]:
    for heads, levels in binary.headed(source, _HACKRF, _hackrf_count):
        n_bins = levels.shape[1]
        yield rows.of_hops(0, heads["low_hz"], heads["high_hz"], levels, samples=4 * n_bins)


def _soapy_blocks(source: Source) -> Iterator[rows.Rows]:
    for heads, levels in binary.headed(source, _SOAPY, _soapy_count):
        ns = np.round(heads["stop_s"] * 1e6).astype(np.int64) * 1000
        yield rows.of_hops(ns, heads["low_hz"], heads["high_hz"], levels)


def _hackrf_count(heads: np.ndarray) -> np.ndarray:
    """The file has no signature, but every row spans 5 MHz."""
    size, low_hz = heads["bytes"].astype(np.int64) - 16, heads["low_hz"]
    sound = (size > 0) & (size <= 2**18) & (size % 4 == 0) & (heads["high_hz"] - low_hz == 5_000_000)
    return size // 4 * (sound & (low_hz < 10**10))


def _soapy_count(heads: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        span = (heads["high_hz"] - heads["low_hz"]) / heads["step_hz"]
        sound = (heads["magic"] == b"SDRFF\2") & (np.abs(4 * span - heads["bytes"]) < 1) & (span < 2**31)
        sound &= (heads["bytes"] % 4 == 0) & (np.abs(heads["stop_s"]) < 5e9)
    return (heads["bytes"] // 4 * sound).astype(np.int64)

"""rtl_power_fftw text, which soapy_power writes too: for each hop, comments and `frequency level` lines."""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr

from bandcast.io import limits
from bandcast.io.assembly import hop_rows
from bandcast.io.parsing import binary, lines, rows, stamps, text
from bandcast.io.source import Source
from bandcast.io.tables import delimited
from bandcast.parallel import side_by_side

NAME = "rtl_power_fftw text"
_START = re.compile(rb"# (?i:acquisition start): *([^\n]*)\n(?:[ \t]*(?:#[^\n]*)?\n)*")


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    opening = "\n".join(line[:100] for line in text.opening(source)).lower()
    if "# acquisition start:" not in opening:
        return None

    def timed(shown: np.ndarray) -> stamps.Times:
        return stamps.Times(stamps.parse(source.name, shown).ns, np.ones(shown.size, bool))

    parsed = side_by_side(operator.call, _tasks(source), lines.MOST_THREADS)
    tables = map(_without_cut_hops, rows.batches(source.name, parsed))
    producer = "soapy_power (rtl_power_fftw text)" if "# soapy_power" in opening else NAME
    return hop_rows.assemble(source, tables, timed, None, producer)


def _without_cut_hops(table: rows.Rows) -> rows.Rows:
    """A hop that lost its first or last lines still looks even, but it is shorter than its neighbours."""
    before, after = np.r_[0, table.count[:-1]], np.r_[table.count[1:], 0]
    odd = (table.count != before) & (table.count != after)
    table.heads[:, odd & (table.count < np.maximum(before, after))] = np.nan
    return table


def _tasks(source: Source) -> Iterator[Callable[[], rows.Rows]]:
    """A hop waits for the start of the next, which shows that it is complete."""
    pending = b""
    for block in text.blocks(source):
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        pending += block
        limits.check(source.name, "bytes in one hop", len(pending), limits.LINE_BYTES)
        starts = _starts(pending)
        if len(starts) > 1:
            yield partial(_hops, pending, starts[:-1], starts[-1].start())
            pending = pending[starts[-1].start() :]
    last = pending.rsplit(b"\n", 4)[-4:]
    if last[-1] and text.ends_mid_number(text.decode(last[-1]), list(map(text.decode, last[:-1])), " ", 1):
        pending = pending[: -len(last[-1])]
    yield partial(_hops, pending, _starts(pending), len(pending))


def _starts(block: bytes) -> list[re.Match[bytes]]:
    """What `finditer` gives, which is many times slower at passing over the numbers."""
    starts, at = [], 0
    while (at := block.find(b"#", at)) >= 0:
        starts += [match] if (match := _START.match(block, at)) else []
        at = match.end() if match else at + 1
    return starts


def _hops(block: bytes, starts: list[re.Match[bytes]], stop: int) -> rows.Rows:
    """A row for each hop that starts before byte `stop`."""
    line_ends = np.flatnonzero(np.frombuffer(block, np.uint8, stop) == ord("\n"))
    firsts = np.array([start.end() for start in starts], int)
    ends = [found if (found := block.find(b"#", first, stop)) >= 0 else stop for first in firsts.tolist()]
    bodies = [block[first:end].rstrip() for first, end in zip(firsts.tolist(), ends, strict=True)]
    count = line_ends.searchsorted(firsts + list(map(len, bodies))) - line_ends.searchsorted(firsts) + 1
    if not (
        bodies and stop >= delimited.POLARS_FROM_BYTES and (points := _plain_points(bodies, count.sum()))
    ):
        each = [_points(body) for body in bodies]
        count, points = np.array([own.shape[1] for own in each], int), np.hstack([np.empty((2, 0)), *each])
    freq_hz, power_db = points
    line = line_ends.searchsorted([start.start() for start in starts])
    table = np.array([line, np.arange(count.size), count, count], np.int32)
    shown = np.array([start[1].strip(b' \t,;"')[:48] for start in starts], bytes)
    return rows.Rows(shown, _heads(freq_hz, count), table, binary.finite(power_db), line_ends.size)


def _heads(freq_hz: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Each hop's low, high, step and samples, as in a sweep log; NaN if its points are not evenly spaced."""
    heads, first = np.full((4, count.size), np.nan), np.cumsum(count) - count
    for n_bins in np.unique(count[count > 1]).tolist():
        own = np.flatnonzero(count == n_bins)
        hops_hz = np.lib.stride_tricks.sliding_window_view(freq_hz, n_bins)[first[own]]
        low_hz, step_hz = hops_hz[:, 0].copy(), (hops_hz[:, -1] - hops_hz[:, 0]) / (n_bins - 1)
        hops_hz -= step_hz[:, None] * np.arange(n_bins)
        # The frequencies are printed to about a hundredth of a step.
        even = np.maximum(hops_hz.max(axis=1) - low_hz, low_hz - hops_hz.min(axis=1)) < 0.1 * step_hz
        heads[:, own[even]] = np.array([low_hz, low_hz + n_bins * step_hz, step_hz, 0 * step_hz])[:, even]
    return heads


def _plain_points(bodies: list[bytes], n_lines: int) -> Any:
    """`_points` for many hops at once, or None unless every line is two plain numbers."""
    import polars as pl

    with suppress(pl.exceptions.PolarsError):
        schema = {"freq": pl.Float64, "level": pl.Float64}
        frame = pl.read_csv(
            b"\n".join(bodies), separator=" ", has_header=False, schema=schema, quote_char=None
        )
        freq_hz = frame["freq"].to_numpy()
        if frame.height == n_lines and not frame["level"].has_nulls() and (np.abs(freq_hz) < 1e13).all():
            return freq_hz, frame["level"].to_numpy()
    return None


def _points(body: bytes) -> np.ndarray:
    """A row of frequencies and a row of levels."""
    try:
        pairs = np.array(body.split(), float).reshape(-1, 2)
    except ValueError:
        split = [text.decode(line).split() for line in body.splitlines()]
        numbers = [list(map(text.number, row)) for row in split if len(row) == 2]
        pairs = np.array(numbers, float).reshape(-1, 2)
        pairs = pairs[~np.isnan(pairs[:, 0])]  # the driver's messages
    pairs[~(np.abs(pairs[:, 0]) < 1e13), 0] = np.nan
    return pairs.T

"""rtl_power_fftw text, which soapy_power writes too: for each hop, comments and `frequency level` lines."""

import re
from collections.abc import Iterator
from contextlib import suppress
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr

from bandcast.io import limits
from bandcast.io.assembly import hop_rows
from bandcast.io.parsing import binary, rows, stamps, text
from bandcast.io.source import Source
from bandcast.io.tables import delimited

NAME = "rtl_power_fftw text"
_START = re.compile(rb"# (?i:acquisition start): *([^\n]*)\n(?:[ \t]*(?:#[^\n]*)?\n)*")


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    opening = "\n".join(line[:100] for line in text.opening(source)).lower()
    if "# acquisition start:" not in opening:
        return None

    def timed(shown: np.ndarray) -> stamps.Times:
        return stamps.Times(stamps.parse(source.name, shown).ns, np.ones(shown.size, bool))

    tables = map(_without_cut_hops, rows.batches(source.name, blocks(source)))
    producer = "soapy_power (rtl_power_fftw text)" if "# soapy_power" in opening else NAME
    return hop_rows.assemble(source, tables, timed, None, producer)


def _without_cut_hops(table: rows.Rows) -> rows.Rows:
    """A hop that lost its first or last lines still looks even, but it is shorter than its neighbours."""
    before, after = np.r_[0, table.count[:-1]], np.r_[table.count[1:], 0]
    odd = (table.count != before) & (table.count != after)
    table.heads[:, odd & (table.count < np.maximum(before, after))] = np.nan
    return table


def blocks(source: Source) -> Iterator[rows.Rows]:
    """A hop waits for the start of the next, which shows that it is complete."""
    pending = b""
    for block in text.blocks(source):
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        pending += block
        limits.check(source.name, "bytes in one hop", len(pending), limits.LINE_BYTES)
        starts = list(_START.finditer(pending))
        if len(starts) > 1:
            yield _hops(pending[: starts[-1].start()], starts[:-1])
            pending = pending[starts[-1].start() :]
    last = pending.rsplit(b"\n", 4)[-4:]
    if last[-1] and text.ends_mid_number(text.decode(last[-1]), list(map(text.decode, last[:-1])), " ", 1):
        pending = pending[: -len(last[-1])]
    yield _hops(pending, list(_START.finditer(pending)))


def _hops(block: bytes, starts: list[re.Match[bytes]]) -> rows.Rows:
    heads, table, levels = np.full((4, len(starts)), np.nan), np.zeros((4, len(starts)), np.int32), []
    line_ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
    lines = np.searchsorted(line_ends, [start.start() for start in starts])
    stops = [*(start.start() for start in starts[1:]), len(block)]
    bodies = [
        block[start.end() : stop].partition(b"#")[0].strip()
        for start, stop in zip(starts, stops, strict=False)
    ]
    points = (len(block) >= delimited.POLARS_FROM_BYTES and _plain_points(bodies)) or map(_points, bodies)
    for row, (freq_hz, power_db) in enumerate(points):
        table[:, row] = lines[row], row, power_db.size, power_db.size
        levels.append(power_db)
        if freq_hz.size > 1:
            # The frequencies are printed to about a hundredth of a step.
            even_hz, step_hz = np.linspace(freq_hz[0], freq_hz[-1], freq_hz.size, retstep=True)
            if np.abs(freq_hz - even_hz).max() < 0.1 * step_hz:
                heads[:, row] = freq_hz[0], freq_hz[-1] + step_hz, step_hz, 0
    stamp_text = np.array([start[1].strip(b' \t,;"')[:48] for start in starts], bytes)
    return rows.Rows(
        stamp_text, heads, table, np.concatenate([np.empty(0, np.float32), *levels]), line_ends.size
    )


def _plain_points(bodies: list[bytes]) -> list[tuple[np.ndarray, np.ndarray]]:
    """`_points` for many hops at once, or nothing unless every line is two plain numbers."""
    import polars as pl

    ends = np.cumsum([np.count_nonzero(np.frombuffer(body, np.uint8) == ord("\n")) + 1 for body in bodies])
    with suppress(pl.exceptions.PolarsError):
        schema = {"freq": pl.Float64, "level": pl.Float64}
        frame = pl.read_csv(b"\n".join(bodies), separator=" ", has_header=False, schema=schema)
        freq_hz, power_db = frame["freq"].to_numpy(), binary.finite(frame["level"].to_numpy())
        if (
            bodies
            and frame.height == ends[-1]
            and not frame["level"].has_nulls()
            and (np.abs(freq_hz) < 1e13).all()
        ):
            return list(zip(np.split(freq_hz, ends[:-1]), np.split(power_db, ends[:-1]), strict=True))
    return []


def _points(lines: bytes) -> tuple[np.ndarray, np.ndarray]:
    cells = lines.split()
    try:
        pairs = np.array(cells, float).reshape(-1, 2)
    except ValueError:
        split = [text.decode(line).split() for line in lines.splitlines()]
        pairs = np.array([list(map(text.number, row)) for row in split if len(row) == 2], float).reshape(
            -1, 2
        )
        pairs = pairs[~np.isnan(pairs[:, 0])]  # the driver's messages
    return np.where(np.abs(pairs[:, 0]) < 1e13, pairs[:, 0], np.nan), binary.finite(pairs[:, 1])

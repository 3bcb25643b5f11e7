"""A bare matrix, as text or .npy: a sweep on each row, and frequencies that the user gives."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from tokenize import TokenError
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import tiles, units
from bandcast.errors import BandcastError, warn
from bandcast.io import limits
from bandcast.io.assembly import pieces, sweep_rows
from bandcast.io.assembly.pieces import Piece
from bandcast.io.parsing import binary, day_order, lines, rows, stamps, text
from bandcast.io.source import Source, reading
from bandcast.io.tables import header


def is_npy(source: Source) -> bool:
    return source.starts_with(b"\x93NUMPY")


def read(source: Source, freqs_hz: units.Range | ArrayLike | None, timezone: ZoneInfo | None) -> xr.DataArray:
    if freqs_hz is None:
        raise BandcastError(
            f"{source.name}: a matrix has no frequencies of its own; "
            "give its first and last with --freqs (freqs_hz in Python), such as 88M:108M."
        )
    if not is_npy(source):
        return _read_text(source, freqs_hz, timezone)
    blocks = _npy_blocks(source)
    if (first := next(blocks, None)) is None:
        raise BandcastError(f"{source.name}: it holds no whole row of levels.")
    freq_hz = _axis(source.name, freqs_hz, first.shape[1])
    order = np.argsort(freq_hz) if (np.diff(freq_hz) < 0).any() else slice(None)
    found = (
        Piece(block[:, order], freq_hz[order], np.arange(len(block)), None)
        for block in chain([first], blocks)
    )
    return pieces.gather(source, found, None, unit="dB", format="matrix (.npy)")


def _npy_blocks(source: Source) -> Iterator[np.ndarray]:
    """Blocks of sweeps. Only the header is parsed, so a pickle inside is never loaded."""
    start, npy = io.BytesIO(source.first_bytes(2**16)), np.lib.format
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(start) == (1, 0) else npy.read_array_header_2_0
        )
        shape, by_column, dtype = read_header(start)
    except (ValueError, SyntaxError, TypeError, TokenError):
        raise BandcastError(f"{source.name}: the .npy header is damaged.") from None
    if dtype.kind not in "fiub" or len(shape) not in (1, 2) or min(shape) < 1:
        raise BandcastError(
            f"{source.name}: it holds {shape} values of {dtype.name}, not a matrix of real levels."
        )
    n_sweeps, n_bins = (1, *shape)[-2:]
    limits.check_shape(source.name, n_sweeps, n_bins, source.stored_bytes)
    if not by_column:
        yield from binary.even(source, dtype, n_bins, start.tell())
        return
    if source.path and source.stored_bytes >= start.tell() + n_sweeps * n_bins * dtype.itemsize:
        for sweeps in tiles.stretches(n_sweeps, n_bins // 4):
            first, size = (
                start.tell() + sweeps.start * dtype.itemsize,
                (sweeps.stop - sweeps.start) * dtype.itemsize,
            )
            with reading(source.name), source.path.open("rb", buffering=0) as file:
                at = range(first, first + n_bins * n_sweeps * dtype.itemsize, n_sweeps * dtype.itemsize)
                content = b"".join(file.read(size) for _ in map(file.seek, at))
            yield binary.finite(np.frombuffer(content, dtype).reshape(n_bins, -1).T.copy())
        return
    limits.check_shape(source.name, n_sweeps, n_bins)
    bins = list(binary.even(source, dtype, n_sweeps, start.tell()))
    if sum(map(len, bins)) != n_bins:
        raise BandcastError(f"{source.name}: it is stored bin by bin and cut short, so no sweep is whole.")
    yield np.ascontiguousarray(np.concatenate(bins).T)


def _axis(name: str, freqs_hz: units.Range | ArrayLike, n_bins: int) -> np.ndarray:
    """A range gives the centres of the first and the last column, and anything else all of them."""
    limits.check(name, "bins", n_bins, limits.BINS)
    if isinstance(freqs_hz, str) and ("," in freqs_hz or (n_bins == 1 and ":" not in freqs_hz)):
        freqs_hz = freqs_hz.split(",")
    if isinstance(freqs_hz, str) and n_bins == 1:
        raise BandcastError(f"{name}: it has one column, so --freqs takes one frequency, not a range.")
    if isinstance(freqs_hz, str) or (np.size(freqs_hz) == 2 and n_bins > 2):
        return np.linspace(*units.parse_range_hz(freqs_hz), n_bins)  # type: ignore[arg-type]
    freq_hz = np.array([units.parse_hz(hz) for hz in np.ravel(freqs_hz).tolist()])
    if not freq_hz.size == np.unique(freq_hz).size == n_bins:
        raise BandcastError(
            f"{name}: it has {n_bins:,} columns, so --freqs needs a range or as many different values."
        )
    return freq_hz


def _read_text(source: Source, freqs_hz: units.Range | ArrayLike, timezone: ZoneInfo | None) -> xr.DataArray:
    line, separator, first, n_leading = _first_row(source)
    spaced = separator == header.SPACES
    dated = ":" in "".join(first[:n_leading]) or stamps.is_stamp(first[0])

    def tidy(block: bytes) -> bytes:
        """`rows` wants something with a digit before the levels, and one separator between them."""
        if spaced:
            block = re.sub(rb"(?<=\S) +(?=\S)", b";", block)
        if n_leading:
            return block
        # `readlines` is far quicker, but does not know CR as a line end.
        each = block.splitlines(keepends=True) if b"\r" in block else io.BytesIO(block).readlines()
        return (b"0" + (";" if spaced else separator).encode()).join([b"", *each])

    tables = lines.read(source, lines.Layout(";" if spaced else separator, max(n_leading, 1), 0, tidy))
    table = next(tables)
    n_bins = int(
        np.bincount(table.filled[(table.line >= line) & (table.filled > 0)][:1000], minlength=1).argmax()
    )
    n_bins = max(n_bins, len(first) - n_leading)
    if (table.count[table.filled > 0] > n_bins).all() and (table.filled <= n_bins).all():
        warn(f"{source.name}: every row ends in empty cells, which do not count as columns.")
    freq_hz = _axis(source.name, freqs_hz, n_bins)

    def piece(table: rows.Rows) -> Piece:
        times = None
        if dated:
            ns, utc = day_order.times(source, table.stamps)
            times = stamps.Times(ns[table.stamp], utc[table.stamp])
        return sweep_rows.piece(source.name, table, line, freq_hz, times)

    return pieces.gather(source, map(piece, chain([table], tables)), timezone, unit="dB", format="matrix")


def _first_row(source: Source) -> tuple[int, str, list[str], int]:
    """Its line, separator and cells, and how many of those are a time or a row number."""
    numbered = False
    for index, line in enumerate(text.opening(source)):
        separator = text.first_separator(line)
        cells = header.fields(line, separator)
        leading = [n for n in (2, 1) if len(cells) > n and stamps.is_stamp(" ".join(cells[:n]))]
        n_leading = leading[0] if leading else int(numbered)
        values = [text.number(cell) for cell in cells[n_leading:]]
        if values.count(None) >= len(values) / 2:
            continue
        # pandas heads the columns 0, 1, 2..., and numbers the rows under an empty heading.
        counted = values[not cells[0] :]
        if not leading and len(counted) > 2 and counted == list(range(len(counted))):
            numbered = not cells[0]
        elif any(value > 1e4 for value in values if value):
            raise BandcastError(f"{source.name}: line {index + 1} holds frequencies or times; drop --freqs.")
        else:
            return index, separator, cells, n_leading
    raise BandcastError(f"{source.name}: no line is a row of levels, as in a matrix.")

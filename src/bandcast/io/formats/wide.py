"""The wide table: a time column, then a column of levels for each frequency."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr

from bandcast import spectrum, tiles, units
from bandcast.errors import BandcastError
from bandcast.io import limits
from bandcast.io.assembly import pieces, sweep_rows
from bandcast.io.assembly.merge import merge
from bandcast.io.assembly.pieces import Piece
from bandcast.io.formats.long import unit_of
from bandcast.io.parsing import lines, rows, skipped, stamps, text
from bandcast.io.source import Source
from bandcast.io.tables import parquet
from bandcast.io.tables.columns import BARE_FROM_HZ

_TIME_HEADING = re.compile(r"(?=.*(?:time|date))(?:time|date|stamp|utc|local|unix|epoch|[ms\W_])+", re.I)
_FREQUENCY_HEADING = re.compile(
    r"\s*(?P<number>\d[\d.,'\s]*?(?:e[+-]?\d+)?)[\s_]*[(\[]?(?P<unit>[kmg]?(?:hz)?)[)\]]?"
    r"[\s_]*(?:[(\[]?(?P<level>db(?:m|uv/m|uv)?)[)\]]?)?\s*",
    re.IGNORECASE,
)


class _Header(NamedTuple):
    line: int
    stamp_headings: list[str]
    headings: list[str]


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    if parquet.is_parquet(source):
        return _read_parquet(source, timezone)
    opening = text.opening(source)
    found = [(header, mark) for mark in text.separators(opening) if (header := _first_header(opening, mark))]
    if not found:
        return None
    first, separator = max(found, key=lambda pair: len(pair[0].headings))
    tables = lines.read(source, lines.Layout(separator, len(first.stamp_headings), head_fields=0))
    kept = pieces.kept(source, _pieces(source.name, tables, first, separator))
    parts = [
        pieces.joined(source.name, list(own), timezone, format="wide table", source=source.name)
        for _, own in groupby(kept, lambda piece: piece.attrs.pop("header"))
    ]
    return merge(parts)


def _pieces(name: str, tables: Iterable[rows.Rows], first: _Header, separator: str) -> Iterator[Piece]:
    """Tables that were joined end to end each keep their own header."""
    headers, known = [first], None
    for table in tables:
        times, headers, remarks = stamps.parse(name, table.stamps), headers[-1:], []
        for line, remark in table.remarks:
            if line > first.line:
                header = _header(line, remark, separator)
                if header and header.stamp_headings[-1]:
                    headers.append(header)
                else:
                    remarks.append(line)
        section = np.searchsorted([header.line for header in headers], table.line) - 1
        timed = (times.ns != stamps.INVALID)[table.stamp] & (section >= 0)
        n_columns = np.array([len(header.headings) for header in headers])[section]
        good = timed & (table.filled <= n_columns) & (n_columns <= table.count)
        faults = {
            "does not start with a time such as 2025-01-31T18:00:00": np.r_[
                table.line[~timed & (section >= 0)], np.array(remarks, int)
            ],
            "does not have one level for each frequency in the header": table.line[timed & ~good],
        }
        skipped.report_rows(name, table, good, faults)

        offset = table.offsets()
        for index, header in enumerate(headers):
            if (own := np.flatnonzero(good & (section == index))).size:
                if header is not known:
                    known, (freq_hz, unit) = (
                        header,
                        _frequencies(name, header.headings, f"on line {header.line + 1}, "),
                    )
                stamp = table.stamp[own]
                utc = times.utc[stamp] | bool(re.search(r"utc\W*$", header.stamp_headings[-1], re.IGNORECASE))
                power_db, shown = (
                    sweep_rows.levels(table.levels, offset[own], freq_hz),
                    stamps.Times(times.ns[stamp], utc),
                )
                yield Piece(
                    power_db,
                    np.sort(freq_hz),
                    table.line[own],
                    shown,
                    attrs={"unit": unit, "header": header.line},
                )


def _read_parquet(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    names = parquet.headings(source)
    # pandas saves its index as the last column, under a name of its own if it has none.
    timing = [name for name in names if _TIME_HEADING.fullmatch(name[:50])] or ["__index_level_0__"]
    headings = [name for name in names if name not in timing and not name.startswith("__index")]
    if timing[0] not in names or not headings or not _FREQUENCY_HEADING.fullmatch(headings[0][:100]):
        return None
    freq_hz, unit = _frequencies(source.name, headings)
    batches = parquet.sweeps(
        source, timing[0], [headings[at] for at in np.argsort(freq_hz)], tiles.MEMORY_CELLS // 2
    )
    found = (Piece(power_db, np.sort(freq_hz), row, times) for row, times, power_db in batches)
    return pieces.gather(source, found, timezone, unit=unit, format="wide table (Parquet)")


def _header(index: int, line: str, separator: str) -> _Header | None:
    """The line as a header: one or two headings without digits, and then a frequency."""
    if line[:1].isdigit():
        return None
    fields = [field.strip() for field in text.split(line, separator)]
    while fields and not fields[-1]:
        fields.pop()
    for n_stamp in (1, 2):
        if len(fields) <= n_stamp or re.search(r"\d", fields[n_stamp - 1]):
            return None
        if _FREQUENCY_HEADING.fullmatch(fields[n_stamp][:100]):
            return _Header(index, fields[:n_stamp], fields[n_stamp:])
    return None


def _first_header(opening: list[str], separator: str) -> _Header | None:
    """The header that names its time column, or else one that stands right above a dated row.

    A note such as "Gain, 20" looks like a header too, and a frequency such as 433920000 like epoch seconds.
    """
    named = above = None
    for index, line in enumerate(opening):
        if header := _header(index, line, separator):
            above = header
            if _TIME_HEADING.fullmatch("".join(header.stamp_headings)[:50]):
                named = header
        elif (header := named or above) and any(fields := text.split(line[:500], separator)):
            stamp = separator.join(fields[: len(header.stamp_headings)])
            if stamps.is_stamp(stamp) and (named or ":" in stamp):
                return header
            above = None
    return named


def _frequencies(name: str, headings: list[str], where: str = "") -> tuple[np.ndarray, str]:
    limits.check(name, "bins", len(headings), limits.BINS)
    place = f"{name}: {where}the heading"
    freq_hz, level_units = np.empty(len(headings)), set()
    for column, heading in enumerate(headings):
        match = _FREQUENCY_HEADING.fullmatch(heading) if len(heading) <= 100 else None
        try:
            freq_hz[column] = units.parse_hz(text.plain(match["number"]) + match["unit"] if match else "")
        except BandcastError:
            match = None
        if not match:
            raise BandcastError(
                f"{place} {heading[:40]!r} is not a frequency such as 433920000 or 433.92 MHz."
            )
        bare = not match["unit"] and re.fullmatch(r"\d+[.,]\d+", heading) and freq_hz[column] < BARE_FROM_HZ
        if bare and (freq_hz[column] % 1 or re.fullmatch(r"\d{1,3}[.,]\d{3}", heading)):
            raise BandcastError(f"{place} {heading!r} needs a unit, such as '{heading} MHz'.")
        level_units.add(unit_of(match["level"] or ""))
    distinct_hz, counts = np.unique(freq_hz, return_counts=True)
    if counts.max() > 1:
        raise BandcastError(
            f"{place} {units.format_hz(distinct_hz[counts.argmax()])} appears more than once."
        )
    return freq_hz, level_units.pop() if len(level_units) == 1 else "dB"


def _headings(log: xr.DataArray, path: Path) -> list[str]:
    freq_hz, unit = log["freq"].to_numpy().astype(float), unit_of(spectrum.unit(log))
    if freq_hz[0] < 0:
        raise BandcastError(
            f"{path.name}: a wide table cannot hold negative frequencies; give --center, or write .nc."
        )
    level = f" ({unit})" * (unit != "dB")
    return [
        np.format_float_positional(hz, trim="-") + (" Hz" if hz < BARE_FROM_HZ or level else "") + level
        for hz in freq_hz
    ]


def write_parquet(log: xr.DataArray, path: Path) -> None:
    import polars as pl

    time = pl.Series("time", log["time"].to_numpy().astype("M8[ns]"))
    time = time.dt.replace_time_zone("UTC" if log.attrs.get("timezone") == "UTC" else None)
    headings = _headings(log, path)

    def table(sweeps: slice) -> pl.DataFrame:
        return pl.from_numpy(tiles.levels(log, sweeps), headings, orient="row").insert_column(0, time[sweeps])

    if not tiles.is_large(log):
        table(slice(None)).write_parquet(path)
        return
    with TemporaryDirectory(dir=path.parent) as folder:  # polars cannot add to a file
        stretches = tiles.stretches(*log.shape)
        parts = [Path(folder, str(sweeps.start)) for sweeps in stretches]
        for sweeps, part in zip(stretches, parts, strict=True):
            table(sweeps).write_parquet(part, compression="lz4", statistics=False)
        pl.scan_parquet(parts, glob=False, low_memory=True).sink_parquet(
            path, row_group_size=stretches[0].stop
        )


def write(log: xr.DataArray, path: Path) -> None:
    """Write every number with the fewest digits that read back as the same value."""
    import gzip

    import polars as pl

    freq_hz, time = log["freq"].to_numpy(), log["time"].to_numpy()
    headings = _headings(log, path)
    resolution = next(unit for unit in ("s", "ms", "us", "ns") if (time.astype(f"M8[{unit}]") == time).all())
    zone = "UTC" if log.attrs.get("timezone") == "UTC" else "naive"
    batch = max(1, 2**21 // freq_hz.size)
    fetched = batch * 8  # a store unpacks whole chunks, however few of their sweeps are asked for
    with gzip.open(path, "wb", compresslevel=4) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        file.write((",".join(["time", *headings]) + "\n").encode())
        for at in range(0, time.size, batch):
            if not at % fetched:
                power_db = tiles.levels(log, slice(at, at + fetched))
            block = power_db[at % fetched :][:batch]
            cells = pl.Series(block.ravel(), nan_to_null=True).cast(pl.String).fill_null("")
            lines = {
                "time": np.datetime_as_string(time[at : at + batch], resolution, zone),  # type: ignore[call-overload]
                "levels": cells.reshape(block.shape).arr.join(","),
            }
            file.write(pl.DataFrame(lines).write_csv(include_header=False, quote_style="never").encode())

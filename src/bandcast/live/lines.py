"""From text that arrives in any pieces to whole sweeps. The readers in `bandcast.io` parse them."""

import codecs
import re
from collections.abc import Callable
from io import BytesIO
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr

from bandcast import errors
from bandcast.errors import BandcastError
from bandcast.io import limits
from bandcast.io.formats import sweep_log, wide
from bandcast.io.source import Source

OPENING_LINES = 200  # of titles, headers and a driver's chatter
_FORMATS = "rtl_power, rx_power, soapy_power or hackrf_sweep text, or a wide table"
_MOST_LINE_BYTES = 32 * 2**20
_MOST_SWEEP_BYTES = 128 * 2**20
_PATIENCE = 3  # sweeps without their closing hop, after which the scan is taken to have shrunk
# Date and time, then the edges of a hop.
_HOP = re.compile(rb'( *"?\d[^,;\t|]*[,;\t|][^,;\t|]*)[,;\t|][ "]*(\d+)[.\d "]*[,;\t|][ "]*\d{4}')
_ROW = re.compile(rb'[ "]*\d')
_BINARY = re.compile(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f]")

is_hop, is_row = _HOP.match, _ROW.match


class Sweeps(NamedTuple):
    """The text of whole sweeps: rows of hops, or lines of a wide table and their header."""

    header: bytes
    rows: bytes
    stamp: bytes | None = None  # the one that all rows bear, if they do


class _Unknown(BandcastError):
    """No reader took the text for its own."""


class _Hop(NamedTuple):
    low_hz: int
    stamp: bytes
    whole_numbers: bool  # in its time and its edges
    line: bytes


class Assembler:
    """Holds back a half-written line and a half-written sweep. `keep` gets each row once it is whole."""

    def __init__(self, name: str, keep: Callable[[list[Sweeps]], None] = lambda _: None) -> None:
        self.name, self.partial, self.started, self._keep = name, b"", False, keep
        self.hint = f"bandcast follows {_FORMATS}"  # why there may be no sweep yet
        self._header = b""
        self._other: list[bytes] = []
        self._hops: list[_Hop] = []
        self._place: dict[int, int] = {}  # of each low edge among the hops held
        self._cycle: set[int] = set()
        self._opening = self._closing = -1
        self._held_bytes = self._unclosed = self._n_skipped = 0

    def add(self, chunk: bytes) -> list[Sweeps]:
        if not (self.started or self._n_skipped or self.partial) and _BINARY.search(chunk, 0, 256):
            raise BandcastError(f"{self.name}: it is not plain text; {self.hint}.")
        # A log that was truncated under its writer starts with NULs.
        *lines, self.partial = (self.partial + chunk.replace(b"\0", b"")).split(b"\n")
        limits.check(self.name, "bytes in one line", len(self.partial), _MOST_LINE_BYTES)
        done: list[Sweeps] = []
        rows: list[Sweeps] = []
        for line in lines:
            line = line.removeprefix(codecs.BOM_UTF8) + b"\n"
            if hop := is_hop(line):
                self.started = True
                rows.append(Sweeps(b"", line))
                done += self._add_hop(_Hop(int(hop[2][:15]), hop[1], b"." not in hop[0], line))
            elif is_row(line) and self._has_header(line):
                self.started = True
                rows.append(Sweeps(self._header, line))
                done.append(rows[-1])
            elif line.strip():
                self._add_other(line)
        self._keep(joined(rows))
        return joined(done)

    def flush(self) -> list[Sweeps]:
        """At the end of a stream: the hops still held. A line without its end is dropped."""
        if self.partial.strip():
            errors.warn(f"{self.name}: skipped a half-written line.")
        self.partial = b""
        return self._release()

    def _add_other(self, line: bytes) -> None:
        self._n_skipped += 1
        if not self.started and self._n_skipped > OPENING_LINES:
            raise BandcastError(f"{self.name}: its first {OPENING_LINES} lines hold no sweep; {self.hint}.")
        if not is_row(line):
            self._other = [*self._other[1 - OPENING_LINES :], line]
        elif self.started:
            errors.warn(f"{self.name}: skipped a damaged line.")

    def _has_header(self, row: bytes) -> bool:
        """The text before a row is a new header if it makes sense of that row."""
        if self._other and not self._cycle:
            try:
                with errors.noted(lambda _: None):
                    parse(self.name, Sweeps(b"".join(self._other), row), None)
                self._header = b"".join(self._other)
            except _Unknown:
                pass
            except BandcastError as error:
                self.hint = str(error).removeprefix(f"{self.name}: ").removesuffix(".")
            self._other = [] if self._header else self._other
        return bool(self._header)

    def _add_hop(self, hop: _Hop) -> list[Sweeps]:
        """A sweep is whole at its closing hop. Until that is known, or if it is lost, the next one tells."""
        if hop.low_hz not in self._cycle:
            self._opening = self._closing = -1
        if hop.low_hz in self._place and (hop.low_hz != self._opening or self._unclosed >= _PATIENCE):
            self._learn([*self._hops[self._place[hop.low_hz] :], hop])
        done = self._release() if hop.low_hz == self._opening else []
        self._unclosed += len(done)
        self._place[hop.low_hz] = len(self._hops)
        self._hops.append(hop)
        self._held_bytes += len(hop.line)
        limits.check(self.name, "bytes in one sweep", self._held_bytes, _MOST_SWEEP_BYTES)
        if hop.low_hz != self._closing:
            return done
        self._unclosed = 0
        return done + self._release()

    def _learn(self, cycle: list[_Hop]) -> None:
        """Find where a sweep starts, from one round of hops that ends with its first again."""
        ticks = [at for at in range(1, len(cycle)) if cycle[at].stamp != cycle[at - 1].stamp]
        start = min(range(1, len(cycle)), key=lambda at: cycle[at].low_hz)
        if len(ticks) == 1 and cycle[0].whole_numbers:  # rtl_power stamps whole sweeps, in any order of hops
            start = ticks[0]
        self._opening, self._closing = cycle[start].low_hz, cycle[start - 1].low_hz
        self._cycle, self._place, self._unclosed = {hop.low_hz for hop in cycle}, {}, 0

    def _release(self) -> list[Sweeps]:
        hops, self._hops, self._place, self._held_bytes = self._hops, [], {}, 0
        if not hops:
            return []
        stamp = hops[0].stamp if hops[0].stamp == hops[-1].stamp else None
        return [Sweeps(b"", b"".join(hop.line for hop in hops), stamp)]


def joined(parts: list[Sweeps]) -> list[Sweeps]:
    """As few texts as there are headers, since each costs a call of the parser."""
    runs = [list(run) for _, run in groupby(parts, lambda part: part.header)]
    return [
        Sweeps(
            run[0].header,
            b"".join(part.rows for part in run),
            run[0].stamp if run[0].stamp == run[-1].stamp else None,
        )
        for run in runs
    ]


def parse(name: str, sweeps: Sweeps, zone: ZoneInfo | None) -> xr.DataArray:
    # A stream counts as a large file, so that the compiled scanner loads at its start and not hours into it.
    source = Source(name, BytesIO(sweeps.header + sweeps.rows), stored_bytes=2**30)
    if (log := (wide if sweeps.header else sweep_log).read(source, zone)) is None:
        raise _Unknown(f"{name}: a line is damaged.")
    return log


def as_rows(
    time: np.datetime64, freq_hz: np.ndarray, power_db: np.ndarray, samples: int, n_hops: int = 1
) -> bytes:
    """A sweep of evenly spaced bins as rtl_power writes it, a row for each hop."""
    step_hz = (freq_hz[-1] - freq_hz[0]) / (len(freq_hz) - 1)
    stamp = str(np.datetime_as_string(time, "ms")).replace("T", ", ")
    return "".join(
        f"{stamp}, {own_hz[0]:.0f}, {own_hz[-1] + step_hz:.0f}, {step_hz:.2f}, {samples}, "
        + ", ".join(map("{:.2f}".format, own_db.tolist()))
        + "\n"
        for own_hz, own_db in zip(np.split(freq_hz, n_hops), np.split(power_db, n_hops), strict=True)
    ).encode()

"""A log that is read a piece at a time. Its clock is settled once, over all the pieces."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum, tiles, units
from bandcast.io import limits
from bandcast.io.assembly import clock, mosaic, undated
from bandcast.io.assembly.mosaic import Mosaic, Patch
from bandcast.io.parsing.stamps import Times
from bandcast.io.source import Source


@dataclass(frozen=True)
class Piece:
    """Whole sweeps in the order of the file. Without `times` they get nominal ones."""

    power_db: Any
    freq_hz: np.ndarray
    line: np.ndarray  # where each sweep starts, from 0
    times: Times | None  # as the file shows them
    hop: np.ndarray | None = None
    attrs: dict[str, Any] = field(default_factory=dict)
    held: slice = field(default_factory=lambda: slice(None))  # the bins whose levels were kept


def gather(source: Source, pieces: Iterable[Piece], timezone: ZoneInfo | None, **attrs: Any) -> xr.DataArray:
    return joined(source.name, list(kept(source, pieces)), timezone, **attrs)


def kept(source: Source, pieces: Iterable[Piece]) -> Iterator[Piece]:
    """The pieces, with levels on disk once memory is full, and without those that were not asked for."""
    before, several, onward = None, False, True
    for piece in pieces:
        if before is not None:
            # Once the clock has stepped back, a stamp no longer says where its sweep will end up.
            if before.times and piece.times:
                onward &= bool((np.diff(np.r_[before.times.ns, piece.times.ns[:1]]) >= 0).all())
            if np.array_equal(piece.freq_hz, before.freq_hz) and np.array_equal(piece.hop, before.hop):  # type: ignore[arg-type]
                piece = replace(piece, freq_hz=before.freq_hz, hop=before.hop)  # one copy serves all
            yield _put_away(source, before, onward)
            several = True
        before = piece
    if before is not None:
        yield _put_away(source, before, False) if several else before


def _put_away(source: Source, piece: Piece, onward: bool) -> Piece:
    held, wanted = slice(0, piece.freq_hz.size), source.selection
    if wanted.band_hz is not None:
        low_hz, high_hz = units.parse_range_hz(wanted.band_hz)
        first, stop = np.searchsorted(piece.freq_hz, (low_hz, high_hz))
        held = slice(max(first - 1, 0), min(stop + 1, held.stop))  # joining may move a bin by a hair
    if onward and piece.times and piece.line.size > 4 and wanted.rules_out(piece.times.ns):
        return replace(piece, power_db=None)
    return replace(
        piece, power_db=source.scratch.kept(np.ascontiguousarray(piece.power_db[:, held])), held=held
    )


def joined(name: str, pieces: list[Piece], timezone: ZoneInfo | None, **attrs: Any) -> xr.DataArray:
    """The spectrum. That of several pieces fetches its levels when they are asked for."""
    attrs, order = pieces[0].attrs | attrs, None
    starts = np.cumsum([0, *(piece.line.size for piece in pieces)])
    if pieces[0].times is None:
        time, attrs = undated.nominal(starts[-1]), attrs | {"nominal_time": 1, "timezone": "local"}
    else:
        ns, utc = map(np.concatenate, zip(*(piece.times for piece in pieces), strict=True))
        line = np.concatenate([piece.line for piece in pieces])
        time, order, attrs["timezone"] = clock.settle(name, ns, utc, line, timezone)
    if len(pieces) == 1 and pieces[0].held == slice(None) and isinstance(pieces[0].power_db, np.ndarray):
        power_db = pieces[0].power_db if order is None else pieces[0].power_db[order]
        return spectrum.build(power_db, time=time, freq_hz=pieces[0].freq_hz, hop=pieces[0].hop, **attrs)

    freq_hz, columns = mosaic.columns([piece.freq_hz for piece in pieces])
    observed = sum(piece.line.size * piece.freq_hz.size for piece in pieces)
    limits.check_shape(name, time.size, freq_hz.size, observed)
    row, patches = None if order is None else np.argsort(order), []
    for piece, own, first, stop in zip(pieces, columns, starts, starts[1:], strict=False):
        if piece.power_db is not None:
            sweeps = None if row is None else np.argsort(row[first:stop])
            rows = range(first, stop) if row is None else row[first:stop][sweeps]
            patches.append(Patch(piece.power_db, rows, mosaic.places(own[piece.held]), sweeps))
    levels = tiles.deferred(Mosaic(name, patches), (time.size, freq_hz.size))
    return spectrum.build(
        levels, time=time, freq_hz=freq_hz, hop=_hop(pieces, columns, freq_hz.size), **attrs
    )


def _hop(pieces: list[Piece], columns: list[np.ndarray], n_bins: int) -> np.ndarray | None:
    """Each bin belongs to the hop of the first piece that has it."""
    if pieces[0].hop is None:
        return None
    hop, label = np.full(n_bins, -1), 0
    for piece, own in zip(pieces, columns, strict=True):
        if piece.hop is not None and (new := hop[own] < 0).any():
            hop[own[new]] = label + piece.hop[new]
            label = hop.max() + 1
    return pd.factorize(hop)[0]

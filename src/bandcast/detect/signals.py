"""The signals in a log: where each one sits, and when it is on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from bandcast import channels, cluster, progress, spectrum, tiles
from bandcast.detect import activity, grouping
from bandcast.detect.activity import Detector
from bandcast.detect.floor import NoiseFloor, noise_floor
from bandcast.detect.grouping import Cells, Group
from bandcast.detect.tracks import COLUMNS, Describer, Track

_FALSE_SIGNALS = 0.01  # expected in a whole log of noise, from each test
_PFA_SLACK = 3  # how far a bin's real false-alarm rate may lie above the nominal one


def signals(
    log: xr.DataArray,
    *,
    band_hz: str | tuple[float, float] | None = None,
    pfa: float = 1e-3,
    threshold_db: ArrayLike | None = None,
    floor_db: ArrayLike | None = None,
    noise: NoiseFloor | None = None,
) -> pd.DataFrame:
    """One row for each signal that reaches into `band_hz`, by frequency.

    `freq_hz` and `bandwidth_hz` span the bins usually busy with it and within 26 dB of the strongest.
    `duty` is its share of the time watched; `on_s` and `off_s` are medians, NaN if no whole spell was seen.
    `peak_db` is its highest level, and `snr_db` its strongest bin's usual height over the noise while on.
    """
    log = spectrum.check_observed(log)
    activity.check_overrides(threshold_db, floor_db)
    noise = noise or noise_floor(log, floor_db=floor_db)
    detector, describe = Detector.of(log, pfa, threshold_db, floor_db, noise), Describer(log)
    if tiles.is_large(log):
        rows = [describe(track) for track in _in_strips(log, detector, spectrum.bins_within(log, band_hz))]
    else:
        rows = [describe(track) for track in _found(log, detector, log.size)[1] if track.count.any()]
    table = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
    low_hz, high_hz = spectrum.within(log, band_hz)["freq"].to_numpy()[[0, -1]]
    half_hz = table["bandwidth_hz"] / 2
    table = table[(low_hz <= table["freq_hz"] + half_hz) & (table["freq_hz"] - half_hz <= high_hz)]
    table = table.sort_values("freq_hz", ignore_index=True)
    table.attrs["revisit_s"] = spectrum.revisit_s(log)
    return table


@dataclass(frozen=True)
class _Known:
    """The signals in a strip of bins, as some of its sweeps showed them."""

    wide: np.ndarray | None  # the bins of bursts that light much of the band
    often: np.ndarray  # the bins that are busy more often than false alarms explain
    groups: list[tuple[Group, np.ndarray]]  # each with its main bins


def _beyond_db(detector: Detector, n_cells: int) -> np.ndarray | float:
    """How far past the threshold noise gets nowhere in a log of so many cells."""
    if detector.threshold_db is not None or detector.noise is None:
        return 0.0  # whatever passes the user's own threshold is a signal
    rare = min(_FALSE_SIGNALS / n_cells, detector.pfa)
    return detector.noise.threshold_db(rare) - detector.noise.threshold_db(detector.pfa) + 1


def _found(
    log: xr.DataArray, detector: Detector, n_cells: int, known: _Known | None = None
) -> tuple[_Known, list[Track]]:
    """The signals in a log, or in a part of one of `n_cells`. Those that are `known` are only followed."""
    power_db, noise, pfa = tiles.levels(log), detector.noise, detector.pfa
    assert noise is not None
    excess_db = detector.excess_db(log)
    clear_db = max(3.0, 1.5 * noise.spread_db)
    cells = Cells(
        excess_db.T,
        *(np.ascontiguousarray(x.T) for x in (~np.isnan(excess_db), excess_db > 0, excess_db > clear_db)),
    )
    rate, certain = 0.0, cells.on.copy()
    if detector.threshold_db is None:
        rate, rare = min(_PFA_SLACK * pfa, (1 + pfa) / 2), min(_FALSE_SIGNALS / n_cells, pfa)
        certain = grouping.in_runs(cells.on, int(np.log(rare) / np.log(rate)) + 3)
        certain |= (excess_db > _beyond_db(detector, n_cells)).T

    tracks, wide, lit = [], known and known.wide, np.zeros(len(log), bool)
    if (
        (known is None or wide is not None)
        and (burst := grouping.band_wide(cells))
        and certain[:, burst[2]].any()
    ):
        usual, widest, lit = burst
        wide = np.arange(usual.start, usual.stop) if known is None else wide
    if wide is not None:
        heard = cells.seen[wide].any(0)
        tracks.append(
            Track.of(power_db, noise, wide, lit if known is None else lit & heard, heard, whole=True)
        )
    for mask in (cells.seen, cells.on, cells.clearly_on, certain) if lit.any() else ():
        mask[widest, lit] = False

    often = (
        known.often
        if known
        else _beyond_chance(cells.on.sum(1), cells.seen.sum(1), rate, _FALSE_SIGNALS / len(cells.on))
    )
    cells.on[~often] &= certain[~often]
    if known is None:
        known = _Known(wide, often, _grouped(log, cells, noise.spread_db))
    hidden = {
        inner.first: cells.on[group.lead].mean(0) >= 0.3 for group, _ in known.groups for inner in group.under
    }
    for group, core in known.groups:
        tracks.append(
            Track.of(power_db, noise, core, *_follow(core, hidden.get(group.first), cells, certain, rate))
        )
    return known, tracks


def _grouped(log: xr.DataArray, cells: Cells, spread_db: float) -> list[tuple[Group, np.ndarray]]:
    cells.clearly_on &= cells.on
    count, own = cells.on.sum(1), channels.bins(log["freq"])
    level_db = np.sum(cells.excess_db, axis=1, where=cells.on) / np.maximum(count, 1)
    touching = np.diff(own.freq_hz) < 1.9 * np.maximum(own.bandwidth_hz[1:], own.bandwidth_hz[:-1])
    groups = grouping.split(cells, count > 0, touching, level_db, spread_db)
    return [(group, grouping.core(group, cells.on)) for group in groups]


def _in_strips(log: xr.DataArray, detector: Detector, inside: slice) -> Iterator[Track]:
    """The signals of a large log, a strip of bins at a time, in the strips that reach `inside`."""
    width = max(2 * tiles.TILE_CELLS // len(log), int(tiles.TILE_CELLS**0.5))
    strips = [
        own for own in tiles.cut(log.shape[1], width) if own.start < inside.stop and inside.start < own.stop
    ]
    before: list[Track] = []
    with progress.task("Finding the signals", len(strips)) as advance:
        for bins in strips:
            tracks, kept = _in_strip(log[:, bins], detector.on(slice(None), bins), log.size), []
            for track in (track for track in tracks if track.count.any()):
                track.core = track.core + bins.start
                if below := next((other for other in before if track.continues(other)), None):
                    below.widen(track)
                    before = [other for other in before if other is not below]
                kept.append(below or track)
            yield from before
            before = kept
            advance()
    yield from before


def _in_strip(log: xr.DataArray, detector: Detector, n_cells: int) -> list[Track]:
    """Group its bins on evenly spread sweeps and on each bin's peak, so that no rare burst is left out."""
    every = slice(0, log.shape[1])
    if log.size <= 2.5 * tiles.TILE_CELLS:
        return _found(log.compute(), detector, n_cells)[1]
    stretches = tiles.stretches(*log.shape)

    def tasks(*rest: object) -> Iterator[tuple]:
        return ((tiles.portable(log[own]), detector.on(own, every), *rest) for own in stretches)

    peak_db, peak_sweep = np.zeros(every.stop), np.zeros(every.stop, int)
    for own, (highest_db, sweep) in zip(stretches, cluster.spread(_peaks, tasks()), strict=True):
        higher = highest_db > peak_db
        peak_db[higher], peak_sweep[higher] = highest_db[higher], own.start + sweep[higher]
    edges = np.linspace(0, len(log), stretches[0].stop + 1).astype(int)
    spread = np.random.default_rng(0).integers(edges[:-1], edges[1:])  # no beacon keeps step with them
    sweeps = np.union1d(spread, peak_sweep[peak_db > _beyond_db(detector, n_cells)])
    known, _ = _found(log[sweeps].compute(), detector.on(sweeps, every), n_cells)

    followed = (tracks for _, tracks in cluster.spread(_found, tasks(n_cells, known)))
    tracks = next(followed)
    for later in followed:
        for track, more in zip(tracks, later, strict=True):
            track.extend(more)
    return tracks


def _peaks(tile: xr.DataArray, detector: Detector) -> tuple[np.ndarray, np.ndarray]:
    excess_db = detector.excess_db(tile)
    highest_db = np.fmax.reduce(excess_db)
    sweep, column = np.divmod(np.flatnonzero(excess_db == highest_db), len(highest_db))
    at = np.zeros(len(highest_db), int)
    at[column] = sweep
    return highest_db, at


def _beyond_chance(count: ArrayLike, trials: ArrayLike, rate: float, level: float) -> np.ndarray:
    """Whether false alarms at `rate` would reach `count` with a probability under `level`."""
    return np.greater(count, 0) & (special.bdtrc(np.subtract(count, 1), trials, rate) < level)


def _follow(
    core: np.ndarray, hidden: np.ndarray | None, cells: Cells, certain: np.ndarray, rate: float
) -> tuple[np.ndarray, np.ndarray]:
    """The sweeps in which a signal is on, and those in which that could be told."""
    n_seen, sure = cells.seen[core].sum(0), certain[core].any(0)
    heard = n_seen > 0 if hidden is None else (n_seen > 0) & ~hidden
    on = heard & (sure | (cells.on[core].sum(0) >= 0.3 * n_seen))
    # Lone faint hits, no more of them than false alarms explain, would falsify first_seen and off_s.
    lone = on & ~sure & ~np.r_[False, on[:-1]] & ~np.r_[on[1:], False]
    if sure.any() and not _beyond_chance(lone.sum(), heard.sum(), min(rate * min(len(core), 3), 1), 1e-3):
        on &= ~lone
    return on, heard

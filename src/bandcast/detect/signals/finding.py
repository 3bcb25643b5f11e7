"""The signals in as much of a log as fits in memory."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from bandcast import channels, tiles
from bandcast.detect.activity.busy import Detector
from bandcast.detect.masks import in_runs, per_row
from bandcast.detect.signals import grouping
from bandcast.detect.signals.grouping import Cells, Group
from bandcast.detect.signals.tracks import Track

_FALSE_SIGNALS = 0.01  # expected in a whole log of noise, from each test
_PFA_SLACK = 3  # how far a bin's real false-alarm rate may lie above the nominal one


@dataclass(frozen=True)
class Known:
    """The signals in a strip of bins, as some of its sweeps showed them."""

    wide: np.ndarray | None  # the bins of bursts that light much of the band
    often: np.ndarray  # the bins that are busy more often than false alarms explain
    groups: list[tuple[Group, np.ndarray]]  # each with its main bins


def beyond_noise_db(detector: Detector, n_cells: int) -> np.ndarray | float:
    """How far past the threshold noise gets nowhere in a log of so many cells."""
    if detector.threshold_db is not None or detector.noise is None:
        return 0.0  # whatever passes the user's own threshold is a signal
    rare = min(_FALSE_SIGNALS / n_cells, detector.pfa)
    return detector.noise.threshold_db(rare) - detector.noise.threshold_db(detector.pfa) + 1


def tracks_in(
    log: xr.DataArray, detector: Detector, n_cells: int, known: Known | None = None
) -> tuple[Known, list[Track]]:
    """The signals in a log, or in a part of one of `n_cells`. Those that are `known` are only followed."""
    power_db, noise, pfa = tiles.levels(log), detector.noise, detector.pfa
    assert noise is not None
    excess_db = detector.excess_db(log)
    clear_db = max(3.0, 1.5 * noise.spread_db)
    # One array of bits is turned by bin, since turning takes longer than all the tests.
    tests = (
        ~np.isnan(excess_db),
        excess_db > 0,
        excess_db > clear_db,
        excess_db > np.float32(beyond_noise_db(detector, n_cells)),
    )
    bits = tests[0].view(np.uint8)
    for bit, test in enumerate(tests[1:], 1):
        bits += test.view(np.uint8) * np.uint8(1 << bit)
    bits = np.ascontiguousarray(bits.T)
    seen, on, clearly_on, beyond_noise = (bits & np.uint8(1 << bit) > 0 for bit in range(len(tests)))
    cells = Cells(excess_db.T, seen, on, clearly_on)
    rate, certain = 0.0, beyond_noise
    if detector.threshold_db is None:
        rate, rare = min(_PFA_SLACK * pfa, (1 + pfa) / 2), min(_FALSE_SIGNALS / n_cells, pfa)
        certain |= in_runs(cells.on, int(np.log(rare) / np.log(rate)) + 3)

    tracks, wide, lit = [], known.wide if known else None, np.zeros(len(log), bool)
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
        else _beyond_chance(per_row(cells.on), per_row(cells.seen), rate, _FALSE_SIGNALS / len(cells.on))
    )
    cells.on[~often] &= certain[~often]
    if known is None:
        known = Known(wide, often, _grouped(log, cells, noise.spread_db))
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
    count, own = per_row(cells.on), channels.bins(log["freq"])
    level_db, active = np.zeros(len(count)), np.flatnonzero(count)
    level_db[active] = np.where(cells.on[active], cells.excess_db[active], 0).sum(1) / count[active]
    touching = np.diff(own.freq_hz) < 1.9 * np.maximum(own.bandwidth_hz[1:], own.bandwidth_hz[:-1])
    groups = grouping.split(cells, count > 0, touching, level_db, spread_db)
    return [(group, grouping.core(group, cells.on)) for group in groups]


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
    lone = on & ~sure
    lone[1:] &= ~on[:-1]
    lone[:-1] &= ~on[1:]
    if sure.any() and not _beyond_chance(lone.sum(), heard.sum(), min(rate * min(len(core), 3), 1), 1e-3):
        on &= ~lone
    return on, heard

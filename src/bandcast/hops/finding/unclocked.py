"""A hopper without a slot clock: its bursts follow each other back to back, or take turns on a grid."""

import numpy as np

from bandcast.hops.finding import grid
from bandcast.hops.finding.grid import Grid
from bandcast.hops.finding.members import Bursts, Members, crowded, moves

_LEAST_LOOSE_HOPS, _LEAST_LOOSE_CHANNELS = 30, 5


def back_to_back(pool: Bursts, width_hz: float) -> Bursts | None:
    """Runs of bursts that each start, on another frequency, as the one before stops."""
    after = np.searchsorted(pool.start_s, pool.stop_s)[:, None] + np.array([-1, 0])
    after = after.clip(0, len(pool.row) - 1)
    wait_s = np.abs(pool.start_s[after] - pool.stop_s[:, None])
    after, wait_s = after[np.arange(len(after)), wait_s.argmin(axis=1)], wait_s.min(axis=1)
    linked = wait_s <= 0.25 * np.minimum(pool.length_s, pool.length_s[after])
    linked &= np.abs(pool.freq_hz[after] - pool.freq_hz) > width_hz / 2
    middle = np.intersect1d(np.flatnonzero(linked), after[linked])
    before = np.flatnonzero(linked & np.isin(after, middle))
    chained = pool.take(np.unique(np.r_[before, middle, after[middle]]))
    if not moves(chained, width_hz) or _overlapping(chained) > 0.05:
        return None
    # Unrelated bursts meet end to end too, now and then.
    return chained if len(chained.row) >= 0.7 * np.sum(~crowded(pool.freq_hz, width_hz)) else None


def taking_turns(core: Bursts, width_hz: float) -> Members | None:
    if len(core.row) < _LEAST_LOOSE_HOPS or not moves(core, width_hz, _LEAST_LOOSE_CHANNELS):
        return None
    own = grid.groups(core.freq_hz, width_hz)
    waits_s = [np.diff(core.start_s[own == channel]) for channel in np.flatnonzero(np.bincount(own) > 3)[:20]]
    usual = [np.mean(np.abs(wait_s - np.median(wait_s)) < 0.05 * np.median(wait_s)) for wait_s in waits_s]
    if usual and np.median(usual) > 0.6:
        return None  # a beacon on each channel, though some of its packets may be lost
    lattice = grid.fit(core.freq_hz, width_hz, chance=1e-6) if _overlapping(core) <= 0.01 else None
    return (
        in_order(core.take(np.abs(lattice.miss_hz(core.freq_hz)) <= lattice.reach_hz), lattice)
        if lattice
        else None
    )


def in_order(bursts: Bursts, lattice: Grid | None) -> Members:
    return Members(bursts, np.arange(len(bursts.row)), np.ones(len(bursts.row), int), lattice, None)


def _overlapping(bursts: Bursts) -> float:
    """The share of bursts that start well before an earlier one ends."""
    early_s = np.maximum.accumulate(bursts.stop_s)[:-1] - bursts.start_s[1:]
    return float(np.mean(early_s > 0.3 * bursts.length_s[1:]))

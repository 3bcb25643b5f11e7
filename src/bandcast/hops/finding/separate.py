"""Which bursts belong to one hopper.

Bursts of like length and width are its first members. One radio sends one burst at a time, so they must keep
to a slot clock, follow each other back to back, or at least take turns on a grid of many channels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bandcast.hops.finding import clock, cycle, grid
from bandcast.hops.finding.clock import Clock
from bandcast.hops.finding.grid import Grid

_LEAST_HOPS, _LEAST_CHANNELS = 4, 3
_LEAST_LOOSE_HOPS, _LEAST_LOOSE_CHANNELS = 30, 5
_MOST_TRIES = 24
_MOST_STAY = 8  # slots on one channel
_MOST_AWAY = 32  # slots from a doubtful hop to the nearest sure one
_LIKE_LENGTH, _LIKE_WIDTH = 0.2, 1.8
_WEAK_WIDTH = 6  # the factor by which a weak hop's width can be off


class Bursts(NamedTuple):
    """Columns of a burst table, in order of start. `row` is each burst's place in that table."""

    row: np.ndarray
    start_s: np.ndarray
    stop_s: np.ndarray
    freq_hz: np.ndarray
    bandwidth_hz: np.ndarray

    @property
    def length_s(self) -> np.ndarray:
        return self.stop_s - self.start_s

    def take(self, keep: np.ndarray) -> "Bursts":
        return Bursts(*(column[keep] for column in self))


class Members(NamedTuple):
    """One hopper: each burst starts in `slot` and holds its channel for `stay` slots."""

    bursts: Bursts
    slot: np.ndarray
    stay: np.ndarray
    grid: Grid | None
    slot_s: float | None


def hoppers(bursts: Bursts) -> Iterator[Members]:
    untried = np.ones(len(bursts.row), bool)
    for _ in range(_MOST_TRIES):
        if untried.sum() < 2:
            return
        dwell_s, width_hz = _commonest_shape(bursts.take(untried))
        like = _like_width(bursts, width_hz, _LIKE_WIDTH) & _near(bursts.length_s, dwell_s)
        untried &= ~like
        pool = bursts.take(_like_width(bursts, width_hz, _WEAK_WIDTH))
        if found := _hopper(pool, bursts.take(like), dwell_s, width_hz):
            yield found
            left = ~np.isin(bursts.row, found.bursts.row)
            bursts, untried = bursts.take(left), untried[left]


def _near(length_s: np.ndarray, dwell_s: float) -> np.ndarray:
    return np.abs(length_s - dwell_s) <= _LIKE_LENGTH * dwell_s


def _like_width(bursts: Bursts, width_hz: float, factor: float) -> np.ndarray:
    return np.abs(np.log(bursts.bandwidth_hz / width_hz)) <= np.log(factor)


def _commonest_shape(bursts: Bursts) -> tuple[float, float]:
    dwell_s = clock.commonest(bursts.length_s, 0.1)
    like = _near(bursts.length_s, dwell_s)
    half = _near(bursts.length_s, dwell_s / 2)
    between = np.abs(bursts.length_s / dwell_s - 0.7) < 0.1  # pieces of weak hops come in every length
    if half.sum() >= max(0.15 * like.sum(), 2 * between.sum(), _LEAST_HOPS):
        dwell_s, like = float(np.median(bursts.length_s[half])), half  # the longer may be two slots each
    return dwell_s, clock.commonest(bursts.bandwidth_hz[like], 0.25)


def _hopper(pool: Bursts, like: Bursts, dwell_s: float, width_hz: float) -> Members | None:
    core = like.take(~_crowded(like.freq_hz, width_hz))
    timed = None
    if _moves(core, width_hz) and (ticking := _clock(core, dwell_s, width_hz)):
        timed = _on_clock(pool, core, ticking, dwell_s, width_hz)
    chained = _chained(pool.take(_like_width(pool, width_hz, _LIKE_WIDTH)), width_hz)
    if chained is not None and (timed is None or _has_two_dwells(chained, timed)):
        return _in_order(chained, grid.fit(chained.freq_hz, width_hz))
    return timed or _taking_turns(core, width_hz)


def _clock(core: Bursts, dwell_s: float, width_hz: float) -> Clock | None:
    if not (repeated := cycle.find(core.start_s, grid.groups(core.freq_hz, width_hz), dwell_s)):
        return clock.fit(core.start_s, dwell_s)
    slot_s = cycle.slot_s(repeated, dwell_s)
    return clock.locked(core.start_s, slot_s, dwell_s) if slot_s else None


def _crowded(freq_hz: np.ndarray, width_hz: float) -> np.ndarray:
    """Bursts on a frequency that is used far more than the others, as a fixed transmitter's would be."""
    rising = np.sort(freq_hz)
    count = np.searchsorted(rising, freq_hz + width_hz / 2) - np.searchsorted(rising, freq_hz - width_hz / 2)
    _, one_each = np.unique(grid.groups(freq_hz, width_hz), return_index=True)
    usual = np.median(count[one_each])
    return count > 2 * usual + 4 * np.sqrt(usual)


def _moves(bursts: Bursts, width_hz: float, channels: int = _LEAST_CHANNELS) -> bool:
    return (
        len(bursts.row) >= _LEAST_HOPS
        and grid.groups(bursts.freq_hz, width_hz).max() + 1 >= channels
        and float(np.mean(np.abs(np.diff(bursts.freq_hz)) > width_hz / 2)) >= 0.25
    )


def _overlapping(bursts: Bursts) -> float:
    """The share of bursts that start well before an earlier one ends."""
    early_s = np.maximum.accumulate(bursts.stop_s)[:-1] - bursts.start_s[1:]
    return float(np.mean(early_s > 0.3 * bursts.length_s[1:]))


def _on_clock(pool: Bursts, core: Bursts, ticking: Clock, dwell_s: float, width_hz: float) -> Members | None:
    """Fill the slots, the likeliest bursts first. A burst may span several, or be a piece of a weak hop."""
    lattice = grid.fit(core.freq_hz[np.isin(core.start_s, ticking.ticks_s)], width_hz)
    stay = 1 + np.rint((pool.length_s - dwell_s) / ticking.slot_s).clip(0).astype(int)
    extra_s = pool.length_s - dwell_s - (stay - 1) * ticking.slot_s
    on_time = np.abs(ticking.late_s(pool.start_s)) <= ticking.reach_s
    begin_s = pool.start_s + np.where(on_time, 0, extra_s / 2)
    late_s = np.abs(ticking.late_s(begin_s))
    fits = (stay <= _MOST_STAY) & (late_s <= ticking.reach_s + np.abs(extra_s) / 2)
    if lattice:
        fits &= np.abs(lattice.miss_hz(pool.freq_hz)) <= lattice.reach_hz
    if not (first := fits & on_time & np.isin(pool.row, core.row)).any():
        return None
    slot, rising = np.zeros(len(stay), int), np.flatnonzero(fits)[np.argsort(begin_s[fits])]
    slot[rising] = ticking.slots(begin_s[rising])

    sure = np.r_[-np.inf, np.sort(slot[first]), np.inf]
    after = np.searchsorted(sure, slot)
    away = np.minimum(sure[after] - slot, slot - sure[after - 1])
    rest = fits & ~first & (away <= _MOST_AWAY)
    whole = rest & on_time & (np.abs(extra_s) <= 1.5 * _LIKE_LENGTH * dwell_s)
    whole &= _like_width(pool, width_hz, _LIKE_WIDTH)
    odd = rest & ~whole & (on_time | (away <= 2))
    doubtful = whole, odd & on_time, odd & ~on_time
    kinds = [first, *(kind & long for kind in doubtful for long in (stay == 1, stay > 1))]
    kept, at, count = _fill(kinds, slot, stay, late_s + np.abs(extra_s), whole, pool.freq_hz / width_hz)
    if not _moves(pool.take(kept), width_hz):
        return None
    # A burst that bridges a visit to another channel is cut to the slots that it holds.
    held, before = pool.take(kept), at - slot[kept]
    held = held._replace(
        start_s=held.start_s + before * ticking.slot_s,
        stop_s=held.stop_s - (stay[kept] - before - count) * ticking.slot_s,
    )
    return Members(held, at - at[0], count, lattice, ticking.slot_s)


def _fill(
    kinds: list[np.ndarray],
    slot: np.ndarray,
    stay: np.ndarray,
    misfit: np.ndarray,
    whole: np.ndarray,
    place: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The burst, first slot and length of each run of slots that one burst holds, in order of slot.

    A later kind joins only if it finds more holes than luck would. `place` is the centre in bandwidths.
    """
    holder: dict[int, int] = {}
    for kind in kinds:
        order = np.flatnonzero(kind)[np.argsort(misfit[kind])]
        won: dict[int, int] = {}
        clashes = tried = 0
        for index, at, count in zip(order.tolist(), slot[order].tolist(), stay[order].tolist(), strict=True):
            wanted = list(range(at, at + count))
            if count > 2 and whole[index]:
                wanted = [at, *(inner for inner in wanted[1:-1] if inner not in holder), wanted[-1]]
            # Another piece of the same hop is no clash.
            wanted = [
                one for one in wanted if one not in holder or abs(place[holder[one]] - place[index]) > 0.5
            ]
            tried += bool(wanted)
            if not holder.keys().isdisjoint(wanted):
                clashes += 1
            elif won.keys().isdisjoint(wanted):
                won.update(dict.fromkeys(wanted, index))
        by_luck = tried * (1 - len(holder) / (slot + stay).max())
        if tried - clashes >= min(0.8 * tried, by_luck + 3 * by_luck**0.5):
            holder |= won
    held, burst = np.array(sorted(holder.items())).T
    first = np.flatnonzero(np.r_[True, (np.diff(burst) != 0) | (np.diff(held) > 1)])
    return burst[first], held[first], np.diff(first, append=len(held))


def _chained(pool: Bursts, width_hz: float) -> Bursts | None:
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
    if not _moves(chained, width_hz) or _overlapping(chained) > 0.05:
        return None
    # Unrelated bursts meet end to end too, now and then.
    return chained if len(chained.row) >= 0.7 * np.sum(~_crowded(pool.freq_hz, width_hz)) else None


def _has_two_dwells(chained: Bursts, timed: Members) -> bool:
    """Whether the chain holds runs of equal hops that the clock cannot place, as LR-FHSS headers are."""
    if len(timed.bursts.row) > 1.1 * len(chained.row):  # the clock explains more
        return False
    whole = _near(timed.bursts.length_s / timed.stay, float(np.median(timed.bursts.length_s / timed.stay)))
    turns = chained.length_s / timed.slot_s
    extra = ~np.isin(chained.row, timed.bursts.row[whole]) | (np.abs(turns - np.rint(turns)) > 0.2)
    pairs = extra[1:] & extra[:-1] & (np.abs(np.diff(np.log(chained.length_s))) < 0.1)
    return bool(pairs.sum() >= max(0.3 * extra.sum(), 0.02 * len(extra), 1)) and extra.mean() < 0.8


def _taking_turns(core: Bursts, width_hz: float) -> Members | None:
    if len(core.row) < _LEAST_LOOSE_HOPS or not _moves(core, width_hz, _LEAST_LOOSE_CHANNELS):
        return None
    own = grid.groups(core.freq_hz, width_hz)
    waits_s = [np.diff(core.start_s[own == channel]) for channel in np.flatnonzero(np.bincount(own) > 3)[:20]]
    usual = [np.mean(np.abs(wait_s - np.median(wait_s)) < 0.05 * np.median(wait_s)) for wait_s in waits_s]
    if usual and np.median(usual) > 0.6:
        return None  # a beacon on each channel, though some of its packets may be lost
    lattice = grid.fit(core.freq_hz, width_hz, chance=1e-6) if _overlapping(core) <= 0.01 else None
    return (
        _in_order(core.take(np.abs(lattice.miss_hz(core.freq_hz)) <= lattice.reach_hz), lattice)
        if lattice
        else None
    )


def _in_order(bursts: Bursts, lattice: Grid | None) -> Members:
    return Members(bursts, np.arange(len(bursts.row)), np.ones(len(bursts.row), int), lattice, None)

"""A hopper that keeps to a slot clock: which burst holds each slot."""

import numpy as np

from bandcast.hops.finding import clock, cycle, grid
from bandcast.hops.finding.clock import Clock
from bandcast.hops.finding.members import LIKE_LENGTH, LIKE_WIDTH, Bursts, Members, like_width, moves

_MOST_STAY = 8  # slots on one channel
_MOST_AWAY = 32  # slots from a doubtful hop to the nearest sure one


def find_clock(core: Bursts, dwell_s: float, width_hz: float) -> Clock | None:
    if not (repeated := cycle.find(core.start_s, grid.groups(core.freq_hz, width_hz), dwell_s)):
        return clock.fit(core.start_s, dwell_s)
    slot_s = cycle.slot_s(repeated, dwell_s)
    return clock.locked(core.start_s, slot_s, dwell_s) if slot_s else None


def fill_slots(pool: Bursts, core: Bursts, ticking: Clock, dwell_s: float, width_hz: float) -> Members | None:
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
    whole = rest & on_time & (np.abs(extra_s) <= 1.5 * LIKE_LENGTH * dwell_s)
    whole &= like_width(pool, width_hz, LIKE_WIDTH)
    odd = rest & ~whole & (on_time | (away <= 2))
    doubtful = whole, odd & on_time, odd & ~on_time
    kinds = [first, *(kind & long for kind in doubtful for long in (stay == 1, stay > 1))]
    kept, at, count = _fill(kinds, slot, stay, late_s + np.abs(extra_s), whole, pool.freq_hz / width_hz)
    if not moves(pool.take(kept), width_hz):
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

"""Which bursts belong to one hopper.

Bursts of like length and width are its first members. One radio sends one burst at a time, so they must keep
to a slot clock, follow each other back to back, or at least take turns on a grid of many channels.
"""

from collections.abc import Iterator

import numpy as np

from bandcast.hops.finding import clock, grid
from bandcast.hops.finding.clocked import fill_slots, find_clock
from bandcast.hops.finding.members import (
    LEAST_HOPS,
    LIKE_WIDTH,
    Bursts,
    Members,
    crowded,
    like_length,
    like_width,
    moves,
)
from bandcast.hops.finding.unclocked import back_to_back, in_order, taking_turns

_MOST_TRIES = 24
_WEAK_WIDTH = 6  # the factor by which a weak hop's width can be off


def hoppers(bursts: Bursts) -> Iterator[Members]:
    untried = np.ones(len(bursts.row), bool)
    for _ in range(_MOST_TRIES):
        if untried.sum() < 2:
            return
        dwell_s, width_hz = _commonest_shape(bursts.take(untried))
        like = like_width(bursts, width_hz, LIKE_WIDTH) & like_length(bursts.length_s, dwell_s)
        untried &= ~like
        pool = bursts.take(like_width(bursts, width_hz, _WEAK_WIDTH))
        if found := _hopper(pool, bursts.take(like), dwell_s, width_hz):
            yield found
            left = ~np.isin(bursts.row, found.bursts.row)
            bursts, untried = bursts.take(left), untried[left]


def _commonest_shape(bursts: Bursts) -> tuple[float, float]:
    dwell_s = clock.commonest(bursts.length_s, 0.1)
    like = like_length(bursts.length_s, dwell_s)
    half = like_length(bursts.length_s, dwell_s / 2)
    between = np.abs(bursts.length_s / dwell_s - 0.7) < 0.1  # pieces of weak hops come in every length
    if half.sum() >= max(0.15 * like.sum(), 2 * between.sum(), LEAST_HOPS):
        dwell_s, like = float(np.median(bursts.length_s[half])), half  # the longer may be two slots each
    return dwell_s, clock.commonest(bursts.bandwidth_hz[like], 0.25)


def _hopper(pool: Bursts, like: Bursts, dwell_s: float, width_hz: float) -> Members | None:
    core = like.take(~crowded(like.freq_hz, width_hz))
    timed = None
    if moves(core, width_hz) and (ticking := find_clock(core, dwell_s, width_hz)):
        timed = fill_slots(pool, core, ticking, dwell_s, width_hz)
    chained = back_to_back(pool.take(like_width(pool, width_hz, LIKE_WIDTH)), width_hz)
    if chained is not None and (timed is None or _has_two_dwells(chained, timed)):
        return in_order(chained, grid.fit(chained.freq_hz, width_hz))
    return timed or taking_turns(core, width_hz)


def _has_two_dwells(chained: Bursts, timed: Members) -> bool:
    """Whether the chain holds runs of equal hops that the clock cannot place, as LR-FHSS headers are."""
    if len(timed.bursts.row) > 1.1 * len(chained.row):  # the clock explains more
        return False
    whole = like_length(
        timed.bursts.length_s / timed.stay, float(np.median(timed.bursts.length_s / timed.stay))
    )
    turns = chained.length_s / timed.slot_s
    extra = ~np.isin(chained.row, timed.bursts.row[whole]) | (np.abs(turns - np.rint(turns)) > 0.2)
    pairs = extra[1:] & extra[:-1] & (np.abs(np.diff(np.log(chained.length_s))) < 0.1)
    return bool(pairs.sum() >= max(0.3 * extra.sum(), 0.02 * len(extra), 1)) and extra.mean() < 0.8

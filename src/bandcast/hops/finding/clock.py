"""The slot clock behind measured start times.

A burst is judged against its neighbours and not against one line through the whole recording, so the clock
may drift, or start afresh after a pause.
"""

from dataclasses import dataclass

import numpy as np

_LEAST_BURSTS, _MANY_BURSTS = 5, 40
_MOST_DIVISOR = 16
_NEIGHBOURS = 5
_LEAST_COHERENCE = 0.45
_LEAST_SIGMAS = 2.5


@dataclass(frozen=True)
class Clock:
    """`ticks_s` are starts that are known to lie on it. A start within `reach_s` of a slot's is on time."""

    slot_s: float
    ticks_s: np.ndarray
    reach_s: float

    def late_s(self, start_s: np.ndarray) -> np.ndarray:
        """How late each start is, by the ticks before it or by those after it, whichever say less."""
        total = np.r_[0, np.cumsum(np.exp(-2j * np.pi * self.ticks_s / self.slot_s))]
        before, after = (np.searchsorted(self.ticks_s, start_s, side) for side in ("left", "right"))
        sides = (
            total[before] - total[np.maximum(before - _NEIGHBOURS, 0)],
            total[np.minimum(after + _NEIGHBOURS, len(self.ticks_s))] - total[after],
        )
        own = np.exp(2j * np.pi * start_s / self.slot_s)
        late = [np.where(side, np.angle(own * side), np.pi) * self.slot_s / (2 * np.pi) for side in sides]
        return np.where(np.abs(late[0]) < np.abs(late[1]), *late)

    def slots(self, start_s: np.ndarray) -> np.ndarray:
        """Slot numbers of rising starts, from 0."""
        return np.r_[0, np.cumsum(np.rint(np.diff(start_s - self.late_s(start_s)) / self.slot_s))].astype(int)


def fit(start_s: np.ndarray, dwell_s: float, most_divisor: int = _MOST_DIVISOR) -> Clock | None:
    """The longest slot that the waits between rising starts are multiples of, if there is one."""
    waits_s = np.diff(start_s)
    waits_s = waits_s[waits_s > 0.6 * dwell_s]
    if len(waits_s) < _LEAST_BURSTS - 1:
        return None
    common_s = commonest(waits_s, 0.06)
    slots_s = [
        _refined(waits_s, common_s / k)
        for k in range(1, most_divisor + 1)
        if k == 1 or common_s / k > 0.8 * dwell_s
    ]
    coherence = np.array([np.cos(2 * np.pi * waits_s / slot_s).mean() for slot_s in slots_s])
    best = int(np.argmax(coherence >= coherence.max() - 0.03 * abs(coherence.max())))
    slot_s = slots_s[best]
    lengths, counts = np.unique(np.rint(waits_s / slot_s), return_counts=True)
    # Waits that repeat are weak evidence: those of a few periodic beacons do. So are a few that differ.
    dense = counts[lengths == 1].sum() >= max(0.4 * len(waits_s), _LEAST_BURSTS - 1)
    sigmas = coherence[best] * np.sqrt(2 * (len(waits_s) if dense else len(lengths)))
    least_sigmas = _LEAST_SIGMAS + 0.5 * (not dense) + 0.25 * np.log2(best + 1)
    if coherence[best] < _LEAST_COHERENCE or sigmas < least_sigmas:
        return None
    off_s = np.abs(waits_s - slot_s * np.rint(waits_s / slot_s))
    if len(waits_s) < _MANY_BURSTS and np.quantile(off_s, 0.75) > 0.3 * dwell_s:  # more than a detector errs
        return None
    return locked(start_s, slot_s, dwell_s)


def locked(start_s: np.ndarray, slot_s: float, dwell_s: float) -> Clock | None:
    """The clock with about this slot, if enough of the rising starts lie on it."""
    clock = Clock(slot_s, start_s, slot_s / 4)
    for _ in range(2):
        off_s = np.abs(clock.late_s(start_s))
        reach_s = float(np.clip(10 * np.median(off_s), min(0.15 * dwell_s, slot_s / 4), slot_s / 4))
        if len(ticks_s := start_s[off_s <= reach_s]) < _LEAST_BURSTS:
            return None
        clock = Clock(_refined(np.diff(ticks_s), clock.slot_s), ticks_s, reach_s)
    return clock


def commonest(values: np.ndarray, share: float) -> float:
    """The middle of the most crowded stretch of positive values, `share` wide either way."""
    rising = np.sort(values)
    stop = np.searchsorted(rising, rising * (1 + 2 * share), side="right")
    first = int(np.argmax(stop - np.arange(len(rising))))
    return float(np.median(rising[first : stop[first]]))


def _refined(waits_s: np.ndarray, slot_s: float) -> float:
    """Longer waits join as the slot gets exact enough to count them. In a run, timing errors cancel."""
    least = max(np.quantile(waits_s, 0.25) / slot_s, 1)
    for most, slack in [(1.5, 0.3), (4, 0.3), (16, 0.4), (64, 0.4)]:
        count = np.rint(waits_s / slot_s)
        good = (count <= most * least) & (np.abs(waits_s / slot_s - count) < slack)
        if count[good].sum():
            slot_s = waits_s[good].sum() / count[good].sum()
    return float(slot_s)

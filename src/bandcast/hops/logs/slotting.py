"""Slots from the times in a log, and channels from its measured frequencies."""

import numpy as np

from bandcast.hops import fitting, levels, outcomes
from bandcast.hops.finding import clock, grid
from bandcast.hops.interface import MOST_CHANNELS, Hops, Training

_MOST_DIVISOR = 64
_LEAST_COUNTER = 256
_MOST_TRIED = 5000


def first_of_each_hop(time_s: np.ndarray, values: np.ndarray) -> np.ndarray:
    """False for the later packets of one hop: they follow on the same channel, sooner than a hop would."""
    waits_s, same = np.diff(time_s), np.diff(values) == 0
    brief_s = 0.5 * np.quantile(waits_s[~same], 0.05) if (~same).any() else 0
    return np.r_[True, ~(same & (waits_s <= brief_s))]


def unwrapped(slots: np.ndarray) -> np.ndarray:
    """Slots in the order that they came, counted on past each overflow of a binary counter."""
    steps, size = np.diff(slots), 2 ** int(slots.max()).bit_length()
    over = steps < -size / 2
    if size < _LEAST_COUNTER or slots.min() < 0 or not over.any() or np.mean(steps < 0) > 0.25:
        return slots
    # Two parts of a log in the wrong order also step back, but leave a longer wait than any other.
    if (steps[over] + size).min() > 2 * steps.max():
        return slots
    return slots + size * np.r_[0, np.cumsum(over)]


def slots_of(time_s: np.ndarray, values: np.ndarray, slot_s: float | None) -> tuple[np.ndarray, float | None]:
    """The slot of each rising time, and the slots' length. Without a clock, slots count the hops."""
    waits_s, counted = np.diff(time_s), (np.arange(len(time_s)), None)
    if slot_s:
        return np.r_[0, np.cumsum(np.rint(waits_s / slot_s))].astype(np.int64), slot_s
    if slot_s == 0 or not (waits_s > 0).any() or np.mean(waits_s == 0) > 0.2:  # stamps coarser than the hops
        return counted
    time_s = time_s - time_s[0]
    found = clock.fit(time_s, np.quantile(waits_s[waits_s > 0], 0.02) / 4, _MOST_DIVISOR)
    if not found:
        return counted
    slots = found.slots(time_s)
    # Rounded stamps look like a sparse clock too. Then it is the hops that show which count they keep to.
    if np.median(np.diff(slots)) > 1.5 and _in_order(values[:_MOST_TRIED]):
        return counted
    return slots, found.slot_s


def _in_order(values: np.ndarray) -> bool:
    """Whether, in the first half, each hop follows from those before it, whatever the wait between them."""
    values = values[: max(len(values) // 2, 100)]
    hops = levels.rounded(Hops(values, np.arange(len(values))), levels.of(values))
    training, cut = Training(hops, 1), int(0.75 * len(hops))
    later = training.examples(cut - 1)
    fitted = (fitting.fit(name, training.first(cut)) for name in ("commonest", "markov"))
    usual, ordered = (outcomes.outcome(each, later).hit.mean() for each in fitted)
    return ordered > usual + 0.6 * (1 - usual)


def centres_hz(freq_hz: np.ndarray) -> np.ndarray:
    """Each frequency as its channel's centre, where measurements scatter about a few. Otherwise as it is."""
    distinct = np.unique(freq_hz)
    gaps = np.sort(np.diff(distinct))[::-1][: min(len(freq_hz) // 2, MOST_CHANNELS) + 1]
    if len(gaps) < 3 or (drop := gaps[:-1] / gaps[1:]).max() < 4:
        return freq_hz
    least_hz = gaps[np.flatnonzero(drop >= 4)[-1]]
    group = np.searchsorted(distinct[1:][np.diff(distinct) >= least_hz], freq_hz, side="right")
    mean_hz = np.bincount(group, freq_hz) / np.bincount(group)
    if len(mean_hz) < 3 or np.abs(freq_hz - mean_hz[group]).max() > least_hz:
        return freq_hz
    even = grid.fit(mean_hz[group], least_hz)
    # Exact channels in a few bands also fall in groups, but each of those frequencies recurs.
    if len(distinct) < len(freq_hz) / 3 and not (even and len(mean_hz) >= 5):
        return freq_hz
    if even:
        return round(even.first_hz) + round(even.spacing_hz) * even.channel(mean_hz)[group].astype(float)
    return np.rint(mean_hz)[group]

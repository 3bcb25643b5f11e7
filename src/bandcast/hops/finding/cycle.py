"""Channels that are each used once in a common period.

A hopper with a short sequence does that, and so do fixed transmitters that share a period. However often the
cycle repeats, the only evidence for one radio is that the channels' offsets in it lie on a slot clock.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bandcast.hops.finding.clock import commonest

_LEAST_CHANNELS = 3
_MOST_SLOTS = 1000
_STEADY, _ERROR = 0.25, 0.08  # of the dwell: how far a start may stray, and a channel's mean start
_CHANCE = 0.003


class Cycle(NamedTuple):
    """`offset_s` rises from 0, with the longest pause at the end of the period."""

    period_s: float
    offset_s: np.ndarray


def find(start_s: np.ndarray, channel: np.ndarray, dwell_s: float) -> Cycle | None:
    """The cycle that nearly all of these rising starts keep to, if there is one."""
    waits_s = pd.Series(start_s).groupby(channel).diff().dropna().to_numpy()
    if len(waits_s) < _LEAST_CHANNELS:
        return None
    once = np.abs(waits_s - commonest(waits_s, 0.02)) <= 2 * _STEADY * dwell_s
    if once.mean() < 0.5 or not (period_s := float(waits_s[once].mean())):
        return None
    # Offsets count from the latest burst of one channel, so that the clock may drift.
    marks_s = start_s[channel == np.bincount(channel).argmax()]
    since_s = start_s - marks_s[np.maximum(np.searchsorted(marks_s, start_s, side="right") - 1, 0)]
    turn = np.exp(2j * np.pi * since_s / period_s)
    mean = np.bincount(channel, turn.real) + 1j * np.bincount(channel, turn.imag)
    steady = np.abs(np.angle(turn * mean[channel].conj())) <= 2 * np.pi * _STEADY * dwell_s / period_s
    kept = np.bincount(channel, steady) >= np.maximum(0.8 * np.bincount(channel), 2)
    if kept.sum() < _LEAST_CHANNELS or kept[channel].mean() < 0.8:
        return None
    offset_s = np.sort(np.angle(mean[kept])) * period_s / (2 * np.pi)
    first = np.diff(offset_s, prepend=offset_s[-1] - period_s).argmax()
    return Cycle(period_s, np.sort((offset_s - offset_s[first]) % period_s))


def slot_s(cycle: Cycle, dwell_s: float) -> float | None:
    """The slot that the offsets keep to more closely than those of unrelated transmitters would."""
    period_s, offset_s = cycle
    count = len(offset_s)
    step_s, first_s = np.polyfit(np.arange(count), offset_s, 1)
    even = np.abs(offset_s - first_s - step_s * np.arange(count)).max() <= _ERROR * dwell_s
    # Evenly spaced, all round the period or before a pause. Three are often so by luck.
    if even and step_s > 0.8 * dwell_s and (count > 3 or abs(period_s - 3 * step_s) <= 2 * _ERROR * dwell_s):
        return float(step_s)
    slots = np.arange(count, min(period_s / (0.8 * dwell_s), count + _MOST_SLOTS))
    turn = np.exp(2j * np.pi * np.outer(slots, offset_s) / period_s)
    miss = np.sort(np.abs(np.angle(turn * turn.sum(axis=1, keepdims=True).conj())), axis=1) / (2 * np.pi)
    near = count - count // 6  # a few of many may be measured badly
    miss = miss[:, near - 1]
    ways = np.log(near * (slots - count + 1)) - special.betaln(near + 1, count - near + 1) - np.log(count + 1)
    chance = ways + (near - 1) * np.log(2 * np.maximum(miss, 1e-6))
    good = (chance < np.log(_CHANCE)) & (miss * period_s / slots <= _STEADY * dwell_s)
    if not good.any():
        return None
    # Every fraction of the true slot fits too.
    return float(period_s / slots[np.argmax(good & (chance <= chance[good].min() + 0.5 * (near - 1)))])

"""Fit one box to `x`, a (frame, bin) spectrogram of powers relative to the steady floor.

A box is first frame, end frame, first bin, end bin. Cells that a box has claimed are negated: later boxes
neither gain nor lose by them, and their values can still be read.
"""

import numpy as np
from numba import uint64

from bandcast import lanes
from bandcast.jit import helper

EVIDENCE = 30  # log likelihood ratio; the best box in a minute of noise at 2 MS/s reaches about 22
FAST_SUMS = {"reassoc", "nsz"}
inner = helper(fastmath=FAST_SUMS)
YES, NO = np.True_, np.False_  # a function would be compiled once more for each literal
_FIRST = np.repeat(np.array([1, 0], np.float32), 8)  # from i on, it keeps the first 8 - i lanes
Box = tuple[int, int, int, int]


@inner
def profile_of(x: np.ndarray, box: Box, over_time: bool, claimed: float, out: np.ndarray) -> float:
    """Put each frame's or bin's mean in its place in `out`, and return the box's.

    Claimed cells count as `claimed`, or as themselves if that is negative.
    """
    t0, t1, f0, f1 = box
    fill, keep = lanes.repeated(max(claimed, 0)), lanes.repeated(1.0 if claimed < 0 else 0.0)
    size, total = x.shape[1], 0.0
    if over_time:
        for t in range(t0, t1):
            row = lanes.repeated(0.0)
            for f in range(f0, f1, 8):
                value = lanes.load(x, t * size + f)
                row = row + lanes.unless_negative(value, fill - keep * value) * lanes.load(
                    _FIRST, max(8 + f - f1, 0)
                )
            out[uint64(t)] = lanes.total(row) * (1 / (f1 - f0))
            total += out[uint64(t)]
        return total / (t1 - t0)
    for f in range(f0, f1, 8):
        lanes.store(out, f, lanes.repeated(0.0))
    for first in range(t0, t1, 8):  # more rows at a time would crowd each other out of the cache
        for f in range(f0, f1, 8):
            column = lanes.repeated(0.0)
            for t in range(first, min(first + 8, t1)):
                value = lanes.load(x, t * size + f)
                column = column + lanes.unless_negative(value, fill - keep * value)
            lanes.store(out, f, lanes.load(out, f) + column * lanes.repeated(1 / (t1 - t0)))
    for f in range(f0, f1):
        total += out[uint64(f)]
    return total / (f1 - f0)


@inner
def mean_of(x: np.ndarray, box: Box, claimed: float, spare: np.ndarray) -> float:
    """The mean of the part of a box that lies inside the spectrogram, or NaN."""
    inside = max(box[0], 0), min(box[1], x.shape[0]), max(box[2], 0), min(box[3], x.shape[1])
    if inside[0] >= inside[1] or inside[2] >= inside[3]:
        return np.nan
    return profile_of(x, inside, YES, claimed, spare)


@inner
def _best_run(
    profile: np.ndarray, begin: int, end: int, low: int, high: int, level: float, slack: float
) -> tuple[int, int]:
    """The run that meets low:high and gains most above `level` without ever falling back by `slack`."""
    best, first, last = 0.0, low, high
    start, gained, peak = begin, 0.0, 0.0
    for i in range(begin, end):
        gained += profile[i] - level
        if gained <= 1e-4 * level or gained < peak - slack:
            start, gained, peak = i + 1, 0.0, 0.0
            if start >= high:
                break
        elif gained > peak + 1e-4 * level:
            peak = gained
            if i >= low and gained > best:
                best, first, last = gained, start, i + 1
    return first, last


@inner
def fit(
    x: np.ndarray, box: Box, excess: float, noise: float, rough: bool, spare: np.ndarray
) -> tuple[Box, float]:
    """Move the edges in time and in frequency by turns. Return the box and its mean above the noise."""
    t0, t1, f0, f1 = box
    for turn in range(24):
        before = t0, t1, f0, f1
        time_first = rough and t1 - t0 < 6
        for over_time in (time_first, not time_first):
            snr = excess / noise
            likely = (1 + snr) * np.log1p(snr) / snr - 1  # as likely to be noise as signal
            share = 0.15 if rough and turn == 0 else 0.35 if over_time else 0.25
            share += 0.0 if rough else 0.13  # a hop that was cut out must not grow into the next one's skirt
            level = noise + max(share * excess, likely * noise)
            if over_time:
                low, high, n, across = t0, t1, x.shape[0], f1 - f0
            else:
                low, high, n, across = f0, f1, x.shape[1], t1 - t0
            reach = min(max(high - low, 12), 12 << turn)
            begin, end = max(low - reach, 0), min(high + reach, n)
            rim = 1 if t1 - t0 >= 6 else 0  # the first and last frames hold clicks and the neighbouring hops
            trim = (
                (f1 - f0) // 4 if f1 - f0 < 12 and (turn or not rough) else 0
            )  # and the outer bins, the next channels
            view = (begin, end, f0 + trim, f1 - trim) if over_time else (t0 + rim, t1 - rim, begin, end)
            profile_of(x, view, over_time, level, spare)
            # Noise-like signals fade, the more so the fewer cells are averaged.
            slack = (2.5 if over_time else 1.5) * (level - noise) + 4 * level**2 / (excess * across)
            low, high = _best_run(spare, begin, end, low, high, level, slack)
            if over_time:
                t0, t1 = low, high
            else:
                f0, f1 = low, high
            excess = mean_of(x, (t0, t1, f0, f1), noise + 0.5 * excess, spare) - noise
            if not excess > 0.3 * noise:
                return (t0, t1, f0, f1), 0.0
        if turn and before == (t0, t1, f0, f1):
            break
    return (t0, t1, f0, f1), excess


@inner
def first_hop(x: np.ndarray, box: Box, noise: float, spare: np.ndarray) -> Box:
    """The box, or a part of it if its power steps to the other half of its band, or there and back."""
    t0, t1, f0, f1 = box
    half = (f1 - f0) // 2
    if t1 - t0 < 7 or half < 2:
        return box
    lower, upper = spare[: len(spare) // 2], spare[len(spare) // 2 :]
    low = (mean_of(x, (t0, t1, f0, f0 + half), noise, lower) - noise) * (t1 - t0)
    high = (mean_of(x, (t0, t1, f1 - half, f1), noise, upper) - noise) * (t1 - t0)
    best, part, lean, gathered = 0.06, box, 0.0, 0.0
    most, least = (0.0, 0.0, t0), (0.0, 0.0, t0)  # how far the running lean strays, its share, and where
    for t in range(t0, t1 - 3):
        lean, gathered = lean + upper[t] - lower[t], gathered + upper[t] + lower[t] - 2 * noise
        share = gathered / (low + high)
        stray = (lean - share * (high - low)) / (low + high)
        if stray > most[0]:
            most = stray, share, t + 1
        if stray < least[0]:
            least = stray, share, t + 1
        if t >= t0 + 2 and 0.1 < share < 0.9:
            step = lean / gathered - (high - low - lean) / (low + high - gathered)
            if step**2 * share * (1 - share) > best:
                best = step**2 * share * (1 - share)
                part = (t0, t + 1, f0, f1) if share > 0.5 else (t + 1, t1, f0, f1)
    share, begin, end = abs(most[1] - least[1]), min(most[2], least[2]), max(most[2], least[2])
    between = begin >= t0 + 3 and end >= begin + 4 and 0.05 < share < 0.8
    if between and (most[0] - least[0]) ** 2 > 1.5 * best * share * (1 - share):
        return begin, end, f0, f1
    return part


@inner
def stands_out(x: np.ndarray, box: Box, noise: float, spare: np.ndarray) -> bool:
    """Whether chance cannot explain the box, even if the noise has risen on both sides of it."""
    t0, t1, f0, f1 = box
    side = max(f1 - f0, 8)
    below = mean_of(x, (t0, t1, f0 - 2 - side, f0 - 2), noise, spare)
    above = mean_of(x, (t0, t1, f1 + 2, f1 + 2 + side), noise, spare)
    level = mean_of(x, box, noise, spare)
    # A faint box must beat the greater side, as in GO-CFAR: impulses and skirts are lumpy.
    around = below if (below > above) == (level < 4 * noise) or np.isnan(above) else above
    if t1 - t0 < 8 and 16 <= f1 - f0 < x.shape[1] / 4 and level < 6 * noise:
        around = max(mean_of(x, (t0, t1, f0 - 4 * side, f1 + 4 * side), noise, spare), around)
    ratio = level / (around if around > noise else noise)
    cells = (t1 - t0) * (f1 - f0 + 1) / 2.1
    return ratio > 1.5 and cells * (ratio - 1 - np.log(ratio)) > EVIDENCE

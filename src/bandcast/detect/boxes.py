"""Boxes around the bursts in a (frame, bin) spectrogram, grown from CFAR alarms, the strongest first.

A box is first frame, end frame, first bin, end bin. Cells that a box has claimed are negated: later boxes
neither gain nor lose by them, and their values can still be read.
"""

import numpy as np
from numba import njit, uint64

from bandcast import lanes

FIELDS = 11  # of a measured box, which is in frames and bins
START, STOP, LOW, HIGH, CENTER, WIDTH, ENERGY, TILT, HOLES, LEVEL, PIECES = range(FIELDS)

_EVIDENCE = 30  # log likelihood ratio; the best box in a minute of noise at 2 MS/s reaches about 22
_kernel = njit(nogil=True, cache=True, fastmath={"reassoc", "nsz"}, error_model="numpy")
_part = njit(no_cfunc_wrapper=True, fastmath={"reassoc", "nsz"}, error_model="numpy", no_cpython_wrapper=True)
_YES, _NO = np.True_, np.False_  # a function would be compiled once more for each literal
_FIRST = np.repeat(np.float32([1, 0]), 8)  # from i on, it keeps the first 8 - i lanes
Box = tuple[int, int, int, int]


@_part
def _profile(x: np.ndarray, box: Box, over_time: bool, claimed: float, out: np.ndarray) -> float:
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


@_part
def _mean(x: np.ndarray, box: Box, claimed: float, spare: np.ndarray) -> float:
    """The mean of the part of a box that lies inside the spectrogram, or NaN."""
    inside = max(box[0], 0), min(box[1], x.shape[0]), max(box[2], 0), min(box[3], x.shape[1])
    if inside[0] >= inside[1] or inside[2] >= inside[3]:
        return np.nan
    return _profile(x, inside, _YES, claimed, spare)


@_part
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


@_part
def _fit(
    x: np.ndarray, box: Box, excess: float, noise: float, rough: bool, spare: np.ndarray
) -> tuple[Box, float]:
    """Move the edges in time and in frequency by turns. Return the box and its mean above the noise."""
    t0, t1, f0, f1 = box
    for turn in range(24):
        before = t0, t1, f0, f1
        time_first = rough and t1 - t0 < 8 * (f1 - f0)
        for over_time in (time_first, not time_first):
            snr = excess / noise
            likely = (1 + snr) * np.log1p(snr) / snr - 1  # as likely to be noise as signal
            share = 0.15 if rough and turn == 0 else 0.35 if over_time else 0.25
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
            _profile(x, view, over_time, level, spare)
            # Noise-like signals fade, the more so the fewer cells are averaged.
            slack = (2.5 if over_time else 1.5) * (level - noise) + 4 * level**2 / (excess * across)
            low, high = _best_run(spare, begin, end, low, high, level, slack)
            if over_time:
                t0, t1 = low, high
            else:
                f0, f1 = low, high
            excess = _mean(x, (t0, t1, f0, f1), noise + 0.5 * excess, spare) - noise
            if not excess > 0.3 * noise:
                return (t0, t1, f0, f1), 0.0
        if turn and before == (t0, t1, f0, f1):
            break
    return (t0, t1, f0, f1), excess


@_part
def _first_hop(x: np.ndarray, box: Box, noise: float, spare: np.ndarray) -> Box:
    """The box, or the stronger part of it if its power steps from one half of its band to the other."""
    t0, t1, f0, f1 = box
    half = (f1 - f0) // 2
    if t1 - t0 < 7 or half < 2:
        return box
    lower, upper = spare[: len(spare) // 2], spare[len(spare) // 2 :]
    low = (_mean(x, (t0, t1, f0, f0 + half), noise, lower) - noise) * (t1 - t0)
    high = (_mean(x, (t0, t1, f1 - half, f1), noise, upper) - noise) * (t1 - t0)
    best, part, lean, gathered = 0.06, box, 0.0, 0.0
    for t in range(t0, t1 - 3):
        lean, gathered = lean + upper[t] - lower[t], gathered + upper[t] + lower[t] - 2 * noise
        share = gathered / (low + high)
        if t >= t0 + 2 and 0.1 < share < 0.9:
            step = lean / gathered - (high - low - lean) / (low + high - gathered)
            if step**2 * share * (1 - share) > best:
                best = step**2 * share * (1 - share)
                part = (t0, t + 1, f0, f1) if share > 0.5 else (t + 1, t1, f0, f1)
    return part


@_part
def _stands_out(x: np.ndarray, box: Box, noise: float, spare: np.ndarray) -> bool:
    """Whether chance cannot explain the box, even if the noise has risen on both sides of it."""
    t0, t1, f0, f1 = box
    side = max(f1 - f0, 8)
    below = _mean(x, (t0, t1, f0 - 2 - side, f0 - 2), noise, spare)
    above = _mean(x, (t0, t1, f1 + 2, f1 + 2 + side), noise, spare)
    level = _mean(x, box, noise, spare)
    # A faint box must beat the greater side, as in GO-CFAR: impulses and skirts are lumpy.
    around = below if (below > above) == (level < 4 * noise) or np.isnan(above) else above
    if t1 - t0 < 8 and 4 * (f1 - f0) < x.shape[1] and level < 6 * noise:
        around = max(_mean(x, (t0, t1, f0 - 4 * side, f1 + 4 * side), noise, spare), around)
    ratio = level / (around if around > noise else noise)
    cells = (t1 - t0) * (f1 - f0 + 1) / 2.1
    return ratio > 1.5 and cells * (ratio - 1 - np.log(ratio)) > _EVIDENCE


@_part
def _take_turns(x: np.ndarray, one: Box, other: Box, spare: np.ndarray) -> bool:
    """Whether one band is weak whenever the other is strong, as the two tones of FSK are."""
    t0, t1 = max(one[0], other[0]) + 2, min(one[1], other[1]) - 2
    if t1 - t0 < 8:
        return False
    first, second, together = spare[: len(spare) // 2], spare[len(spare) // 2 :], 0.0
    mean_one = _mean(x, (t0, t1, one[2] - 2, one[3] + 2), -1.0, first)
    mean_other = _mean(x, (t0, t1, other[2] - 2, other[3] + 2), -1.0, second)
    spread_one, spread_other = 0.0, 0.0
    for t in range(t0, t1):
        a, b = first[t] - mean_one, second[t] - mean_other
        together, spread_one, spread_other = together + a * b, spread_one + a * a, spread_other + b * b
    return together < -np.tanh(0.1 + 3.5 / np.sqrt(t1 - t0)) * np.sqrt(spread_one * spread_other)


_APART, _SKIRT, _LEAKED, _PART = range(4)


@_part
def _relation(
    x: np.ndarray,
    spurs: np.ndarray,
    weak: Box,
    excess: float,
    strong: Box,
    level: float,
    noise: float,
    spare: np.ndarray,
) -> int:
    """What a new box is to an earlier one of the given `level` that was on at the same time."""
    t0, t1, f0, f1 = weak
    s0, s1, g0, g1 = strong
    frames, shared = t1 - t0, min(t1, s1 + 2) - max(t0, s0 - 2)
    gap = max(f0 - g1, g0 - f1)
    if excess < 1e-3 * level and f1 - f0 > 4 * (g1 - g0) + 8 and 4 * shared > min(frames, 3 * (s1 - s0)):
        return _LEAKED  # the sender's own noise
    # Switching on or off spreads a click that falls with the square of the distance.
    click = level * (g1 - g0) / ((max(gap, 0) + 1) * (max(gap, 0) + g1 - g0))
    if excess * frames < 1.5 * click and shared >= frames - 1 and excess < 0.4 * level:
        return _LEAKED
    if gap < 0 and f0 >= g0 - 2 and f1 <= g1 + 2 and t0 >= s0 - 1 and t1 <= s1 + 1:
        return _LEAKED
    if excess > 0.1 * level and _take_turns(x, weak, strong, spare):
        return _PART
    lasting = _mean(x, (max(s0, t0 - 256), min(s1, t1 + 256), f0, f1), -1.0, spare) - noise
    rest = min(s1, t1 + 256) - max(s0, t0 - 256) - frames
    if rest > 4 + frames / 10 and lasting * (rest + frames) - excess * frames < 0.15 * excess * rest:
        return _APART  # its band is empty for the rest of the earlier one's time
    during = _mean(x, (max(t0, s0), min(t1, s1), f0, f1), -1.0, spare) - noise
    if shared < 0.9 * frames - 1 and not (excess < 3 * noise and during * shared > 0.8 * excess * frames):
        return _SKIRT if excess < 0.3 * level / (1 + 2 * max(gap, 0) / (g1 - g0)) ** 2 else _APART
    if excess < max(0.003, 0.22 / (1 + 2 * max(gap, 0) / (g1 - g0)) ** 2) * level:
        return _LEAKED  # a side lobe, image or harmonic
    low, high, empty = min(f1, g1), max(f0, g0), 0
    lines = gap > 8 * max(f1 - f0, g1 - g0)  # of one spectrum, which may stand far above the rest of it
    least = max(0.003 * lasting, noise) if lines else max(0.05 * lasting, 0.3 * noise)
    if gap > 0:
        _profile(x, (max(s0, t0 - 256), min(s1, t1 + 256), low, high), _NO, -1.0, spare)
        for f in range(low, high):
            empty += spare[f] * spurs[f] - noise < least
    if excess < 0.1 * level:
        return _APART if empty > 0.3 * max(gap, 0) else _LEAKED  # side lobes have nulls between them
    return _APART if empty > max(gap, 0) * (0.1 + 1 / (s1 - s0)) else _PART


@_part
def _measure(
    x: np.ndarray, box: Box, claimed: float, noise: float, spare: np.ndarray, out: np.ndarray
) -> None:
    t0, t1, f0, f1 = box
    rim = 1 if t1 - t0 >= 6 else 0
    low, high = max(f0 - 1, 0), min(f1 + 1, x.shape[1])
    _profile(x, (t0 + rim, t1 - rim, low, high), _NO, claimed, spare)
    total, moment = 1e-9 * noise, 0.0
    for f in range(low, high):
        spare[f] = max(spare[f] - noise, 0)
        total, moment = total + spare[f], moment + spare[f] * (f - low)
    lower, upper, below = float(low), float(low), 0.0
    for f in range(low, high):  # the edges that hold the middle 90% of the power
        lower += min(max((0.05 * total - below) / (spare[f] + 1e-12 * noise), 0), 1)
        upper += min(max((0.95 * total - below) / (spare[f] + 1e-12 * noise), 0), 1)
        below += spare[f]
    width = np.sqrt(max(((upper - lower) / 0.9) ** 2 - 7, 1.0))  # less the window's own
    wide = min(max(width / 8 - 1, 0), 1)  # a wide burst's centre should not follow its data
    out[CENTER] = wide * (lower + upper - 1) / 2 + (1 - wide) * (low + moment / total)
    out[LOW], out[HIGH], out[WIDTH] = f0, f1, width

    begin, end = max(t0 - 1, 0), min(t1 + 1, x.shape[0])
    level = _mean(x, (t0 + rim, t1 - rim, f0, f1), claimed, spare) - noise
    _mean(x, (begin, end, f0, f1), claimed, spare)
    start, stop, holes = t0 + 1.0, t1 - 1.0, 0
    for t in range(begin, end):  # frames at the edges count by how full they are
        full = min(max((spare[t] - noise) / level, 0), 1)
        start, stop = start - full * (t <= t0), stop + full * (t >= t1 - 1)
        holes += t0 < t < t1 - 1 and full < 0.3
    out[START], out[STOP], out[HOLES] = start, max(stop, start + 0.5), holes / (t1 - t0)
    out[ENERGY] = total / noise * (t1 - t0)

    corners = 0.0  # power on the rising diagonal less that on the falling one
    half_t, half_f = (t1 - t0) // 2, (f1 - f0) // 2
    for t, f, sign in (
        (t0, f0, 1),
        (t1 - half_t, f1 - half_f, 1),
        (t0, f1 - half_f, -1),
        (t1 - half_t, f0, -1),
    ):
        corners += sign * _mean(x, (t, t + half_t, f, f + half_f), claimed, spare)
    out[TILT] = corners / (4 * level) if half_t and half_f else 0.0


@_kernel
def find(
    x: np.ndarray,
    seeds: np.ndarray,
    noise: float,
    spurs: np.ndarray,
    spare: np.ndarray,
    boxes: np.ndarray,
    out: np.ndarray,
) -> int:
    """Measure the bursts into rows of `out`, and count them. `boxes` has four integers for each seed.

    `x` is relative to the steady floor, which `spurs` times its smooth part make, and the noise in it has the
    mean `noise`. Eight finite values follow it in memory.
    `spare` is twice as long as either of its sides.
    """
    n = 0
    for s in range(len(seeds)):
        t, f = int(seeds[s, 0]), int(seeds[s, 2])
        box = t, t + int(seeds[s, 1]), f, f + int(seeds[s, 3])
        if x[(box[0] + box[1]) // 2, (box[2] + box[3]) // 2] < 0:
            continue
        excess = _mean(x, box, noise, spare) - noise
        if excess < max(0.6 * (seeds[s, 4] - noise), 0.3 * noise):
            continue
        box, excess = _fit(x, box, excess, noise, _YES, spare)
        part = _first_hop(x, box, noise, spare) if excess else box
        if part[1] - part[0] < box[1] - box[0]:
            box, excess = _fit(x, part, excess, noise, _NO, spare)
        if not excess:
            continue
        t0, t1, f0, f1 = box
        if _stands_out(x, box, noise, spare):
            # A rise of the whole band is the receiver's doing, unless it is brief and strong.
            alone = f1 - f0 < 0.9 * x.shape[1] or (excess > 3 * noise and t1 - t0 <= 64)
            skirted = 0  # frames in the skirts of stronger boxes
            for k in range(n):
                if not alone or t0 > boxes[k, 1] + 1 or t1 < boxes[k, 0] - 1:
                    continue
                other = boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3]
                relation = _relation(x, spurs, box, excess, other, out[k, LEVEL], noise, spare)
                skirted += (relation == _SKIRT) * (min(t1, other[1] + 1) - max(t0, other[0] - 1))
                alone = relation <= _SKIRT and skirted < 0.85 * (t1 - t0)
                if relation == _PART:
                    out[k, PIECES] += 1
                    boxes[k, 0], boxes[k, 1] = min(t0, other[0]), max(t1, other[1])
                    boxes[k, 2], boxes[k, 3] = min(f0, other[2]), max(f1, other[3])
                    _measure(
                        x, (boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3]), -1.0, noise, spare, out[k]
                    )
            if alone:
                boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3] = box
                _measure(x, box, noise + excess / 2, noise, spare, out[n])
                out[n, LEVEL], out[n, PIECES] = excess, 1 + 2 * (out[n, HOLES] > 0.08)
                n += 1
        elif (t1 - t0) * (f1 - f0) < 64:  # a better start may yet find a burst here
            continue
        low = uint64(max(f0 - 1, 0))
        for t in range(t0, t1):
            for i in range(uint64(min(f1 + 1, x.shape[1])) - low):
                x[t, low + i] = -abs(x[t, low + i])
    return n

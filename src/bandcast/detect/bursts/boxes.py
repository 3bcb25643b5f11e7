"""Boxes around the bursts in a (frame, bin) spectrogram, grown from CFAR alarms, the strongest first."""

import numpy as np
from numba import uint64

from bandcast.detect.bursts import seeds as seed
from bandcast.detect.bursts.box_fit import (
    FAST_SUMS,
    NO,
    YES,
    Box,
    first_hop,
    fit,
    inner,
    mean_of,
    profile_of,
    stands_out,
)
from bandcast.detect.bursts.box_relations import PART, SKIRT, relation_of
from bandcast.jit import kernel

FIELDS = 11  # of a measured box, which is in frames and bins
START, STOP, LOW, HIGH, CENTER, WIDTH, ENERGY, TILT, HOLES, LEVEL, PIECES = range(FIELDS)


@inner
def _measure(
    x: np.ndarray, box: Box, claimed: float, noise: float, spare: np.ndarray, out: np.ndarray
) -> None:
    t0, t1, f0, f1 = box
    rim = 1 if t1 - t0 >= 6 else 0
    low, high = max(f0 - 1, 0), min(f1 + 1, x.shape[1])
    profile_of(x, (t0 + rim, t1 - rim, low, high), NO, claimed, spare)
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
    level = mean_of(x, (t0 + rim, t1 - rim, f0, f1), claimed, spare) - noise
    mean_of(x, (begin, end, f0, f1), claimed, spare)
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
        corners += sign * mean_of(x, (t, t + half_t, f, f + half_f), claimed, spare)
    out[TILT] = corners / (4 * level) if half_t and half_f else 0.0


@inner
def _touched(taken: np.ndarray, box: Box) -> bool:
    touched = False
    for t in range(box[0] // 2, box[1] // 2):
        for f in range(box[2] // 16, (box[3] + 15) // 16):
            touched |= taken[uint64(t), uint64(f)]
    return touched


def find(x: np.ndarray, seeds: np.ndarray, noise: float, spurs: np.ndarray) -> np.ndarray:
    """The measured boxes that grow from `seeds`. At least eight finite values must follow `x` in memory.

    `x` is relative to the steady floor, which is `spurs` times its smooth part. Its noise averages `noise`.
    """
    found, spare = np.empty((len(seeds), FIELDS)), np.empty(2 * max(x.shape), np.float32)
    taken = np.zeros((len(x) // 2 + 1, x.shape[1] // 16), bool)  # a coarse map of the claimed cells
    boxes = np.empty((len(seeds), 4), np.int64)
    return found[: _find(x, seeds, noise, spurs, spare, taken, boxes, found) if len(seeds) else 0].copy()


@kernel(_nrt=False, fastmath=FAST_SUMS, error_model="numpy")
def _find(
    x: np.ndarray,
    seeds: np.ndarray,
    noise: float,
    spurs: np.ndarray,
    spare: np.ndarray,
    taken: np.ndarray,
    boxes: np.ndarray,
    out: np.ndarray,
) -> int:
    n = 0
    for s in range(len(seeds)):
        t, frames = int(seeds[s, seed.FRAME]), int(seeds[s, seed.FRAMES])
        f, bins = int(seeds[s, seed.BIN]), int(seeds[s, seed.BINS])
        box = t, t + frames, f, f + bins
        if _touched(taken, box) if frames * bins > 32 else x[t + frames // 2, f + bins // 2] < 0:
            continue
        excess = mean_of(x, box, noise, spare) - noise
        if excess < max(0.6 * (seeds[s, seed.LEVEL] - noise), 0.3 * noise):
            continue
        box, excess = fit(x, box, excess, noise, YES, spare)
        for _ in range(4):  # a box may hold several hops on touching channels
            part = first_hop(x, box, noise, spare) if excess else box
            if part[1] - part[0] == box[1] - box[0]:
                break
            whole = box
            box, excess = fit(x, part, 1.6 * excess, noise, NO, spare)
            if box[1] - box[0] > 0.8 * (whole[1] - whole[0]):  # it grew back, as a chirp does
                break
        if not excess:
            continue
        t0, t1, f0, f1 = box
        if stands_out(x, box, noise, spare):
            # A rise of the whole band is the receiver's doing, unless it is brief and strong.
            alone = f1 - f0 < 0.9 * x.shape[1] or (excess > 3 * noise and t1 - t0 <= 64)
            skirted = 0  # frames in the skirts of stronger boxes
            for k in range(n):
                if not alone or t0 > boxes[k, 1] + 1 or t1 < boxes[k, 0] - 1:
                    continue
                other = boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3]
                relation = relation_of(x, spurs, box, excess, other, out[k, LEVEL], noise, spare)
                skirted += (relation == SKIRT) * (min(t1, other[1] + 1) - max(t0, other[0] - 1))
                alone = relation <= SKIRT and skirted < 0.85 * (t1 - t0)
                if relation == PART:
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
        for t in range(t0 // 2, (t1 + 1) // 2):
            for f in range(f0 // 16, (f1 + 15) // 16):
                taken[t, f] = True
        low = uint64(max(f0 - 1, 0))
        for t in range(t0, t1):
            for i in range(uint64(min(f1 + 1, x.shape[1])) - low):
                x[t, low + i] = -abs(x[t, low + i])
    return n

"""Boxes that the receiver made and nobody sent."""

import numpy as np

from bandcast.detect.bursts.box_fit import EVIDENCE
from bandcast.detect.bursts.boxes import CENTER, ENERGY, HIGH, LEVEL, LOW, START, STOP, WIDTH
from bandcast.recording import Recording, Segment

_ORDERS = 1 + 4 * np.r_[-8:0, 1:9]  # clipping I and Q alike makes the harmonics -3, 5, -7, 9 and so on
_LOOKS, _LOOK_SAMPLES = 4, 1024
_AROUND = 128  # frames on each side of a box that show how its band varies


def at_edges(x: np.ndarray, boxes: np.ndarray, spurs: np.ndarray) -> list[int]:
    """Leakage round the end of the band, and the click of a spur that a stretch of zeros cuts off."""
    ghosts, size = [], x.shape[1]
    for i in np.flatnonzero((boxes[:, HIGH] <= 3) | (boxes[:, LOW] >= size - 3)):
        frames = slice(max(int(boxes[i, START]), 0), int(boxes[i, STOP]) + 1)
        beyond = x[frames, -3:] if boxes[i, HIGH] <= 3 else x[frames, :3]
        if np.abs(beyond).mean() > boxes[i, LEVEL]:
            ghosts.append(int(i))
    brief = np.flatnonzero(boxes[:, STOP] - boxes[:, START] < 3)
    around = (boxes[brief, START, None].astype(int) + np.arange(-3, 6)).clip(0, len(x) - 1)
    for i in brief[(x[around, size // 3] == 0).any(axis=1)]:
        if spurs[max(int(boxes[i, LOW]) - 4, 0) : int(boxes[i, HIGH]) + 4].max() > 10:
            ghosts.append(int(i))
    return ghosts


def of_impulses(x: np.ndarray, boxes: np.ndarray, noise: float) -> list[int]:
    """Faint, wide boxes that impulse noise explains. An impulse lifts many bins, so they count as fewer."""
    ghosts = []
    for i in np.flatnonzero((boxes[:, LEVEL] < 3 * noise) & (boxes[:, HIGH] - boxes[:, LOW] >= 16)):
        start, stop, low, high = boxes[i, [START, STOP, LOW, HIGH]].astype(int)
        power = np.abs(x[max(start - _AROUND, 0) : min(stop, start + _AROUND) + _AROUND, low:high]).mean(1)
        steps = np.abs(np.diff(np.log(power[power > 0])))  # their median is blind to bursts that come and go
        per_frame = (0.954 / max(np.median(steps), 1e-6)) ** 2 if steps.size > 16 else np.inf
        if per_frame < (high - low) / 4:  # half of what Gaussian noise gives
            ratio = 1 + boxes[i, LEVEL] / noise
            if per_frame * (boxes[i, STOP] - boxes[i, START]) * (ratio - 1 - np.log(ratio)) < EVIDENCE:
                ghosts.append(int(i))
    return ghosts


def without_harmonics(boxes: np.ndarray, recording: Recording, segment: Segment, size: int) -> np.ndarray:
    """Drop the boxes that lie within a clipped burst's time, at a multiple of its offset."""
    ghosts: list[int] = []
    boxes = boxes[np.argsort(boxes[:, START], kind="stable")]
    start, stop, offset = boxes[:, START], boxes[:, STOP], boxes[:, CENTER] - size // 2
    power, orders = boxes[:, ENERGY] / (stop - start), np.r_[_ORDERS, -_ORDERS] if recording.real else _ORDERS
    first, last = np.searchsorted(start, [start - 2, np.maximum(stop - 2, (start + stop) / 2)])
    for i in np.flatnonzero((power > 3 * size) & (last - first > 1)):
        j = np.arange(first[i], last[i])
        if not len(j := j[(stop[j] < stop[i] + 2) & (power[j] < 0.2 * power[i])]):
            continue
        miss = np.abs((offset[j, None] - offset[i] * orders + size / 2) % size - size / 2)
        # Even a square wave gives a harmonic only 1 / order² of its power.
        j = j[((miss < boxes[j, WIDTH, None] + 1) & (power[j, None] * orders**2 < 2 * power[i])).any(axis=1)]
        if len(j) and _clipped(recording, *segment.first + (boxes[i, [START, STOP]] + 0.5) * (size // 2)):
            ghosts.extend(j)
    return np.delete(boxes, ghosts, axis=0)


def _clipped(recording: Recording, first: float, stop: float) -> bool:
    """Whether many samples share the greatest value, which need not be the greatest that the format holds."""
    firsts = np.linspace(first, stop, _LOOKS, endpoint=False).astype(int)
    values = np.concatenate([recording.raw(at, _LOOK_SAMPLES)[:, 0] for at in firsts])
    return bool(np.sum(values == values.max()) > 2 + 0.002 * len(values))

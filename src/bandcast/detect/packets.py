"""Join the boxes that are one transmission: pieces cut by a block's end or a fade, pulses, and chirps."""

import numpy as np

from bandcast.detect.boxes import CENTER, ENERGY, HIGH, LOW, START, STOP, TILT, WIDTH

_PULSE_S = 5e-3  # keyed packets have pulses no longer than this
_PAUSE_S = 4.5e-3, 20e-3  # and pauses of up to ten pulses, within these limits
_NEIGHBOURS = 12  # boxes are compared with so many of those that start next


def join(boxes: np.ndarray, frame_s: float) -> np.ndarray:
    """One measured box for each transmission, in order of start."""
    boxes = boxes[np.argsort(boxes[:, START], kind="stable")]
    boxes = _merge(boxes, *_keyed(boxes, frame_s), *_swept(boxes))
    while len(merged := _merge(boxes, *_continued(boxes))) < len(boxes):
        boxes = merged
    return boxes


def _following(boxes: np.ndarray, times: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs of each box and the first, second and so on to start from its given time."""
    own, first = np.arange(len(boxes)), np.searchsorted(boxes[:, START], times)
    pairs = []
    for step in range(min(_NEIGHBOURS, len(boxes))):
        exists = (first + step < len(boxes)) & (first + step != own)
        pairs.append((own[exists], first[exists] + step))
    return pairs


def _level(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, ENERGY] / (boxes[:, STOP] - boxes[:, START])


def _same_band(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return abs(a[:, CENTER] - b[:, CENTER]) < np.maximum(0.3 * np.maximum(a[:, WIDTH], b[:, WIDTH]), 0.7)


def _alike(a: np.ndarray, b: np.ndarray, factor: float) -> np.ndarray:
    return (a < factor * b) & (b < factor * a)


def _continued(boxes: np.ndarray) -> list[np.ndarray]:
    """Links to a box in the same band that starts as this one stops, or that lies inside it."""
    links = []
    for i, j in _following(boxes, boxes[:, STOP] - 3) + _following(boxes, boxes[:, START]):
        a, b = boxes[i], boxes[j]
        alike = _alike(_level(a), _level(b), 8)
        shorter = np.minimum(a[:, STOP] - a[:, START], b[:, STOP] - b[:, START])
        gap = np.maximum(b[:, START] - a[:, STOP], a[:, START] - b[:, STOP])
        weak = np.maximum(_level(a) / a[:, WIDTH], _level(b) / b[:, WIDTH]) < 5
        touch = gap < np.where(weak, np.clip(0.3 * shorter, 2, 32), 2)
        inside = (b[:, STOP] < a[:, STOP] + 2) & (b[:, CENTER] > a[:, LOW] - 1) & (b[:, CENTER] < a[:, HIGH])
        same = _same_band(a, b) & _alike(a[:, WIDTH] + 2, b[:, WIDTH] + 2, 3)
        links.append(np.c_[i, j][alike & touch & (same | inside & (b[:, START] >= a[:, START]))])
    return links


def _keyed(boxes: np.ndarray, frame_s: float) -> list[np.ndarray]:
    """Links between the pulses of on-off or two-tone keying. Like pulses in a third band mean a hopper."""
    frames = boxes[:, STOP] - boxes[:, START]
    plain = (boxes[:, WIDTH] < 2.5) | (boxes[:, WIDTH] * frames < 14)  # no wider than its length makes it
    index = np.flatnonzero(
        (plain | (boxes[:, WIDTH] < 8)) & (frames * frame_s < 4 * _PULSE_S) | plain & (frames < 4)
    )
    n = len(index)
    if n < 3:
        return []
    pulses, frames = boxes[index], frames[index]
    level, own = _level(pulses), np.arange(n)
    shortest, count, other_hz = frames.copy(), np.zeros(n), np.full((2, n), [[np.inf], [-np.inf]])
    others, near = np.zeros(n), []
    for step in sorted(range(-_NEIGHBOURS, _NEIGHBOURS + 1), key=abs)[1:]:
        j = np.clip(own + step, 0, n - 1)
        gap = np.maximum(pulses[j, START] - pulses[:, STOP], pulses[:, START] - pulses[j, STOP])
        alike = (j == own + step) & _alike(level, level[j], 5) & (gap * frame_s < 2 * _PAUSE_S[1])
        same = alike & _same_band(pulses, pulses[j])
        other = alike & ~same
        shortest, count, others = (
            np.where(same, np.minimum(shortest, frames[j]), shortest),
            count + same,
            others + other,
        )
        other_hz = np.where(
            other,
            [np.minimum(other_hz[0], pulses[j, CENTER]), np.maximum(other_hz[1], pulses[j, CENTER])],
            other_hz,
        )
        if step > 0:
            near.append((j, gap, same, other & (abs(gap) < 2)))
    few_bands = (other_hz[1] - other_hz[0] < 1.5 + pulses[:, WIDTH] / 2) | (count > 2 * others)
    keyed = few_bands & (count >= 2) & (shortest * frame_s <= _PULSE_S)
    pause = np.clip(10 * shortest * frame_s, *_PAUSE_S) / frame_s
    return [
        np.c_[index, index[j]][(keyed | keyed[j]) & (same & (gap < pause) | keyed & keyed[j] & handover)]
        for j, gap, same, handover in near
    ]


def _swept(boxes: np.ndarray) -> list[np.ndarray]:
    """Links between the touching steps of a chirp."""
    index = np.flatnonzero(abs(boxes[:, TILT]) > 0.4)
    tilted, links = boxes[index], []
    for i, j in _following(tilted, tilted[:, START]):
        a, b = tilted[i], tilted[j]
        touch = (b[:, START] < a[:, STOP] + 3) & (b[:, LOW] <= a[:, HIGH] + 2) & (a[:, LOW] <= b[:, HIGH] + 2)
        links.append(index[np.c_[i, j][touch & _alike(_level(a), _level(b), 4)]])
    return links


def _merge(boxes: np.ndarray, *links: np.ndarray) -> np.ndarray:
    """Make one box of each linked group. The boxes are in order of start, and stay so."""
    pairs = np.concatenate([np.empty((0, 2), int), *links])
    if not len(pairs):
        return boxes
    leader = np.arange(len(boxes))
    while (apart := leader[pairs[:, 0]] != leader[pairs[:, 1]]).any():
        ends = leader[pairs[apart]]
        np.minimum.at(leader, ends.max(1), ends.min(1))
        while (leader[leader] != leader).any():
            leader = leader[leader]
    order = np.argsort(leader, kind="stable")
    boxes, firsts = boxes[order], np.flatnonzero(np.diff(leader[order], prepend=-1))
    merged, energy = np.maximum.reduceat(boxes, firsts), np.add.reduceat(boxes[:, ENERGY], firsts)
    merged[:, [START, LOW]] = np.minimum.reduceat(boxes[:, [START, LOW]], firsts)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values * boxes[:, ENERGY], firsts) / energy

    center = mean(boxes[:, CENTER])
    spread = 12 * np.maximum(mean(boxes[:, CENTER] ** 2) - center**2, 0)
    width = np.minimum(np.sqrt(mean(boxes[:, WIDTH] ** 2) + spread), merged[:, HIGH] - merged[:, LOW] + 2)
    # Steps across a band, unlike pieces of one signal, are centred between the outermost.
    center = np.where(spread > mean(boxes[:, WIDTH] ** 2), (merged[:, LOW] + merged[:, HIGH] - 1) / 2, center)
    merged[:, CENTER], merged[:, WIDTH], merged[:, ENERGY] = center, width, energy
    return merged

"""Join the boxes that are one transmission: pieces cut by a block's end, pulses, chirps and preambles."""

import numpy as np

from bandcast.detect.bursts.boxes import CENTER, ENERGY, HIGH, HOLES, LOW, PIECES, START, STOP, TILT, WIDTH

_PULSE_S = 5e-3  # keyed packets have pulses no longer than this
_PAUSE_S = 4.5e-3, 20e-3  # and pauses of up to ten pulses, within these limits
_NEIGHBOURS = 12  # boxes are compared with so many of those that start next


def join(boxes: np.ndarray, frame_s: float) -> np.ndarray:
    """One measured box for each transmission, in order of start."""
    if len(boxes) < 2:
        return boxes
    boxes = boxes[np.argsort(boxes[:, START], kind="stable")]
    boxes = np.asfortranarray(boxes)
    boxes = _merge(boxes, *_keyed(boxes, frame_s), _swept(boxes), _preambles(boxes))
    for pause in (0, max(_PAUSE_S[1] / 2 / frame_s, 8)):  # one tone of FSK has holes that the other fills
        while len(merged := _merge(boxes, _continued(boxes, pause))) < len(boxes):
            boxes = merged
    return np.delete(boxes, _leftovers(boxes), 0)


def longest_pause(frame_s: float) -> float:
    """The most frames that may lie between two boxes of one transmission."""
    return max(_PAUSE_S[1] / frame_s, 32)


def _following(starts: np.ndarray, since: np.ndarray, until: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of each box and the first few others that start between its two times."""
    first = np.searchsorted(starts, since)
    counts = np.clip(np.searchsorted(starts, until) - first, 0, _NEIGHBOURS)
    own = np.repeat(np.arange(len(starts)), counts)
    other = np.arange(len(own)) + (first + counts - np.cumsum(counts))[own]
    return own[own != other], other[own != other]


def _level(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, ENERGY] / (boxes[:, STOP] - boxes[:, START])


def _same_band(a: np.ndarray, b: np.ndarray, width_a: np.ndarray, width_b: np.ndarray) -> np.ndarray:
    return abs(a - b) < np.maximum(0.3 * np.maximum(width_a, width_b), 0.7)


def _alike(a: np.ndarray, b: np.ndarray, factor: float) -> np.ndarray:
    return (a < factor * b) & (b < factor * a)


def _continued(boxes: np.ndarray, pause: float) -> np.ndarray:
    """Links to a box in the same band that starts about as this one stops, or that lies inside it."""
    frames, level = boxes[:, STOP] - boxes[:, START], _level(boxes)
    density = level / boxes[:, WIDTH]
    # A box with holes in it is keyed or fading, so a gap beside it is one more hole.
    bridge = np.where(boxes[:, HOLES] > 0.08, np.minimum(0.6 * frames, pause), 0)
    bridge = np.maximum(bridge, np.clip(0.3 * frames * (density < 3), 2, 32))
    start, stop = boxes[:, START], boxes[:, STOP]
    during, after = _following(start, start, stop - 3), _following(start, stop - 3, stop + bridge.max())
    i, j = np.concatenate([during, after], 1)
    # The gap after a hop is no hole: the sender is on another channel.
    hop = (abs(start[j] - stop[i]) < 3) & _alike(level[i], level[j], 3)
    hop &= abs(boxes[i, CENTER] - boxes[j, CENTER]) > 0.7 * np.maximum(boxes[i, WIDTH], boxes[j, WIDTH])
    bridge[i[hop]] = bridge[j[hop]] = 2
    near = start[j] - stop[i] < np.maximum(bridge[i], bridge[j])
    near &= (boxes[j, LOW] < boxes[i, HIGH] + 2) & (boxes[i, LOW] < boxes[j, HIGH] + 2)
    i, j = i[near], j[near]
    a, b = boxes[i], boxes[j]
    same = (
        _same_band(a[:, CENTER], b[:, CENTER], a[:, WIDTH], b[:, WIDTH])
        & _alike(a[:, WIDTH] + 2, b[:, WIDTH] + 2, 3)
        & _alike(level[i], level[j], 8)
    )
    same &= a[:, START] - b[:, STOP] < 2
    line = (abs(a[:, START] - b[:, START]) < 2) & (abs(a[:, STOP] - b[:, STOP]) < 2)  # of its spectrum
    inside = _inside(b, a) & (line | (density[j] < 8 * density[i]))
    inside |= _inside(a, b) & (line | (density[i] < 8 * density[j]))
    # One tone of FSK, beside a box that holds both.
    tone = (abs(a[:, LOW] - b[:, LOW]) < 3) | (abs(a[:, HIGH] - b[:, HIGH]) < 3)
    tone &= ~_alike(a[:, WIDTH] + 2, b[:, WIDTH] + 2, 3) & _alike(level[i], level[j], 4)
    return np.c_[i, j][same | inside | tone & (a[:, START] < b[:, STOP] + 2)]


def _inside(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    during = (part[:, START] > whole[:, START] - 2) & (part[:, STOP] < whole[:, STOP] + 2)
    middle = (part[:, START] + part[:, STOP]) / 2
    during &= (middle > whole[:, START]) & (middle < whole[:, STOP])
    return during & (part[:, LOW] >= whole[:, LOW] - 2) & (part[:, HIGH] <= whole[:, HIGH] + 2)


def _leftovers(boxes: np.ndarray) -> np.ndarray:
    """Boxes that are clicks or stray pieces of a keyed or swept burst, which no one box could explain."""
    level = _level(boxes)
    i, j = _following(boxes[:, START], boxes[:, START] - 2, boxes[:, STOP] * (boxes[:, PIECES] > 2))
    a, b = boxes[i], boxes[j]
    during = (b[:, STOP] < a[:, STOP] + 2) & (b[:, ENERGY] < 0.1 * a[:, ENERGY])
    gap = np.maximum(b[:, LOW] - a[:, HIGH], a[:, LOW] - b[:, HIGH])
    click = (level[j] < 0.2 * level[i] / (1 + np.maximum(gap, 0) / 2)) & (b[:, WIDTH] > gap / 3)
    return j[during & (click | (gap <= 0) & (level[j] < 3 * level[i]))]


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
    start, stop, center, width = (boxes[index, field] for field in (START, STOP, CENTER, WIDTH))
    frames, level = frames[index], _level(boxes)[index]
    shortest, (count, others), near = frames.copy(), np.zeros((2, n), int), []
    lowest, highest = np.full((2, n), [[np.inf], [-np.inf]])  # of the like pulses in other bands
    for step in range(1, min(_NEIGHBOURS + 1, n)):
        a, b = slice(None, -step), slice(step, None)
        gap = np.maximum(start[b] - stop[a], start[a] - stop[b])
        alike = _alike(level[a], level[b], 5) & (gap * frame_s < 2 * _PAUSE_S[1])
        same = alike & _same_band(center[a], center[b], width[a], width[b])
        other = alike & ~same
        for own, partner in (a, b), (b, a):
            count[own] += same
            others[own] += other
            np.minimum(shortest[own], frames[partner], out=shortest[own], where=same)
            np.minimum(lowest[own], center[partner], out=lowest[own], where=other)
            np.maximum(highest[own], center[partner], out=highest[own], where=other)
        near.append((a, b, gap, same, other))
    few_bands = (highest - lowest < 1.5 + width / 2) | (count > 2 * others)
    keyed = few_bands & (count >= 2) & (shortest * frame_s <= _PULSE_S)
    pause = np.clip(10 * shortest * frame_s, *_PAUSE_S) / frame_s
    pause[count <= 2 * others] = 2  # two tones leave no silence
    links = []
    for a, b, gap, same, other in near if keyed.any() else ():
        linked = (keyed[a] | keyed[b]) & same & (gap < pause[a]) | keyed[a] & keyed[b] & other & (
            abs(gap) < 2
        )
        links.append(np.column_stack([index[a][linked], index[b][linked]]))
    return links


def _preambles(boxes: np.ndarray) -> np.ndarray:
    """Links from the spectral lines of a preamble, which repeats, to the wide box of the data after it."""
    start, stop, width, level = boxes[:, START], boxes[:, STOP], boxes[:, WIDTH], _level(boxes)
    lines, wide = np.flatnonzero((width < 2.5) & (stop - start > 4)), np.flatnonzero(width > 8)
    if not (lines.size and wide.size):
        return np.empty((0, 2), int)
    a, b = _following(start[lines], start[lines] - 2, start[lines] + 2)
    one_of_several = np.isin(np.arange(len(lines)), a[abs(stop[lines[a]] - stop[lines[b]]) < 2])
    links = []
    for edge in start[lines], stop[lines]:  # the wide box may have grown back over the lines
        data = wide[np.minimum(np.searchsorted(start[wide], edge - 2), len(wide) - 1)]
        away = abs(boxes[lines, CENTER] - boxes[data, CENTER]) / width[data]
        side_line = one_of_several & (away < 2) & (level[lines] < 4 * level[data])
        carrier = (away < 0.25) & _alike(level[lines], level[data], 4)
        in_step = (abs(start[data] - edge) < 2) & (stop[data] > stop[lines])
        links.append(np.column_stack([lines, data])[in_step & (side_line | carrier)])
    return np.concatenate(links)


def _swept(boxes: np.ndarray) -> np.ndarray:
    """Links between the steps of a chirp, and between the chirps of a train, which may jump in frequency."""
    tilt, level = np.clip(boxes[:, TILT], -1, 1), _level(boxes)
    train, one_way = _in_train(abs(tilt)), _in_train(tilt)  # short hops of FSK lean too, but either way
    index = np.flatnonzero(train | (abs(tilt) > 0.3))
    i, j = _following(boxes[index, START], boxes[index, START], boxes[index, STOP] + 3)
    i, j = index[i], index[j]
    a, b = boxes[i], boxes[j]
    follows = _alike(level[i], level[j], 5)
    touch = (b[:, LOW] <= a[:, HIGH] + 2) & (a[:, LOW] <= b[:, HIGH] + 2)
    leans = np.sign(b[:, CENTER] - a[:, CENTER]) * (tilt[i] + tilt[j]) > 1.1
    return np.c_[i, j][follows & (touch & (leans | train[i] | train[j]) | one_way[i] & one_way[j])]


def _in_train(tilt: np.ndarray) -> np.ndarray:
    """Whether each box's neighbours lean, on average. Any one box may lean by chance."""
    sums, own = np.r_[0, np.cumsum(tilt)], np.arange(len(tilt))
    low, high = np.maximum(own - 6, 0), np.minimum(own + 7, len(tilt))
    train = abs(sums[high] - sums[low]) > 0.45 * (high - low) + 0.7
    train[1:-1] |= np.convolve(train, np.ones(9), "full")[5:-5] > 2
    return train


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
    merged[:, PIECES] = np.add.reduceat(boxes[:, PIECES], firsts)
    filled = np.add.reduceat((boxes[:, STOP] - boxes[:, START]) * (1 - boxes[:, HOLES]), firsts)
    merged[:, HOLES] = np.maximum(1 - filled / (merged[:, STOP] - merged[:, START]), 0)
    return merged

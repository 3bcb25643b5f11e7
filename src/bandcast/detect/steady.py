"""What a recording holds all the time (noise, roll-off, spurs, DC), and the FFT size that suits the rest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from bandcast import stft
from bandcast.recording import Recording, Segment

_GROUP = 8  # frames in each look at the floor
_QUIET = 0.12  # the floor is right in a bin that is free for at least this share of the time
_SIZES = 32, 128, 512, 2048, 8192, 32768
_STANDS_OUT = 13  # times the floor: two noise cells in a million


class Floor(NamedTuple):
    """Each bin's steady power, and the same without spurs."""

    power: np.ndarray
    smooth: np.ndarray


def steady_floor(recording: Recording, segment: Segment, size: int) -> Floor:
    """The floor of one segment, from looks spread over all of it."""
    total = stft.n_frames(segment.count, size)
    group = min(_GROUP, total)
    looks = min(total // group, max(64, min(total // 512, 512)), (1 << 22) // (size * group))
    firsts = segment.first + _spread(total // group, looks) * group * (size // 2)
    return _floor(np.stack([stft.power(recording, first, group, size) for first in firsts]))


def _spread(places: int, count: int) -> np.ndarray:
    """One place in each of `count` equal parts. Even steps could fall in time with a periodic sender."""
    edges = np.arange(count + 1) * places // count
    return edges[:-1] + (np.arange(count) ** 2 * 0.6180339887 % 1 * np.diff(edges)).astype(int)


def _floor(frames: np.ndarray) -> Floor:
    """The floor under (look, frame, bin) powers. Looks that touch a stretch of exact zeros are left out."""
    size, shape = frames.shape[2], 0.95 * frames.shape[1]
    heard = frames[:, :, size // 3].all(1) | frames[:, :, size // 2].all(1)
    looks = frames.mean(1)[heard]
    if not len(looks):
        flat = np.full(size, max(frames.max() * 1e-9, 1e-20), np.float32)
        return Floor(flat, flat)
    rank = int(_QUIET * len(looks))
    low, high = special.gammaincinv(shape, [(rank + 1) / (len(looks) + 1), 0.995])
    quiet = looks <= np.sort(looks.T)[:, rank] * np.float32(high / low)
    # Without noise, rounding errors would be the floor.
    own = np.maximum((looks * quiet).sum(0) / quiet.sum(0, np.float32), max(looks.max() * 1e-10, 1e-30))
    reach = min(size // 16, 16)
    smooth = np.sort(sliding_window_view(np.pad(own, reach, "wrap"), 2 * reach + 1))[:, reach]
    off_dc = np.delete(own, np.s_[size // 2 - 1 : size // 2 + 2])
    if heard.mean() < 0.9 and off_dc.mean() > 30 * np.median(off_dc):  # squelched: only signals were kept
        flat = np.full(size, np.median(off_dc), np.float32)
        return Floor(flat, flat)
    spur = own > smooth * (1 + 4 / np.sqrt(shape * len(looks)))
    return Floor(np.where(spur, own, smooth), smooth)


def fitting_size(recording: Recording, each: Callable = map) -> int:
    """Frames of about half a millisecond, unless a sample of the recording shows that its bursts need others.

    Bursts stand highest above the floor in frames longer than 1 / bandwidth and shorter than they last.
    """
    segments = recording.segments
    typical = segments[np.searchsorted([s.first for s in segments], recording.n_samples // 2, "right") - 1]
    largest = max(np.log2(max(typical.count, 1) / 32), 5)
    chosen = usual = np.clip(np.log2(recording.rate_hz * 5e-4), 8, 13)
    sizes = [size for size in _SIZES if size <= 2**largest and size <= typical.count]
    heights = np.array(list(each(lambda size: _height(recording, typical, size), sizes)))
    if heights.any():
        steps = np.arange(5, np.log2(sizes[-1]) + 0.01, 0.25)
        curve = np.interp(steps, np.log2(sizes), np.log2(np.maximum(heights, heights.max() / 16)))
        shortest, longest = steps[curve >= curve.max() - 0.7][[0, -1]]
        low, high = shortest + 2, longest - 3
        if longest == steps[-1]:  # they may last longer than anything tried
            high = max(high, min(low, longest - 2))
        chosen = np.clip(chosen, low, high) if low < high else max(high, (low + high) / 2 - 0.5)
        if round(chosen) > round(usual) and _mostly_wide(recording, typical, 1 << round(usual)):
            chosen = usual  # longer frames would break such bursts into their spectral lines
    return 1 << int(np.clip(round(chosen), 5, int(min(largest, 14))))


def _sample(recording: Recording, segment: Segment, size: int) -> tuple[np.ndarray, np.ndarray]:
    """(frame, bin) powers from a few stretches, the same for every size, and their floor."""
    length = min(segment.count, 5 * _SIZES[-1] // 2)
    places = segment.count // length
    count = min(places, max(4, min(places // 128, 32)))
    n_frames = stft.n_frames(length, size)
    group = min(_GROUP, n_frames)
    n_frames -= n_frames % group
    cells = np.empty((count, n_frames, size), np.float32)
    for out, place in zip(cells, _spread(places, count), strict=True):
        stft.power(recording, segment.first + place * length, n_frames, size, out=out)
    looks = cells.reshape(-1, group, size)
    return cells.reshape(-1, size), _floor(looks[_spread(len(looks), min(len(looks), 64))]).power


def _height(recording: Recording, segment: Segment, size: int) -> float:
    """The sum of the squares of the cells that stand out, per cell."""
    cells, floor = _sample(recording, segment, size)
    where = np.flatnonzero(cells > _STANDS_OUT * floor)
    if len(where) < 12 + 2e-5 * cells.size:
        return 0
    return float(np.square(cells.reshape(-1)[where] / floor[where % size], dtype=float).sum() / cells.size)


def _mostly_wide(recording: Recording, segment: Segment, size: int) -> bool:
    """Whether many of the frames that hold anything hold something that is some twenty bins wide."""
    cells, floor = _sample(recording, segment, size)
    cells /= floor
    peaks = cells.max(1, keepdims=True)
    raised = (cells > np.maximum(peaks / 1000, 5))[peaks[:, 0] > _STANDS_OUT]
    counts = raised.reshape(len(raised), size // 16, 16).sum(2)
    return bool(((counts[:, 1:] + counts[:, :-1]).max(1) > 16).sum() > 0.25 * len(raised))

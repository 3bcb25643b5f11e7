"""What a recording holds all the time (noise, roll-off, spurs, DC)."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from bandcast import stft
from bandcast.detect.thinning import thinned
from bandcast.recording import Recording, Segment

GROUP = 8  # frames in each look at the floor
_QUIET = 0.12  # the floor is right in a bin that is free for at least this share of the time
_DEAFENING = 100  # a look this much louder than usual may be clipped, which pushes its noise down


class Floor(NamedTuple):
    """Each bin's steady power, and the same without spurs."""

    power: np.ndarray
    smooth: np.ndarray


def steady_floor(recording: Recording, segment: Segment, size: int) -> Floor:
    """The floor of one segment, from looks spread over all of it."""
    total = stft.n_frames(segment.count, size)
    group = min(GROUP, total)
    looks = min(
        total // group,
        max(64, min(segment.count >> 20, 512)),
        max(segment.count // 32, 1 << 21) // (size * group),
        (1 << 24) // (size * group),
    )
    firsts = segment.first + thinned(total // group, looks) * group * (size // 2)
    return floor_of(np.stack([stft.power(recording, first, group, size) for first in firsts]))


def floor_of(frames: np.ndarray) -> Floor:
    """The floor under (look, frame, bin) powers. Looks that touch a stretch of exact zeros are left out."""
    size, shape = frames.shape[2], 0.95 * frames.shape[1]
    heard = frames[:, :, size // 3].all(1) | frames[:, :, size // 2].all(1)
    looks = frames.mean(1)[heard]
    if not len(looks):
        flat = np.full(size, max(frames.max() * 1e-9, 1e-20), np.float32)
        return Floor(flat, flat)
    loudness = looks.sum(1)
    looks = looks[loudness <= _DEAFENING * np.quantile(loudness, 0.3)]
    rank = int(_QUIET * len(looks))
    low, high = special.gammaincinv(shape, [(rank + 1) / (len(looks) + 1), 0.9])
    quiet = looks <= np.sort(looks.T)[:, rank] * np.float32(high / low)
    # Without noise, rounding errors would be the floor.
    kept = np.float32(special.gammainc(shape + 1, high) / 0.9)  # the mean of noise without its top tenth
    own = np.maximum(
        (looks * quiet).sum(0) / (kept * quiet.sum(0, np.float32)), max(looks.max() * 1e-10, 1e-30)
    )
    reach = min(size // 16, 16)
    smooth = np.sort(sliding_window_view(np.pad(own, reach, "wrap"), 2 * reach + 1))[:, reach]
    off_dc = np.delete(own, np.s_[size // 2 - 1 : size // 2 + 2])
    if heard.mean() < 0.9 and off_dc.mean() > 30 * np.median(off_dc):  # squelched: only signals were kept
        flat = np.full(size, np.median(off_dc), np.float32)
        return Floor(flat, flat)
    spur = own > smooth * (1 + 5 / np.sqrt(shape * len(looks)))
    return Floor(np.where(spur, own, smooth), smooth)

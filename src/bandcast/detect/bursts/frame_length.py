"""Choose the FFT size from a sample of the recording, so that its bursts span several bins and frames."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bandcast import stft
from bandcast.detect.bursts import packets
from bandcast.detect.bursts.boxes import CENTER, ENERGY, HOLES, LEVEL, START, STOP, WIDTH
from bandcast.detect.bursts.search import Search
from bandcast.detect.bursts.steady_floor import GROUP, floor_of
from bandcast.detect.thinning import thinned
from bandcast.recording import Recording, Segment

_USUAL_S, _LONGEST_S = 5e-4, 8e-3  # of a frame
_BINS, _FRAMES = 4, 10  # that a burst should span
_STRETCH = 1 << 16  # samples
_STANDS_OUT = 13  # times the floor: two noise cells in a million


def fitting_size(search: Search, each: Callable = map) -> int:
    """Frames of about half a millisecond, unless the typical burst is too brief or too narrow for them."""
    recording = search.recording
    firsts = [segment.first for segment in recording.segments]
    segment = recording.segments[np.searchsorted(firsts, recording.n_samples // 2, "right") - 1]
    largest = int(
        np.clip(np.log2(max(min(segment.count / 32, recording.rate_hz * _LONGEST_S * 2), 1)), 5, 14)
    )
    usual = min(round(np.clip(np.log2(recording.rate_hz * _USUAL_S), 8, 12)), largest)
    if largest == 5:
        return 32
    places = max(segment.count // _STRETCH, 1)
    starts = thinned(places, 16 if places <= 32 else np.clip(places // 128, 4, 32)) * _STRETCH

    # Fast hops blur into one steady band in long frames, so start from the shortest that show them well.
    tried = range(usual - (usual - 5) // 2 * 2, usual + 1, 2)
    heights = np.array(list(each(partial(_height, recording, segment, starts), tried)))
    log_size = tried[int(np.argmax(heights >= 0.25 * heights.max()))] if heights.any() else usual
    for _ in range(3):
        before, found = log_size, _trial(search, segment, starts, 1 << log_size, each)
        log_size = int(np.clip(round(_better(found, log_size, usual)), 5, largest))
        if log_size == before or log_size > 12:
            break
    return 1 << log_size


def _better(found: np.ndarray, log_size: int, usual: int) -> float:
    """The size nearest the usual one at which the median burst spans enough bins and frames."""
    # No size resolves impulse noise, and short frames would report every click.
    click = found[:, STOP] - found[:, START] < (3.5 if log_size <= 6 else 0)
    votes = np.sqrt(found[:, ENERGY])  # a few faint fragments should not outvote one clear burst
    mostly_clicks = log_size == 5 and votes[click].sum() > votes[~click].sum()
    found, votes = found[~click], votes[~click]
    if mostly_clicks or not len(found):
        return max(usual, log_size)
    sizes = np.c_[found[:, STOP] - found[:, START], found[:, WIDTH], found[:, HOLES], found[:, LEVEL]]
    frames, bins, holes, level = np.quantile(sizes, 0.5, axis=0, weights=votes, method="inverted_cdf")
    least, most = log_size + np.log2(_BINS / bins), log_size + np.log2(frames / _FRAMES)
    if bins >= 1.5:
        return np.clip(usual, least, most) if least < most else (least + most) / 2 + 0.3
    # Narrower than can be told. Longer frames would break keyed packets into their spectral lines.
    if log_size < usual:
        return min(most, usual)
    if level > 5 and len(np.unique(np.rint(found[:, CENTER]))) < 3:  # and no hops need telling apart
        return min(most, log_size if holes > 0.08 else max(usual + 1, log_size))
    strongest = found[np.argmax(found[:, ENERGY])]
    return min(most, log_size + max(np.log2((strongest[STOP] - strongest[START]) / _FRAMES / 2), 0) + 1)


def _height(recording: Recording, segment: Segment, starts: np.ndarray, log_size: int) -> float:
    """The sum of the squares of the cells that stand out, per cell. It peaks where bursts are resolved."""
    size = 1 << log_size
    count = stft.n_frames(min(segment.count, _STRETCH), size) // GROUP * GROUP
    cells = np.empty((len(starts), count, size), np.float32)
    for out, start in zip(cells, starts, strict=True):
        stft.power(recording, segment.first + start, count, size, out=out)
    looks = cells.reshape(-1, GROUP, size)
    floor = floor_of(looks[thinned(len(looks), 64)]).power
    where = np.flatnonzero(cells > _STANDS_OUT * floor)
    if len(where) < 12 + 2e-5 * cells.size:
        return 0
    return float(np.square(cells.reshape(-1)[where] / floor[where % size], dtype=float).sum() / cells.size)


def _trial(search: Search, segment: Segment, starts: np.ndarray, size: int, each: Callable) -> np.ndarray:
    """The bursts in the sample."""
    if len(search.blocks(segment, size)) == 1:
        found = search.only_block(segment, size)
    else:
        total, floor = stft.n_frames(segment.count, size), search.floor(segment, size)
        count = min(max(128, 2 * _STRETCH // size), total)
        firsts = np.unique(np.minimum(starts // (size // 2) // count * count, total - count))
        found = np.concatenate(list(each(lambda first: search.stretch(segment, floor, first, count), firsts)))
    return packets.join(found, size / 2 / search.recording.rate_hz)

"""The short-time Fourier transform: Hann frames that overlap by half, as powers from low to high frequency.

A tone of amplitude 1 at a bin's centre has power 1. Samples that are not finite count as zero.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from bandcast.errors import BandcastError
from bandcast.recording import Recording, Segment

CHUNK_SAMPLES = 1 << 18
_AVERAGED_CELLS = 1 << 18  # few enough to be summed from the processor's cache


@lru_cache
def window(size: int) -> np.ndarray:
    """A Hann window that sums to 1."""
    return (1 - np.cos(2 * np.pi * np.arange(size) / size)) / size


def offsets_hz(size: int, rate_hz: float) -> np.ndarray:
    """Each bin's distance from the centre frequency."""
    return (np.arange(size) - size // 2) * (rate_hz / size)


def n_frames(n_samples: int, size: int) -> int:
    return max(n_samples // (size // 2) - 1, 0)


def power(
    recording: Recording,
    first: int,
    count: int,
    size: int,
    *,
    gain: np.ndarray | None = None,
    out: np.ndarray | None = None,
    chunk_samples: int = CHUNK_SAMPLES,
) -> np.ndarray:
    """The linear power in each bin of consecutive frames, which must lie inside the recording.

    Args:
        recording: From `bandcast.open_recording`.
        first: The sample that the first frame starts at.
        count: The number of frames. Each starts `size / 2` samples after the one before.
        size: Samples in a frame, and bins: a power of two from 8.
        gain: A factor for each bin.
        out: A contiguous array to fill and return.
        chunk_samples: How many samples are read at once. It does not change the result.

    Returns:
        float32 (frame, bin), at the frequencies of `offsets_hz`.
    """
    from bandcast import fft  # numba is slow to load
    from bandcast.lanes import WIDTH

    if size < WIDTH or size & (size - 1):
        raise BandcastError(f"The FFT size must be a power of two of at least {WIDTH}, not {size}.")
    if count and first + (count + 1) * (size // 2) > recording.n_samples:
        raise IndexError(f"{count} frames from sample {first} pass the end of the recording")
    out = np.empty((count, size), np.float32) if out is None else out
    gain = np.ones(size, np.float32) if gain is None else np.ascontiguousarray(gain, np.float32).reshape(size)
    hop, taper, work = size // 2, _taper(size, recording.scale), fft.new_work(size)
    per_read, whole = max(chunk_samples // hop // WIDTH, 1) * WIDTH, count - count % WIDTH
    for begin, end in pairwise(sorted({*range(0, whole, per_read), whole, count})):
        raw = recording.raw(first + begin * hop, (end - begin + 1) * hop).reshape(-1)
        rows = out[begin:end].reshape((end - begin) * size)
        if begin == whole:  # the last few frames are filled up to eight
            raw, rows = np.resize(raw, (WIDTH + 1) * size), np.empty(WIDTH * size, np.float32)
        raw.flags.writeable = False  # read-only and writable arrays then share one compiled kernel
        fft.powers(raw, np.float32(recording.zero), taper, gain, rows, work, *fft.plan(size))
        if begin == whole:
            out[begin:] = rows.reshape(WIDTH, size)[: end - begin]
    return out


def averaged(
    recording: Recording, segment: Segment, size: int, averages: int, *, compiled: bool = True
) -> Iterator[np.ndarray]:
    """A segment's means of `averages` frames, a few (mean, bin) at a time. Frames left over are dropped.

    Unless `compiled`, NumPy does the transforms: more slowly, but with nothing to compile or load.
    """
    total, at_once = n_frames(segment.count, size) // averages, max(_AVERAGED_CELLS // size, 1)
    means_at_once = max(at_once // averages, 1)
    transform = power if compiled else _plain_power
    for begin in range(0, total, means_at_once):
        sums = np.zeros((min(means_at_once, total - begin), size))
        for done in range(0, averages, at_once):
            first = segment.first + (begin * averages + done) * (size // 2)
            frames = transform(recording, first, len(sums) * min(at_once, averages - done), size)
            sums += frames.reshape(len(sums), -1, size).sum(1)
        yield (sums / averages).astype(np.float32)


def _plain_power(recording: Recording, first: int, count: int, size: int) -> np.ndarray:
    samples = recording.samples(first, (count + 1) * (size // 2))
    parts = samples.view(np.float32)
    parts[~np.isfinite(parts)] = 0
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[:: size // 2]
    with np.errstate(over="ignore", invalid="ignore"):
        # The window has the scale already, but NumPy stays in single precision only if it scales too.
        bins = np.fft.fft(frames * _taper(size, size), norm="forward")
        return np.fft.fftshift(bins.real**2 + bins.imag**2, axes=1)


@lru_cache
def _taper(size: int, scale: float) -> np.ndarray:
    return (window(size) * scale).astype(np.float32)

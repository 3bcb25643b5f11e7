"""The short-time Fourier transform: Hann frames that overlap by half, as powers from low to high frequency.

A tone of amplitude 1 at a bin's centre has power 1. Samples that are not finite count as zero.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numba import njit, uint64
from scipy import fft

from bandcast.recording import Recording, Segment

CHUNK_SAMPLES = 1 << 17
_CACHED_CELLS = 1 << 15  # transformed at once, so that they stay in the second-level cache


@lru_cache
def window(size: int) -> np.ndarray:
    return (1 - np.cos(2 * np.pi * np.arange(size) / size)) / size


def offsets_hz(size: int, rate_hz: float) -> np.ndarray:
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
    """`count` frames of an even `size` from sample `first`, as float32 (frame, bin), times each bin's `gain`."""
    hop, taper = size // 2, _taper(size, recording.scale)
    out = np.empty((count, size), np.float32) if out is None else out[:count]
    gain = np.ones(size, np.float32) if gain is None else gain
    per_read, per_fft = max(chunk_samples // hop, 1), max(_CACHED_CELLS // size, 4)
    frames = np.empty((min(per_fft, count), size), np.complex64)
    for begin in range(0, count, per_read):
        rows = out[begin : begin + per_read]
        raw = recording.raw(first + begin * hop, (len(rows) + 1) * hop).reshape(-1)
        raw.flags.writeable = False  # read-only and writable arrays then share one compiled kernel
        for at in range(0, len(rows), per_fft):
            part = frames[: len(rows) - at]
            _cut(raw[at * size :], np.float32(recording.zero), taper, part.view(np.float32))
            _square(fft.fft(part, overwrite_x=True).view(np.float32), gain, rows[at : at + per_fft])
    return out


def averaged(recording: Recording, segment: Segment, size: int, averages: int) -> Iterator[np.ndarray]:
    """A segment's means of `averages` frames, a few (mean, bin) at a time. Frames left over are dropped."""
    total, at_once = n_frames(segment.count, size) // averages, max((1 << 20) // size, 1)
    means_at_once = max(at_once // averages, 1)
    for begin in range(0, total, means_at_once):
        sums = np.zeros((min(means_at_once, total - begin), size))
        for done in range(0, averages, at_once):
            first = segment.first + (begin * averages + done) * (size // 2)
            frames = power(recording, first, len(sums) * min(at_once, averages - done), size)
            sums += frames.reshape(len(sums), -1, size).sum(1)
        yield (sums / averages).astype(np.float32)


@lru_cache
def _taper(size: int, scale: float) -> np.ndarray:
    """The window for interleaved I and Q. Alternating signs put the centre frequency in the middle."""
    return np.repeat(window(size) * scale * (-1) ** np.arange(size), 2).astype(np.float32)


@njit(nogil=True, cache=True)
def _cut(raw: np.ndarray, zero: np.float32, taper: np.ndarray, frames: np.ndarray) -> None:
    for row in range(len(frames)):
        start = uint64(row * (len(taper) // 2))
        for i in range(uint64(len(taper))):
            value = (np.float32(raw[start + i]) - zero) * taper[i]
            frames[row, i] = value if abs(value) < np.float32(np.inf) else np.float32(0)


@njit(nogil=True, cache=True)
def _square(spectra: np.ndarray, gain: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        for i in range(len(gain)):
            real, imag = spectra[row, 2 * i], spectra[row, 2 * i + 1]
            out[row, i] = (real * real + imag * imag) * gain[i]

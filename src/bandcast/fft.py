"""Stored samples to the powers of windowed FFTs, eight frames at a time, one in each vector lane.

With scipy.fft the transforms alone take as long as all of scipy.signal.spectrogram, as frames overlap.
The work array holds the real parts of a point in eight frames, then its imaginary parts, then the next point.
"""

from functools import lru_cache

import numpy as np

from bandcast.jit import helper, kernel
from bandcast.lanes import WIDTH, aligned_zeros, columns, finite, load, repeated, store

_POINT = 2 * WIDTH
_CACHED = 256  # points that fit the first-level cache


@lru_cache
def plan(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a power of two: the passes (first point, points, span), the twiddles, and each bin's place."""

    def passes(first: int, points: int, span: int) -> list[tuple[int, int, int]]:
        if span < 4:
            return []
        if span <= _CACHED:
            return [(first, points, span), *passes(first, points, span // 4)]
        quarters = range(first, first + span, span // 4)
        return [(first, span, span), *(p for start in quarters for p in passes(start, span // 4, span // 4))]

    bits = size.bit_length() - 1
    reversed_bits = sum((np.arange(size) >> bit & 1) << (bits - 1 - bit) for bit in range(bits))
    turns = np.exp(-2j * np.pi * np.outer(np.arange(size // 4), [1, 2, 3]) / size).astype(np.complex64)
    steps = passes(0, size, size) + [(0, size, 2)] * (bits % 2)
    return np.array(steps), turns.view(np.float32).reshape(-1), np.fft.fftshift(reversed_bits) * _POINT


def new_work(size: int) -> np.ndarray:
    """Room for the points, each in one cache line, and after them for a square of powers."""
    return aligned_zeros(size * _POINT + WIDTH * WIDTH, np.dtype(np.float32))


@helper()
def _cut(raw: np.ndarray, first: int, zero: np.float32, taper: np.ndarray, work: np.ndarray) -> None:
    """Window the eight half-overlapping frames of interleaved I and Q that begin with frame `first`."""
    size = len(taper)
    for i in range(0, 2 * size, WIDTH):
        square = columns(raw, first * size + i, size)
        for j in range(WIDTH):
            value = (finite(square[j]) - repeated(zero)) * repeated(taper[np.uint64(i + j) // np.uint64(2)])
            store(work, (i + j) * WIDTH, value)


@helper()
def _transform(work: np.ndarray, passes: np.ndarray, turns: np.ndarray) -> None:
    """Decimation in frequency, in place, by radix 4 and at most one last pass of radix 2."""
    for p in range(len(passes)):
        begin, end, span = passes[p, 0] * _POINT, (passes[p, 0] + passes[p, 1]) * _POINT, passes[p, 2]
        if span == 2:
            for a in range(begin, end, 2 * _POINT):
                for part in (a, a + WIDTH):
                    one, other = load(work, part), load(work, part + _POINT)
                    store(work, part, one + other)
                    store(work, part + _POINT, one - other)
            continue
        quarter, step = span // 4 * _POINT, 4 * len(turns) // span
        for start in range(begin, end, 4 * quarter):
            for k in range(span // 4):
                a = start + k * _POINT
                b, c, d = a + quarter, a + 2 * quarter, a + 3 * quarter
                ar, ai, br, bi = load(work, a), load(work, a + WIDTH), load(work, b), load(work, b + WIDTH)
                cr, ci, dr, di = load(work, c), load(work, c + WIDTH), load(work, d), load(work, d + WIDTH)
                ar, ai, cr, ci = ar + cr, ai + ci, ar - cr, ai - ci
                br, bi, dr, di = br + dr, bi + di, br - dr, bi - di
                store(work, a, ar + br)
                store(work, a + WIDTH, ai + bi)
                _turn(work, b, ar - br, ai - bi, turns, k * step + 2)
                _turn(work, c, cr + di, ci - dr, turns, k * step)
                _turn(work, d, cr - di, ci + dr, turns, k * step + 4)


@helper(forceinline=True)
def _turn(work: np.ndarray, at: int, real: float, imag: float, turns: np.ndarray, turn: int) -> None:
    cos, sin = repeated(turns[np.uint64(turn)]), repeated(turns[np.uint64(turn + 1)])
    store(work, at, real * cos - imag * sin)
    store(work, at + WIDTH, real * sin + imag * cos)


@helper()
def _square(work: np.ndarray, places: np.ndarray, gain: np.ndarray, out: np.ndarray, first: int) -> None:
    """Write the powers, times `gain`, as eight rows of the flat `out` from row `first`."""
    size, tile = len(places), len(places) * _POINT
    for i in range(0, size, WIDTH):
        for j in range(WIDTH):
            real, imag = load(work, places[i + j]), load(work, places[i + j] + WIDTH)
            store(work, tile + j * WIDTH, real * real + imag * imag)
        rows, scale = columns(work, tile, WIDTH), load(gain, i)
        for j in range(WIDTH):
            store(out, (first + j) * size + i, rows[j] * scale)


@kernel(_nrt=False, error_model="numpy")
def powers(
    raw: np.ndarray,
    zero: np.float32,
    taper: np.ndarray,
    gain: np.ndarray,
    out: np.ndarray,
    work: np.ndarray,
    passes: np.ndarray,
    turns: np.ndarray,
    places: np.ndarray,
) -> None:
    """Fill the flat `out`, which holds a multiple of eight frames, from low to high frequency."""
    for first in range(0, len(out) // len(taper), WIDTH):
        _cut(raw, first, zero, taper, work)
        _transform(work, passes, turns)
        _square(work, places, gain, out, first)

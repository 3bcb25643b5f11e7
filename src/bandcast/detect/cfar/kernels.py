"""Compiled CFAR loops. They hold no lock and start no thread, so any thread or forked process may call them.

A row is worked in tiles that stay in the first-level cache. Offsets are unsigned because a check for
negative indices would keep the loops from being vectorised.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from bandcast import lanes
from bandcast.jit import helper, kernel

CA, GO, SO = range(3)
_SHORT = 28  # up to this many training cells, quadrupling is the quicker way to sum them


class Job(NamedTuple):
    """One call's arrays and sizes, which its threads share."""

    power: np.ndarray  # (row, cell)
    weights: np.ndarray  # (2, 1 or row, cell)
    train: int
    guard: int
    tile: int  # cells
    hits: np.ndarray  # (row, cell), to be filled
    odd: np.ndarray  # (row,), to be set where a row holds a NaN or negative cell


def tile_length(reach: int) -> int:
    return max(2048, 4 * reach)


def new_scratch(tile: int, reach: int, dtype: np.dtype) -> np.ndarray:
    """Four zeroed quarters that each start a cache line."""
    return lanes.aligned_zeros(4 * 16 * ((tile + 4 * reach) // 16 + 2), dtype)


@helper(forceinline=True)
def _load(
    power: np.ndarray, row: int, start: int, width: int, reach: int, pad: float, cells: np.ndarray
) -> bool:
    """Copy a tile and `reach` cells on each side of it. Return whether any is NaN or negative."""
    low, high = max(start - reach, 0), min(start + width + reach, power.shape[1])
    source, target = uint64(low), uint64(low - start + reach)
    for i in range(target):
        cells[i] = pad
    odd = False
    for i in range(uint64(high - low)):
        value = power[row, source + i]
        cells[target + i] = value
        odd |= not value >= 0
    for i in range(uint64(high - start + reach), uint64(width + 2 * reach)):
        cells[i] = pad
    return odd


@helper(forceinline=True)
def _fetch(power: np.ndarray, first: int, count: int) -> None:
    """Ask for cells of the next tile, so that memory works while this one is summed."""
    for ahead in range(0, count, 64 // power.itemsize):
        lanes.prefetch(power, first + ahead)


@helper(forceinline=True)
def _place(start: int, width: int, reach: int, n: int, n_weights: int) -> np.uint64:
    """Where a tile's weights begin. Those of a long row leave out most of its middle, which is all alike."""
    if n_weights == n or start < reach:
        return uint64(start)
    return uint64(n_weights - (n - start) if start + width > n - reach else reach)


@helper(forceinline=True)
def _window_sums(scratch: np.ndarray, train: int, n: int) -> np.uint64:
    """Sum every `train` neighbours among the first n cells, and return where in `scratch` the sums begin.

    Its quarters hold the cells, two sets of sums, and zeros. Each pass makes the windows four times as long
    and adds up to three cells. Nothing is subtracted, so a strong carrier leaves no error in its wake.
    """
    part = len(scratch) // 4
    shift = 0
    while train >> shift > 7:
        shift += 2
    sums, spare, zeros, length = 0, part, 3 * part, 1
    while length < train:
        longer = train >> shift
        a, out, count = uint64(sums), uint64(spare), uint64(n + 1 - longer)
        b = uint64(sums + length if longer >= 2 else zeros)
        c = uint64(sums + 2 * length if longer >= 3 else zeros)
        d = uint64(sums + 3 * length if longer >= 4 else zeros)
        if longer <= 4 * length:
            for i in range(count):
                scratch[out + i] = (scratch[a + i] + scratch[b + i]) + (scratch[c + i] + scratch[d + i])
        else:
            e = uint64(4 * length)
            f = uint64(4 * length + 1 if longer % 4 >= 2 else zeros)
            g = uint64(4 * length + 2 if longer % 4 >= 3 else zeros)
            for i in range(count):
                four = (scratch[a + i] + scratch[b + i]) + (scratch[c + i] + scratch[d + i])
                scratch[out + i] = four + (scratch[e + i] + scratch[f + i] + scratch[g + i])
        sums, spare, length, shift = spare, 3 * part - spare, longer, shift - 2
    return uint64(sums)


@helper(forceinline=True)
def _long_window_sums(scratch: np.ndarray, train: int, n: int) -> np.uint64:
    """As `_window_sums`, for float32, at a cost that does not grow with `train`.

    A window is eight interleaved combs. In blocks one comb long, each comb is the end of one block plus the
    start of the next. The first `train % 8` combs have one more tooth.
    """
    short, long, block = len(scratch) // 4, len(scratch) // 2, train & ~7
    zero, count = lanes.repeated(np.float32(0)), n + 1 - train
    for first in range(0, count + 7, block):
        ending = starting = zero
        for i in range(first + block - 8, first - 8, -8):
            ending = ending + lanes.load(scratch, i)
            lanes.store(scratch, short + i, ending)
        for i in range(first, first + block, 8):
            ending = lanes.load(scratch, short + i)
            lanes.store(scratch, short + i, ending + starting)
            starting = starting + lanes.load(scratch, i + block)
            lanes.store(scratch, long + i, ending + starting)
    for i in range(0, count, 8):
        total = lanes.load(scratch, (long if train % 8 else short) + i)
        for comb in range(1, 8):
            total = total + lanes.load(scratch, (long if comb < train % 8 else short) + comb + i)
        lanes.store(scratch, short + i, total)
    return uint64(short)


@kernel(_nrt=False, error_model="numpy")
def by_means(job: Job, begin: int, end: int, scratch: np.ndarray, method: int) -> None:
    """CA, GO or SO on tiles `begin` up to `end`. The weights scale each side's sum."""
    power, weights, train, guard, tile, hits, odd = job
    n, reach = power.shape[1], train + guard
    per_row = (n + tile - 1) // tile
    for item in range(begin, end):
        row, start = item // per_row, item % per_row * tile
        width = min(tile, n - start)
        if _load(power, row, start, width, reach, 0.0, scratch):
            odd[row] = True
        _fetch(power, row * n + start + width, width // 2)
        if train > _SHORT and power.itemsize == 4:
            sums = _long_window_sums(scratch, train, width + 2 * reach)
        else:
            sums = _window_sums(scratch, train, width + 2 * reach)
        _fetch(power, row * n + start + width + width // 2, width // 2)
        own, at = min(row, weights.shape[1] - 1), _place(start, width, reach, n, weights.shape[2])
        cell, after, out = uint64(reach), sums + uint64(reach + guard + 1), uint64(start)
        # One loop for each method: the compiler would otherwise work out all three for every cell.
        if method == CA:
            for i in range(uint64(width)):
                hits[row, out + i] = scratch[cell + i] > weights[0, own, at + i] * (
                    scratch[sums + i] + scratch[after + i]
                )
        elif method == GO:
            for i in range(uint64(width)):
                left, right = weights[0, own, at + i], weights[1, own, at + i]
                value = scratch[cell + i]
                hits[row, out + i] = (value > left * scratch[sums + i]) & (value > right * scratch[after + i])
        else:
            for i in range(uint64(width)):
                left, right = weights[0, own, at + i], weights[1, own, at + i]
                value = scratch[cell + i]
                hits[row, out + i] = (value > left * scratch[sums + i]) | (value > right * scratch[after + i])


@kernel()
def by_rank(job: Job, begin: int, end: int, scratch: np.ndarray) -> None:
    """OS on tiles `begin` up to `end`. The weights hold 1 / multiplier and the rank.

    A cell beats the multiplier times the k-th smallest exactly when k training cells lie below
    cell / multiplier, so counting takes the place of sorting.
    """
    power, weights, train, guard, tile, hits, odd = job
    n, reach = power.shape[1], train + guard
    per_row, level = (n + tile - 1) // tile, uint64(len(scratch) // 4)
    below = np.empty(tile, np.int32)
    for item in range(begin, end):
        row, start = item // per_row, item % per_row * tile
        width = min(tile, n - start)
        if _load(power, row, start, width, reach, np.inf, scratch):
            odd[row] = True
        own, at = min(row, weights.shape[1] - 1), _place(start, width, reach, n, weights.shape[2])
        for i in range(uint64(width)):
            scratch[level + i] = scratch[uint64(reach) + i] * weights[0, own, at + i]
            below[i] = 0
        _fetch(power, row * n + start + width, width)
        for first in range(0, train - 3, 4):
            left, right = uint64(first), uint64(first + reach + guard + 1)
            for i in range(uint64(width)):
                count, limit = below[i], scratch[level + i]
                for j in range(uint64(4)):
                    count = np.int32(
                        count + (scratch[left + i + j] < limit) + (scratch[right + i + j] < limit)
                    )
                below[i] = count
        for first in range(train - train % 4, train):
            left, right = uint64(first), uint64(first + reach + guard + 1)
            for i in range(uint64(width)):
                limit = scratch[level + i]
                below[i] += (scratch[left + i] < limit) + (scratch[right + i] < limit)
        for i in range(uint64(width)):
            hits[row, uint64(start) + i] = below[i] >= np.int32(weights[1, own, at + i])

"""Compiled CFAR loops. They hold no lock and start no thread, so any thread or forked process may call them.

A row is worked in tiles that stay in the first-level cache. Offsets are unsigned because a check for
negative indices would keep the loops from being vectorised.
"""

import numpy as np
from numba import njit, uint64

CA, GO, SO = range(3)


def tile_length(reach: int) -> int:
    return max(2048, 4 * reach)


@njit(inline="always")
def _load(
    power: np.ndarray, row: int, start: int, width: int, reach: int, pad: float, cells: np.ndarray
) -> bool:
    """Copy a tile and `reach` cells on each side of it. Return whether any is NaN or negative."""
    low, high = max(start - reach, 0), min(start + width + reach, power.shape[1])
    source, target = uint64(low), uint64(low - start + reach)
    for i in range(target):
        cells[i] = pad
    odd = 0
    for i in range(uint64(high - low)):
        value = power[row, source + i]
        cells[target + i] = value
        odd |= not value >= 0
    for i in range(uint64(high - start + reach), uint64(width + 2 * reach)):
        cells[i] = pad
    return odd != 0


@njit(inline="always")
def _place(start: int, width: int, reach: int, n: int, n_weights: int) -> int:
    """Where a tile's weights begin. Those of a long row leave out most of its middle, which is all alike."""
    if n_weights == n or start < reach:
        return uint64(start)
    return uint64(n_weights - (n - start) if start + width > n - reach else reach)


@njit(nogil=True, cache=True)
def by_means(
    power: np.ndarray,
    weights: np.ndarray,
    train: int,
    guard: int,
    tile: int,
    begin: int,
    end: int,
    scratch: np.ndarray,
    hits: np.ndarray,
    odd: np.ndarray,
    method: int,
) -> None:
    """CA, GO or SO on tiles `begin` up to `end`. `weights` (2, 1 or row, cell) multiply the two sides' sums."""
    n, reach = power.shape[1], train + guard
    per_row, part = (n + tile - 1) // tile, uint64(len(scratch) // 3)
    top = 0
    while train >> (top + 1):
        top += 1
    for item in range(begin, end):
        row, start = item // per_row, item % per_row * tile
        width = min(tile, n - start)
        if _load(power, row, start, width, reach, 0.0, scratch):
            odd[row] = True
        # Sums by doubling never subtract, so a strong carrier leaves no rounding error in its wake.
        sums, spare, length = uint64(0), part, uint64(1)
        for bit in range(top - 1, -1, -1):
            one_more = uint64(train >> bit & 1)
            count = uint64(width + 2 * reach + 1) - length - length - one_more
            second, last = sums + length, length + length
            if one_more:
                for i in range(count):
                    scratch[spare + i] = scratch[sums + i] + scratch[second + i] + scratch[last + i]
            else:
                for i in range(count):
                    scratch[spare + i] = scratch[sums + i] + scratch[second + i]
            sums, spare, length = spare, part + part + part - spare, last + one_more
        own, at = min(row, weights.shape[1] - 1), _place(start, width, reach, n, weights.shape[2])
        cell, after, out = uint64(reach), sums + uint64(reach + guard + 1), uint64(start)
        for i in range(uint64(width)):
            value = scratch[cell + i]
            left, right = (
                weights[0, own, at + i] * scratch[sums + i],
                weights[1, own, at + i] * scratch[after + i],
            )
            if method == CA:
                hits[row, out + i] = value > left + right
            elif method == GO:
                hits[row, out + i] = (value > left) & (value > right)
            else:
                hits[row, out + i] = (value > left) | (value > right)


@njit(nogil=True, cache=True)
def by_rank(
    power: np.ndarray,
    weights: np.ndarray,
    train: int,
    guard: int,
    tile: int,
    begin: int,
    end: int,
    scratch: np.ndarray,
    hits: np.ndarray,
    odd: np.ndarray,
) -> None:
    """OS on tiles `begin` up to `end`. `weights` (2, 1 or row, cell) hold 1 / multiplier and the rank.

    A cell beats the multiplier times the k-th smallest exactly when k training cells lie below
    cell / multiplier, so counting takes the place of sorting.
    """
    n, reach = power.shape[1], train + guard
    per_row, level = (n + tile - 1) // tile, uint64(len(scratch) // 3)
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
        for left in range(uint64(train)):
            right = left + uint64(reach + guard + 1)
            for i in range(uint64(width)):
                below[i] += (scratch[left + i] < scratch[level + i]) + (
                    scratch[right + i] < scratch[level + i]
                )
        for i in range(uint64(width)):
            hits[row, uint64(start) + i] = below[i] >= np.int32(weights[1, own, at + i])

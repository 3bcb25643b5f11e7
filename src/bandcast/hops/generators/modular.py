"""Linear recurrences over the whole numbers modulo m, found from a sequence with gaps and errors."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bandcast.hops.interface import Hops

_ORDERS = 1, 2, 4, 8, 16, 24, 32, 48, 64
_TRIES = 20  # stretches of the sequence, in the hope that one has no wrong hop
_MOST_HOPS = 20_000


class Rule(NamedTuple):
    """x[n] = constant + Σ taps[i]·x[n-1-i], modulo `modulus`. A modulus of 0 means XOR, bit by bit."""

    modulus: int
    constant: int
    taps: np.ndarray

    def following(self, recent: np.ndarray) -> np.ndarray:
        """From rows of whole numbers, the latest first."""
        recent = recent[:, : len(self.taps)]
        if not self.modulus:
            return np.bitwise_xor.reduce(recent * self.taps, axis=1) ^ self.constant
        return (
            (_wide(recent, self.modulus) * self.taps % self.modulus).sum(axis=1) + self.constant
        ) % self.modulus


def find(hops: Hops, seed: int, *, only_xor: bool, longest: int = _ORDERS[-1]) -> tuple[Rule | None, float]:
    """The rule that these whole numbers from 0 keep to, and the share of the hops that do."""
    hops, rng = hops[-_MOST_HOPS:], np.random.default_rng(seed)
    top, complete = int(hops.values.max()), hops.complete()
    luck = np.unique(hops.values, return_counts=True)[1].max() / len(hops)
    windows = np.column_stack([hops.values, hops.lagged(longest)])
    whole = ~np.isnan(windows.cumsum(axis=1))
    windows = np.nan_to_num(windows).astype(np.int64)
    best, share = None, 0.0
    for order in (order for order in _ORDERS if order <= longest):
        # A short rule may never give some values, and a short or broken sequence may lack the highest.
        wider = {top + 2, 2 ** top.bit_length()} if order <= 2 or not complete else set()
        moduli = set() if only_xor else {top + 1, *wider}
        rows = windows[whole[:, order], : order + 1]
        count = order + 1 + max(3, math.ceil(20 / math.log2(top + 2)))  # spare equations rule out luck
        if len(rows) < count:
            break
        for start in np.unique(rng.integers(len(rows) - count + 1, size=min(_TRIES, len(rows) // count + 1))):
            for rule in _rules(rows[start : start + count], top, moduli):
                tested = windows[whole[:, len(rule.taps)]]
                kept = np.mean(rule.following(tested[:, 1:]) == tested[:, 0])
                if kept > max(luck + 0.4 * (1 - luck), share + 0.01):
                    best, share = rule, float(kept)
            if share > 0.99:
                return best, share
    return best, share


def _rules(rows: np.ndarray, top: int, moduli: set[int]) -> Iterator[Rule]:
    """Those that fit all the rows, each a hop and the ones before it."""
    bits = top.bit_length()
    # XOR, and any even modulus, give the lowest bit a rule of its own, which is quick to rule out.
    even = _solve_bits(rows & 1) is not None
    if even:
        solution = _solve_bits((rows >> np.arange(bits)[:, None, None] & 1).reshape(-1, rows.shape[1]))
        if solution is not None and len(solution) > 1:
            yield Rule(0, int(solution[0]) * (2**bits - 1), solution[1:])
    for modulus in sorted(moduli | {_common_modulus(rows)}) if moduli else []:
        if top < modulus < 2**62 and (even or modulus % 2) and (rule := _solve(rows, modulus)):
            yield rule


def _solve_bits(rows: np.ndarray) -> np.ndarray | None:
    """The constant and the taps of the shortest rule modulo 2. Each column is held as one whole number."""
    target, *lags = (int.from_bytes(column) for column in np.packbits(rows.T, axis=1).tolist())
    ones = int.from_bytes(np.packbits(np.ones(len(rows), bool)))
    # The low bits of each number record which columns were added up to make it.
    size, pivots = rows.shape[1], dict[int, int]()
    target <<= size
    for place, column in enumerate([ones, *lags]):
        column = column << size | 1 << place
        while (lead := column.bit_length()) in pivots:
            column ^= pivots[lead]
        if lead > size:
            pivots[lead] = column
        while (lead := target.bit_length()) in pivots:
            target ^= pivots[lead]
        if lead <= size:
            return np.array([target >> k & 1 for k in range(place + 1)])
    return None


def _common_modulus(rows: np.ndarray) -> int:
    """Differences of a generator of order 1 or 2 make determinants that are multiples of its modulus."""
    if rows.shape[1] > 3:
        return 0
    steps = np.diff(rows, axis=0).tolist()
    size = rows.shape[1]
    return math.gcd(*(_determinant([row, *steps[: size - 1]]) for row in steps[size - 1 :]))


def _determinant(matrix: list[list[int]]) -> int:
    first, *rest = matrix
    if not rest:
        return first[0]
    return sum((-1) ** k * x * _determinant([r[:k] + r[k + 1 :] for r in rest]) for k, x in enumerate(first))


def _solve(rows: np.ndarray, modulus: int) -> Rule | None:
    """Gauss-Jordan elimination from the latest lag to the oldest. It stops at the shortest rule."""
    system = _wide(np.column_stack([np.ones_like(rows[:, 0]), rows[:, 1:], rows[:, 0]]), modulus)
    pivots: list[int] = []
    for column in range(rows.shape[1]):
        done = len(pivots)
        unit = next((k for k in range(done, len(rows)) if math.gcd(system[k, column], modulus) == 1), None)
        if unit is None:
            continue
        pivot = system[unit] * pow(int(system[unit, column]), -1, modulus) % modulus
        system[unit] = system[done]
        rest = system[:, column:] - system[:, column, None] * pivot[column:]
        system[:, column:] = rest % modulus
        system[done] = pivot
        pivots.append(column)
        if not system[done + 1 :, -1].any():
            solution = np.zeros(column + 1, np.int64)
            solution[pivots] = system[: done + 1, -1]
            return Rule(modulus, int(solution[0]), solution[1:]) if column else None
    return None


def _wide(numbers: np.ndarray, modulus: int) -> np.ndarray:
    """Python's integers, where products would overflow."""
    return numbers.astype(object) if modulus > 2**31 else numbers

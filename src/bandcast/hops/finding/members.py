"""Bursts as columns, those that make up one hopper, and what they must have in common."""

from typing import NamedTuple

import numpy as np

from bandcast.hops.finding import grid
from bandcast.hops.finding.grid import Grid

LEAST_HOPS, _LEAST_CHANNELS = 4, 3
LIKE_LENGTH, LIKE_WIDTH = 0.2, 1.8  # the share and the factor by which bursts may differ


class Bursts(NamedTuple):
    """Columns of a burst table, in order of start. `row` is each burst's place in that table."""

    row: np.ndarray
    start_s: np.ndarray
    stop_s: np.ndarray
    freq_hz: np.ndarray
    bandwidth_hz: np.ndarray

    @property
    def length_s(self) -> np.ndarray:
        return self.stop_s - self.start_s

    def take(self, keep: np.ndarray) -> "Bursts":
        return Bursts(*(column[keep] for column in self))


class Members(NamedTuple):
    """One hopper: each burst starts in `slot` and holds its channel for `stay` slots."""

    bursts: Bursts
    slot: np.ndarray
    stay: np.ndarray
    grid: Grid | None
    slot_s: float | None


def like_length(length_s: np.ndarray, dwell_s: float) -> np.ndarray:
    return np.abs(length_s - dwell_s) <= LIKE_LENGTH * dwell_s


def like_width(bursts: Bursts, width_hz: float, factor: float) -> np.ndarray:
    return np.abs(np.log(bursts.bandwidth_hz / width_hz)) <= np.log(factor)


def crowded(freq_hz: np.ndarray, width_hz: float) -> np.ndarray:
    """Bursts on a frequency that is used far more than the others, as a fixed transmitter's would be."""
    rising = np.sort(freq_hz)
    count = np.searchsorted(rising, freq_hz + width_hz / 2) - np.searchsorted(rising, freq_hz - width_hz / 2)
    _, one_each = np.unique(grid.groups(freq_hz, width_hz), return_index=True)
    usual = np.median(count[one_each])
    return count > 2 * usual + 4 * np.sqrt(usual)


def moves(bursts: Bursts, width_hz: float, channels: int = _LEAST_CHANNELS) -> bool:
    return (
        len(bursts.row) >= LEAST_HOPS
        and grid.groups(bursts.freq_hz, width_hz).max() + 1 >= channels
        and float(np.mean(np.abs(np.diff(bursts.freq_hz)) > width_hz / 2)) >= 0.25
    )

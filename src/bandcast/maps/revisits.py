"""What a drive test does tell of time: how a place differed when the route came by again."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bandcast.maps.arrays import distinct
from bandcast.maps.geography import span_m
from bandcast.maps.interface import Readings

_SQUARES_ACROSS = 40
_AWAY_SLOTS = 10  # between two passes through a square
_CLEARLY_DB = 6.0  # over the threshold: more than a steady signal differs within a square
_PRIOR_PASSES = 3


@dataclass(frozen=True)
class Revisits:
    """Over channels. Without this, a transmitter that was off for a while is mapped as a quiet district."""

    p_on: np.ndarray  # the chance that a square that was free is clearly busy on another pass
    p_off: np.ndarray  # and the other way round
    sd_db: np.ndarray  # the root mean square of those changes, over all pairs of passes

    @classmethod
    def of(cls, readings: Readings, threshold_db: np.ndarray) -> Self | None:
        """None where fixed sensors measured, since they see transmitters switch."""
        if readings.place_fixed.any():
            return None
        cell, channel, over_db = _passes(readings, threshold_db)
        again = np.flatnonzero(np.diff(cell) == 0)
        pairs_db = np.array([over_db[again], over_db[again + 1]])
        free, busy = (pairs_db <= 0).sum(0), (pairs_db > _CLEARLY_DB).sum(0)
        switched = free * busy

        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(channel[again], values, len(threshold_db))

        p_on, p_off = (total(switched) / (total(kind) + _PRIOR_PASSES) for kind in (free, busy))
        square = total(switched * np.ptp(pairs_db, axis=0) ** 2) / (total(None) + _PRIOR_PASSES)
        return cls(p_on.clip(max=0.5), p_off.clip(max=0.5), np.sqrt(square))

    def limited(self, sd_db: np.ndarray, p_busy: np.ndarray, channel: np.ndarray) -> tuple[np.ndarray, ...]:
        """An answer is no surer than a second pass would bear out."""
        return np.maximum(sd_db, self.sd_db[channel]), p_busy.clip(
            self.p_on[channel], 1 - self.p_off[channel]
        )


def _passes(readings: Readings, threshold_db: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pass through a cell (a square and a channel): the cell, the channel and the mean excess."""
    side_m = span_m(np.quantile(readings.place_m, [0.01, 0.99], axis=0)) / _SQUARES_ACROSS + 1e-6
    square = distinct(*np.floor(readings.place_m / side_m).T)[0]
    cell = distinct(square[readings.place], readings.channel)[0]
    order = np.argsort(cell, kind="stable")
    cell, slot, channel = cell[order], readings.slot[order], readings.channel[order]
    starts = np.flatnonzero(np.r_[True, (np.diff(cell) > 0) | (np.diff(slot) > _AWAY_SLOTS)])
    over_db = np.add.reduceat(readings.level_db[order] - threshold_db[channel], starts)
    return cell[starts], channel[starts], over_db / np.diff(starts, append=len(cell))

"""Sweeps on evenly spaced slots. No value is moved, averaged or filled in: a slot has one sweep or none."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from bandcast import spectrum, units
from bandcast.errors import BandcastError
from bandcast.learn import scores
from bandcast.parallel import slices

CONTEXT = 512  # slots of history that a forecast may use
_SHORTEST_CAP = 32
_BAND_BINS = 64
_CACHED_CELLS, _LEAST_STRETCH = 2**20, 128


def seconds(time: np.ndarray) -> np.ndarray:
    """Seconds since 1970."""
    return (time - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def intervals_s(time: np.ndarray) -> np.ndarray:
    return np.diff(time) / np.timedelta64(1, "s")


def advances(interval_s: np.ndarray, step_s: float) -> np.ndarray:
    """How many slots each interval between sweeps moves on.

    A lost sweep makes all later sweeps late, and jitter only one, so a gap counts only as far as the
    next three sweeps are all later than the last three. Much faster sweeps than the step share slots.
    """
    steps = interval_s / step_s
    if not steps.size:
        return np.zeros(0, int)
    late = sliding_window_view(np.pad(np.r_[0, np.cumsum(np.maximum(steps, 0.4) - 1)], 2, "edge"), 3)
    lost = np.floor(late[3:].min(1) - late[:-3].max(1) + 0.55).clip(0)
    hurried = np.convolve(np.pad(steps.clip(max=1), 2, "edge"), np.full(5, 0.2), "valid") < 0.6
    return np.where(hurried, np.diff(np.floor(np.r_[0, np.cumsum(steps)] + 1e-6)), 1 + lost).astype(int)


def find_step_s(time: np.ndarray) -> float:
    """The time from slot to slot: the receiver's latest pace, refined over the log."""
    interval_s = intervals_s(time)
    step_s = float(np.quantile(interval_s[-(CONTEXT - 1) :], 0.5, method="lower"))
    for _ in range(3):
        moved = advances(interval_s, step_s)
        usual = (moved <= 3) & (interval_s < 4 * step_s)
        step_s = float(interval_s[usual].sum() / max(moved[usual].sum(), 1))
    return round(step_s, 9)


def check_step(step_s: float, log: xr.DataArray) -> None:
    """Refuse a log of another time step than a model was fitted on."""
    time = log["time"].to_numpy()[-CONTEXT:]
    steps = intervals_s(time) / step_s
    # Lost sweeps lengthen some intervals; another pace leaves hardly any of the right length.
    if len(steps) >= 8 and np.mean(np.abs(np.log(steps)) < 0.2) < 0.1:
        found_s = find_step_s(time)
        if abs(np.log(found_s / step_s)) > 0.2:
            raise BandcastError(
                f"The model was fitted on a time step of {units.format_s(step_s)}, "
                f"and the log has one of {units.format_s(found_s)}."
            )


def evenly(n: int, most: int) -> np.ndarray:
    """At most `most` indices below `n`, spread over all of them."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(int)


def stretches(n_sweeps: int, n_bins: int) -> list[slice]:
    """All the sweeps of a log, few enough at a time to stay in the processor's cache."""
    return slices(n_sweeps, max(_CACHED_CELLS // n_bins, _LEAST_STRETCH))


@dataclass(frozen=True)
class Slots:
    """A log on slots. Its channels are the bins in `bins`; the other bins serve only as their neighbours."""

    sweeps_db: np.ndarray  # (sweep, bin)
    time_s: np.ndarray  # (sweep,)
    slot: np.ndarray  # (sweep,), never decreasing
    step_s: float
    bins: np.ndarray  # (channel,)

    @classmethod
    def of(cls, log: xr.DataArray, step_s: float, horizon: int) -> "Slots":
        """Long gaps shrink, but stay longer than the horizon, so that no forecast reaches across one."""
        time = log["time"].to_numpy()
        moved = advances(intervals_s(time), step_s).clip(max=max(horizon + 1, _SHORTEST_CAP))
        bins = np.arange(log.sizes["freq"])
        return cls(
            np.ascontiguousarray(spectrum.levels_db(log)),
            seconds(time),
            np.r_[0, np.cumsum(moved)],
            step_s,
            bins,
        )

    def __len__(self) -> int:
        """The number of sweeps."""
        return len(self.slot)

    def first(self, n_sweeps: int) -> "Slots":
        return self._part(slice(n_sweeps))

    def last(self, n_sweeps: int) -> "Slots":
        return self._part(slice(-n_sweeps, None))

    def _part(self, part: slice) -> "Slots":
        return replace(self, sweeps_db=self.sweeps_db[part], time_s=self.time_s[part], slot=self.slot[part])

    @cached_property
    def level_db(self) -> np.ndarray:
        """(sweep, channel)"""
        return (
            self.sweeps_db if len(self.bins) == self.sweeps_db.shape[1] else self.sweeps_db.take(self.bins, 1)
        )

    @cached_property
    def band_db(self) -> np.ndarray:
        """(sweep,): the mean level across the band."""
        some_db = self.sweeps_db[:, evenly(self.sweeps_db.shape[1], _BAND_BINS)]
        return scores.mean(some_db, axis=1).astype(np.float32)

    @cached_property
    def _last_sweep(self) -> np.ndarray:
        """Of each slot, from the one before the first to the one after the last; -1 if it has none."""
        sweep = np.full(self.slot[-1] - self.slot[0] + 3, -1, np.int32)
        np.maximum.at(sweep, self.slot - self.slot[0] + 1, np.arange(len(self), dtype=np.int32))
        return sweep

    def around(self, origin: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """(origin, offset): the sweep that lies so many slots after each origin sweep, or -1."""
        sweep = self._last_sweep.take(self.slot[origin, None] - self.slot[0] + 1 + offsets, mode="clip")
        sweep[:, offsets == 0] = origin[:, None]  # a later sweep may share its slot
        return sweep


def take(values: np.ndarray, sweep: np.ndarray, column: np.ndarray | None = None) -> np.ndarray:
    """`values` at the sweeps that `Slots.around` gave, with NaN for an empty slot."""
    taken = (
        values[sweep] if column is None else values.take(sweep * np.intp(values.shape[1]) + column[:, None])
    )
    taken[sweep < 0] = np.nan
    return taken

"""What a forecaster sees when it predicts: the latest slots of some channels, and nothing after them."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property

import numpy as np

from bandcast.errors import BandcastError
from bandcast.forecast.slots import CONTEXT, Slots, take
from bandcast.parallel import slices

_PIECE = 1024


class Past:
    """Examples to forecast: for each, one channel up to and including one sweep, its origin.

    `len(past)` counts them, and `horizon` is the number of slots to forecast. `channel` and `threshold_db`
    have a value for each example. `recent_db`, `level_db` and `last_db` give their levels.
    """

    def __init__(
        self, slots: Slots, origin: np.ndarray, channel: np.ndarray, threshold_db: np.ndarray, horizon: int
    ) -> None:
        self._slots, self._origin = slots, origin
        self.channel = channel  # (example,): which of the channels that the model was fitted on
        self.threshold_db = threshold_db[channel]
        self.horizon = horizon

    def __len__(self) -> int:
        return len(self.channel)

    def only(self, rows: slice | np.ndarray) -> "Past":
        """Some of the examples."""
        piece = copy(self)
        piece.__dict__.pop("_last", None)
        for name in ("_origin", "channel", "threshold_db", "_sweep", "level_db"):
            if name in self.__dict__:
                piece.__dict__[name] = self.__dict__[name][rows]
        return piece

    def by_origin(self) -> list[np.ndarray]:
        """The rows of the examples that end with each sweep, the earliest first."""
        rows = np.argsort(self._origin, kind="stable")
        return np.split(rows, np.flatnonzero(np.diff(self._origin[rows])) + 1)

    def pieces(self) -> Iterable["Past"]:
        """The examples in order, few enough at a time to stay in the processor's cache."""
        if len(self) <= _PIECE:
            return [self]
        return map(self.only, slices(len(self), _PIECE))

    @cached_property
    def _sweep(self) -> np.ndarray:
        return self._slots.around(self._origin, np.arange(1 - CONTEXT, 1))

    @cached_property
    def _shared_sweep(self) -> np.ndarray | None:
        """(CONTEXT,), if the examples have one origin, as a forecast's do. Whole rows are quicker to copy."""
        if not len(self) or (self._origin != self._origin[0]).any():
            return None
        return self._slots.around(self._origin[:1], np.arange(1 - CONTEXT, 1))[0]

    def _latest_db(self, bins: np.ndarray, n_slots: int) -> np.ndarray:
        """(example, n_slots), in one bin for each example."""
        if self._shared_sweep is None:
            return take(self._slots.sweeps_db, self._sweep[:, -n_slots:], bins)
        rows_db = take(self._slots.sweeps_db[:, bins.min() : bins.max() + 1], self._shared_sweep[-n_slots:])
        return (rows_db if (np.diff(bins) == 1).all() else rows_db.take(bins - bins.min(), 1)).T

    @cached_property
    def level_db(self) -> np.ndarray:
        """(example, 512): oldest slot first, NaN where nothing was observed."""
        return np.ascontiguousarray(self._latest_db(self._slots.bins[self.channel], CONTEXT))

    def recent_db(self, n_slots: int) -> np.ndarray:
        """(example, n_slots): the latest levels, oldest first, for a model that cannot take NaN.

        A gap holds the level before it, and slots before the first level hold that one.
        """
        if not 1 <= n_slots <= CONTEXT:
            raise BandcastError(f"A forecast can look back 1 to {CONTEXT} slots, not {n_slots}.")
        recent_db = np.array(self.neighbour_db(0, n_slots), order="C")
        if not (rows := np.flatnonzero(np.isnan(recent_db).any(1))).size:
            return recent_db
        level_db = self.only(rows).level_db
        seen = ~np.isnan(level_db)
        slot = np.where(
            seen, np.arange(CONTEXT, dtype=np.int16), seen.argmax(1, keepdims=True).astype(np.int16)
        )
        recent_db[rows] = np.take_along_axis(level_db, np.maximum.accumulate(slot, 1)[:, -n_slots:], 1)
        return recent_db

    @property
    def age(self) -> np.ndarray:
        """(example,): slots since the last observation."""
        return self._last[0]

    @property
    def last_db(self) -> np.ndarray:
        """(example,): the last observation; NaN if the context has none."""
        return self._last[1]

    @cached_property
    def _last(self) -> tuple[np.ndarray, np.ndarray]:
        """Most examples end with an observation, and need none of their context."""
        age = np.zeros(len(self), int)
        last_db = self._slots.sweeps_db[self._origin, self._slots.bins[self.channel]]
        if (rows := np.flatnonzero(np.isnan(last_db))).size:
            back_db = self.only(rows).level_db[:, ::-1]
            age[rows] = np.isnan(back_db).argmin(1)
            last_db[rows] = back_db[np.arange(len(rows)), age[rows]]
        return age, last_db

    def time_s(self, steps: np.ndarray) -> np.ndarray:
        """(example, step): seconds since 1970, so many slots after the origin."""
        return self._slots.time_s[self._origin, None] + self._slots.step_s * steps

    def neighbour_db(self, offset: int, n_slots: int) -> np.ndarray:
        """(example, n_slots): the bin `offset` bins away, or the outermost one."""
        bins = (self._slots.bins[self.channel] + offset).clip(0, self._slots.sweeps_db.shape[1] - 1)
        return self._latest_db(bins, n_slots)

    def channels_db(self, n_slots: int) -> tuple[np.ndarray, np.ndarray]:
        """(origin, n_slots, channel): all channels up to each distinct origin; and each example's origin."""
        distinct, which = np.unique(self._origin, return_inverse=True)
        return take(self._slots.level_db, self._slots.around(distinct, np.arange(1 - n_slots, 1))), which

    def band_db(self, n_slots: int) -> np.ndarray:
        """(example, n_slots): the mean level across the band."""
        if self._shared_sweep is None:
            return take(self._slots.band_db, self._sweep[:, -n_slots:])
        return take(self._slots.band_db, self._shared_sweep[-n_slots:, None]).repeat(len(self), 1).T

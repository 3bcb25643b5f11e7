"""The cells of a log on which its noise is measured, and how the logger wrote them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from bandcast import tiles
from bandcast.detect.thinning import thinned

MOST_CELLS = 2_000_000  # sampling more improves nothing
MOST_FITTED = 400_000
FINE_ROUNDING_DB = 0.2  # finer steps are lost in the noise
LEAST_SWEEPS = 256


@dataclass(frozen=True)
class Sample:
    """Every bin of some sweeps."""

    sweeps: np.ndarray
    levels_db: np.ndarray  # (sweep, bin), dithered
    clipped: np.ndarray  # (sweep, bin)
    rounding_db: float
    clipping_db: float  # -inf if the log is not clipped
    mostly_clipped: bool

    @classmethod
    def of(cls, log: xr.DataArray) -> Self | None:
        """None if nothing was observed."""
        sweeps = thinned(len(log), max(MOST_CELLS // log.shape[1], LEAST_SWEEPS))
        levels_db = tiles.levels(log, tiles.run(sweeps))
        written_db = np.sort(observed(levels_db))
        if not written_db.size:
            return None
        # The lowest level stands for everything below it if many cells sit on it.
        on_lowest = np.searchsorted(written_db, written_db[0], "right")
        clipping_db = float(written_db[0]) if on_lowest > 2 + 0.005 * len(written_db) else -np.inf
        rounding_db = _rounding_db(written_db)
        mostly_clipped = bool(clipping_db > -np.inf and 2 * on_lowest > len(written_db))
        clipped = levels_db == clipping_db
        return cls(
            sweeps, dithered(levels_db, rounding_db), clipped, rounding_db, clipping_db, mostly_clipped
        )


def observed(levels_db: np.ndarray) -> np.ndarray:
    """A flat sample of the levels that are not NaN."""
    unseen = np.isnan(levels_db)
    seen_db = levels_db[~unseen] if unseen.any() else levels_db.ravel()
    return seen_db[thinned(len(seen_db), MOST_FITTED)]


def dithered(levels_db: np.ndarray, rounding_db: float) -> np.ndarray:
    """So that medians move smoothly, and a spread under one step is not taken for none."""
    if not rounding_db:
        return levels_db
    moved_db = np.random.default_rng(1).random(levels_db.shape, np.float32)
    moved_db -= 0.5
    moved_db *= rounding_db
    moved_db += levels_db
    return moved_db


def _rounding_db(ordered_db: np.ndarray) -> float:
    """The step to which sorted levels were rounded, or 0."""
    steps_db = np.diff(ordered_db)
    steps_db = steps_db[steps_db > 0]
    if not 0 < len(steps_db) <= len(ordered_db) / 2 - 1:
        return 0.0
    step_db = float(np.quantile(steps_db, 0.25, method="lower"))
    return step_db if step_db <= 3 and len(steps_db) > 2 else min(step_db, 1.0)

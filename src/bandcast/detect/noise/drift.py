"""How the whole floor moves from sweep to sweep."""

from typing import NamedTuple

import numpy as np

from bandcast.detect.noise import quiet_level, raised_stretches, smoothing
from bandcast.detect.noise.law import Law

CELLS_PER_POINT = 128  # sweeps with fewer bins are taken in blocks
_BRIEF_BLOCKS = 6  # a small lift of the whole band that lasts longer is a change of gain


class Drift(NamedTuple):
    """For each sweep."""

    level_db: np.ndarray
    burst: np.ndarray  # whether a signal fills the band and hides the floor

    @classmethod
    def none(cls, n_sweeps: int) -> "Drift":
        return cls(np.zeros(n_sweeps, np.float32), np.zeros(n_sweeps, bool))


def follow(residual_db: np.ndarray, law: Law) -> Drift:
    """The drift in (sweep, bin) levels about each bin's floor, which are overwritten."""
    n_sweeps, n_bins = residual_db.shape
    per_block = -(-CELLS_PER_POINT // n_bins)
    n_blocks = -(-n_sweeps // per_block)
    if n_blocks == 1:
        return Drift.none(n_sweeps)
    if missing := n_blocks * per_block - n_sweeps:
        residual_db = np.pad(residual_db, [(0, missing), (0, 0)], constant_values=np.nan)
    quiet = quiet_level.lowest_mode(residual_db.reshape(n_blocks, -1), law)
    if not quiet.count.any():
        return Drift.none(n_sweeps)
    burst = raised_stretches.find(quiet.level_db, raised_stretches.Search.of(quiet, law, _BRIEF_BLOCKS))
    level_db = smoothing.bridge(smoothing.denoise(np.where(burst, np.nan, quiet.level_db), quiet.error_db))
    level_db = np.interp(np.arange(n_sweeps), (np.arange(n_blocks) + 0.5) * per_block - 0.5, level_db)
    return Drift(level_db.astype(np.float32), np.repeat(burst, per_block)[:n_sweeps])

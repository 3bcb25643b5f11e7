"""The level of the noise in rows of levels that also hold signals."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bandcast.detect.noise.law import Law


@dataclass(frozen=True)
class Quiet:
    """The lowest cluster of levels in each row."""

    level_db: np.ndarray  # its mean; NaN for a row that was never observed
    count: np.ndarray
    variance_db2: float  # of one quiet cell about its own row's mean; NaN if no row has two
    dip_db: np.ndarray  # the root-mean-square fall below the mean, which no signal adds to

    @property
    def error_db(self) -> np.ndarray:
        """The standard error of `level_db`."""
        return np.sqrt(self.variance_db2 / np.maximum(self.count, 1))


def lowest_mode(rows_db: np.ndarray, law: Law, scale: np.ndarray | float = 1.0, share: float = 0.1) -> Quiet:
    """The lowest cluster of each of the float32 rows, which are overwritten.

    `law`, stretched by `scale`, says how wide a cluster is. Less than `share` of a row at a still lower
    level is taken for dropouts.
    """
    rows_db.sort(axis=1)
    kept, count, median_db = _cluster(rows_db, law, scale, share)
    bottom_db = np.asarray(scale * (law.exceeded_db(0.9995) - law.median_db), np.float32).reshape(-1, 1)
    offset_db = np.subtract(rows_db, median_db[:, None], out=rows_db)
    np.fmax(offset_db, bottom_db, out=offset_db)
    offset_db *= kept
    mean_db = np.einsum("ij->i", offset_db) / np.maximum(count, 1)
    squares_db2 = np.maximum(np.einsum("ij,ij->i", offset_db, offset_db) - count * mean_db**2, 0)
    several = count > 1
    variance_db2 = np.nan
    if several.any():  # rows that are nearly all outliers, as under a fading carrier, must not rule the pool
        variances_db2 = squares_db2[several] / (count[several] - 1)
        variance_db2 = np.minimum(variances_db2, 10 * np.median(variances_db2)).mean()
    offset_db -= mean_db.astype(np.float32)[:, None]
    np.minimum(offset_db, 0, out=offset_db)
    offset_db *= kept
    dip_db = np.sqrt(np.einsum("ij,ij->i", offset_db, offset_db) / np.maximum(count - 1, 1))
    return Quiet(median_db + mean_db, count, float(variance_db2), np.where(several, dip_db, np.nan))


def _cluster(
    ordered_db: np.ndarray, law: Law, scale: np.ndarray | float, share: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which cells of each sorted row are in the cluster, how many, and their median."""
    row, top_db = np.arange(len(ordered_db)), law.exceeded_db(0.005)
    seen = _leading(ordered_db <= np.inf)
    # The first reach allows for the starting cell being an unluckily low one.
    sizes, size_of = np.unique(np.maximum(seen, 1), return_inverse=True)
    ranks = (share * sizes).astype(int)
    unlucky_db = law.exceeded_db(1 - special.betaincinv(ranks + 1, sizes - ranks, 0.02))
    limit_db = ordered_db[row, ranks[size_of]] + scale * (top_db - unlucky_db[size_of])
    for _ in range(4):
        kept = ordered_db <= limit_db.astype(np.float32)[:, None]
        count = _leading(kept)
        median_db = (ordered_db[row, np.maximum(count - 1, 0) // 2] + ordered_db[row, count // 2]) / 2
        # A median of few cells may itself be low: by tens of dB where single FFTs fade.
        doubt_db = law.sd_db * max(law.sd_db, 1.5) / np.sqrt(np.maximum(count, 1))
        limit_db = median_db + scale * (top_db - law.median_db + doubt_db)
    return kept, count, median_db


def _leading(mask: np.ndarray) -> np.ndarray:
    """How many cells of each row are true before the first that is not."""
    return np.where(mask[:, -1], mask.shape[1], mask.argmin(axis=1))

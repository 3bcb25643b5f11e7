"""What a set of levels says when signals are mixed in: the quiet level, and how the logger wrote it."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from bandcast.detect.noise.law import Law


@dataclass(frozen=True)
class Quiet:
    level_db: np.ndarray  # the mean of the quiet cells; NaN without any
    count: np.ndarray
    variance_db2: float  # of one quiet cell about its own row's mean; NaN if no row has two
    dip_db: np.ndarray  # each row's root-mean-square fall below its mean, which no signal adds to


def lowest_mode(rows_db: np.ndarray, law: Law, scale: np.ndarray | float = 1.0, share: float = 0.1) -> Quiet:
    """The lowest cluster of each row. `law`, stretched by `scale`, says how wide a cluster is.

    Less than `share` of a row at a still lower level is taken for dropouts.
    """
    ordered_db = np.sort(rows_db, axis=1)
    seen = np.count_nonzero(~np.isnan(ordered_db), axis=1)
    row = np.arange(len(ordered_db))
    top_db = law.exceeded_db(0.005)

    # The first reach allows for the starting cell being an unluckily low one.
    rank = (share * seen).astype(int)
    sizes, size_of = np.unique(np.maximum(seen, 1), return_inverse=True)
    ranks = (share * sizes).astype(int)
    unlucky_db = law.exceeded_db(1 - special.betaincinv(ranks + 1, sizes - ranks, 0.02))[size_of]
    limit_db = ordered_db[row, rank] + scale * (top_db - unlucky_db)
    for _ in range(4):
        kept = ordered_db <= limit_db.astype(np.float32)[:, None]
        count = np.count_nonzero(kept, axis=1)
        median_db = (ordered_db[row, np.maximum(count - 1, 0) // 2] + ordered_db[row, count // 2]) / 2
        # A median of few cells may itself be low: by tens of dB where single FFTs fade.
        doubt_db = law.sd_db * max(law.sd_db, 1.5) / np.sqrt(np.maximum(count, 1))
        limit_db = median_db + scale * (top_db - law.median_db + doubt_db)

    bottom_db = np.asarray(scale * (law.exceeded_db(0.9995) - law.median_db), np.float32).reshape(-1, 1)
    offset_db = np.where(kept, np.maximum(ordered_db - median_db[:, None], bottom_db), np.float32(0))
    mean_db = offset_db.sum(axis=1) / np.maximum(count, 1)
    offset_db -= mean_db.astype(np.float32)[:, None]
    offset_db *= kept
    freedom = np.maximum(count - 1, 0)
    several = freedom > 0
    squares_db2 = np.einsum("ij,ij->i", offset_db, offset_db)
    # Rows that are nearly all outliers, such as those under a fading carrier, are kept out of the pool.
    variances_db2 = squares_db2[several] / freedom[several]
    variance_db2 = (
        np.minimum(variances_db2, 10 * np.median(variances_db2)).mean() if several.any() else np.nan
    )
    np.minimum(offset_db, 0, out=offset_db)
    dip_db = np.sqrt(np.einsum("ij,ij->i", offset_db, offset_db) / np.maximum(freedom, 1))
    return Quiet(median_db + mean_db, count, float(variance_db2), np.where(several, dip_db, np.nan))


def rough_law(power_db: np.ndarray) -> Law:
    """A first guess, from the steps between neighbouring cells where the level is lowest."""
    guesses_db = []
    for rows_db, lag in product((power_db, power_db.T), (1, 2)):  # two apart, for what alternates
        steps_db, sums_db = np.abs(rows_db[lag:] - rows_db[:-lag]), rows_db[lag:] + rows_db[:-lag]
        steps_db, sums_db = steps_db[steps_db > 0], sums_db[steps_db > 0]
        if steps_db.size < max(power_db.size / 1000, min(power_db.size - 1, 8), 1):
            continue
        steps_db = np.sort(steps_db[sums_db <= np.quantile(sums_db, np.clip(12 / steps_db.size, 0.25, 1))])
        typical_db = steps_db[steps_db.size // 4]
        for _ in range(8):  # the median of the steps up to three times itself
            typical_db = steps_db[np.searchsorted(steps_db, 3 * typical_db) // 2]
        guesses_db.append(float(typical_db) / 0.9)
    return Law.averaged(0.0, min(min(guesses_db, default=0.0), 4.4))


def rounding_db(levels_db: np.ndarray) -> float:
    """The step to which levels were rounded, or 0."""
    distinct_db = np.unique(levels_db)
    if not 1 < len(distinct_db) <= len(levels_db) / 2:
        return 0.0
    step_db = float(np.quantile(np.diff(distinct_db), 0.25, method="lower"))
    return step_db if step_db <= 3 and len(distinct_db) > 3 else min(step_db, 1.0)


def clipping_db(levels_db: np.ndarray) -> float:
    """The lowest level, if so many cells sit on it that it must stand for everything below; else -inf."""
    lowest_db = levels_db.min()
    return (
        float(lowest_db) if np.count_nonzero(levels_db == lowest_db) > 2 + 0.005 * len(levels_db) else -np.inf
    )

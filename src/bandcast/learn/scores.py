"""Scores of probabilistic forecasts. NaN marks what was not observed, and is never scored."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

if TYPE_CHECKING:
    import pandas as pd

DECILES = np.arange(1, 10) / 10
_CHANCE_EDGES = [0.05, 0.2, 0.4, 0.6, 0.8, 0.95]


def mean(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The mean of the observed values; NaN, without a warning, where there are none."""
    seen = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(seen, values, 0).sum(axis, dtype=float) / seen.sum(axis)


def rms(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The root of the mean square of the observed values: of errors, the RMSE."""
    return np.sqrt(mean(np.square(values), axis))


def brier(chance: np.ndarray, happened: np.ndarray) -> np.ndarray:
    """The squared error of each chance. Their mean is the Brier score."""
    return (chance - happened) ** 2


def surprise(chance: np.ndarray) -> np.ndarray:
    """In bits, from the chance that was given to what happened. Their mean is the log loss."""
    return np.log2(1 / np.maximum(chance, 1e-6))


def covered(truth: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """1 where the interval holds the truth, and 0 where not. Their mean is its coverage."""
    return np.where(np.isnan(truth + low + high), np.nan, (low <= truth) & (truth <= high))


def crps(truth: np.ndarray, deciles: np.ndarray) -> np.ndarray:
    """Twice the mean pinball loss of the deciles, which lie along the last axis."""
    miss = truth[..., None] - deciles
    weight = np.full(len(DECILES), 2 / len(DECILES), miss.dtype)
    return miss @ (weight * DECILES.astype(miss.dtype)) - np.minimum(miss, 0) @ weight


def skill(loss: np.ndarray, reference: np.ndarray, block: np.ndarray) -> tuple[float, float, float]:
    """1 - loss / reference, and its 95% interval.

    Only the blocks (numbered from 0) count as independent: the error is that of a ratio of their sums,
    with Student's t. Fewer than three give no interval.
    """
    seen = ~np.isnan(loss + reference)
    used = np.bincount(block[seen]) > 0
    ours, theirs = (np.bincount(block[seen], values[seen])[used] for values in (loss, reference))
    if not theirs.sum() > 0:
        return (0.0, 0.0, 0.0) if len(ours) and not ours.any() else (np.nan, np.nan, np.nan)
    ratio, n = ours.sum() / theirs.sum(), len(ours)
    if n < 3:
        return 1 - ratio, np.nan, np.nan
    half = special.stdtrit(n - 1, 0.975) * np.std(ours - ratio * theirs, ddof=1) * np.sqrt(n) / theirs.sum()
    return 1 - ratio, 1 - ratio - half, min(1 - ratio + half, 1.0)


def beats(loss: np.ndarray, reference: np.ndarray, sigmas: float) -> bool:
    """Whether the loss is less by over so many standard errors. Rows near each other count in blocks."""
    gain = np.nansum(reference - loss, axis=1)
    blocks = np.array([block.sum() for block in np.array_split(gain, min(len(gain), 40))])
    error = blocks.std() / np.sqrt(max(len(blocks) - 1, 1))
    return bool(blocks.mean() > sigmas * error and gain.sum() > 1e-4 * np.nansum(reference))


def calibration(chance: np.ndarray, happened: np.ndarray) -> "pd.DataFrame":
    """Forecasts grouped by their chance: the mean `predicted`, the share `observed`, and their `count`."""
    import pandas as pd

    seen = ~np.isnan(chance + happened)
    group = np.digitize(chance[seen], _CHANCE_EDGES)
    count = np.bincount(group)
    predicted, observed = (
        np.bincount(group, values[seen])[count > 0] / count[count > 0] for values in (chance, happened)
    )
    return pd.DataFrame({"predicted": predicted, "observed": observed, "count": count[count > 0]})

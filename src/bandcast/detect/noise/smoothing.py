"""A noisy curve, smoothed as much as held-out points allow."""

import numpy as np
from scipy import linalg, ndimage

_STIFFNESS = 10.0 ** np.arange(0, 11.1, 1.0)  # about the fourth power of the smoothing width in points
_LEAST_POINTS = 9
_MOST_TRIED = 50_000
_ENOUGH_HELD = 15_000  # from so many points on, one third of them settles the choice


def denoise(values: np.ndarray, error: np.ndarray | float) -> np.ndarray:
    """A smooth curve through `values`, plus the detail that their standard `error` cannot explain.

    NaN values stay NaN. A NaN error means that detail cannot be told from noise.
    """
    known = ~np.isnan(values)
    if not known.any():
        return values
    mean = values[known].mean()
    centred = np.where(known, values - mean, 0.0)
    curve = _best_curve(centred, known) if known.sum() >= _LEAST_POINTS else np.zeros(len(values))
    detail = np.where(known, centred - curve, 0.0)
    power = np.maximum(ndimage.uniform_filter1d(detail**2, 9), detail**2 / 5)
    share = np.nan_to_num(1 - 2.5 * np.square(error) / np.maximum(power, 1e-12)).clip(0, 1)
    return np.where(known, mean + curve + share * detail, np.nan)


def _best_curve(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    # Held-out points have guard points beside them, since neighbouring FFT bins are correlated.
    tried = slice(np.argmax(known), np.argmax(known) + _MOST_TRIED)
    part, part_known = values[tried], known[tried]
    place = np.cumsum(part_known) % 12
    errors = []
    for first in (0, 4, 8) if part_known.sum() < _ENOUGH_HELD else (0,):
        held = (place >= first) & (place < first + 4)
        scored = part_known & (place > first) & (place < first + 3)
        curves = _whittaker(part, part_known & ~held, _STIFFNESS)[:, scored]
        errors.append(np.abs(np.vstack([curves, np.zeros(scored.sum())]) - part[scored]))
    error = np.concatenate(errors, axis=1)
    # The smoothest curve that is within half a standard error of the best.
    worse = error - error[error.mean(axis=1).argmin()]
    choice = np.flatnonzero(worse.mean(axis=1) <= 0.5 * worse.std(axis=1) / np.sqrt(error.shape[1]))[-1]
    if choice == len(_STIFFNESS):
        return np.zeros(len(values))
    return _whittaker(values, known, _STIFFNESS[[choice]])[0]


def _whittaker(values: np.ndarray, used: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
    """A smoothing spline for each stiffness: least squares with a penalty on second differences."""
    rows, penalty = np.ones(len(values) - 2), np.zeros((len(values), 3))
    penalty[:, 0] = np.convolve(rows, [1, 4, 1]) + 1e-14  # the last term keeps long gaps solvable
    penalty[:-1, 1] = np.convolve(rows, [-2, -2])
    penalty[:-2, 2] = rows
    bands = np.multiply.outer(stiffness, penalty)
    bands[..., 0] += used
    # End to end, the systems are one banded matrix.
    known = np.tile(values * used, len(stiffness))
    curves = linalg.solveh_banded(bands.reshape(-1, 3).T, known, True, True, lower=True, check_finite=False)
    return curves.reshape(len(stiffness), -1)


def bridge(values: np.ndarray) -> np.ndarray:
    """`values` with each run of NaN replaced by a line between the levels on its two sides.

    These are taken low, since the skirts of whatever was cut out lie there.
    """
    known = np.flatnonzero(~np.isnan(values))
    if not known.size:
        return np.zeros(len(values))
    if known.size == len(values):
        return values
    typical = ndimage.percentile_filter(values[known], 25, min(41, len(known) // 4 * 2 + 1), mode="reflect")
    return np.where(np.isnan(values), np.interp(np.arange(len(values)), known, typical), values)

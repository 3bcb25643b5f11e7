"""The shape that every hop shares: the receiver's own response, which repeats at each tuning."""

import numpy as np
from scipy import ndimage

from bandcast.detect.noise import smoothing
from bandcast.detect.noise.raised_stretches import ABOVE_MEDIAN_DB

_LEAST_HOPS = (2.5, 10)  # two searches, since a wide signal misleads the one for long periods
_LONGEST_PERIOD = 20_000


def places(hop: np.ndarray) -> np.ndarray | None:
    """Each bin's place within its hop; None if the hops are too few or too short to compare."""
    first = np.flatnonzero(np.r_[True, hop[1:] != hop[:-1]])
    lengths = np.diff(first, append=len(hop))
    length = int(np.median(lengths[1:-1])) if len(first) > 2 else int(lengths.max())
    if len(first) < 2 or length < 2:
        return None
    first[0] = lengths[0] - length  # a selection of the band cuts the first hop at its start
    return (np.arange(len(hop)) - np.repeat(first, lengths)).clip(0, length - 1)


def roll_off_db(profile_db: np.ndarray, place: np.ndarray | None) -> np.ndarray:
    """The broad hump that most hops show, however deep its edges. Signals barely move it."""
    if place is None or len(place) < 4 * (place.max() + 1):
        return np.zeros(len(profile_db))
    hop = np.cumsum(np.diff(place, prepend=0) < 0)
    table_db = np.full((hop[-1] + 1, place.max() + 1), np.nan)
    table_db[hop, place] = profile_db
    table_db = table_db[~np.isnan(table_db).any(axis=1)]
    if len(table_db) < 4:
        return np.zeros(len(profile_db))
    shape_db = np.quantile(table_db - np.median(table_db, axis=1, keepdims=True), 0.35, axis=0)
    return ndimage.grey_opening(shape_db, len(shape_db) // 2 | 1, mode="constant", cval=-np.inf)[place]


def shared_db(profile_db: np.ndarray, place: np.ndarray | None) -> np.ndarray:
    """The repeating part of a profile, in which signals are NaN. Zeros if nothing repeats.

    It repeats with the hops, or with a period found in the data: arrays that users build name no hops,
    and the rows of hackrf_sweep are parts of a wider tuning.
    """
    best_db, least_db2 = np.zeros(len(profile_db)), np.inf
    n_known = np.count_nonzero(~np.isnan(profile_db))
    longest = min(int(n_known) // 2, _LONGEST_PERIOD)
    periods = {_period(profile_db, min(int(len(profile_db) / hops), longest)) for hops in _LEAST_HOPS}
    for candidate in [place, *(np.arange(len(profile_db)) % period for period in sorted(periods - {0}))]:
        if (
            candidate is not None
            and (folded := _fold(profile_db, candidate))
            and folded[1] < 0.85 * least_db2
        ):
            best_db, least_db2 = folded
    return best_db


def _trend(levels_db: np.ndarray, window: int) -> np.ndarray:
    """A running median, which follows the edges of a signal that was missed."""
    return ndimage.median_filter(levels_db, min(window, len(levels_db) - 1) | 1, mode="reflect")


def _period(profile_db: np.ndarray, longest: int) -> int:
    """The period at which the other repeats predict a bin best, or 0."""
    known = ~np.isnan(profile_db)
    size = len(profile_db)
    if known.sum() < 12 or longest < 2:
        return 0
    centred_db = np.zeros(size)
    centred_db[known] = profile_db[known] - _trend(profile_db[known], longest)
    padded = 1 << (2 * size - 1).bit_length()
    level, square, seen = np.fft.rfft([centred_db, centred_db**2, known], padded)
    # At each lag: half the summed squared differences, and the number of pairs.
    spectra = [(square * seen.conj()).real - np.abs(level) ** 2, np.abs(seen) ** 2]
    by_lag = np.fft.irfft(spectra, padded)[:, :size]
    pairs, periods = by_lag[1], np.arange(2, longest + 1)
    total_db2, count = _sums_at_multiples(by_lag, longest)[:, 2:]
    usable = count > pairs[0] / 8
    periods, total_db2, count = periods[usable], total_db2[usable], count[usable]
    error_db2 = total_db2 / count * (1 + pairs[0] / (2 * count))  # a mean of few repeats is noisy too
    return int(periods[error_db2.argmin()]) if usable.any() else 0


def _sums_at_multiples(rows: np.ndarray, longest: int) -> np.ndarray:
    """For each step up to `longest`, the sums of the rows at its multiples."""
    size, sums = rows.shape[1], np.zeros((len(rows), longest + 1))
    short = min(int(size**0.5), longest)
    for step in range(1, short + 1):
        sums[:, step] = rows[:, step::step].sum(axis=1)
    for times in range(1, size // (short + 1) + 1):  # long steps have few multiples, so these are the loop
        reached = rows[:, times * (short + 1) : times * longest + 1 : times]
        sums[:, short + 1 :][:, : reached.shape[1]] += reached
    return sums


def _fold(profile_db: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, float] | None:
    """The mean shape by place and the variance that it leaves; None if chance explains it."""
    known, length = ~np.isnan(profile_db), place.max() + 1
    count = np.bincount(place[known], minlength=length)
    freedom = known.sum() - np.count_nonzero(count) - len(place) / length
    if freedom < max(length / 4, 4):
        return None
    shape_db = np.zeros(length)
    for _ in range(4):  # the shape and the trend under it are fitted in turn
        rest_db = profile_db[known] - _trend((profile_db - shape_db[place])[known], max(length, 15))
        shape_db = np.bincount(place[known], rest_db, length) / np.maximum(count, 1)
    left_db2 = float(np.sum((rest_db - shape_db[place[known]]) ** 2) / freedom)
    if count @ shape_db**2 / length < left_db2 * (1 + 4 * np.sqrt(2 / length + 2 / freedom) + 8 / length):
        return None
    # Evenly spaced carriers repeat too, but a receiver's response has no narrow peaks.
    seen = np.flatnonzero(count > np.median(count) / 2)
    broad_db = ndimage.median_filter(shape_db[seen], max(length // 4, 5) | 1, mode="wrap")
    error_db = np.sqrt(left_db2 / count[seen])
    plain = shape_db[seen] <= broad_db + ABOVE_MEDIAN_DB + error_db
    return np.interp(place, seen[plain], smoothing.denoise(shape_db[seen][plain], error_db[plain])), left_db2

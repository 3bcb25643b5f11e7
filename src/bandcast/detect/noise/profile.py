"""The floor along frequency: each bin's level and spread, and whether a steady signal covers it."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from bandcast.detect.noise import hop_shape, quiet_level, raised_stretches, smoothing
from bandcast.detect.noise.law import Law
from bandcast.detect.noise.quiet_level import Quiet

_WIDEST_WINDOW_HZ = 200e6  # over more than this, antennas and tuners vary as much as signals do
_CELLS_PER_SPREAD = 1000


class Profile(NamedTuple):
    """For each bin."""

    level_db: np.ndarray
    shared_db: np.ndarray  # the part of the level that repeats at every hop
    steady: np.ndarray


def refined(
    before: Profile | None,
    quiet: Quiet,
    law: Law,
    scale: np.ndarray,
    place: np.ndarray | None,
    bin_width_hz: float,
) -> Profile:
    """The floor under the bins' `quiet` levels. `place` is each bin's place in its hop, if that is known."""
    widest = max(_WIDEST_WINDOW_HZ / max(bin_width_hz, 1), 9)
    narrow = min(len(scale) / 20, widest / 10, np.inf if place is None else max(place.max() / 8, 2))
    search, own_db = raised_stretches.Search.of(quiet, law, narrow, widest), quiet.level_db
    if before is None:
        shared_db = np.zeros(len(scale))
        steady = raised_stretches.find(
            own_db - hop_shape.roll_off_db(own_db, place), search, strong_only=True
        )
    else:
        shared_db, steady = before.shared_db, before.steady
    shared_db = shared_db + hop_shape.shared_db(np.where(steady, np.nan, own_db - shared_db), place)
    steady = raised_stretches.find(own_db - shared_db, search)
    rest_db = smoothing.denoise(np.where(steady, np.nan, own_db - shared_db), scale * quiet.error_db)
    return Profile(shared_db + smoothing.bridge(rest_db), shared_db, steady)


def relative_spread(quiet: Quiet, free: np.ndarray) -> np.ndarray:
    """Each bin's spread over the typical `free` one's, where it clearly differs: beside a carrier, say."""
    free = free[quiet.dip_db[free] > 0]
    if not free.size:
        return np.ones(len(quiet.count))
    per_bin = np.median(quiet.count[free]) - 1
    window = min(int(_CELLS_PER_SPREAD / per_bin), len(free) - 1) | 1
    ratio = np.log(ndimage.median_filter(quiet.dip_db[free], window, mode="reflect"))
    ratio -= np.median(ratio)
    every = np.full(len(quiet.count), np.nan)
    every[free] = np.where(np.abs(ratio) > 5 / np.sqrt(window * per_bin), ratio, 0)
    return np.exp(smoothing.bridge(every))


def floor_in_pauses_db(
    rows_db: np.ndarray, law: Law, bridged_db: np.ndarray, on_db: np.ndarray
) -> np.ndarray:
    """A signal that stops now and then shows its own floor, which beats one `bridged` from its neighbours."""
    pauses = quiet_level.lowest_mode(rows_db, law, share=0.01)
    apart = on_db - pauses.level_db > max(raised_stretches.ABOVE_LOWEST_DB, 5 * law.sd_db)
    near = np.abs(pauses.level_db - bridged_db) < raised_stretches.ABOVE_LOWEST_DB
    own_db = pauses.level_db + law.sd_db / np.sqrt(np.maximum(pauses.count, 1))
    return np.where(apart & near & (pauses.count >= 4), own_db, bridged_db)

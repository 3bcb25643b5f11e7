"""From chances and evidence to the best channels that do not overlap."""

import numpy as np
import pandas as pd

from bandcast.advise.candidates import SLACK, raster_hz
from bandcast.advise.evidence import Evidence
from bandcast.channels import Channels

DEAF_DB = 1.0
_WIDEST_TIE = 0.05
_SHORTLIST = 64


def merit(
    chance: np.ndarray, table: pd.DataFrame, found: Channels, looks: float, ceiling: float
) -> np.ndarray:
    """A positive score: the chance, made equal among ties, plus a sliver for whatever breaks them.

    Chances tie if `looks` independent horizons cannot tell them apart. False alarms cap them at `ceiling`.
    """
    chance, sag_db = np.minimum(chance, ceiling), table["sag_db"].to_numpy()
    if (hearing := np.flatnonzero(sag_db < sag_db.min() + DEAF_DB)).size:
        # What keeps the best well-heard channel from being clear might pass unseen in a deaf one.
        best = hearing[chance[hearing].argmax()]
        unproven = sag_db - sag_db[best] >= max(DEAF_DB, table["busy_db"].iloc[best] / 2)
        chance = np.where(unproven, np.minimum(chance, chance[best]), chance)
    tied, left = np.zeros(len(chance)), np.ones(len(chance), bool)
    while left.any():
        top = chance[left].max()
        tie = left & (chance >= top - min(3 * np.sqrt(top * (1 - top) / looks), _WIDEST_TIE, top / 10))
        tied[tie], left = top, left & ~tie

    width_hz = max(found.bandwidth_hz[0], 1.0)
    steps = found.freq_hz / raster_hz(found.bandwidth_hz[0])
    cost_db = (
        table["level_db"].to_numpy().clip(0)
        + 0.3 * np.log1p(table["hits"].to_numpy())
        + 10 * (tied - chance)
        + 2 * sag_db
        + 1 / (1 + table["distance_hz"].to_numpy() / width_hz)
        + 2 * (1 - table["heard"].to_numpy())
        + 0.15 * (abs(steps - steps.round()) > SLACK)
    )
    return tied + 1e-3 / (1 + cost_db / 10)


def best_apart(found: Channels, score: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` channels without overlap, of the highest total score, best first.

    Taking the best one first could put it in the middle of a gap that has room for two.
    """
    width_hz = found.bandwidth_hz[0] * (1 - 4 * SLACK)
    # How many channels end before each begins. Channels within one bin are never proved apart.
    n_before = np.minimum(
        np.searchsorted(found.freq_hz, found.freq_hz - width_hz, "right"), np.arange(len(found))
    )
    total, taken = np.zeros(len(found) + 1), []
    for _ in range(min(count, len(found))):
        ending_here = score + total[n_before]
        better = np.r_[0, np.maximum.accumulate(ending_here)]
        if better[-1] <= total[-1]:
            break
        total = better
        taken.append(np.flatnonzero(np.diff(total) > 0).astype(np.int32))
    chosen, limit = [], len(found)
    for records in reversed(taken):
        if below := np.searchsorted(records, limit):
            chosen.append(records[below - 1])
            limit = n_before[chosen[-1]]
    return np.array(sorted(chosen, key=lambda index: (-score[index], index)), int)


def shortlist(evidence: Evidence, score: np.ndarray, count: int) -> np.ndarray:
    """The candidates worth a forecast: the best by their record, and the best of those free just now."""
    if len(score) <= _SHORTLIST:
        return np.arange(len(score))
    now = score + (evidence.excess_db.to_numpy()[-3:] <= 0).mean(0)
    many = max(2 * count, _SHORTLIST // 2)
    sets = [best_apart(evidence.channels, by, n) for by in (score, now) for n in (count, many)]
    return np.unique(np.concatenate(sets))

"""From chances and evidence to the best channels that do not overlap."""

import numpy as np
import pandas as pd

from bandcast.advise.candidates import SLACK, raster_hz
from bandcast.advise.evidence import Evidence, combined
from bandcast.channels import Channels

DEAF_DB = 1.0
_WIDEST_TIE = 0.05
_HOPELESS = 1e-3  # no chance below this says anything
_SHORTLIST = 64
_JUST_NOW = 3  # sweeps


def merit(
    chance: np.ndarray, table: pd.DataFrame, found: Channels, looks: float, ceiling: float
) -> np.ndarray:
    """A positive score: the chance, made equal among ties, plus a sliver for whatever breaks them.

    Chances tie if `looks` independent horizons cannot tell them apart. False alarms cap them at `ceiling`.
    Of the channels that are all but sure to be busy at some point, the least busy is best.
    """
    chance, sag_db = np.minimum(chance, ceiling), table["sag_db"].to_numpy()
    if (hearing := np.flatnonzero(sag_db < sag_db.min() + DEAF_DB)).size:
        # What keeps the best well-heard channel from being clear might pass unseen in a deaf one.
        best = hearing[chance[hearing].argmax()]
        unproven = sag_db - sag_db[best] >= max(DEAF_DB, table["busy_db"].iloc[best] / 2)
        chance = np.where(unproven, np.minimum(chance, chance[best]), chance)
    hopeless = chance < _HOPELESS
    tied, left = np.zeros(len(chance)), ~hopeless
    while left.any():
        top = chance[left].max()
        tie = left & (chance >= top - min(3 * np.sqrt(top * (1 - top) / looks), _WIDEST_TIE, top / 10))
        tied[tie], left = top, left & ~tie
    shortfall = np.where(hopeless, np.log1p(table["hits"].to_numpy()), tied - chance)
    return tied + _HOPELESS / (1 + cost_db(table, found) / 10 + shortfall)


def cost_db(table: pd.DataFrame, found: Channels) -> np.ndarray:
    """What speaks against each candidate, short of its being busy."""
    width_hz = max(found.bandwidth_hz[0], 1.0)
    steps = found.freq_hz / raster_hz(found.bandwidth_hz[0])
    return (
        table["level_db"].to_numpy().clip(0)
        + 0.3 * np.log1p(table["hits"].to_numpy())
        + 2 * table["sag_db"].to_numpy()
        + 1 / (1 + table["distance_hz"].to_numpy() / width_hz)
        + 2 * (1 - table["heard"].to_numpy())
        + 0.15 * (abs(steps - steps.round()) > SLACK) * (found.row is None)
    )


def _reach_hz(found: Channels) -> np.ndarray:
    """Two channels are apart if their centres differ by the sum of these, which puts one guard between."""
    return (found.bandwidth_hz + found.guard_hz) * (0.5 - 2 * SLACK)


def apart_from(found: Channels, chosen: list[int]) -> np.ndarray:
    reach_hz = _reach_hz(found)
    distance_hz = abs(found.freq_hz[:, None] - found.freq_hz[chosen])
    return (distance_hz > reach_hz[:, None] + reach_hz[chosen]).all(1)


def best_apart(found: Channels, score: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` channels without overlap, of the highest total score, best first.

    Taking the best one first could put it in the middle of a gap that has room for two.
    """
    reach_hz = _reach_hz(found)
    order = np.argsort(found.freq_hz + reach_hz, kind="stable")
    low_hz, high_hz = (found.freq_hz - reach_hz)[order], (found.freq_hz + reach_hz)[order]
    # How many channels end before each begins. Channels within one bin are never proved apart.
    n_before = np.minimum(np.searchsorted(high_hz, low_hz, "right"), np.arange(len(found)))
    total, taken = np.zeros(len(found) + 1), []
    for _ in range(min(count, len(found))):
        ending_here = score[order] + total[n_before]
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
    return np.array(sorted(order[chosen], key=lambda index: (-score[index], index)), int)


def contenders(evidence: list[Evidence], score: np.ndarray, count: int) -> np.ndarray:
    """The idle, well-heard candidates if `count` of them fit, since no other can be better; else all."""
    table = combined([one.table for one in evidence])
    flawless = (table["hits"] == 0) & (table[["level_db", "sag_db"]].max(axis=1) < DEAF_DB)
    idle = np.flatnonzero(flawless & (_free_just_now(evidence) == 1))
    enough = len(best_apart(evidence[0].channels[idle], score[idle], count)) == count
    return idle if enough else np.arange(len(score))


def shortlist(evidence: list[Evidence], pool: np.ndarray, score: np.ndarray, count: int) -> np.ndarray:
    """Those of `pool` worth a forecast: the best by their record, and the best of those free just now."""
    if len(pool) <= _SHORTLIST:
        return pool
    found, many = evidence[0].channels[pool], max(2 * count, _SHORTLIST // 2)
    scores = score[pool], (score + _free_just_now(evidence))[pool]
    return pool[np.unique(np.concatenate([best_apart(found, by, n) for by in scores for n in (count, many)]))]


def _free_just_now(evidence: list[Evidence]) -> np.ndarray:
    return np.min([(one.excess_db.to_numpy()[-_JUST_NOW:] <= 0).mean(0) for one in evidence], axis=0)

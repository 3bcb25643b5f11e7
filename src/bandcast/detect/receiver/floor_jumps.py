"""Sweeps in which the whole floor moves: a change of gain, or a strong signal that overloads the receiver."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bandcast import spectrum
from bandcast.detect.masks import per_row, runs

STRONG_DB = 30.0  # over the floor; nothing weaker overloads a receiver
FLOOR_SHARE = 0.15  # the quantile of a sweep that stands for its floor
_PARTS = 8
_LEAST_STEP_DB = 2.0
_LEAST_LIFT_DB = 3.0
_GROWN_DB = 6.0
_BRIEF_SWEEPS = 6
_FALSE_GAPS = 1e-3


class Event(NamedTuple):
    first: int
    sweeps: int
    size_db: float


def quantiles_db(rows_db: np.ndarray, *shares: float) -> list[np.ndarray]:
    """Of each row; NaN for one that is mostly unobserved."""
    ordered_db, seen = np.sort(rows_db, axis=1), per_row(np.isfinite(rows_db))
    row, enough = np.arange(len(rows_db)), 2 * seen > rows_db.shape[1]
    return [np.where(enough, ordered_db[row, (share * seen).astype(int)], np.nan) for share in shares]


def gain_steps(over_db: np.ndarray, skipped: np.ndarray) -> list[Event]:
    """Jumps that move every bin alike, given the heights over the floor of bins without a steady signal.

    A signal as wide as the band is seldom as flat. The way back from a brief step is not listed again.
    """
    parts = np.array_split(over_db, min(_PARTS, over_db.shape[1] // 4), axis=1)
    parts_db = np.sort([quantiles_db(part, 0.3)[0] for part in parts], axis=0)
    parts_db = parts_db[: len(parts) * 3 // 4]  # signals may fill the others
    low_db, middle_db = quantiles_db(over_db, 0.05, 0.5)
    level_db, tilt_db, spread_db = parts_db.mean(0), parts_db[-1] - parts_db[0], middle_db - low_db
    if (rows := np.flatnonzero(np.isfinite(level_db + spread_db) & ~skipped)).size < 3:
        return []
    slack_db = 0.3 + 0.08 * abs(level_db - np.median(level_db[rows]))  # no attenuator is quite flat
    flat = (tilt_db <= 2 * np.median(tilt_db[rows]) + slack_db) & (
        spread_db <= 1.4 * np.median(spread_db[rows]) + slack_db
    )
    rows = rows[flat[rows]]
    level_db, jump_db = level_db[rows], np.diff(level_db[rows])
    if not jump_db.size:
        return []
    least_db = max(_LEAST_STEP_DB, 9 * float(np.quantile(abs(jump_db), 0.5, method="lower")))
    spans = list(pairwise([0, *np.flatnonzero(abs(jump_db) >= least_db) + 1, len(rows)]))
    # The level on entering and on leaving each span, from enough sweeps that one stray does not count.
    enters, leaves = (
        [float(np.median(level_db[start:stop][end])) for start, stop in spans]
        for end in (np.s_[:5], np.s_[-5:])
    )
    odd_start = len(spans) > 1 and spans[0][1] <= _BRIEF_SWEEPS < spans[1][1] - spans[1][0]
    events, before_db = [], enters[1] if odd_start else enters[0]
    for (start, stop), enter_db, leave_db in zip(spans, enters, leaves, strict=True):
        stepped = abs(enter_db - before_db) >= least_db
        if stepped:
            events.append(
                Event(int(rows[start]), int(rows[stop - 1] - rows[start]) + 1, enter_db - before_db)
            )
        if not stepped or stop - start > _BRIEF_SWEEPS:
            before_db = leave_db
    return events


def leaves_a_gap(over_db: np.ndarray, free: np.ndarray, event: Event) -> bool:
    """Whether some neighbouring `free` bins stay behind as the rest jump, as beside a wide signal."""
    near = min(event.sweeps, 5)
    beside = slice(max(event.first - 5, 0), event.first) if event.first else slice(near, near + 5)
    own_db, beside_db = over_db[event.first : event.first + near, free], over_db[beside, free]
    upper_db, lower_db = (own_db, beside_db) if event.size_db > 0 else (beside_db, own_db)
    half_db, usual_db = abs(event.size_db) / 2, np.nanmedian(lower_db)
    behind = spectrum.median_db(upper_db) < usual_db + half_db
    # Noise alone leaves bins that far behind, so a run must be longer than it would make anywhere.
    chance = np.clip(np.mean(lower_db < usual_db - half_db), 0.005, 0.5)
    anywhere, in_one_place = np.log([_FALSE_GAPS / len(behind), _FALSE_GAPS]) / np.log(chance)
    at_ends = behind.argmin() + behind[::-1].argmin()  # where a signal that nearly fills the band leaves them
    return bool(at_ends >= in_one_place or any(stop - first >= anywhere for first, stop in runs(behind)))


def overloads(floor_db: np.ndarray, peak_db: np.ndarray) -> list[Event]:
    """Runs in which the floor rises or sinks for just as long as an unusually strong signal is on."""
    if (rows := np.flatnonzero(np.isfinite(floor_db + peak_db))).size < 3:
        return []
    contrast_db = peak_db - floor_db
    calm = rows[peak_db[rows] <= np.quantile(peak_db[rows], 0.25)]
    lift_db = floor_db - np.median(floor_db[calm])
    least_db = max(_LEAST_LIFT_DB, 6 * np.median(abs(np.diff(floor_db[rows]))))
    strong = (contrast_db >= STRONG_DB - 5) & (np.fmax(peak_db, contrast_db) >= STRONG_DB)
    strong &= contrast_db >= np.median(contrast_db[calm]) + _GROWN_DB
    events, usual = [], np.flatnonzero(np.isfinite(lift_db) & ~strong)
    for start, stop in runs(abs(lift_db) >= least_db):
        if strong[start:stop].mean() >= 0.9:
            # Against the sweeps around it, or a lasting change of gain would make every strong signal one.
            place = np.searchsorted(usual, start)
            around_db = np.median(lift_db[usual[max(place - 8, 0) : place + 8]]) if usual.size else 0
            size_db = float(np.median(lift_db[start:stop]) - around_db)
            events += [Event(start, stop - start, size_db)] if abs(size_db) >= 0.8 * least_db else []
    return events


def at_ceiling(power_db: np.ndarray, floor_db: np.ndarray) -> np.ndarray:
    """The sweeps that reach the highest level, if so many cells sit on it that it must be a limit."""
    top_db = np.fmax.reduce(power_db, axis=None)
    on_top = power_db == top_db
    near = np.count_nonzero(power_db > top_db - 2.5)
    if (count := np.count_nonzero(on_top)) < 6 or count < 0.6 * near or top_db < np.nanmedian(floor_db) + 20:
        return np.zeros(len(on_top), bool)
    # A steady carrier, rounded to whole dB, also sits on one level, but it has no other levels nearby.
    return on_top.any(1) & (count < near or np.count_nonzero(on_top.any(0)) >= 3)

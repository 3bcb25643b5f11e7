"""What the pretrained network sees of a channel's past. Levels are relative to the recent level and spread.

The shipped weights and saved models depend on these definitions: a change needs a new family.
"""

from typing import NamedTuple

import numpy as np

from bandcast.forecast import estimates
from bandcast.forecast.estimates import N_LEADS, ratio
from bandcast.forecast.interface import Past
from bandcast.forecast.pretrained.rhythms import Rhythms
from bandcast.forecast.slots import CONTEXT

_N_RECENT, _N_BESIDE, _N_ALIKE, _N_RUNS = 20, 48, 256, 7
_FARTHEST = 1000  # slots; the network tells no horizons apart beyond
_LAGS = 1, 2, 4, 8, 16
_RANKS = {
    CONTEXT: np.array([0, 0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98, 1]),
    96: np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]),
    24: np.array([0, 0.2, 0.5, 0.8, 1]),
}


def _blocks(*edges: int) -> np.ndarray:
    """(slot, block): 1 where a slot's age lies between two edges."""
    age = np.arange(edges[-1])[::-1, None]
    return ((age >= edges[:-1]) & (age < edges[1:])).astype(np.float32)


_FADING = np.exp(-(np.arange(CONTEXT)[::-1, None] / np.array([2, 5, 12, 30, 100, 1000])).clip(max=30))
_WINDOWS = np.c_[_FADING, _blocks(0, 4, 8, 16, 28, 44, 64, 96, 160, 288, CONTEXT)].astype(np.float32)
_ONES = np.ones((CONTEXT, 1), np.float32)
_MEDIUM, _LONG = 3, 5  # columns of _WINDOWS
_BESIDE_BLOCKS = _blocks(0, 1, 2, 4, 8, 14, 26, _N_BESIDE)
_BEFORE = np.array([0, -3, -10, -30])  # slots at which the cycle is set against the levels


class Cues(NamedTuple):
    summary: np.ndarray  # (example, input)
    by_lead: np.ndarray  # (example, lead, input)
    centre_db: np.ndarray  # (example,): the network's levels are arcsinh((level - centre) / scale)
    scale_db: np.ndarray
    spread_db: np.ndarray  # over the whole context


def leads(horizon: int) -> np.ndarray:
    """The network always forecasts a dozen."""
    return estimates.leads(max(horizon, N_LEADS))


def of(past: Past, rhythms: Rhythms) -> Cues:
    pieces = (_of_piece(piece, rhythms) for piece in past.pieces())
    return Cues(*map(np.concatenate, zip(*pieces, strict=True)))


def _dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.vecdot(one, other)[:, None]


def _squash(values: np.ndarray) -> np.ndarray:
    """arcsinh, several times faster than NumPy's."""
    return np.copysign(np.log(np.abs(values) + np.sqrt(values * values + 1)), values)


def _ranks(level: np.ndarray, n_seen: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The observed levels nearest to these quantiles."""
    cell = (at * n_seen - 1e-3).astype(int) + level.shape[1] * np.arange(len(level))[:, None]
    return np.sort(level).take(cell)


def _odds(events: np.ndarray, trials: np.ndarray) -> np.ndarray:
    return np.log((events + 0.2) / ((trials - events).clip(0) + 0.2)) / 3


def _of_piece(past: Past, rhythms: Rhythms) -> Cues:
    missing = np.isnan(past.level_db)
    seen, busy = ~missing, past.level_db > past.threshold_db[:, None]
    last_db = np.nan_to_num(past.last_db)[:, None]
    recent_db = past.level_db[:, -_N_RECENT:].copy()
    if missing[:, -_N_RECENT:].any():  # for the network's eyes only, a gap holds the next level seen
        for slot in range(-1, -_N_RECENT - 1, -1):
            later_db = last_db[:, 0] if slot == -1 else recent_db[:, slot + 1]
            np.copyto(recent_db[:, slot], later_db, where=missing[:, slot])
    centre_db = np.sort(recent_db[:, -7:])[:, 3:4]
    level, recent = past.level_db - centre_db, recent_db - centre_db
    threshold = np.nan_to_num(past.threshold_db[:, None] - centre_db, posinf=1e3, neginf=-1e3)
    weight, on = seen.astype(np.float32), busy.astype(np.float32)
    ranks = np.hstack([_ranks(level[:, -n:], weight[:, -n:] @ _ONES[-n:], at) for n, at in _RANKS.items()])
    level[missing], ranks[np.isnan(ranks)] = 0, 0

    count, n_busy = weight @ _WINDOWS, on @ _WINDOWS
    mean = ratio(level @ _WINDOWS, count)
    spread = np.sqrt((ratio(np.square(level) @ _WINDOWS, count) - mean**2).clip(0))
    pairs, change = weight[:, 1:] * weight[:, :-1], np.abs(np.diff(level))
    change *= pairs
    jitter = ratio(change @ _WINDOWS[1:, :6], pairs @ _WINDOWS[1:, :6])
    scale = (0.5 * jitter[:, _MEDIUM] + 0.25 * spread[:, _MEDIUM] + 0.1 * spread[:, _LONG] + 0.02)[:, None]

    n_seen, n_on = count[:, 6:].sum(1, keepdims=True), n_busy[:, 6:].sum(1, keepdims=True)
    n_stays, n_pairs = _dot(on[:, 1:], on[:, :-1]), _dot(on[:, :-1], weight[:, 1:])
    n_starts = _dot(on[:, 1:], weight[:, :-1]) - n_stays
    runs = estimates.runs(busy, seen, _N_RUNS)
    now = np.where(last_db > past.threshold_db[:, None], np.float32(1), np.float32(-1))
    # A user who keeps time will end this run when it is as long as the last of its kind.
    due = _squash((runs[:, 2::2] - runs[:, :1]) / 3) * (runs[:, 2::2] > 0) / 2

    anomaly = (level - mean[:, _LONG, None]) * weight
    alike_db, alike_odds = _after_alike(level, weight, on, last_db - centre_db, scale)
    by_lead, in_rhythm = _by_lead(past, rhythms, (level, weight, on), centre_db, mean[:, :4], scale)
    marks = np.hstack([recent, mean, ranks, alike_db, threshold])
    margins = np.hstack([recent[:, -6:], mean[:, :6], ranks[:, [0, 2, 6, 10, 12, 14, 18, 19]]]) - threshold
    summary = [
        _squash(marks / scale),
        _squash(np.diff(recent[:, -5:]) / (0.3 * scale)) / 2,
        _squash(margins / (0.5 * scale)) / 3,
        np.log(np.hstack([spread, jitter]) / scale + 0.03),
        np.log(scale),
        _odds(n_busy, count),
        _odds(np.hstack([n_starts, n_stays]), np.hstack([n_seen - n_on, n_pairs])),
        alike_odds,
        now,
        np.log1p(runs) / 2 - 1,
        due,
        due * now,
        1 - weight[:, -6:],
        1 - count[:, [1, 3, 4, 5]] / _WINDOWS[:, [1, 3, 4, 5]].sum(0),
        np.log(n_seen + 1) - 6,
        np.log1p(past.age)[:, None],
        2 * (np.diff(recent) == 0).mean(1, keepdims=True),
        np.full_like(scale, np.log(leads(min(past.horizon, _FARTHEST))[-1] / N_LEADS)),
        *_memory(anomaly),
        *_beside(past, anomaly[:, -_N_BESIDE:], weight[:, -_N_BESIDE:], centre_db, scale),
        in_rhythm,
    ]
    inputs = np.concatenate(summary, 1, dtype=np.float32).clip(-8, 8)
    return Cues(inputs, by_lead, centre_db[:, 0], scale[:, 0], spread[:, _LONG])


def _memory(anomaly: np.ndarray) -> list[np.ndarray]:
    """Autocorrelations, of the whole context and of its end."""
    end = anomaly[:, -64:] - anomaly[:, -64:].mean(1, keepdims=True)
    return [
        2 * np.hstack([_dot(part[:, lag:], part[:, :-lag]) for lag in _LAGS]) / (_dot(part, part) + 1e-4)
        for part in (anomaly, end)
    ]


def _after_alike(
    level: np.ndarray, weight: np.ndarray, on: np.ndarray, last: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean level and the odds of busy, some slots after levels like the last one."""
    level, weight, on = level[:, -_N_ALIKE:], weight[:, -_N_ALIKE:], on[:, -_N_ALIKE:]
    likeness = weight / np.square(1 + np.square((level - last) / (scale + 0.25 * np.abs(last))))
    total, n_busy, count = (
        np.hstack([_dot(likeness[:, :-lag], values[:, lag:]) for lag in (1, 2, 5, 11)])
        for values in (level, on, weight)
    )
    return (total + 0.1 * last) / (count + 0.1), np.c_[_odds(n_busy, count), np.log1p(count[:, 0]) / 2 - 1]


def _beside(
    past: Past, own: np.ndarray, own_weight: np.ndarray, centre_db: np.ndarray, scale: np.ndarray
) -> list[np.ndarray]:
    """How the nearest bins, farther ones and the band have moved, and how far this bin moves with them."""
    left, right, *farther = (past.neighbour_db(k, _N_BESIDE) for k in (-1, 1, -2, 2, -4, 4))
    own = (own - ratio(own.sum(1), own_weight.sum(1))[:, None]) * own_weight
    own_change = np.diff(own)
    found = []
    for other_db in ((left + right) / 2, sum(farther[1:], farther[0]) / 4, past.band_db(_N_BESIDE)):
        other = other_db - centre_db
        missing = np.isnan(other)
        other[missing], weight = 0, (~missing).astype(np.float32)
        count = weight @ _BESIDE_BLOCKS
        offset = ratio(other @ _BESIDE_BLOCKS.sum(1), count.sum(1))[:, None]
        other = (other - offset) * weight
        change = np.diff(other)
        found.append(_squash(2 * np.c_[ratio(other @ _BESIDE_BLOCKS, count), offset / 4] / scale))
        for mine, theirs in [(own, other), (own_change, change)]:
            power, own_power = _dot(theirs, theirs) + 1e-3, _dot(mine, mine) + 1e-3
            found += [2 * _dot(mine, theirs) / np.sqrt(power * own_power), np.log(power / own_power) / 3]
    edge = np.c_[left[:, -1] - right[:, -1], np.fmax(left[:, -1], right[:, -1]) - centre_db[:, 0]]
    return [*found, _squash(np.nan_to_num(np.c_[np.abs(edge[:, 0]), edge[:, 1]]) / scale)]


def _by_lead(
    past: Past,
    rhythms: Rhythms,
    history: tuple[np.ndarray, np.ndarray, np.ndarray],
    centre_db: np.ndarray,
    means: np.ndarray,
    scale: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """What the echoes and the cycle expect at each lead, and how well they told the latest levels."""
    ahead = leads(past.horizon)
    by_lead, summary = np.zeros((len(past), N_LEADS, 8), np.float32), np.zeros((len(past), 12), np.float32)
    if (rows := np.flatnonzero(rhythms.echo_weight[past.channel].any(1))).size:
        lag, trust = (part[past.channel[rows], None] for part in (rhythms.echo_lag, rhythms.echo_weight))
        steps = np.r_[ahead, 0, -1][:, None].astype(np.int32)
        turns = (-(-steps // lag)).clip(1)  # an echo that lies ahead is read from its own echo
        slot = CONTEXT - 1 + steps - turns * lag
        cells = rows[:, None, None] * CONTEXT + slot.clip(0)
        level, weight, on = (values.take(cells) for values in history)
        weight *= (slot >= 0) * trust / turns.astype(np.float32)
        total = np.einsum("elk->el", weight)
        mean, square, duty = (
            ratio(np.einsum("elk,elk->el", weight, x), total) for x in (level, level**2, on)
        )
        spread = np.sqrt((square - mean**2).clip(0))
        parts = _squash(mean / scale[rows]), _squash(spread / scale[rows]), 2 * duty, np.sqrt(total)
        echo = np.stack(parts, -1)
        by_lead[rows, :, :4] = echo[:, :N_LEADS]
        summary[rows, :5] = np.c_[
            echo[:, N_LEADS:, 0], echo[:, :, 0].mean(1), np.sqrt(trust.max(2)) * 2, parts[3][:, 0]
        ]
    if rhythms.cycle.shape[1] > 1:
        level, duty = rhythms.cycle_at(past.channel, past.time_s(np.r_[ahead, _BEFORE]))
        usual, share = rhythms.cycle_mean[past.channel], rhythms.cycle_share[past.channel]
        level += usual[:, :1] - centre_db
        by_lead[..., 4] = _squash(level[:, :N_LEADS] / scale)
        by_lead[..., 5] = _squash(2 * (level[:, :N_LEADS] - level[:, N_LEADS + 1, None]) / scale)
        by_lead[..., 6] = 2 * (duty[:, :N_LEADS] + usual[:, 1:])
        by_lead[..., 7] = 4 * (duty[:, :N_LEADS] - duty[:, N_LEADS + 1, None])
        summary[:, 5:9] = _squash((level[:, N_LEADS:] - means) / scale)
        summary[:, 9:] = np.c_[3 * np.sqrt(share), by_lead[:, :, 5].mean(1), np.ones(len(past))]
    return by_lead.clip(-8, 8), summary

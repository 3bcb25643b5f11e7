"""What the pretrained network sees of a channel's past, relative to the recent level and spread.

The shipped weights and saved models depend on these definitions: a change needs a new family.
"""

from typing import NamedTuple

import numpy as np

from bandcast.forecast import estimates
from bandcast.forecast.estimates import N_LEADS, ratio
from bandcast.forecast.interface import Past
from bandcast.forecast.pretrained.context import LONG, N_FADING, WINDOWS, Context, blocks, squash
from bandcast.forecast.pretrained.rhythms import Rhythms
from bandcast.forecast.slots import CONTEXT
from bandcast.parallel import side_by_side

_N_BESIDE, _N_ALIKE, _N_RUNS = 48, 160, 7
_STEPS_AT_ONCE = 128
_FARTHEST = 1000  # slots; the network tells no horizons apart beyond
_BESIDE_BLOCKS = blocks(0, 1, 2, 4, 8, 14, 26, _N_BESIDE)
_BEFORE = np.array([0, -3, -10, -30])  # slots at which the cycle is set against the levels
Rows = list[np.ndarray]  # each is (example,) or (input, example)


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
    pieces = list(side_by_side(lambda piece: of_piece(piece, Context(piece), rhythms), past.pieces()))
    return pieces[0] if len(pieces) == 1 else Cues(*map(np.concatenate, zip(*pieces, strict=True)))


def _odds(events: np.ndarray, trials: np.ndarray) -> np.ndarray:
    return np.log((events + 0.2) / (np.maximum(trials - events, 0) + 0.2)) / 3


def of_piece(past: Past, own: Context, rhythms: Rhythms) -> Cues:
    on, weight, recent, scale = own.on, own.weight, own.recent, own.scale
    n_busy = WINDOWS @ on.T
    n_seen, n_on = own.count[N_FADING:].sum(0), n_busy[N_FADING:].sum(0)
    n_stays = np.vecdot(on[:, 1:], on[:, :-1])
    runs = estimates.runs(own.busy, own.seen, _N_RUNS).T.copy()
    now = np.where(recent[-1] > own.threshold, np.float32(1), np.float32(-1))
    # A user who keeps time will end this run when it is as long as the last of its kind.
    due = squash((runs[2::2] - runs[0]) / 3) * (runs[2::2] > 0) / 2

    alike, alike_odds = _after_alike(own)
    by_lead, in_rhythm = _rhythm(past, own, rhythms, leads(past.horizon))
    margins = np.vstack([recent[-6:], own.mean[:N_FADING], own.ranks[[0, 2, 6, 10, 12, 14, 18, 19]]])
    summary = [
        squash(np.vstack([recent, own.mean, own.ranks, alike, own.threshold]) / scale),
        squash(np.diff(recent[-5:], axis=0) / (0.3 * scale)) / 2,
        squash((margins - own.threshold) / (0.5 * scale)) / 3,
        np.log(np.vstack([own.spread, own.jitter]) / scale + 0.03),
        np.log(scale),
        _odds(n_busy, own.count),
        _odds(np.vecdot(on[:, 1:], weight[:, :-1]) - n_stays, n_seen - n_on),
        _odds(n_stays, np.vecdot(on[:, :-1], weight[:, 1:])),
        *alike_odds,
        now,
        np.log(runs + 1) / 2 - 1,
        due,
        due * now,
        1 - weight[:, -6:].T,
        1 - (own.count / WINDOWS.sum(1)[:, None])[[1, 3, 4, 5]],
        np.log(n_seen + 1) - 6,
        np.log1p(past.age),
        2 * (recent[1:] == recent[:-1]).mean(0),
        np.full_like(scale, np.log(min(max(past.horizon, N_LEADS), _FARTHEST) / N_LEADS)),
        *_memory(own.anomaly),
        *_beside(past, own),
        in_rhythm,
    ]
    inputs = np.vstack(summary, dtype=np.float32).clip(-8, 8).T
    return Cues(inputs, by_lead, own.centre_db, scale, own.spread[LONG])


def by_step(past: Past, own: Context, rhythms: Rhythms) -> np.ndarray:
    """`by_lead` at every step of the horizon."""
    steps = np.arange(1, past.horizon + 1)
    stretches = np.array_split(steps, -(-len(steps) // _STEPS_AT_ONCE))
    return np.concatenate([_rhythm(past, own, rhythms, ahead)[0] for ahead in stretches], axis=1)


def _rhythm(past: Past, own: Context, rhythms: Rhythms, ahead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the rhythms expect at the steps `ahead`, over (example, step, input), and a summary of them."""
    expected, summary = (
        np.zeros((8, len(ahead), len(past)), np.float32),
        np.zeros((12, len(past)), np.float32),
    )
    if (rows := np.flatnonzero(rhythms.echo_weight[past.channel, 0])).size:
        expected[:4, :, rows], summary[:5, rows] = _echoes(past, own, rhythms, rows, ahead)
    if rhythms.cycle.shape[1] > 1:
        expected[4:], summary[5:] = _cycle(past, own, rhythms, ahead)
    return expected.clip(-8, 8).T.copy(), summary


def _memory(anomaly: np.ndarray) -> Rows:
    """Autocorrelations, of the whole context and of its end."""
    end = anomaly[:, -64:] - anomaly[:, -64:].mean(1, keepdims=True)
    return [
        np.stack([np.vecdot(part[:, lag:], part[:, :-lag]) for lag in (1, 2, 4, 8, 16)])
        * (2 / (np.vecdot(part, part) + 1e-4))
        for part in (anomaly, end)
    ]


def _after_alike(own: Context) -> tuple[np.ndarray, Rows]:
    """The mean level and the odds of busy, some slots after levels like the last one."""
    level, weight, on = (values[:, -_N_ALIKE:] for values in (own.level, own.weight, own.on))
    last = own.recent[-1]
    unlike = level - last[:, None]
    unlike *= (1 / (own.scale + 0.25 * np.abs(last)))[:, None]
    unlike *= unlike
    unlike += 1
    likeness = weight / np.square(unlike, out=unlike)
    total, n_busy, count = (
        np.stack([np.vecdot(likeness[:, :-lag], values[:, lag:]) for lag in (1, 2, 5, 11)])
        for values in (level, on, weight)
    )
    return (total + 0.1 * last) / (count + 0.1), [_odds(n_busy, count), np.log1p(count[0]) / 2 - 1]


def _beside(past: Past, own: Context) -> Rows:
    """How the nearest bins, farther ones and the band have moved, and how far this bin moves with them."""
    left, right, *farther = (past.neighbour_db(k, _N_BESIDE).T for k in (-1, 1, -3, 3))
    groups = past.level_db[:, -_N_BESIDE:].T, (left + right) / 2, np.add(*farther) / 2
    level = np.empty((4, *left.shape), np.float32)  # (group, slot, example), this bin first
    for group, group_db in enumerate([*groups, past.band_db(_N_BESIDE).T]):
        np.subtract(group_db, own.centre_db, out=level[group])
    missing = np.isnan(level)
    level[missing] = 0
    total, count = _BESIDE_BLOCKS @ level, _BESIDE_BLOCKS @ (~missing).astype(np.float32)
    offset = ratio(total.sum(1), count.sum(1))[:, None]
    level -= offset
    level[missing] = 0
    moves = np.concatenate([(ratio(total, count) - offset) * (count > 0), offset / 4], 1)
    found = [squash(moves[1:] * (2 / own.scale))]
    for values in (level, np.diff(level, axis=1)):
        power = np.einsum("gte,gte->ge", values, values)[:, None] + 1e-3
        shared = np.einsum("gte,te->ge", values[1:], values[0])[:, None]
        found += [2 * shared / np.sqrt(power[1:] * power[0]), np.log(power[1:] / power[0]) / 3]
    edge = np.stack([np.abs(left[-1] - right[-1]), np.fmax(left[-1], right[-1]) - own.centre_db])
    return [*np.concatenate(found, 1), squash(np.nan_to_num(edge) / own.scale)]


def _echoes(
    past: Past, own: Context, rhythms: Rhythms, rows: np.ndarray, ahead: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What the echoes of some examples expect at each lead, and what they expected of the last two slots."""
    lag, trust = (part[past.channel[rows]].T.copy() for part in (rhythms.echo_lag, rhythms.echo_weight))
    steps = np.r_[ahead, 0, -1].astype(np.float32)[:, None, None]
    turns = np.maximum(np.ceil(steps / lag), 1)  # an echo that lies ahead is read from its own echo
    slot = CONTEXT - 1 + steps - turns * lag
    cells = rows * CONTEXT + np.maximum(slot, 0).astype(int)  # (lead, echo, example)
    level, weight, on = (values.take(cells) for values in (own.level, own.weight, own.on))
    weight *= (slot >= 0) * trust / turns
    total, scale = weight.sum(1), own.scale[rows]
    mean, square, duty = (ratio((weight * values).sum(1), total) for values in (level, level**2, on))
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    echo = np.stack([squash(mean / scale), squash(spread / scale), 2 * duty, np.sqrt(total)])
    return echo[:, :-2], np.vstack([echo[0, -2:], echo[0].mean(0), 2 * np.sqrt(trust[0]), echo[3, 0]])


def _cycle(past: Past, own: Context, rhythms: Rhythms, ahead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the cycle expects at each lead, and how well it told the latest levels."""
    n = len(ahead)
    level, duty = rhythms.cycle_at(past.channel, past.time_s(np.r_[ahead, _BEFORE]).T.copy())
    usual_db, usual_duty = rhythms.cycle_mean[past.channel].T
    level += usual_db - own.centre_db
    rise = squash(2 * (level[:n] - level[n + 1]) / own.scale)
    by_lead = [
        squash(level[:n] / own.scale),
        rise,
        2 * (duty[:n] + usual_duty),
        4 * (duty[:n] - duty[n + 1]),
    ]
    miss = squash((level[n:] - own.mean[: len(_BEFORE)]) / own.scale)
    share = rhythms.cycle_share[past.channel]
    return np.stack(by_lead), np.vstack([miss, 3 * np.sqrt(share), rise.mean(0), np.ones_like(share)])

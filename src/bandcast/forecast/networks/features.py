"""What a network sees of a channel's past. All of it is relative to the recent level and spread.

Saved networks depend on these definitions: a change needs a new family or format version.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from bandcast.forecast import estimates
from bandcast.forecast.estimates import ratio
from bandcast.forecast.interface import Past
from bandcast.forecast.slots import CONTEXT
from bandcast.learn.scores import DECILES

_AGE = np.arange(CONTEXT)[::-1, None]
_MEMORIES = np.array([2, 4, 10, 30, 100, 1000])  # slots
_FADING = np.exp(-(_AGE / _MEMORIES).clip(max=40)).astype(np.float32)
_BLOCK_EDGES = np.array([32, 16, 8, 5, 3, 2, 1, 0])  # ages: the LSTM's steps shorten towards the present
_BLOCKS = ((_BLOCK_EDGES[:-1] > _AGE) & (_BLOCK_EDGES[1:] <= _AGE)).astype(np.float32)[-_BLOCK_EDGES[0] :]
_N_RECENT, _N_SHORT, _N_MEDIUM, _N_RUNS = len(_BLOCKS), 16, 80, 5


class Features(NamedTuple):
    sequence: np.ndarray  # (example, step, input), for the LSTM
    summary: np.ndarray  # (example, input)
    anchor_deciles: np.ndarray  # (example, anchor, 9): simple forecasts, which the network mixes and corrects
    anchor_mean: np.ndarray  # (example, anchor)
    state_mean: np.ndarray  # (example, state): free, busy
    state_spread: np.ndarray  # (example, state)
    odds: np.ndarray  # (example, 2): log odds of busy, and of turning busy when free
    centre_db: np.ndarray  # (example,): levels above are (level - centre) / scale
    scale_db: np.ndarray


def _block_means(level_db: np.ndarray) -> np.ndarray:
    """Each block's mean, less the mean of all."""
    seen = ~np.isnan(level_db)
    level_db, weight = np.where(seen, level_db, 0), seen.astype(np.float32)
    centre_db = ratio(level_db.sum(1), weight.sum(1))[:, None]
    return ratio((level_db - centre_db) * weight @ _BLOCKS, weight @ _BLOCKS)


def of(past: Past) -> Features:
    return Features(*map(np.concatenate, zip(*map(_of_piece, past.pieces()), strict=True)))


def _of_piece(past: Past) -> Features:
    last_db = np.nan_to_num(past.last_db)
    level = past.level_db - last_db[:, None]
    threshold = np.nan_to_num(past.threshold_db - last_db)[:, None]
    seen, busy = ~np.isnan(level), past.level_db > past.threshold_db[:, None]
    deciles = np.stack([estimates.quantiles(level[:, -n:]) for n in (CONTEXT, _N_MEDIUM, _N_SHORT)], 1)
    deciles = np.nan_to_num(deciles)
    level[~seen] = 0

    weight, on = seen.astype(np.float32), busy.astype(np.float32)
    count, n_busy, total = weight @ _FADING, on @ _FADING, level @ _FADING
    means, duty = ratio(total, count), ratio(n_busy, count)
    square = level * level
    total_square = square @ _FADING
    spread = np.sqrt((ratio(total_square, count) - means**2).clip(0))
    pairs = weight[:, 1:] * weight[:, :-1]
    jitter = ratio(np.abs(np.diff(level)) * pairs @ _FADING[1:], pairs @ _FADING[1:])
    scale = (0.4 * spread[:, -1] + 0.4 * spread[:, 3] + 0.2 * jitter[:, 3] + 0.01)[:, None]
    fine = 0.1 * scale + jitter[:, 4:5]

    # Each state's level and spread; a state that was not seen sits at the threshold.
    on_sums = np.stack([n_busy[:, -2], level * on @ _FADING[:, -2], square * on @ _FADING[:, -2]])
    off_sums = np.stack([count[:, -2], total[:, -2], total_square[:, -2]]) - on_sums
    n, first, second = np.stack([off_sums, on_sums], -1)
    state_mean = np.where(n > 1e-3, ratio(first, n), threshold)
    state_spread = np.where(n > 1e-3, np.sqrt((ratio(second, n) - state_mean**2).clip(0)), 0)

    n_seen, n_on = weight.sum(1), on.sum(1)
    n_starts = (busy[:, 1:] & ~busy[:, :-1] & seen[:, :-1]).sum(1, dtype=np.float32)
    odds = np.log(
        np.stack([(n_on + 0.3) / (n_seen - n_on + 0.3), (n_starts + 0.3) / (n_seen - n_on + 0.3)], 1)
    )
    runs, now = (
        estimates.runs(busy, seen, _N_RUNS),
        np.where(past.last_db > past.threshold_db, 1, -1)[:, None],
    )
    # A user who keeps time will end this run when it is as long as the last of its kind.
    due = np.arcsinh((runs[:, 2::2] - runs[:, :1]) / 3) * (runs[:, 2::2] > 0) / 2

    centre = means[:, 1:2]
    recent = slice(-_N_RECENT, None)
    n_block = weight[:, recent] @ _BLOCKS
    blocks = ratio(level[:, recent] @ _BLOCKS, n_block)
    beside = [_block_means(past.neighbour_db(k, _N_RECENT)) for k in (-1, 1, -3, 3)]
    sequence = (
        np.stack(
            [
                np.arcsinh((blocks - centre) / fine),
                np.arcsinh((blocks - threshold) / scale) / 2,
                ratio(on[:, recent] @ _BLOCKS, n_block),
                n_block / _BLOCKS.sum(0),
                *(np.arcsinh(other / scale) for other in (*beside[:2], (beside[2] + beside[3]) / 2)),
                np.arcsinh(_block_means(past.band_db(_N_RECENT)) / scale),
            ],
            -1,
        )
        * (n_block > 0)[..., None]
    )

    marks = np.concatenate([means, deciles[..., ::4].reshape(len(past), -1)], 1)
    summary = [
        np.arcsinh((marks - centre) / scale),
        np.arcsinh((level[:, -_N_SHORT:] - centre) / scale) * weight[:, -_N_SHORT:] * 0.5,
        np.arcsinh((np.c_[means[:, ::2], deciles[:, 1, ::4], 0 * centre] - threshold) / fine) / 2,
        np.log(np.c_[spread[:, 1:], jitter[:, 1::2]] / scale + 0.05),
        np.log(scale) / 2,
        special.logit(duty.clip(0.003, 0.997)) / 4,
        odds / 4,
        now,
        np.log1p(runs) / 2 - 1,
        due,
        due * now,
        np.log1p(past.age)[:, None],
        sequence[:, -1, 4:],
    ]
    points = np.c_[0 * centre, means[:, [0, 2]]]
    anchor_deciles = np.concatenate([deciles, points[..., None].repeat(len(DECILES), -1)], 1)
    parts = (
        sequence,
        np.concatenate(summary, 1).clip(-6, 6),
        (anchor_deciles - centre[..., None]) / scale[..., None],
        (np.c_[means[:, [5, 4, 3]], points] - centre) / scale,
        ((state_mean - centre) / scale).clip(-30, 30),
        state_spread / scale,
        odds,
        last_db + centre[:, 0],
        scale[:, 0],
    )
    return Features(*(part.astype(np.float32) for part in parts))

"""What `mlp` and `lstm-2d` share: a window of raw slots as input, a forecast as output, and the loss.

Levels are relative to the window's mean and spread. Saved networks depend on these definitions.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from bandcast.errors import BandcastError
from bandcast.forecast import estimates
from bandcast.forecast.classical.climatology import Climatology
from bandcast.forecast.estimates import N_LEADS
from bandcast.forecast.interface import Forecast, Past, Training, is_busy
from bandcast.learn.cells import Array, softplus
from bandcast.learn.scores import DECILES

N_SLOTS = 32
N_OUTPUTS = 7 * N_LEADS
_DECILES = DECILES.astype(np.float32)[:, None]
_SHAPES = (special.ndtri(_DECILES) ** np.arange(3)[:, None, None]).astype(np.float32)
# Each output is a running sum over the leads, so that they learn together.
_RUNNING = np.float32(
    0.3 * np.triu(np.ones((N_LEADS, N_LEADS))) / np.sqrt(np.arange(1, N_LEADS + 1))[:, None]
)


class Window(NamedTuple):
    """After any leading axes."""

    slots: np.ndarray  # (slot, input): the level, the state, and whether it was observed
    side: np.ndarray  # (input,): how the window stands to the channel's usual levels and threshold
    usual: np.ndarray  # (10,): the channel's mean and deciles
    recent: np.ndarray  # (10,): the window's
    last: np.ndarray
    odds: np.ndarray  # of busy
    centre_db: np.ndarray
    scale_db: np.ndarray


class Targets(NamedTuple):
    level: np.ndarray  # (lead,), after any leading axes
    busy: np.ndarray
    seen: np.ndarray
    stake: np.ndarray  # (1,): how much the levels count


@dataclass(frozen=True)
class WindowNetwork:
    weights: np.ndarray
    width: int
    usual_db: np.ndarray  # (channel, 10): the mean and the deciles
    duty: np.ndarray
    threshold_db: np.ndarray

    def window(self, level_db: np.ndarray, channel: np.ndarray | slice) -> Window:
        """From levels over (..., channel, slot)."""
        usual_db, threshold_db = self.usual_db[channel], self.threshold_db[channel, None]
        seen = ~np.isnan(level_db + threshold_db)
        offset_db = np.where(seen, level_db - usual_db[:, :1], 0)
        count = seen.sum(-1, keepdims=True, dtype=np.float32).clip(1)
        mean_db = offset_db.sum(-1, keepdims=True) / count
        offset_db = (offset_db - mean_db) * seen
        spread_db = np.sqrt((offset_db**2).sum(-1, keepdims=True) / count)
        scale_db = 0.6 * spread_db + 0.16 * (usual_db[:, -1:] - usual_db[:, 1:2]) + 0.1 * abs(mean_db) + 0.01
        centre_db, level = usual_db[:, :1] + mean_db, offset_db / scale_db
        state = (2 * (level_db > threshold_db).astype(np.float32) - 1) * seen
        last = np.take_along_axis(level, N_SLOTS - 1 - seen[..., ::-1].argmax(-1, keepdims=True), -1)
        usual = (usual_db - centre_db) / scale_db
        recent = np.concatenate([0 * last, estimates.quantiles(np.where(seen, level, np.nan))], -1)
        duty = (self.duty[channel, None] + (state > 0).sum(-1, keepdims=True) / count) / 2
        odds = special.logit(duty.clip(1e-6, 1 - 1e-6))
        marks = np.concatenate([usual[..., [0, 1, 5, 9]], (threshold_db - centre_db) / scale_db, last], -1)
        side = np.concatenate([np.arcsinh(marks), spread_db / scale_db, np.log(scale_db) / 2, odds / 4], -1)
        slots = np.stack([np.nan_to_num(level), state, seen], -1)
        parts = side, usual, recent, last, odds, centre_db, scale_db
        return Window(slots, *(np.nan_to_num(part, nan=0).astype(np.float32) for part in parts))

    def targets(self, given: Window, future_db: np.ndarray, channel: np.ndarray | slice) -> Targets:
        """From levels over (..., channel, lead)."""
        busy = is_busy(future_db, self.threshold_db[channel, None])
        seen = ~np.isnan(busy) & (given.scale_db > 0)
        level = ((future_db - given.centre_db) / given.scale_db.clip(0.01)).clip(-100, 100)
        padding = [(0, 0)] * (seen.ndim - 1) + [(0, N_LEADS - seen.shape[-1])]
        level, busy, seen = (
            np.pad(np.where(seen, part, 0), padding).astype(np.float32) for part in (level, busy, seen)
        )
        # Errors are scored in dB, so a lively channel counts for more.
        return Targets(level, busy, seen, np.sqrt(given.scale_db / given.scale_db.mean().clip(0.01)))


def usual(training: Training) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last three fields of a `WindowNetwork`."""
    fitted = training.once(Climatology.fit)
    return np.c_[fitted.mean_db, fitted.deciles_db], fitted.duty, training.threshold_db


def _read(out: Array, given: Window) -> tuple[Array, Array, Array]:
    """The mean, the deciles (9, lead) and the odds of busy. Zeros mix the usual and recent levels."""
    xp = out.__array_namespace__()
    out = (out.reshape(-1, N_LEADS) @ _RUNNING).reshape(*out.shape[:-1], -1, N_LEADS)
    to_usual, of_last, mean, odds, *shape = (part[..., 0, :] for part in xp.split(out, 7, -2))
    mixed = (
        given.recent[..., None]
        + (given.usual - given.recent)[..., None] * (0.3 + to_usual)[..., None, :]
        + (of_last * given.last)[..., None, :]
    )
    change = sum(size[..., None, :] * curve for size, curve in zip(shape, _SHAPES, strict=True))
    return mixed[..., 0, :] + mean, mixed[..., 1:, :] + change, given.odds + 4 * odds


def losses(out: Array, given: Window, truth: Targets) -> tuple[Array, Array]:
    """The loss of each lead, and its weight."""
    xp, (mean, deciles, odds) = out.__array_namespace__(), _read(out, given)
    miss = truth.level[..., None, :] - deciles
    crps = 2 * xp.mean(miss * (_DECILES - (miss < 0)), -2)
    square = 10 * (xp.sqrt(1 + (truth.level - mean) ** 2 / 32) - 1)  # but an outlier cannot swamp a batch
    return truth.stake * (crps + square) + softplus(odds) - truth.busy * odds, truth.seen


def forecast(out: np.ndarray, given: Window, past: Past) -> Forecast:
    """From outputs over (example, output)."""
    n_leads = len(estimates.leads(past.horizon))
    mean, deciles, odds = (part[..., :n_leads] for part in _read(out, given))
    centre_db = np.where(np.isnan(past.last_db)[:, None], np.nan, given.centre_db)
    deciles_db = centre_db[..., None] + given.scale_db[..., None] * deciles.swapaxes(1, 2)
    parts = centre_db + given.scale_db * mean, deciles_db, special.expit(odds)
    return Forecast(*(estimates.at_every_step(part, past.horizon) for part in parts))


def require(seen: np.ndarray) -> None:
    if not seen.any():
        raise BandcastError("Too few slots were observed both before and after the others to train on.")

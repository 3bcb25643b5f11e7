"""What is known of a cell from the channels measured beside it, in the same sweep."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from bandcast.forecast.slots import evenly
from bandcast.forecast.unmeasured.kriging import krige
from bandcast.learn import scores

N_SIDE = 4  # measured channels used on each side
_REACH = 24  # bins: of the correlations that are kept, and of the wide average
_MOST_CELLS = 8_000_000


class Beside(NamedTuple):
    """Over cells. Swings are departures from each channel's usual level, in units of `unit_db`."""

    inputs: np.ndarray  # (cell, input), for a network
    swings: np.ndarray  # (cell, source): the nearest measured channels, then two wide averages
    linear: np.ndarray  # (cell, source): the weights of linear interpolation
    busy: np.ndarray  # the state, interpolated linearly
    unit_db: np.ndarray  # the usual spread thereabouts; 0 if the sweep has no other measured channel
    nearness: np.ndarray  # one over the distance in bins to the nearest measured channel

    @property
    def between(self) -> np.ndarray:
        """The swing by linear interpolation."""
        return (self.linear * self.swings).sum(-1)


@dataclass(frozen=True)
class Profile:
    """The band as it usually is."""

    position: np.ndarray  # (channel,): frequency, in bins
    usual_db: np.ndarray  # kriged for a channel that was never measured
    doubt_db: np.ndarray  # the standard error of that
    spread_db: np.ndarray
    margin_db: np.ndarray  # the swing above which a channel is busy
    duty: np.ndarray
    familiar: np.ndarray  # whether the channel was measured often enough to know its spread and correlations
    correlation: np.ndarray  # (channel, offset from -_REACH to _REACH)

    @classmethod
    def of(cls, level_db: np.ndarray, freq_hz: np.ndarray, threshold_db: np.ndarray) -> Self:
        position = (freq_hz - freq_hz[0]) / np.median(np.diff(freq_hz))
        level_db = _comparable(level_db)
        seen, mean_db = ~np.isnan(level_db), np.nan_to_num(scores.mean(level_db, axis=0))
        swing_db, count = level_db - mean_db.astype(np.float32), seen.sum(0)
        familiar = (count > 0) & (count >= min(16, count.max() / 2))
        own_db = scores.rms(swing_db[:, familiar], axis=0)
        spread_db = np.interp(position, position[familiar], own_db + 0.2 * own_db.mean() + 0.01).astype("f")
        prior_db, variance = krige(position, mean_db, familiar)
        noise = spread_db**2 / count.clip(1)
        trust = np.where(count > 0, variance / (variance + noise), 0)
        usual_db = (prior_db + trust * (mean_db - prior_db)).astype(np.float32)

        correlation = np.zeros((len(freq_hz), 2 * _REACH + 1), np.float32)
        some = evenly(len(swing_db), 2048)
        swing, weight = np.nan_to_num(swing_db[some]) / spread_db, seen[some].astype(np.float32)
        for offset in range(1, min(_REACH, len(freq_hz) - 1) + 1):
            total, n = (np.einsum("tc,tc->c", x[:, :-offset], x[:, offset:]) for x in (swing, weight))
            correlation[:-offset, _REACH + offset] = correlation[offset:, _REACH - offset] = total / (n + 4)
        doubt_db = np.sqrt(variance * (1 - trust))
        duty = (((level_db > threshold_db).sum(0) + 0.5) / (count + 1)).astype("f")
        margin_db = np.nan_to_num(threshold_db - usual_db)
        return cls(position, usual_db, doubt_db, spread_db, margin_db, duty, familiar, correlation)

    def beside(
        self, swing_db: np.ndarray, sweep: np.ndarray, channel: np.ndarray, familiar: np.ndarray
    ) -> Beside:
        """For some cells of `swing_db` (sweep, channel). A cell never sees itself, and sees its own
        channel's habits only where `familiar`.
        """
        n_channels, seen = swing_db.shape[1], ~np.isnan(swing_db)
        measured, cell = np.flatnonzero(seen), sweep * n_channels + channel
        n_through = np.cumsum(seen)[cell, None]
        steps = np.arange(N_SIDE)
        rank = np.c_[n_through - seen.ravel()[cell, None] - 1 - steps, n_through + steps]
        source = np.r_[measured, -1][rank.clip(-1, len(measured))]
        other = source - (cell - channel)[:, None]
        exists = (source >= 0) & (other >= 0) & (other < n_channels)
        other = np.where(exists, other, channel[:, None])
        distance = np.abs(self.position[other] - self.position[channel, None])
        nearness = (exists / distance.clip(0.5)).astype("f")
        swing_db = np.nan_to_num(swing_db)
        source_db = swing_db.ravel()[source] * exists

        pair = np.s_[:, ::N_SIDE]
        linear = nearness[pair] / nearness[pair].sum(1, keepdims=True).clip(1e-20)
        spread_db, usual_db = self.spread_db[other], self.usual_db[other]
        unit_db = (linear * spread_db[pair]).sum(1, keepdims=True)
        unit = unit_db.clip(0.01)
        between_db = (linear * usual_db[pair]).sum(1, keepdims=True)
        # Beyond the nearest two, a lively channel counts only as much as one of the local spread would.
        wide = (
            _mean_around(swing_db / self.spread_db, seen, sweep, channel, n) for n in (_REACH, n_channels)
        )
        swings = np.c_[source_db / np.maximum(spread_db, unit), *wide]
        swings[:, [0, N_SIDE]] = source_db[pair] / unit
        weights = np.zeros_like(swings)
        weights[:, [0, N_SIDE]] = linear
        offset = other - channel[:, None]
        busy = exists & (source_db > self.margin_db[other])
        busy_between = (linear * busy[pair]).sum(1)
        habits = np.c_[
            special.logit(self.duty[channel]) / 3,
            np.sqrt(nearness),
            np.log(spread_db / unit) * exists,
            np.arcsinh((usual_db - between_db) / unit) * exists / 2,
            np.ones(len(cell), np.float32),
            np.log(self.spread_db[channel, None] / unit),
            np.arcsinh((self.usual_db[channel, None] - between_db) / unit),
            self.correlation[channel[:, None], offset * (np.abs(offset) <= _REACH) + _REACH],
        ]
        inputs = np.c_[
            np.arcsinh(np.c_[swings, (weights * swings).sum(1)]),
            np.sqrt(nearness[pair]),
            2 * busy_between - 1,
            busy.mean(1, dtype=np.float32),
            habits * familiar[:, None],  # else a network would learn the few channels by heart
        ]
        return Beside(inputs.clip(-5, 5), swings, weights, busy_between, unit_db[:, 0], nearness.max(1))


def _comparable(level_db: np.ndarray) -> np.ndarray:
    """The levels to take habits from: those of the fullest sweeps, for each channel that they hold.

    Otherwise a signal that came after a channel was dropped would count as a habit of its neighbours alone.
    """
    seen = ~np.isnan(level_db)
    n_measured = seen.sum(1)
    fullest = n_measured >= np.quantile(n_measured[n_measured > 0], 0.75)
    seen &= fullest[:, None] | (seen[fullest].mean(0) < 0.5)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(seen.any(1)))[: _MOST_CELLS // seen.shape[1]]
    rows = np.union1d(rows, seen.argmax(0))  # no channel is lost to the sample
    return np.where(seen[rows], level_db[rows], np.float32(np.nan))


def _mean_around(
    swing_db: np.ndarray, seen: np.ndarray, sweep: np.ndarray, channel: np.ndarray, reach: int
) -> np.ndarray:
    """Over the other measured channels within `reach` bins."""
    low, high = (channel - reach).clip(0), (channel + reach + 1).clip(max=seen.shape[1])
    running = (np.pad(part.cumsum(1, dtype=np.float32), [(0, 0), (1, 0)]) for part in (swing_db, seen))
    total, count = (
        sums[sweep, high] - sums[sweep, low] - part[sweep, channel]
        for sums, part in zip(running, (swing_db, seen), strict=True)
    )
    return total / count.clip(1)

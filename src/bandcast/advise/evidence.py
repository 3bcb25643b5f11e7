"""What a log says about each candidate channel, before any forecast."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import ndimage

from bandcast import spectrum
from bandcast.advise.mics.intermod import nearest_hz
from bandcast.channels import Channels, runs
from bandcast.detect.activity.busy import Detector
from bandcast.detect.activity.fixed_threshold import fixed_db
from bandcast.detect.noise.floor import NoiseFloor, per_bin_db
from bandcast.errors import BandcastError
from bandcast.forecast.slots import stretches
from bandcast.parallel import side_by_side

_STRONG_DB = 10.0
_LOG_PER_DB = np.float32(np.log(10) / 10)  # `exp` is several times as fast as a power of ten
_RIPPLE_DB = 0.5  # differences in the floor below this mean nothing
_LEAST_HEARD = 0.25  # of the sweeps in which the best-heard bin was observed
_ENOUGH_SWEEPS = 300
UNHEARD = "No channel of that width was observed often enough to be recommended."


@dataclass(frozen=True)
class Evidence:
    """The candidates that were heard enough, with a row of `table` and a column of `excess_db` for each."""

    channels: Channels
    excess_db: xr.DataArray
    table: pd.DataFrame

    @classmethod
    def of(
        cls,
        log: xr.DataArray,
        found: Channels,
        noise: NoiseFloor,
        horizon: int,
        pfa: float,
        threshold_db: ArrayLike | None,
    ) -> Self:
        power_db = spectrum.levels_db(log)
        n_seen = (~np.isnan(power_db)).sum(0)
        found = found[heard_enough(n_seen, found)]
        if not len(found):
            raise BandcastError(UNHEARD)
        over = channel_excess_db(
            log, found, Detector.of(log, pfa, limit_db(log, threshold_db, noise), None, noise)
        )
        over_db = over.to_numpy()

        floor_db, drift_db = noise.level_db.astype(np.float32), noise.drift_db.astype(np.float32)[:, None]

        def summed_power(sweeps: slice) -> np.ndarray:
            above_db = power_db[sweeps] - floor_db - drift_db[sweeps]
            return np.fmax(np.exp(above_db.clip(max=200) * _LOG_PER_DB), 0).sum(0, dtype=float)  # NaN adds 0

        # Mean linear power, so that a rare strong burst counts against a channel.
        power = np.sum([*side_by_side(summed_power, stretches(*log.shape))], axis=0)
        level_db = 10 * np.log10(_mean(found, power) / _mean(found, n_seen) + 1e-30)
        strong_hz = log["freq"].to_numpy()[power > n_seen * 10 ** (_STRONG_DB / 10)]
        raised_db = _raised_db(noise, int(np.median(found.n_bins)))
        busy = over_db > 0
        table = pd.DataFrame({
            "record": _record(over_db, horizon),
            "level_db": level_db + (_mean(found, raised_db.clip(0)) - _RIPPLE_DB).clip(0),
            "sag_db": _mean(found, np.fmax(noise.sag_db, -raised_db - _RIPPLE_DB) + noise.masked_db),
            "distance_hz": _distance_hz(found, strong_hz),
            "hits": beyond_false_alarms(busy.sum(0), len(busy), pfa if threshold_db is None else 0),
            "busy_db": np.sum(over_db, axis=0, where=busy) / np.maximum(busy.sum(0), 1),
            "heard": _mean(found, n_seen) / len(power_db),
        })  # fmt: skip
        return cls(found, over, table)


def channel_excess_db(log: xr.DataArray, found: Channels, detector: Detector) -> xr.DataArray:
    """The detector's `excess_db` of each channel, worked out a stretch of sweeps at a time."""

    def during(sweeps: slice) -> np.ndarray:
        # A frozen threshold follows from the drift of all the sweeps that the floor was found in.
        own = detector if detector.frozen else detector.on(sweeps, slice(0, log.shape[1]))
        return own.excess_db(log[sweeps], found)

    over_db = np.concatenate([*side_by_side(during, stretches(*log.shape))])
    return spectrum.build(over_db, time=log["time"], freq_hz=found.freq_hz, **log.attrs)


def heard_enough(n_seen: np.ndarray, found: Channels) -> np.ndarray:
    """Which channels can be judged, given the number of sweeps that observed each bin."""
    return found.cover(n_seen >= np.clip(_LEAST_HEARD * n_seen.max(), 1, _ENOUGH_SWEEPS))


def combined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """One table for the same candidates in several logs: each is as good as it is where it is worst."""
    ways = {"record": np.prod, "hits": np.sum, "distance_hz": np.min, "heard": np.min}
    columns = {name: ways.get(name, np.max)([table[name] for table in tables], axis=0) for name in tables[0]}  # type: ignore[operator]
    return pd.DataFrame(columns)


def blocked(over_db: np.ndarray, horizon: int) -> np.ndarray:
    """Whether each column was busy within the horizon around each sweep. A short log gets a shorter one."""
    n_sweeps = max(min(horizon, len(over_db) // 4), 1)
    busy = np.pad(over_db > 0, [(n_sweeps // 2, (n_sweeps - 1) // 2), (0, 0)])
    return runs(np.logical_or, busy.T, n_sweeps).T


def mid_hop_db(threshold_db: ArrayLike | None, noise: NoiseFloor) -> np.ndarray | None:
    """A single level holds where the receiver hears well; where it sags, signals read that much lower."""
    if threshold_db is None:
        return None
    levels_db = per_bin_db("threshold_db", threshold_db, len(noise.sag_db))
    return levels_db if np.ndim(threshold_db) else levels_db - np.nan_to_num(noise.sag_db)


def limit_db(log: xr.DataArray, threshold_db: ArrayLike | None, noise: NoiseFloor) -> np.ndarray | None:
    """`mid_hop_db`, but over the lines that a baseline showed."""
    if threshold_db is None:
        return None
    stepped_db = fixed_db(log, threshold_db)
    return np.where(stepped_db > threshold_db, stepped_db, mid_hop_db(threshold_db, noise))  # type: ignore[arg-type]


def beyond_false_alarms(hits: ArrayLike, sweeps: ArrayLike, pfa: float) -> np.ndarray:
    """How many of the hits are more than false alarms at the rate `pfa` would give."""
    expected = np.multiply(pfa, sweeps)
    return np.maximum(hits - expected - 3 * np.sqrt(expected), 0)


def _mean(found: Channels, values: np.ndarray) -> np.ndarray:
    return found.reduce(np.add, values.astype(float)) / found.n_bins


def _record(over_db: np.ndarray, horizon: int) -> np.ndarray:
    """The share of horizons that were clear, of which half the weight goes to the latest ones."""
    seen = ~np.isnan(over_db)
    clear = seen & ~blocked(over_db, horizon)
    age = np.arange(len(over_db))[::-1]
    recent = np.exp(-age / max(len(over_db) / 10, 1))
    weight = 1 / len(age) + recent / recent.sum()
    return np.einsum("t,tc->c", weight, clear) / np.einsum("t,tc->c", weight, seen).clip(1e-30)


def _raised_db(noise: NoiseFloor, n_bins: int) -> np.ndarray:
    """How far each bin's floor lies above the floor around it. A dip is deafness, whatever its cause."""
    floor_db = noise.level_db - noise.correction_db - noise.masked_db + noise.sag_db
    known = np.isfinite(floor_db)
    raised_db = np.zeros(len(floor_db))
    raised_db[known] = floor_db[known] - ndimage.percentile_filter(
        floor_db[known], 70, max(8 * n_bins, 64) | 1
    )
    return raised_db


def _distance_hz(found: Channels, strong_hz: np.ndarray) -> np.ndarray:
    """From each channel's nearer edge to the nearest strong bin; infinite if there is none."""
    return (nearest_hz(found.freq_hz, strong_hz) - found.bandwidth_hz / 2).clip(0)

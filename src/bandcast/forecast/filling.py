"""The unmeasured cells of a log, and of a forecast, from the channels that were measured."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from scipy import special

from bandcast import progress, spectrum
from bandcast.errors import BandcastError
from bandcast.forecast import across
from bandcast.forecast.across import N_SWEEPS, Estimator
from bandcast.forecast.beside import Profile
from bandcast.forecast.horizon import place
from bandcast.learn.scores import DECILES

MODELS = "auto", "mlp", "lstm-2d"
_WIDEST_JOINED = 512  # channels; past it, `auto` does without the LSTMs
_STALE = 12  # sweeps without a level, after which a channel's forecast is inferred
_PIECE = 100_000  # cells
_DECILE_Z = special.ndtri(DECILES)


@dataclass(frozen=True)
class Filler:
    profile: Profile
    estimators: list[Estimator]

    @classmethod
    def fit(cls, log: xr.DataArray, name: str, threshold_db: np.ndarray, seed: int) -> Self:
        level_db = spectrum.levels_db(log)
        missing = np.isnan(level_db)
        if (~missing.all(0)).sum() < 2:
            raise BandcastError(f"{place(log)}Inferring channels needs at least two that were measured.")
        names = [name] if name != "auto" else ["mlp", "lstm-2d"][: 1 + (missing.shape[1] <= _WIDEST_JOINED)]
        with progress.task("Learning to infer channels"):
            profile = Profile.of(level_db, log["freq"].to_numpy().astype(float), threshold_db)
            return cls(profile, [across.fit(name, level_db, profile, seed) for name in names])

    def fill(self, level_db: np.ndarray, power_db: np.ndarray, sd_db: np.ndarray, p_busy: np.ndarray) -> None:
        """Write the cells that `level_db` lacks into the other three arrays."""
        profile, (n_sweeps, n_channels) = self.profile, level_db.shape
        missing = np.isnan(level_db)
        gappy = np.flatnonzero(missing.any(1) & ~missing.all(1))
        starts = np.unique(gappy // N_SWEEPS) * N_SWEEPS
        size = max(1, _PIECE // (N_SWEEPS * n_channels))
        with progress.task("Inferring channels", -(-len(starts) // size)) as advance:
            for first in range(0, len(starts), size):
                sweep = (starts[first : first + size, None] + np.arange(N_SWEEPS)).clip(max=n_sweeps - 1)
                swing_db = level_db[sweep] - profile.usual_db
                mean_db, variance, chance = np.mean([each(swing_db) for each in self.estimators], axis=0)
                window, step, channel = np.nonzero(missing[sweep])
                real = starts[first + window] + step < n_sweeps
                cells = sweep[window, step][real], channel[real]
                power_db[cells] = (profile.usual_db[channel] + mean_db)[real]
                sd_db[cells] = np.sqrt(profile.doubt_db[channel] ** 2 + variance)[real]
                p_busy[cells] = chance[real]
                advance()


def fill_ahead(ahead: xr.Dataset, log: xr.DataArray, seed: int) -> xr.Dataset:
    """A forecast from `log`, in which the channels that were not measured lately are inferred from the rest.

    The network of the model's name infers them if there is one, and otherwise `auto`.
    """
    level_db, name = spectrum.levels_db(log), ahead.attrs["model"]
    latest_db = level_db[np.flatnonzero(~np.isnan(level_db).all(1))[-_STALE:]]
    skipped = np.isnan(latest_db).all(0) | np.isnan(ahead["p_busy"].to_numpy()).any(0)
    ahead["inferred"] = ("time", "freq"), np.tile(skipped, (ahead.sizes["time"], 1))
    if not skipped.any():
        return ahead
    if skipped.all():
        raise BandcastError(f"{place(log)}No channel has a forecast to infer the others from.")
    threshold_db = everywhere(log, ahead["threshold_db"].to_numpy())
    filler = Filler.fit(log, name if name in MODELS else "auto", threshold_db, seed)
    mean_db, deciles_db = ahead["power_db"].to_numpy(), ahead["quantiles_db"].to_numpy()
    rows_db = np.r_[latest_db, np.where(skipped, np.float32(np.nan), mean_db)]
    rows = np.zeros((3, *rows_db.shape), np.float32)
    filler.fill(rows_db, *rows)
    power_db, sd_db, _ = rows[:, len(latest_db) :, skipped]

    # The wider of two doubts: what the neighbours will do, and what that says of this channel.
    # Both hold the noise, so their sum would count it twice.
    spread_db = filler.profile.spread_db
    shape = (
        _between(log, (deciles_db - mean_db[..., None]) / spread_db[:, None], skipped)
        * spread_db[skipped, None]
    )
    middle = shape[..., 4:5]
    own = sd_db[..., None] * _DECILE_Z
    found_db = power_db[..., None] + middle + np.sign(_DECILE_Z) * np.maximum(abs(shape - middle), abs(own))
    # Deciles cannot show bursts that are rarer than one in ten; the neighbours' chances do.
    rare = _between(log, ahead["p_busy"].to_numpy(), skipped).clip(max=DECILES[0])
    p_busy = np.maximum(_above(found_db, threshold_db[skipped]), rare)
    # Clear slots come in runs, as much as they do for the neighbours.
    locked, loose = _hazard_bounds(ahead["p_busy"].to_numpy())
    hazard = -np.log(ahead["p_clear"].to_numpy().clip(1e-30))
    looseness = _between(log, ((hazard - locked) / (loose - locked).clip(1e-9)).clip(0, 1), skipped)
    locked, loose = _hazard_bounds(p_busy)
    p_clear = np.minimum.accumulate(np.exp(-locked - looseness * (loose - locked)))
    found = {"power_db": power_db, "quantiles_db": found_db, "p_busy": p_busy, "p_clear": p_clear}
    for name, values in found.items():
        ahead[name][:, skipped] = values
    return ahead.assign(threshold_db=("freq", threshold_db))


def _between(log: xr.DataArray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Values over (step, channel, ...), interpolated to the `wanted` channels from the others."""
    freq_hz = log["freq"].to_numpy()
    position = np.interp(freq_hz[wanted], freq_hz[~wanted], np.arange((~wanted).sum()))
    below, above = (values[:, ~wanted][:, end(position).astype(int)] for end in (np.floor, np.ceil))
    return below + (above - below) * (position % 1).reshape(-1, *[1] * (values.ndim - 2))


def everywhere(log: xr.DataArray, threshold_db: np.ndarray) -> np.ndarray:
    """A channel that was never measured has no noise to set a threshold by, and takes its neighbours'."""
    result, unknown = threshold_db.copy(), np.isnan(threshold_db)
    if not unknown.all():
        result[unknown] = _between(log, threshold_db[None], unknown)[0]
    return result


def _above(deciles_db: np.ndarray, threshold_db: np.ndarray) -> np.ndarray:
    """The chance of a level above the threshold: linear in normal scores, also past the outer deciles."""
    below = ((deciles_db <= threshold_db[:, None]).sum(-1, keepdims=True) - 1).clip(0, len(DECILES) - 2)
    low_db, high_db = (np.take_along_axis(deciles_db, below + step, -1)[..., 0] for step in (0, 1))
    share = (threshold_db - low_db) / (high_db - low_db).clip(1e-6)
    return special.ndtr(-_DECILE_Z[below[..., 0]] - share * np.diff(_DECILE_Z)[below[..., 0]]).clip(
        1e-6, 1 - 1e-6
    )


def _hazard_bounds(p_busy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """-log(p_clear) if the slots were locked together, and if they were independent."""
    each = -np.log1p(-p_busy.clip(max=1 - 1e-6))
    return np.maximum.accumulate(each), each.cumsum(0)

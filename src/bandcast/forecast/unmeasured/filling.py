"""The unmeasured cells of a log, and of a forecast, from the channels that were measured."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from scipy import special

from bandcast import progress, spectrum
from bandcast.errors import BandcastError
from bandcast.forecast.horizon import place
from bandcast.forecast.interface import is_busy
from bandcast.forecast.slots import evenly
from bandcast.forecast.unmeasured import across
from bandcast.forecast.unmeasured.across import N_SWEEPS, Estimator
from bandcast.forecast.unmeasured.beside import Profile
from bandcast.learn.scores import DECILES
from bandcast.parallel import side_by_side

MODELS = "auto", "mlp", "lstm-2d"  # `auto` is `mlp`, which is as accurate and far quicker
_STALE = 12  # sweeps without a level, after which a channel's forecast is inferred
_PIECE = 100_000  # cells
_STRETCH = 2 * N_SWEEPS
_PAST_CELLS = 400_000
_CAUTION = 0.15  # of a channel's variance; noise alone leaves a sixteenth in the mean of a stretch
_DECILE_Z = special.ndtri(DECILES)


@dataclass(frozen=True)
class Filler:
    profile: Profile
    estimate: Estimator

    @classmethod
    def fit(cls, log: xr.DataArray, name: str, threshold_db: np.ndarray, seed: int) -> Self:
        level_db = spectrum.levels_db(log)
        if (~np.isnan(level_db).all(0)).sum() < 2:
            raise BandcastError(f"{place(log)}Inferring channels needs at least two that were measured.")
        with progress.task("Learning to infer channels"):
            profile = Profile.of(level_db, log["freq"].to_numpy().astype(float), threshold_db)
            return cls(profile, across.fit(level_db, profile, seed, joined=name == "lstm-2d"))

    def fill(self, level_db: np.ndarray, power_db: np.ndarray, sd_db: np.ndarray, p_busy: np.ndarray) -> None:
        """Write the cells that `level_db` lacks into the other three arrays."""
        profile, (n_sweeps, n_channels) = self.profile, level_db.shape
        missing = np.isnan(level_db)
        gappy = np.flatnonzero(missing.any(1) & ~missing.all(1))
        starts = np.unique(gappy // N_SWEEPS) * N_SWEEPS
        size = max(1, _PIECE // (N_SWEEPS * n_channels))

        def fill_windows(firsts: np.ndarray) -> None:
            sweep = (firsts[:, None] + np.arange(N_SWEEPS)).clip(max=n_sweeps - 1)
            mean_db, variance, chance = self.estimate(level_db[sweep] - profile.usual_db)
            window, step, channel = np.nonzero(missing[sweep])
            real = firsts[window] + step < n_sweeps
            cells = sweep[window, step][real], channel[real]
            power_db[cells] = (profile.usual_db[channel] + mean_db)[real]
            sd_db[cells] = np.sqrt(profile.doubt_db[channel] ** 2 + variance)[real]
            p_busy[cells] = chance[real]

        pieces = [starts[first : first + size] for first in range(0, len(starts), size)]
        with progress.task("Inferring channels", len(pieces)) as advance:
            for _ in side_by_side(fill_windows, pieces):
                advance()


def fill_ahead(ahead: xr.Dataset, log: xr.DataArray, seed: int) -> xr.Dataset:
    """A forecast from `log`, in which the channels that were not measured lately are inferred from the rest.

    `lstm-2d` infers them if it made the forecast, and otherwise `mlp`.
    """
    level_db, name = spectrum.levels_db(log), ahead.attrs["model"]
    heard = np.flatnonzero(~np.isnan(level_db).all(1))
    skipped = np.isnan(level_db[heard[-_STALE:]]).all(0) | np.isnan(ahead["p_busy"].to_numpy()).any(0)
    ahead["inferred"] = ("time", "freq"), np.tile(skipped, (ahead.sizes["time"], 1))
    if not skipped.any():
        return ahead
    if skipped.all():
        raise BandcastError(f"{place(log)}No channel has a forecast to infer the others from.")
    threshold_db = everywhere(log, ahead["threshold_db"].to_numpy())
    filler = Filler.fit(log, name, threshold_db, seed)
    mean_db, deciles_db = ahead["power_db"].to_numpy(), ahead["quantiles_db"].to_numpy()
    # A forecast is a mixture of futures, unlike any sweep that the networks know. So they fill in past
    # sweeps, and those show how each channel goes with its neighbours.
    past_db = level_db[_stretches(heard, level_db.shape[1])]
    sd_db, past_busy = np.zeros_like(past_db), is_busy(past_db, threshold_db)
    filler.fill(past_db.copy(), past_db, sd_db, past_busy)
    power_db = _carried(log, past_db, mean_db, skipped)
    p_busy = _carried(log, past_busy, ahead["p_busy"].to_numpy(), skipped).clip(1e-6, 1 - 1e-6)

    # The wider of two doubts: what the neighbours will do, and what that says of this channel.
    # Both hold the noise, so their sum would count it twice.
    spread_db = filler.profile.spread_db[:, None]
    shape = _between(log, (deciles_db - mean_db[..., None]) / spread_db, skipped) * spread_db[skipped]
    middle, own = shape[..., 4:5], np.median(sd_db[-_STALE:, skipped], 0)[:, None] * _DECILE_Z
    found_db = power_db[..., None] + middle + np.sign(_DECILE_Z) * np.maximum(abs(shape - middle), abs(own))
    edge_db = threshold_db[skipped, None]
    found_db = np.where(
        p_busy[..., None] > 1 - DECILES, np.maximum(found_db, edge_db + 1e-3), np.minimum(found_db, edge_db)
    )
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


def _stretches(heard: np.ndarray, n_channels: int) -> np.ndarray:
    """Whole stretches of the sweeps `heard`, spread over the log and ending with its last."""
    if len(heard) < _STRETCH:
        return heard
    stretches = heard[len(heard) % _STRETCH :].reshape(-1, _STRETCH)
    return stretches[evenly(len(stretches), max(8, _PAST_CELLS // (_STRETCH * n_channels)))].ravel()


def _carried(log: xr.DataArray, past: np.ndarray, ahead: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Values over (step, channel) for the `wanted` channels, linear in those of the nearest two others.

    It is interpolation, corrected by how that fared in `past`. The correction comes from the means of
    stretches, because only what lasts can be forecast.
    """
    pair, linear = _sides(log, wanted)
    lasting = past.reshape(-1, min(_STRETCH, len(past)), past.shape[1]).mean(1, dtype=float)
    usual = lasting.mean(0)
    sides = (lasting - usual)[:, pair].transpose(1, 2, 0)  # (channel, side, stretch)
    miss = (lasting - usual)[:, wanted].T[..., None] - sides.mT @ linear[..., None]
    caution = _CAUTION * len(lasting) * (past.var(0)[pair].mean(1) + 1e-3)[:, None, None] * np.eye(2)
    weights = linear + np.linalg.solve(sides @ sides.mT + caution, sides @ miss)[..., 0]
    return usual[wanted] + ((ahead - usual)[:, pair] * weights).sum(-1)


def _sides(log: xr.DataArray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(wanted channel, 2): the nearest other channel on each side, and its weight in linear interpolation."""
    freq_hz, others = log["freq"].to_numpy(), np.flatnonzero(~wanted)
    position = np.interp(freq_hz[wanted], freq_hz[others], np.arange(len(others)))
    pair = others[np.c_[np.floor(position), np.ceil(position)].astype(int)]
    return pair, np.c_[1 - position % 1, position % 1]


def _between(log: xr.DataArray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Values over (step, channel, ...), interpolated to the `wanted` channels from the others."""
    pair, linear = _sides(log, wanted)
    return np.einsum("scp...,cp->sc...", values[:, pair], linear)


def everywhere(log: xr.DataArray, threshold_db: np.ndarray) -> np.ndarray:
    """A channel that was never measured has no noise to set a threshold by, and takes its neighbours'."""
    result, unknown = threshold_db.copy(), np.isnan(threshold_db)
    if not unknown.all():
        result[unknown] = _between(log, threshold_db[None], unknown)[0]
    return result


def _hazard_bounds(p_busy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """-log(p_clear) if the slots were locked together, and if they were independent."""
    each = -np.log1p(-p_busy.clip(max=1 - 1e-6))
    return np.maximum.accumulate(each), each.cumsum(0)

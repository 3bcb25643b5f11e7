"""Logs of kinds that no public recording covers. They share no code with the scenes of pretraining."""

import numpy as np
import xarray as xr

import bandcast
from bandcast import spectrum

Case = tuple[xr.DataArray, float]  # a log and its threshold


def _log(level_db: np.ndarray, step_s: float) -> xr.DataArray:
    time = np.datetime64("2024-03-04", "ns") + np.arange(len(level_db)) * np.timedelta64(int(step_s), "s")
    return spectrum.build(level_db, time=time, freq_hz=6e8 + 1e6 * np.arange(level_db.shape[1]))


def _db(rng: np.random.Generator, power: np.ndarray, averages: int) -> np.ndarray:
    return 10 * np.log10((1 + power) * rng.chisquare(2 * averages, power.shape) / (2 * averages)) - 100


def _pink(rng: np.random.Generator, n_sweeps: int, n_bins: int) -> np.ndarray:
    white = np.fft.rfft(rng.normal(size=(n_sweeps, n_bins)), axis=0)
    values = np.fft.irfft(white / (3 + np.arange(len(white)))[:, None] ** 0.6, n_sweeps, axis=0)
    return values / values.std(0)


def _queue(rng: np.random.Generator, arrivals: np.ndarray, stay: float) -> np.ndarray:
    """Calls in progress, when each goes on for another slot with the chance `stay`."""
    calls = rng.poisson(arrivals)
    for sweep in range(1, len(calls)):
        calls[sweep] += rng.binomial(calls[sweep - 1], stay)
    return calls


def month(seed: int) -> Case:
    """A month of four TV stations, one of them off at night, and four LTE carriers that follow the day."""
    rng, hours = np.random.default_rng(seed), np.arange(30 * 144) / 6
    load = np.interp(hours % 24, [0, 4, 7, 9, 13, 17, 21, 24], [0.3, 0.05, 0.3, 0.8, 0.7, 1, 0.9, 0.3])
    load *= np.where(hours // 24 % 7 > 4, 0.6, 1) * rng.lognormal(0, 0.15, 30).repeat(144)
    tv = 10 ** ((rng.uniform(6, 30, 4) + 1.5 * _pink(rng, len(hours), 4)) / 10)
    tv[(hours % 24 > 1) & (hours % 24 < 5.5), 0] = 0
    calls = _queue(rng, load[:, None] * [0.2, 0.7, 2, 6], 0.5)
    lte = calls * rng.lognormal(2.5, 0.5, calls.shape) + [0, 0, 2, 5]
    power = np.c_[tv, lte, 0 * load].repeat(3, axis=1)
    return _log(_db(rng, power, 50) + 0.3 * np.sin(hours * np.pi / 12)[:, None], 600), -94.0


def short(seed: int) -> Case:
    """600 sweeps of voice channels, and of carriers that fade."""
    rng = np.random.default_rng(seed)
    voice = (_queue(rng, np.tile(rng.uniform(0.005, 0.08, 16), (600, 1)), 0.88) > 0) * rng.uniform(
        10, 300, 16
    )
    carriers = 10 ** ((rng.uniform(0, 15, 8) + 3 * _pink(rng, 600, 8)) / 10)
    return _log(_db(rng, rng.permutation(np.c_[voice, carriers], axis=1), 10), 10), -94.0


def clipped(seed: int) -> Case:
    """A receiver that reports nothing below its floor, in half dB."""
    rng = np.random.default_rng(seed)
    calls = _queue(rng, 0.02 * np.exp(_pink(rng, 3000, 12)), 0.85).repeat(2, axis=1)
    level_db = _db(rng, calls * rng.uniform(5, 100, 24) * rng.exponential(1, calls.shape) ** 0.5, 8)
    return _log((2 * level_db).round().clip(-194) / 2, 5), -95.25


def bursty(seed: int) -> Case:
    """One channel whose packets provoke more packets."""
    rng, power, urge = np.random.default_rng(seed), np.zeros((10_000, 1)), 0.0
    for sweep in range(len(power)):
        sent = rng.random() < 0.01 + urge
        urge = 0.8 * urge + 0.18 * sent
        power[sweep] = sent * rng.choice([30, 1000], p=[0.7, 0.3])
    return _log(_db(rng, power, 16), 1), -92.0


def noise(seed: int) -> Case:
    return _log(_db(np.random.default_rng(seed), np.zeros((2000, 24)), 4), 1), -95.0


def band(seed: int) -> Case:
    """bandcast's own simulated band."""
    log = bandcast.simulate.band(seed=seed)["power_db"][:, ::4]
    return log, float(np.nanquantile(log, 0.3) + 6)


SCENES = {scene.__name__: scene for scene in (month, short, clipped, bursty, noise, band)}

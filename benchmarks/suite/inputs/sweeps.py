"""A scan of 863 to 870 MHz in 400 bins every 10 s. The usual one lasts a night: 2,880 sweeps."""

import numpy as np

from suite.inputs import file

SWEEPS, BINS, HOPS, AVERAGES = 288, 400, 4, 16
LOW_HZ, BIN_HZ = 863_000_000, 17_500
FREQ_HZ = LOW_HZ + BIN_HZ * np.arange(BINS, dtype=float)
START = np.datetime64("2025-03-01T22:00:00")


def times(count: int) -> np.ndarray:
    return START + 10 * np.arange(count)


def spells(rng: np.random.Generator, count: int, on: float, off: float) -> np.ndarray:
    """A transmitter that is on and off for so many sweeps on average."""
    lengths = rng.geometric(np.tile([1 / off, 1 / on], count // 2 + 1))
    return np.searchsorted(np.cumsum(lengths), np.arange(count), "right") % 2 == 1


def n_sweeps(scale):
    return SWEEPS * scale


@file("levels.npy")
def levels_npy(path, scale, rng):
    """Averaged noise that sags at each tuning's edges, under carriers, beacons and users who come and go."""
    count = SWEEPS * scale
    power = np.ones((count, BINS), np.float32)
    for number, first in enumerate(rng.permutation(BINS // 12)[:18] * 12):
        if number < 2:
            on = np.ones(count, bool)
        elif number < 4:
            on = np.arange(count) % rng.integers(6, 60) == 0
        else:
            on = spells(rng, count, rng.uniform(2, 20), rng.uniform(20, 200))
        power[on, first : first + rng.integers(3, 10)] += 10 ** rng.uniform(1, 3)
    sag_db = np.tile(2 * np.linspace(-1, 1, BINS // HOPS) ** 4, HOPS)
    level_db = 10 * np.log10(power * rng.gamma(AVERAGES, 1 / AVERAGES, power.shape)) - 60 - sag_db
    np.save(path, level_db.round(2).astype(np.float32))


def level_db(levels_npy):
    return np.load(levels_npy)


def log(level_db):
    import xarray as xr

    coords = {"time": times(len(level_db)).astype("datetime64[ns]"), "freq": FREQ_HZ}
    return xr.DataArray(level_db, coords, ("time", "freq"), "power_db")


def frame(level_db):
    """`log` as the peers hold it."""
    import pandas as pd

    return pd.DataFrame(level_db, pd.Index(times(len(level_db)), name="time"), FREQ_HZ)


def _with_holes(whole):
    """A fifth of the bins are no longer measured in the last 30% of the sweeps."""
    sweep, column = np.indices(whole.shape, sparse=True)
    return whole.where((sweep < 0.7 * len(whole)) | (column % 15 < 12))


def log_with_holes(log):
    return _with_holes(log)


def frame_with_holes(frame):
    return _with_holes(frame)


def power(scale, rng):
    """Rows of 1,024 exponential cells: 4,000 at the usual size."""
    return rng.standard_exponential((400 * scale, 1024), np.float32)


@file("correction.csv")
def correction_csv(path):
    path.write_text("freq_hz,db\n860000000,1.5\n866000000,2.0\n875000000,3.5\n")


@file("plan.csv")
def plan_csv(path):
    rows = (f"{number},{863_200_000 + 200_000 * number},125000\n" for number in range(32))
    path.write_text("name,freq_hz,bandwidth_hz\n" + "".join(rows))


@file("trace.csv")
def trace_csv(path, scale, rng):
    """One trace of 470 to 694 MHz with a third of the TV channels in use. The usual one has 9,000 points."""
    freq_hz = np.linspace(470e6, 694e6, 900 * scale, endpoint=False).round()
    on_air = (rng.random(28) < 0.35)[((freq_hz - 470e6) // 8e6).astype(int)]
    np.savetxt(path, np.c_[freq_hz, rng.normal(-100, 1.5, len(freq_hz)) + 30 * on_air], "%d,%.2f")


@file("band.model")
def forecaster_file(path, log):
    import bandcast

    bandcast.fit(log).save(path)


def forecaster(forecaster_file):
    import bandcast

    return bandcast.load(forecaster_file)

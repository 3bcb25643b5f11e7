"""Fit and forecast a large log, then forecast again: python benchmarks/forecast_scale.py [SWEEPS BINS]"""

import sys
from timeit import repeat

import numpy as np
import xarray as xr
from suite.clock import peak_mb, timed

import bandcast
from bandcast import spectrum


def large(n_sweeps: int, n_bins: int) -> xr.DataArray:
    """Five-minute sweeps of noise. A third of the bins hold bursts, beacons or daily use."""
    rng, sweep = np.random.default_rng(0), np.arange(n_sweeps)
    level_db = rng.standard_normal((n_sweeps, n_bins), np.float32)
    level_db -= 100
    for user, first in enumerate(range(0, n_bins, 30)):
        bursts = np.cumsum(rng.random(n_sweeps) < 0.05) % 2
        beacon = sweep % rng.integers(5, 100) == 0
        daily = np.sin(sweep * np.pi / 144) + rng.normal(0, 0.3, n_sweeps) > 0
        level_db[:, first : first + 10] += 20 * (bursts, beacon, daily)[user % 3][:, None]
    time = np.datetime64("2024-01-01", "ns") + sweep * np.timedelta64(5, "m")
    return spectrum.build(level_db, time=time, freq_hz=1e8 + 1e4 * np.arange(n_bins))


if __name__ == "__main__":
    n_sweeps, n_bins = map(int, sys.argv[1:] or (10_000, 10_000))
    log = large(n_sweeps, n_bins)
    _, seconds = timed(lambda: bandcast.fit(log).predict(log))
    print(f"{n_sweeps:,} sweeps by {n_bins:,} bins: {seconds:.1f} s, {peak_mb() / 1e3:.2f} GB")

    log = large(n_sweeps, 1000)
    model = bandcast.fit(log)
    for history in (log[:600], log):
        each_ms = 1e3 * np.median(repeat(lambda history=history: model.predict(history), number=1, repeat=30))
        print(f"One more {model.name} forecast of 1,000 bins after {len(history):,} sweeps: {each_ms:.1f} ms")

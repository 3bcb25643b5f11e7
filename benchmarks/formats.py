"""Time bandcast.read on the other formats against the lines of pandas or NumPy that a user would write.

    python benchmarks/formats.py

The peers only parse (the long table is pivoted too). The best of three runs in this process counts.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl

import bandcast

SWEEPS, BINS = 4000, 1000
rng = np.random.default_rng(0)
TIME = np.datetime64("2025-03-01", "ms") + 1000 * np.arange(SWEEPS)
FREQ_HZ = 433_000_000 + 12_500 * np.arange(BINS)
LEVELS = rng.normal(-70, 5, (SWEEPS, BINS)).round(2).astype(np.float32)


def long_table(path):
    columns = {"time": np.repeat(TIME, BINS), "freq": np.tile(FREQ_HZ, SWEEPS), "level": LEVELS.ravel()}
    pl.DataFrame(columns).write_csv(path)
    return lambda: pd.read_csv(path, parse_dates=["time"]).pivot(index="time", columns="freq", values="level")


def matrix(path):
    pl.from_numpy(np.tile(LEVELS, (2, 1))).write_csv(path, include_header=False)
    return lambda: pd.read_csv(path, header=None)


def points(sweep, separator):
    return pl.DataFrame([FREQ_HZ, sweep]).write_csv(separator=separator, include_header=False)


def rtl_power_fftw(path):
    with path.open("w") as file:
        for when, sweep in zip(TIME, LEVELS, strict=True):
            file.write(f"# Acquisition start: {when} UTC\n#\n{points(sweep, ' ')}\n\n")
    return lambda: np.loadtxt(path)


def folder_of_traces(path):
    path.mkdir()
    for number, sweep in enumerate(LEVELS[:300]):
        (path / f"{number}.csv").write_text(points(sweep, ","))
    return lambda: pd.concat([pd.read_csv(file, header=None, index_col=0) for file in path.iterdir()], axis=1)


def best_s(call, *args, **options):
    def once():
        start = time.perf_counter()
        call(*args, **options)
        return time.perf_counter() - start

    return min(once() for _ in range(3))


if __name__ == "__main__":
    print("| input | peer | bandcast | ratio |\n|---|---|---|---|")
    for write in long_table, matrix, rtl_power_fftw, folder_of_traces:
        with TemporaryDirectory() as folder:
            theirs = best_s(write(path := Path(folder, "log")))
            ours = best_s(bandcast.read, path, freqs_hz=FREQ_HZ if write is matrix else None)
        print(f"| {write.__name__} | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.1f}x |", flush=True)

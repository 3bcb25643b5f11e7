"""The levels of the scan, as receivers and spreadsheets write them."""

import numpy as np

from suite.inputs import file
from suite.inputs.sweeps import AVERAGES, BIN_HZ, BINS, FREQ_HZ, HOPS, LOW_HZ, times


def _write_rows(path, level_db, hops, low_hz, bin_hz, samples, *, hackrf=False):
    """A row for each tuning. rtl_power repeats its last level; hackrf_sweep stamps microseconds."""
    import polars as pl

    rows = level_db.reshape(len(level_db) * hops, -1)
    width_hz = bin_hz * rows.shape[1]
    stamps = np.datetime_as_string(times(len(level_db)), "us" if hackrf else "s").repeat(hops)
    lows_hz = np.tile(low_hz + width_hz * np.arange(hops), len(level_db))
    head = pl.DataFrame({"stamp": stamps, "low": lows_hz, "high": lows_hz + width_hz})
    head = head.with_columns(pl.col("stamp").str.replace("T", ","), step=float(bin_hz), samples=samples)
    table = head.hstack(pl.from_numpy(rows if hackrf else np.c_[rows, rows[:, -1]]))
    text = table.write_csv(include_header=False, float_precision=2, quote_style="never")
    path.write_text(text.replace(",", ", "))


def _write_rtl_power(path, level_db):
    _write_rows(path, level_db, HOPS, LOW_HZ, BIN_HZ, AVERAGES)


@file("scan.csv")
def scan_csv(path, level_db):
    _write_rtl_power(path, level_db)


@file("later.csv")
def later_csv(path, level_db):
    """The same site, with a new carrier."""
    _write_rtl_power(path, level_db[::-1] + np.float32(20) * (np.arange(BINS) > BINS - 4))


@file("coarse.csv")
def coarse_csv(path, level_db):
    """rtl_power with bins of 1 MHz writes a row for each. This has a quarter of the sweeps."""
    _write_rows(path, level_db[: len(level_db) // 4], BINS, 100_000_000, 1_000_000, AVERAGES)


@file("hackrf.csv")
def hackrf_csv(path, level_db):
    _write_rows(path, level_db, BINS // 5, 2_400_000_000, 1_000_000, 20, hackrf=True)


@file("wide.csv")
def wide_csv(path, level_db):
    import polars as pl

    table = pl.from_numpy(level_db, [f"{freq_hz:.0f}" for freq_hz in FREQ_HZ], orient="row")
    stamps = pl.Series("time", np.datetime_as_string(times(len(level_db))))
    table.insert_column(0, stamps).write_csv(path, float_precision=2)


@file("long.csv")
def long_csv(path, level_db):
    import polars as pl

    stamps = pl.Series(np.datetime_as_string(times(len(level_db)))).gather(np.arange(level_db.size) // BINS)
    freq_hz = np.tile(FREQ_HZ.astype(int), len(level_db))
    table = pl.DataFrame({"time": stamps, "freq": freq_hz, "level": level_db.ravel()})
    table.write_csv(path, float_precision=2)


@file("matrix.csv")
def matrix_csv(path, level_db):
    import polars as pl

    pl.from_numpy(level_db, orient="row").write_csv(path, include_header=False, float_precision=2)


def _points(sweep_db, separator):
    import polars as pl

    table = pl.DataFrame([FREQ_HZ.astype(int), sweep_db])
    return table.write_csv(separator=separator, include_header=False, float_precision=2)


@file("fftw.txt")
def fftw_txt(path, level_db):
    with path.open("w") as text:
        for when, sweep_db in zip(times(len(level_db)), level_db, strict=True):
            text.write(f"# Acquisition start: {when} UTC\n#\n{_points(sweep_db, ' ')}\n\n")


@file("traces")
def traces_folder(path, level_db):
    """Every twentieth sweep, in a file of its own."""
    path.mkdir()
    for number, sweep_db in enumerate(level_db[::20]):
        (path / f"{number:05}.csv").write_text(_points(sweep_db, ","))

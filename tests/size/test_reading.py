"""Reading in pieces gives what reading at once does, and so does selecting while reading."""

import gzip
import json
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import bandcast
from bandcast import BandcastError, tiles
from bandcast.io import limits
from bandcast.io.assembly import mosaic


def stamps(log):
    return np.datetime_as_string(log["time"].to_numpy(), "s")


def cells(levels):
    return ", ".join(map("{:.2f}".format, levels))


def sweep_lines(log, times=None):
    return [
        f"{when.replace('T', ', ')}, {10**8 + 1000 * low}, {10**8 + 1000 * low + 16000}, 1000.00, 8, "
        + cells(sweep[low : low + 16])
        for when, sweep in zip(stamps(log) if times is None else times, log.to_numpy(), strict=True)
        for low in range(0, log.shape[1], 16)
    ]


def damaged(log):
    """Sweeps that share stamps, a clock that steps back, lost rows and a cut one."""
    seconds = np.arange(len(log)) // 3 - 100 * (np.arange(len(log)) > 400)
    lines = sweep_lines(log, np.datetime_as_string(log["time"].to_numpy()[0] + seconds.astype("m8[s]"), "s"))
    lines[1501] = lines[1501][:70]
    return [line for number, line in enumerate(lines) if number % 97 != 50]


def long_frame(log):
    return log.to_series().rename("level").reset_index()


def save_lines(lines):
    return lambda log, path: path.write_text("\n".join(lines(log)) + "\n")


def sheet(log, lead):
    return [f"{first},{cells(sweep)}" for first, sweep in zip(lead, log.to_numpy(), strict=True)]


CEF = ["FreqStart 100000", "FreqStop 100047", "DataPoints 48", "Date 2025-03-14", ""]
FILES = {
    "sweeps.csv": save_lines(sweep_lines),
    "damaged.csv": save_lines(damaged),
    "two-runs.csv": save_lines(lambda log: sweep_lines(log[:400, :32]) + sweep_lines(log[400:])),
    "sweeps.gz": lambda log, path: path.write_bytes(
        gzip.compress("\n".join([*sweep_lines(log), ""]).encode())
    ),
    "newest-first.csv": save_lines(lambda log: sweep_lines(log[::-1])),
    "wide.csv": bandcast.write,
    "wide.parquet": bandcast.write,
    "wide.nc": bandcast.write,
    "long.csv": lambda log, path: long_frame(log).to_csv(path, index=False),
    "by-frequency.csv": lambda log, path: long_frame(log.T).to_csv(path, index=False),
    "long.parquet": lambda log, path: write_parquet(long_frame(log), path),
    "past-midnight.cef": save_lines(
        lambda log: CEF + sheet(log, pd.date_range("2025-03-14 20:00", periods=len(log), freq="5min").time)
    ),
    "matrix.txt": save_lines(lambda log: list(map(cells, log.to_numpy()))),
    "matrix.npy": lambda log, path: np.save(path, log.to_numpy()),
    "matrix-by-column.npy": lambda log, path: np.save(path, np.asfortranarray(log)),
}


def write_parquet(frame, path):
    import polars as pl

    pl.DataFrame({name: frame[name].to_numpy() for name in frame}).write_parquet(path)


def read_noting(path, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bandcast.BandcastWarning)
        return bandcast.read(path, **options), sorted(str(one.message) for one in caught)


@pytest.mark.parametrize("name", FILES)
def test_pieces_give_what_the_whole_gives(name, scene, shrink, tmp_path):
    truth, path = scene((700, 48)), tmp_path / name
    FILES[name](truth, path)
    options = (
        {"freqs_hz": "100M:100.047M", "recorded": "2025-03-14T22:00", "sweep_s": 1}
        if "matrix" in name
        else {}
    )
    whole, said = read_noting(path, **options)
    if name not in ("damaged.csv", "two-runs.csv"):
        np.testing.assert_array_equal(whole, truth)
    shrink()
    pieces, said_again = read_noting(path, **options)
    assert tiles.is_deferred(pieces)
    xr.testing.assert_identical(pieces, whole)
    assert said_again == said

    start, stop = whole["time"].to_numpy()[[len(whole) - 200, -50]]
    part, _ = read_noting(path, start=start, stop=stop, band="100.01M:100.02M", **options)
    xr.testing.assert_identical(part, whole[-200:-50, 10:21])


@pytest.mark.parametrize("spelling", ["%m/%d/%Y", "%d/%m/%Y"])
@pytest.mark.parametrize("first", ["2025-03-02", "2025-03-31"])  # only the last days tell, or only the first
@pytest.mark.parametrize("name", ["sweeps.gz", "wide.csv", "long.csv"])
def test_any_piece_may_show_which_is_the_day(name, first, spelling, scene, shrink, tmp_path):
    time, path = pd.date_range(first, periods=280, freq="h", unit="ns"), tmp_path / name
    truth, shown = scene((280, 16)).assign_coords(time=time), time.strftime(f"{spelling} %H:%M:%S")
    if name == "sweeps.gz":
        path.write_bytes(
            gzip.compress("\n".join([*sweep_lines(truth, shown.str.replace(" ", "T")), ""]).encode())
        )
    else:
        spelled = truth.assign_coords(time=shown)
        (spelled.to_pandas() if name == "wide.csv" else spelled.to_series()).to_csv(path)
    shrink(memory=2**12, block=2**11)
    xr.testing.assert_equal(bandcast.read(path).reset_coords(drop=True), truth)
    if name == "wide.csv":
        spelled[24:250].to_pandas().to_csv(path)
        with pytest.raises(BandcastError, match="the day cannot be told from the month"):
            bandcast.read(path)


def test_a_long_table_in_pieces_tells_the_passes_of_a_repeated_hour_apart(scene, shrink, tmp_path):
    utc = pd.date_range("2025-10-25 23:30", periods=400, freq="30s", unit="ns")
    local = utc.tz_localize("UTC").tz_convert("Europe/Berlin").tz_localize(None)
    truth = scene((400, 8))
    long_frame(truth.assign_coords(time=local)).to_csv(tmp_path / "long.csv", index=False)
    shrink(memory=2**12)
    log = bandcast.read(tmp_path / "long.csv", timezone="Europe/Berlin")
    xr.testing.assert_equal(log, truth.assign_coords(time=utc))


def test_files_that_fit_one_by_one_need_not_fit_together(scene, shrink, tmp_path):
    truth = scene((700, 48))
    for first in range(0, 700, 100):  # they overlap
        bandcast.write(truth[first : first + 120], tmp_path / f"{first}.csv")
    shrink()
    log = bandcast.read(tmp_path)
    assert tiles.is_deferred(log)
    xr.testing.assert_equal(log, truth)


@pytest.mark.parametrize("ending", [".csv", ".csv.gz", ".parquet", ".nc", ".zarr"])
def test_a_large_log_converts_and_is_described_like_a_small_one(ending, scene, shrink, tmp_path):
    truth = scene((300, 100))
    truth[7:9, 20:] = np.nan
    bandcast.write(truth, tmp_path / "in.csv")
    expected = bandcast.info(tmp_path / "in.csv")
    shrink(strip=32)
    assert bandcast.info(tmp_path / "in.csv") == expected
    bandcast.convert(tmp_path / "in.csv", tmp_path / f"out{ending}", correction={1e8: 2.0})
    np.testing.assert_array_equal(bandcast.read(tmp_path / f"out{ending}"), truth + np.float32(2))


def test_memory_stays_far_below_the_size_of_the_log(scene, shrink, tmp_path):
    np.save(tmp_path / "levels.npy", np.random.default_rng(0).normal(-90, 1, (4000, 1000)).astype(np.float32))
    shrink(memory=2**17, tile=2**15, block=2**17)
    bandcast.occupancy(scene((5, 5)), threshold_db=0)  # imports would count as memory
    tracemalloc.start()
    log = bandcast.read(tmp_path / "levels.npy", freqs_hz="1M:2M")
    share = bandcast.occupancy(log, "band", threshold_db=-90)["occupancy"].item()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert share == pytest.approx(0.5, abs=0.002)
    assert peak < log.size * 4 / 4


def test_json_in_parts_is_the_json_of_the_whole(scene, monkeypatch, cli):
    bandcast.write(scene((40, 30), (slice(10), 2, 30)), "log.csv")
    whole = cli("occupancy", "log.csv", "--json").out
    assert whole == json.dumps(json.loads(whole), indent=2) + "\n"
    monkeypatch.setattr("bandcast.cli._output._JSON_ROWS", 7)
    assert cli("occupancy", "log.csv", "--json").out == whole


def test_what_needs_the_whole_in_memory_says_how_to_choose_less(scene, shrink, tmp_path, monkeypatch, cli):
    bandcast.write(scene((700, 48)), tmp_path / "log.zarr")
    shrink()
    monkeypatch.setattr(limits, "CELLS", 20_000)
    ran = cli("backtest", "log.zarr", "--model", "persistence")
    assert (ran.code, "choose a part with --start" in ran.err) == (2, True)
    assert cli("backtest", "log.zarr", "--model", "persistence", "--start", "-200s").code == 0


@given(st.data())
def test_a_mosaic_indexes_like_an_array(data):
    whole = np.arange(63, dtype=np.float32).reshape(9, 7)
    odd, even = np.arange(1, 9, 2), np.arange(0, 9, 2)
    patches = [
        mosaic.Patch(whole[odd], odd, range(7)),
        mosaic.Patch(whole[even[::-1]], even, range(7), np.arange(5)[::-1]),
    ]
    lazy = xr.Variable(("a", "b"), tiles.deferred(mosaic.Mosaic("m", patches), whole.shape))
    key = tuple(
        data.draw(
            st.slices(size) | st.integers(-size, size - 1) | st.lists(st.integers(0, size - 1), min_size=1)
        )
        for size in whole.shape
    )
    expected = xr.Variable(("a", "b"), whole)[key]
    if expected.size:
        np.testing.assert_array_equal(lazy[key], expected)


@pytest.mark.parametrize(
    ("options", "sweeps"),
    [
        ({"start": "2025-03-14T22:00:10", "stop": "2025-03-14 22:01"}, (10, 60)),
        ({"start": "90s"}, (90, 100)),
        ({"start": "-10s"}, (89, 100)),
        ({"stop": 5}, (0, 5)),
        ({"stop": 1741989605, "timezone": "UTC"}, (0, 5)),
        ({"start": "2025-03-14", "stop": pd.Timedelta("1min")}, (0, 60)),
        (
            {"start": "2025-03-14T22:00:30", "stop": "2025-03-14T21:00:40Z", "timezone": "Europe/Berlin"},
            (30, 40),
        ),
    ],
)
def test_start_and_stop_as_people_type_them(options, sweeps, scene, tmp_path):
    truth = scene((100, 4))
    bandcast.write(truth, tmp_path / "log.csv")
    np.testing.assert_array_equal(bandcast.read(tmp_path / "log.csv", **options), truth[slice(*sweeps)])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--start", "noon"], "not a time"),
        (["--start", "2026-01-01"], "runs from 2025-03-14T22:00:00 to"),
        (["--start", "20s", "--stop", "10s"], "no sweep lies"),
        (["--stop", "2025-03-14T22:00:30Z"], "give --timezone"),
        (["--band", "1M:2M"], "No bin lies"),
    ],
)
def test_a_selection_of_nothing_names_its_cause(options, cause, scene, cli):
    bandcast.write(scene((100, 4)), "log.csv")
    ran = cli("info", "log.csv", *options)
    assert (ran.code, cause in ran.err) == (2, True)


def test_a_spectrum_is_selected_in_the_zone_that_it_was_read_in(scene):
    log = scene((100, 4)).assign_attrs(timezone="UTC")
    assert bandcast.info(log, start="2025-03-14T23:00:30", timezone="Europe/Berlin")["sweeps"] == 70


def test_an_idle_part_of_a_table_of_occupancy_is_still_one(scene, tmp_path):
    bandcast.write(scene((40, 4), (slice(10), 2, 30)).pipe(lambda log: 1.0 * (log > -90)), tmp_path / "a.csv")
    assert bandcast.info(tmp_path / "a.csv", start="20s")["unit"] == "busy"


@pytest.mark.parametrize("start", ["2025-03-14T22:02:30", "150s", "-149s"])
def test_advice_selects_from_rotated_files_as_from_one_log(start, scene, cli):
    truth = scene((300, 20), (slice(150), slice(0, 10), 20), (slice(150, None), slice(10, 20), 20))
    for first in 0, 100, 200:
        bandcast.write(truth[first : first + 100], f"{first}.csv")
    command = "recommend", "0.csv", "100.csv", "200.csv", "--model", "persistence", "--threshold", "-90"
    ran = cli(*command, "--start", start)
    assert (ran.code, ran.out) == (0, cli(*command, "--join", "--start", start).out)
    assert "no sweep lies" in cli(*command, "--start", "2026-01-01").err


def test_a_part_of_an_undated_log_stays_undated(scene, tmp_path):
    np.save(path := tmp_path / "levels.npy", scene((100, 4)))
    facts = bandcast.info(path, freqs_hz="1M:2M", start="30s")
    assert (facts["sweeps"], facts["start"]) == (70, None)
    with pytest.raises(BandcastError, match="--recorded"):
        bandcast.read(path, freqs_hz="1M:2M", start="2025-01-01")


def test_a_part_of_a_recording_keeps_its_samples_and_its_times(cli):
    whole = bandcast.simulate.hopping(np.arange(60) * 7 % 11, snr_db=25).recording
    whole.samples().tofile("hops.cf32")
    options = {"rate_hz": 1e6, "recorded": "2025-06-01T12:00"}
    part = bandcast.open_recording("hops.cf32", start="100ms", stop="2025-06-01T12:00:00.2", **options)
    np.testing.assert_array_equal(part.samples(), whole.samples(100_000, 100_000))
    assert part.duration_s == pytest.approx(0.1)
    assert (
        cli("bursts", "hops.cf32", "--rate", "1M", "--start", "100ms", "--stop", "0.2s", "-o", "b.csv").code
        == 0
    )
    np.testing.assert_allclose(pd.read_csv(Path("b.csv"))["start_s"], 0.1 + 0.005 * np.arange(20), atol=1e-3)
    time = bandcast.read("hops.cf32", start="100ms", **options)["time"]
    assert time[0] == np.datetime64("2025-06-01T12:00:00.1")


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [3, 0, 5, 1, 4, 2]], ids=["by name", "not by name"])
def test_traces_that_are_alike_read_as_they_do_one_by_one(order, scene, tmp_path):
    truth = scene((6, 20))
    truth[2, 3] = np.nan  # this file is not like the others
    for number, sweep in enumerate(order):
        points = (
            f"{hz:.0f},{db:.2f}\n" for hz, db in zip(truth["freq"].values, truth[sweep].values, strict=True)
        )
        (tmp_path / f"{number}_250314_22000{sweep}.csv").write_text(
            "Frequency (Hz),Level (dBm)\n" + "".join(points)
        )
    log = bandcast.read(tmp_path)
    xr.testing.assert_equal(log, truth)
    assert (log.attrs["unit"], log.attrs["format"]) == ("dBm", "trace")

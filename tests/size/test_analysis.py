"""Occupancy, signals, flags and the report, tile by tile."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bandcast
from bandcast import spectrum, tiles
from bandcast.report import cells, recent

ALL = slice(None)
SMALL = {"memory": 2**18, "tile": 2**16, "strip": 2**9}


def keyed(n, on=10, off=30):
    return (np.arange(n) + 20) % (on + off) < on


@pytest.mark.parametrize(
    "options", [{}, {"by": "band"}, {"by": "hour"}, {"bandwidth_hz": "7k", "band_hz": "100.01M:101M"}]
)
@pytest.mark.parametrize("shape", [(4000, 100), (200, 2000)], ids=["long", "wide"])
def test_tiles_count_exactly_what_the_whole_does(shape, options, scene, shrink):
    log = scene(shape, (keyed(shape[0]), slice(40, 50), 15), (77, 90, 30))
    log[100:140, 20:70] = np.nan
    noise = bandcast.noise_floor(log)
    whole = bandcast.occupancy(log, noise=noise, **options)
    shrink(**SMALL)
    assert len(tiles.grid(log)) > 4
    pd.testing.assert_frame_equal(bandcast.occupancy(log, noise=noise, **options), whole, rtol=1e-6)


@pytest.mark.parametrize("shape", [(6000, 200), (200, 3000)], ids=["long", "wide"])
def test_a_large_log_keeps_its_false_alarm_rate_through_a_drift(shape, scene, shrink):
    log = scene(shape, (ALL, slice(60, 70), 20))
    log += np.linspace(0, 3, len(log))[:, None]
    shrink(**SMALL)
    share = bandcast.occupancy(log)["occupancy"].to_numpy()
    assert (share[60:70] == 1).all()
    assert 0.5e-3 < np.delete(share, np.s_[60:70]).mean() < 2e-3


@pytest.mark.parametrize("shape", [(6000, 600), (200, 3000)], ids=["long", "wide"])
def test_every_signal_is_listed_even_if_it_came_once(shape, scene, shrink):
    once = [(17 + 31 * n, slice(100 + 20 * n, 102 + 20 * n), 20) for n in range(5)]
    across_strips = keyed(shape[0], 7, 23), slice(250, 262) if shape[1] == 600 else slice(650, 662), 15
    log = scene(shape, (keyed(shape[0]), slice(40, 50), 15), (ALL, slice(400, 410), 25), across_strips, *once)
    whole = bandcast.signals(log)
    shrink(**SMALL)
    found = bandcast.signals(log)
    assert len(found) == 8
    assert list(found["first_seen"][1:6]) == list(log["time"].to_numpy()[17:150:31])
    pd.testing.assert_frame_equal(found, whole, rtol=0.02, check_exact=False, atol=0)


def test_a_gain_step_shows_where_two_stretches_meet(scene, shrink):
    log = scene((3000, 128), (ALL, slice(60, 66), 20))
    log[1024:] += 6
    columns = ["kind", "sweep", "sweeps"]
    whole = bandcast.flags(log)[columns]
    shrink(**SMALL)
    assert whole.to_numpy().tolist() == [["gain step", 1024, 1976]]
    pd.testing.assert_frame_equal(bandcast.flags(log)[columns], whole)


def test_each_cell_of_the_waterfall_is_the_peak_of_all_that_it_covers(scene, shrink):
    log = scene((700, 1500))
    rows, columns = (
        cells.around(np.arange(n), np.arange(n) > 2, lead=0, lone=1).merge(37) for n in log.shape
    )
    shrink(**SMALL)
    expected = columns.pool(rows.pool(log.to_numpy()), axis=1)
    np.testing.assert_array_equal(cells.pooled(log, rows, columns), expected)


def test_merged_bins_keep_a_burst_and_owe_nothing_to_later_sweeps(scene, shrink):
    log = scene((600, 3000), (590, 1234, 40))
    shrink(**SMALL)
    late, note = recent.of(log, None, 12, merge=True)
    assert (late.size <= 2**18 / 3, late.max(), "peak level" in note) == (True, log.max(), True)
    log[-50:] += 30
    np.testing.assert_array_equal(recent.of(log, None, 12, merge=True).log[:-50], late[:-50])


@pytest.mark.parametrize("shape", [(3000, 100), (300, 1500)], ids=["long", "wide"])
def test_the_report_on_a_store_never_fetches_it_whole(shape, scene, shrink, tmp_path, monkeypatch):
    from bandcast.io import limits

    log = scene(shape, (keyed(shape[0]), slice(40, 50), 15), (33, slice(80, 82), 30))
    bandcast.write(log, tmp_path / "site.zarr")
    shrink(**SMALL)
    monkeypatch.setattr(limits, "CELLS", 2**18)
    said = bandcast.report.write(
        tmp_path / "site.zarr", tmp_path / "r.html", model="persistence", bandwidth_hz="20k"
    )
    assert said["signals"]["first_seen"].iloc[-1] == log["time"].to_numpy()[33]
    assert said["occupancy"]["sweeps"] == len(log)
    assert (abs(said["recommended"]["freq_hz"] - 100.0445e6) > 14e3).all()
    assert said["backtest"]["failure"].isna().all()
    assert "rest on the last" in (tmp_path / "r.html").read_text()


def test_figures_from_a_table_of_0_and_1_are_not_called_db(scene, cli):
    busy = (scene((200, 20), (keyed(200), slice(4, 8), 20)) > -90).astype(np.float32)
    bandcast.write(busy, "busy.csv")
    assert spectrum.unit(bandcast.read("busy.csv")) == spectrum.BUSY
    for command in ["occupancy"], ["backtest", "--model", "markov"]:
        ran = cli(*command, "busy.csv")
        assert (ran.code, "dB" in ran.out) == (0, False)
    assert cli("report", "busy.csv", "--model", "markov", "-o", "r.html").code == 0
    text = Path("r.html").read_text()
    assert not [label for label in (" dB<", '" dB"', "(dB)", "(busy)") if label in text]

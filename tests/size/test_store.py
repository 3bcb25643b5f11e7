import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import bandcast
from bandcast import BandcastError, tiles

SAVED = Path(__file__).with_name("version-1.zarr")
# Adds later.nc to site.zarr, and is killed just before the nth file of the store would be replaced.
KILLED = """
import os, signal, sys
import bandcast

later, left = bandcast.read("later.nc"), 0
import zarr

def count(event, args):
    global left
    if event == "os.rename" and "site" in str(args[1]) and (left := left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
for nth in range(1, 100):
    if not (child := os.fork()):
        left = nth
        bandcast.write(later, f"site-{nth}.zarr")
        os._exit(0)
    print(code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    if code >= 0:
        break
"""


def test_the_first_version_opens_and_can_be_added_to(tmp_path):
    log = bandcast.read(SAVED)
    np.testing.assert_array_equal(log, [[-70.5, np.nan, -72.5], [-60, -61, -62]])
    assert (log.attrs["unit"], log.attrs["timezone"], list(log["hop"])) == ("dBm", "UTC", [0, 0, 1])
    assert list(log["freq"]) == [433e6, 433.5e6, 434e6]
    assert log["time"][1] == np.datetime64("2025-03-14T22:00:10.000000001")
    shutil.copytree(SAVED, copy := tmp_path / "copy.zarr")
    bandcast.write(log.assign_coords(time=log["time"] + np.timedelta64(1, "h")), copy)
    np.testing.assert_array_equal(bandcast.read(copy), np.tile(log, (2, 1)))


def test_a_later_version_is_refused(tmp_path):
    shutil.copytree(SAVED, copy := tmp_path / "copy.zarr")
    about = json.loads((copy / "zarr.json").read_text())
    about["attributes"]["bandcast_format_version"] = 2
    (copy / "zarr.json").write_text(json.dumps(about))
    with pytest.raises(BandcastError, match="version 2"):
        bandcast.read(copy)


def test_convert_adds_only_what_is_new(scene, cli):
    truth = scene((90, 20))
    unfinished = truth[:40].copy()
    unfinished[-1, 10:] = np.nan
    for part in unfinished, truth[:70], truth[:70], truth[20:30], truth[70:, 5:]:
        bandcast.write(part, "log.csv")
        assert cli("convert", "log.csv", "-o", "site.zarr").code == 0
    truth[70:, :5] = np.nan
    xr.testing.assert_equal(bandcast.read("site.zarr"), truth)
    xr.testing.assert_equal(xr.open_zarr("site.zarr", chunks=None)["power_db"], truth)
    assert "90 in" in cli("info", "site.zarr").out


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda log: log[30:] + 1, "other sweeps from before"),
        (
            lambda log: log.assign_coords(time=log["time"] + np.timedelta64(1, "ms")),
            "other sweeps from before",
        ),
        (lambda log: log[40:].assign_coords(freq=log["freq"] + 500), "frequencies that this store lacks"),
        (lambda log: log[40:].assign_attrs(unit="dBm"), "its unit is dB"),
        (lambda log: log[40:].assign_attrs(timezone="UTC"), "its timezone is local"),
        (lambda log: bandcast.correct(log[40:], {1e8: 3}), "corrected otherwise"),
    ],
)
def test_what_does_not_fit_a_store_leaves_it_as_it_was(change, cause, scene, tmp_path):
    truth = scene((60, 8))
    bandcast.write(truth[:40], path := tmp_path / "site.zarr")
    with pytest.raises(BandcastError, match=cause):
        bandcast.write(change(truth), path)
    xr.testing.assert_equal(bandcast.read(path), truth[:40])


@pytest.mark.parametrize("seconds", [np.arange(24) // 4, np.r_[0, 0, 1, 1, 2, 2, 4, 4, 4, 5, 9, 9, 10]])
def test_a_log_whose_sweeps_share_stamps_can_be_added_as_it_grows(seconds, scene, tmp_path):
    levels = scene((seconds.size, 4)).to_numpy()
    lines = [
        f"2025-03-14, 22:00:{second:02}, 100000, 104000, 1000.00, 8, {', '.join(map(str, sweep))}\n"
        for second, sweep in zip(seconds, levels, strict=True)
    ]
    for count in 2, 6, 7, 8, 12, len(lines):
        (log := tmp_path / "log.csv").write_text("".join(lines[:count]))
        written = bandcast.convert(log, tmp_path / "site.zarr")
        xr.testing.assert_equal(bandcast.read(tmp_path / "site.zarr"), written)
    np.testing.assert_array_equal(written, levels)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize(
    "change",
    [
        lambda dataset: dataset.drop_encoding(),  # xarray then counts seconds from the first sweep
        lambda dataset: dataset.transpose("freq", "time"),
        lambda dataset: dataset.assign(peak_db=dataset["power_db"].max("freq")),
        lambda dataset: dataset.drop_attrs(deep=False),
    ],
)
def test_a_store_that_xarray_saved_is_read_but_left_alone(change, scene, tmp_path):
    truth, theirs = scene((16, 8)), tmp_path / "theirs.zarr"
    bandcast.write(truth[:8], tmp_path / "ours.zarr")
    change(xr.open_zarr(tmp_path / "ours.zarr", chunks=None)).to_zarr(theirs)
    before = sorted(theirs.rglob("*"))
    with pytest.raises(BandcastError, match="another program"):
        bandcast.write(truth[8:], theirs)
    assert sorted(theirs.rglob("*")) == before
    xr.testing.assert_equal(bandcast.read(theirs), truth[:8])


def test_dated_sweeps_do_not_follow_undated_ones(scene, tmp_path):
    truth = scene((8, 8))
    bandcast.write(truth.assign_coords(time=np.arange(8).astype("M8[s]")), tmp_path / "site.zarr")
    with pytest.raises(BandcastError, match="has dates"):
        bandcast.write(truth, tmp_path / "site.zarr")


def test_nothing_else_is_written_over(scene, cli):
    from filelock import FileLock

    bandcast.write(scene((5, 8)), "site.zarr")
    Path("notes.zarr").mkdir()
    Path("notes.zarr/mine.txt").touch()
    assert "is no Zarr store" in cli("convert", "site.zarr", "-o", "notes.zarr").err
    assert "also an input" in cli("convert", "site.zarr", "-o", "site.zarr").err
    assert "also an input" in cli("info", "site.zarr", "-o", "site.zarr/zarr.json").err
    with FileLock("site.zarr/.lock"), pytest.raises(BandcastError, match="another process"):
        bandcast.write(scene((9, 8)), "site.zarr")


def test_only_the_chunks_that_are_asked_for_are_read(scene, tmp_path):
    truth = scene((1100, 2100))
    bandcast.write(truth, path := tmp_path / "site.zarr")
    for chunk in (path / "power_db/c").glob("*/*"):
        if chunk.parts[-2:] != ("2", "1"):
            chunk.write_bytes(b"damaged")
    log = bandcast.read(path)
    assert tiles.is_deferred(log)
    xr.testing.assert_equal(bandcast.read(path, start="1030s", band="102.05M:103M"), truth[1030:, 2050:])
    with pytest.raises(BandcastError, match="damaged"):
        bandcast.info(log)


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_an_append_that_is_killed_at_any_step_leaves_the_earlier_sweeps(scene, tmp_path):
    truth = scene((530, 2048)).round()
    bandcast.write(truth[:500], tmp_path / "site.zarr")
    bandcast.write(truth[500:], tmp_path / "later.nc")
    for nth in range(1, 12):
        shutil.copytree(tmp_path / "site.zarr", tmp_path / f"site-{nth}.zarr")
    ran = subprocess.run(
        [sys.executable, "-c", KILLED], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    *killed, last = map(int, ran.stdout.split())
    assert (set(killed), last, len(killed) >= 6) == ({-signal.SIGKILL}, 0, True)
    for nth in range(1, len(killed) + 1):
        xr.testing.assert_equal(bandcast.read(path := tmp_path / f"site-{nth}.zarr"), truth[:500])
        bandcast.write(truth[500:510], path)  # less than the killed one had begun to write
        xr.testing.assert_equal(bandcast.read(path), truth[:510])

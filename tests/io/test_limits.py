"""Input that could cost memory, time or the input itself."""

import struct
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import bandcast
from bandcast import BandcastError

COMMANDS = [
    ["info"],
    ["convert"],
    ["occupancy"],
    *([name] for name in ("mics", "blocklist", "sense", "replay")),
    ["compare", "link.csv"],
    *([name, "--model", "persistence"] for name in ("forecast", "backtest", "recommend", "report")),
]


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def npy_header(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


HUGE = {
    "npy": npy_header((10**6, 10**6)),
    "cef": "FreqStart 1\nFreqStop 2\nDataPoints 4000000000\nDate 2025-01-01\n\n00:00:00,1\n",
    "soapy": b"SDRFF" + struct.pack("<BdddddQQ2x", 2, 0, 0, 0, 1e9, 1, 1, 4 * 10**9),
    "long": "time,freq,level\n" + "".join(f"{1700000000 + k},{10**9 - k},-70\n" for k in range(32_000)),
}


@pytest.mark.parametrize("content", HUGE.values(), ids=HUGE)
def test_a_small_file_that_claims_a_huge_spectrum_is_refused_unallocated(read, content):
    def refuse():
        with pytest.raises(BandcastError, match="the most that bandcast reads"):
            read(content, freqs_hz="1M:2M" if content is HUGE["npy"] else None)

    assert peak_bytes(refuse) < 50e6


@pytest.mark.parametrize("index", [0, 50, 99])
def test_one_stamp_in_1970_costs_no_slots(saved, rtl_power, index):
    lines = rtl_power(100, 1).lines
    lines[index] = "1970-01-01, 00:00:07" + lines[index][20:]

    def use():
        log = bandcast.read(saved(lines))
        ahead = bandcast.fit(log, "persistence", horizon=3).predict(log)
        assert len(log) == 100
        assert ahead["time"][-1] - log["time"][-1] == np.timedelta64(30, "s")
        assert ahead["time"][0].dt.year == 2025

    with pytest.warns(bandcast.BandcastWarning, match=f"line {index + 1}"):
        use()  # imports would count as memory
        assert peak_bytes(use) < 50e6


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_no_command_writes_over_its_input(cli, rtl_power, command):
    content = "\n".join(rtl_power().lines)
    Path("logs").mkdir()
    Path("logs/scan.csv").write_text(content)
    Path("link.csv").symlink_to("logs/scan.csv")
    for log, output in [("logs/scan.csv", "link.csv"), ("logs", "logs/../logs/scan.csv")]:
        ran = cli(command[0], log, *[arg for arg in command[1:] if command[0] != "backtest"], "-o", output)
        assert (ran.code, "also an input" in ran.err) == (2, True)
    assert Path("logs/scan.csv").read_text() == content


@pytest.mark.parametrize(
    ("named", "output"),
    [("a.sigmf-meta", "samples.dat"), ("B.SIGMF-META", "B.SIGMF-DATA"), ("~/scan.csv", "scan.csv")],
)
def test_what_an_input_only_points_to_is_kept_too(cli, monkeypatch, tmp_path, named, output):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    Path("a.sigmf-meta").write_text('{"global": {"core:dataset": "samples.dat"}}')
    Path(output).write_text("measured")
    assert "also an input" in cli("info", named, "-o", output).err
    assert Path(output).read_text() == "measured"


def test_points_that_no_scan_bears_out_are_not_allocated(read):
    def refuse():
        with pytest.raises(BandcastError, match="no scan has the 49,000,000 levels"):
            read(HUGE["cef"].replace("4000000000", "49000000"))

    assert peak_bytes(refuse) < 50e6


def test_an_archive_of_logs_is_never_unpacked(cli, rtl_power, tmp_path):
    Path("in").mkdir()
    with zipfile.ZipFile("in/logs.zip", "w") as archive:
        archive.writestr("../escaped.csv", "\n".join(rtl_power().lines))
    assert cli("info", "in/logs.zip").code == 0
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "logs.zip"]


def test_a_horizon_past_the_limit_is_refused(read, rtl_power):
    with pytest.raises(BandcastError, match="past the limit"):
        bandcast.fit(read(rtl_power(40).lines), "persistence", horizon="3000w")

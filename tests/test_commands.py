"""What all commands do alike."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import bandcast
from bandcast import spectrum

INSIDE = "--band", "101.1M:101.5M"


@pytest.fixture
def block(cli):
    """A log with a signal that never stops, from 100.8 to 101.8 MHz."""
    power_db = 10 * np.log10(np.random.default_rng(0).gamma(50, 1 / 50, (120, 256)))
    power_db[:, 80:180] += 15
    time = np.datetime64("2024-01-01") + np.arange(120) * np.timedelta64(10, "s")
    bandcast.write(spectrum.build(power_db, time=time, freq_hz=100e6 + 10e3 * np.arange(256)), "tv.nc")
    return "tv.nc"


def test_a_band_inside_a_steady_signal_is_busy_in_every_command(cli, block):
    def answer(command, *more):
        return json.loads(cli(command, block, *INSIDE, "--model", "markov", "--json", *more).out)

    report = answer("report")
    assert report["occupancy"]["occupancy"] > 0.99
    assert all(pick["p_clear"] < 0.05 for pick in report["recommended"])
    cells = answer("forecast")["forecast"]
    assert len({cell["freq_hz"] for cell in cells}) == 41
    assert min(cell["p_busy"] for cell in cells) > 0.95
    assert answer("backtest")["models"][0]["clear_observed"] == 0


@pytest.mark.parametrize("command", ["report", "recommend", "forecast"])
def test_a_saved_model_brings_its_own_horizon(cli, block, command):
    bandcast.fit(bandcast.read(block), "markov", horizon=5).save("five.model")
    assert cli(command, block, "--model", "five.model").code == 0


@pytest.mark.parametrize("command", ["report", "recommend", "occupancy"])
def test_a_floor_and_a_threshold_exclude_each_other(cli, block, command):
    ran = cli(command, block, "--floor", "0", "--threshold", "5")
    assert ran.code == 2
    assert "not both" in ran.err


def test_an_output_is_what_its_name_says(cli, block):
    cli("occupancy", block, "-o", "plain.csv")
    cli("occupancy", block, "-o", "small.csv.gz")
    assert gzip.decompress(Path("small.csv.gz").read_bytes()) == Path("plain.csv").read_bytes()
    assert cli("occupancy", block, "-o", "table.nc").code == 2
    assert not Path("table.nc").exists()

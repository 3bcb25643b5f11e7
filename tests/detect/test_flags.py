import numpy as np
import pytest

import bandcast
from bandcast import spectrum


def log_of(lifted_db, averages=30, hop=None):
    n_sweeps, n_bins = lifted_db.shape
    power = np.random.default_rng(0).gamma(averages, 1 / averages, lifted_db.shape)
    time = np.datetime64("2024-01-01") + np.arange(n_sweeps) * np.timedelta64(10, "s")
    freq_hz = 100e6 + 1e4 * np.arange(n_bins)
    return spectrum.build(10 * np.log10(power) + lifted_db - 100, time=time, freq_hz=freq_hz, hop=hop)


@pytest.mark.parametrize(("n_bins", "averages"), [(200, 30), (400, 30), (2000, 1)])
def test_a_burst_over_99_percent_of_the_band_is_no_gain_step(n_bins, averages):
    lifted_db, spared = np.zeros((60, n_bins)), n_bins // 200
    lifted_db[20, spared:-spared], lifted_db[40] = 15, 15
    assert bandcast.flags(log_of(lifted_db, averages))[["kind", "sweep"]].values.tolist() == [
        ["gain step", 40]
    ]


@pytest.mark.parametrize(("lines", "flagged"), [([32, 96, 160], 3), ([20, 96, 170], 0), ([96], 0)])
def test_a_line_in_the_middle_of_each_hop_is_a_dc_spike(lines, flagged):
    lifted_db = np.zeros((30, 192))
    lifted_db[:, lines] = 10
    assert bandcast.flags(log_of(lifted_db, hop=np.arange(192) // 64)).evidence.tolist() == ["dc"] * flagged

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandcast
from bandcast import spectrum


def log_of(on, seconds=None, **attrs):
    seconds = np.arange(len(on)) * 10.0 if seconds is None else seconds
    level_db = np.where(np.isnan(on), np.nan, np.where(on, -70, -100))
    time = np.datetime64("2024-01-01") + (np.asarray(seconds) * 1e9).astype("timedelta64[ns]")
    return spectrum.build(level_db, time=time, freq_hz=1e8 + 1e4 * np.arange(on.shape[1]), **attrs)


def measure(on, by="channel", seconds=None, **options):
    return bandcast.occupancy(log_of(on, seconds), by, threshold_db=-85, **options)


def on_off(draw, mean_on, duty, n=2000, series=400):
    """Renewal processes long past their start; `draw` gives holding times of mean 1."""
    rng, means = np.random.default_rng(0), np.array([mean_on * (1 - duty) / duty, mean_on])
    ends = (draw(rng, (series, int(30 * n / means.sum()), 2)) * means).reshape(series, -1).cumsum(1)
    return np.array([np.searchsorted(row, 8 * n + np.arange(n)) % 2 for row in ends], float).T


LAWS = {
    "sticky": lambda rng, size: rng.exponential(1, size),
    "lognormal": lambda rng, size: rng.lognormal(-(1.5**2) / 2, 1.5, size),
    "pareto": lambda rng, size: (1 + rng.pareto(1.5, size)) / 3,
}


@pytest.mark.parametrize(("mean_on", "duty"), [(3, 0.3), (30, 0.5), (20, 0.05), (100, 0.3)])
@pytest.mark.parametrize("law", LAWS)
def test_intervals_cover_the_truth_without_being_vague(law, mean_on, duty):
    table = measure(on_off(LAWS[law], mean_on, duty))
    seen = table[table.occupancy > 0]  # a log that falls within one off spell knows nothing of the duty
    assert ((seen.low <= duty) & (duty <= seen.high)).mean() >= 0.93  # 95% less two standard errors
    assert (table.high - table.low).median() < 3 * 3.92 * table.occupancy.std()


def test_band_interval_allows_for_channels_that_switch_together():
    series = on_off(LAWS["sticky"], 30, 0.3, series=100)
    rows = pd.concat([measure(np.repeat(one[:, None], 20, 1), "band") for one in series.T])
    assert ((rows.low <= 0.3) & (rows.high >= 0.3)).mean() >= 0.9


def test_sweeps_count_for_their_time_and_gaps_for_nothing():
    seconds = np.r_[np.arange(1000), 1000 + 30 * np.arange(100)]
    assert measure((seconds < 1000.0)[:, None], seconds=seconds).occupancy[0] == pytest.approx(
        0.25, abs=0.005
    )
    seconds = np.r_[np.arange(100), 1e6 + np.arange(100)]
    on = np.isin(np.arange(200), [99, 100])[:, None]
    assert measure(on, seconds=seconds).occupancy[0] == pytest.approx(0.01)


def test_nothing_seen_gets_a_bound_and_nothing_heard_gets_none():
    table = measure(np.c_[np.zeros(300), np.full(300, np.nan)])
    assert table.high[0] == pytest.approx(1 - 0.025 ** (1 / 300))
    assert np.isnan(table.occupancy[1])
    assert (table.low[1], table.high[1], table.sweeps[1]) == (0, 1, 0)
    assert table.attrs["revisit_s"] == 10


def test_by_hour_follows_the_clock():
    seconds = np.arange(3 * 288) * 300
    on = np.c_[seconds // 3600 % 24 == 7, np.zeros(len(seconds))]
    table = measure(on, "hour", seconds)
    assert table.hour.tolist() == list(range(24))
    np.testing.assert_allclose(table.occupancy, 0.5 * (table.hour == 7))
    assert bandcast.occupancy(log_of(on, nominal_time=1), "hour", threshold_db=-85).empty


def test_channels_of_a_width_within_a_band():
    on = np.zeros((50, 12))
    on[:10, 4] = on[10:25, 5] = 1
    table = measure(on, bandwidth_hz="20k", band_hz="100.015M:100.075M")
    assert table.freq_hz.tolist() == [100.025e6, 100.045e6, 100.065e6]
    assert table.occupancy.tolist() == [0, 0.5, 0]


@given(n=st.integers(1, 80), duty=st.floats(0, 1), by=st.sampled_from(["channel", "band", "hour"]))
def test_interval_holds_the_estimate(n, duty, by):
    rng = np.random.default_rng(n)
    on = np.where(rng.random((n, 3)) < 0.2, np.nan, rng.random((n, 3)) < duty)
    on[0, 0] = 1
    table = measure(on, by, rng.exponential(300, n).cumsum()).dropna()
    assert ((table.low >= 0) & (table.low <= table.occupancy)).all()
    assert ((table.occupancy <= table.high) & (table.low < table.high) & (table.high <= 1)).all()


def test_command_is_short_for_thousands_of_bins(cli):
    on = np.zeros((40, 3000))
    on[10:20, 500:520] = 1
    bandcast.write(log_of(on) + np.random.default_rng(0).normal(0, 1, on.shape), "scan.nc")
    text = cli("occupancy", "scan.nc").out
    assert len(text.splitlines()) < 40
    assert "every 10 s" in text
    assert "clear" not in text
    data = json.loads(cli("occupancy", "scan.nc", "--json").out)
    assert (len(data["channels"]), [signal["duty"] for signal in data["signals"]]) == (3000, [0.25])
    assert cli("occupancy", "scan.nc", "--by", "signal", "-o", "signals.csv").code == 0
    assert pd.read_csv("signals.csv").bandwidth_hz.tolist() == [200e3]
    assert cli("occupancy", "scan.nc", "--by", "week").code == 2


@pytest.mark.parametrize("measured", [bandcast.occupancy, bandcast.signals])
def test_a_log_without_any_level_is_no_empty_band(measured):
    with pytest.raises(bandcast.BandcastError, match=r"scan\.csv: the log holds no observed level"):
        measured(log_of(np.full((5, 20), np.nan), source="scan.csv"))

"""The default detector, against noise and signals drawn here and against real waterfalls."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy import stats

import bandcast
from bandcast import spectrum
from bandcast.detect.noise.law import DB_PER_NEPER, Law

HOP = 100


def as_log(power_db, *, hops=False, freq_hz=None):
    n_sweeps, n_bins = power_db.shape
    return spectrum.build(
        power_db,
        time=np.datetime64("2024-01-01") + np.arange(n_sweeps) * np.timedelta64(10, "s"),
        freq_hz=500e6 + 100e3 * np.arange(n_bins) if freq_hz is None else freq_hz,
        hop=np.arange(n_bins) // HOP if hops else None,
    )


def noise_db(shape, averages, sag_db=0, seed=0):
    sag = sag_db * np.resize(np.linspace(-1, 1, HOP) ** 4, shape[1])
    return 10 * np.log10(np.random.default_rng(seed).gamma(averages, 1 / averages, shape)) - 100.3 - sag


def rate(marks):
    return float(np.nanmean(marks))


@pytest.mark.parametrize("averages", [1, 10, 1000])
def test_the_law_is_the_gamma_distribution_in_db(averages):
    law, power = Law.averaged(0, DB_PER_NEPER / np.sqrt(averages)), stats.gamma(averages, scale=1 / averages)
    chances = np.array([0.9, 0.5, 1e-3, 1e-8])
    np.testing.assert_allclose(law.exceeded_db(chances), 10 * np.log10(power.isf(chances)), atol=1e-6)
    np.testing.assert_allclose(law.below(law.exceeded_db(chances)), 1 - chances, atol=1e-9)
    assert law.mean_power_db == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("averages", [1, 10, 1000])
@pytest.mark.parametrize(("sag_db", "hops"), [(0, False), (6, True), (6, False)])
@pytest.mark.parametrize("shape", [(600, 400), (1, 30_000)])
def test_noise_alarms_at_the_stated_rate_per_bin_and_per_channel(averages, sag_db, hops, shape):
    log = as_log(noise_db(shape, averages, sag_db), hops=hops)
    noise = bandcast.noise_floor(log)
    # Each rate expects 30 alarms or more, so a factor of two is about three standard deviations.
    for pfa, bandwidth_hz in [(1e-3, None), (1e-2, 500e3), (0.05, 3.8e6), (0.3, 20e6)]:
        assert pfa / 2 < rate(bandcast.busy(log, pfa, bandwidth_hz=bandwidth_hz, noise=noise)) < 2 * pfa


@pytest.mark.parametrize("averages", [1, 10, 1000])
@pytest.mark.parametrize("spoil", ["round", 0.1, 0.3, 0.6, 0.9, 0.995])
def test_rounding_and_clipping_do_not_raise_the_rate(averages, spoil):
    power_db = noise_db((400, 400), averages, 6)
    log = as_log(power_db.round() if spoil == "round" else power_db.clip(np.quantile(power_db, spoil)))
    noise = bandcast.noise_floor(log)
    assert rate(bandcast.busy(log, noise=noise)) < 2e-3
    assert rate(bandcast.busy(log, 1e-2, bandwidth_hz=3.8e6, noise=noise)) < 2e-2


def test_peak_held_and_windowed_noise_keep_the_rate():
    rng = np.random.default_rng(0)
    held = -np.log(1 - rng.random((1000, 300)) ** (1 / 200))  # the largest of 200 exponentials
    samples = rng.normal(size=(600, 512)) + 1j * rng.normal(size=(600, 512))
    windowed = np.abs(np.fft.fft(samples * np.hanning(512))) ** 2
    for power in (held, windowed):
        log = as_log(10 * np.log10(power))
        assert 5e-4 < rate(bandcast.busy(log)) < 2e-3
        assert 5e-3 < rate(bandcast.busy(log, 1e-2, bandwidth_hz=2e6)) < 2e-2


def test_drift_and_a_gain_dip_are_not_signals():
    sweep = np.arange(1000)[:, None]
    drift_db = 2 * np.sin(sweep / 80) - 12 * np.exp(-(((sweep - 700) / 20) ** 2))
    log = as_log(noise_db((1000, 300), 1000) + drift_db)
    noise = bandcast.noise_floor(log)
    assert 5e-4 < rate(bandcast.busy(log, noise=noise)) < 2e-3
    assert rate(log > noise.threshold_db()) < 2e-3


@pytest.mark.parametrize("averages", [1, 10, 1000])
def test_a_frozen_threshold_holds_on_later_noise(averages):
    power_db = noise_db((1000, 400), averages, 6)
    threshold_db = bandcast.noise_floor(as_log(power_db[:100])).threshold_db(1e-3)
    assert 5e-4 < rate(power_db[100:] > threshold_db) < 2e-3


BINS = {
    "single bins": np.s_[7::53],
    "a comb": np.s_[::50],
    "40 MHz": np.s_[130:530],
    "40 MHz at the edge": np.s_[:400],
}


def assert_found(on, averages, sag_db, hops=False):
    marks = bandcast.busy(as_log(noise_db(on.shape, averages, sag_db) + 10 * on, hops=hops)).values
    assert marks[on].mean() >= 0.95
    assert marks[~on].sum() <= 3 + 3e-3 * (~on).sum()


@pytest.mark.parametrize("averages", [10, 1000])
@pytest.mark.parametrize(("sag_db", "hops"), [(0, False), (6, True), (6, False)])
@pytest.mark.parametrize("bins", BINS)
@pytest.mark.parametrize(("n_sweeps", "duty"), [(1, 1), (150, 1), (150, 0.3), (150, 0.95)])
def test_signals_10_db_up_are_found(averages, sag_db, hops, bins, n_sweeps, duty):
    on = np.zeros((n_sweeps, 600), bool)
    on[:, BINS[bins]] = np.random.default_rng(1).random((n_sweeps, 1)) < duty
    assert_found(on, averages, sag_db, hops)


@pytest.mark.parametrize("averages", [10, 1000])
@pytest.mark.parametrize("n_bins", [1, 300])
@pytest.mark.parametrize(
    "sweeps", [np.s_[::40], np.s_[::2], np.s_[1000:1600], np.s_[600:], np.arange(2000) % 500 < 450]
)
def test_bursts_that_fill_the_band_are_found(averages, n_bins, sweeps):
    on = np.zeros((2000, n_bins), bool)
    on[sweeps] = True
    assert_found(on, averages, 6 * (n_bins > 1))


def test_a_block_over_two_of_four_unnamed_hops_is_found():
    sag_db = 6 * np.resize(np.linspace(-1, 1, 256) ** 4, 1024)
    on = (np.arange(1024) >= 200) & (np.arange(1024) < 600)
    logs = [as_log(noise_db((1, 1024), 10, seed=seed) - sag_db + 10 * on) for seed in range(8)]
    assert np.mean([bandcast.busy(log)[0, on] for log in logs]) >= 0.95


def test_signals_stand_out_from_a_floor_that_hides_all_noise():
    on = np.random.default_rng(1).random((300, 200)) < 0.1
    marks = bandcast.busy(as_log((noise_db(on.shape, 10) + 12 * on).clip(-94))).values
    assert marks[on].mean() > 0.99
    assert not marks[~on].any()


@pytest.mark.parametrize("shape_db", [np.linspace(0, 15, 500), -20 * np.linspace(-1, 1, 500) ** 10])
def test_a_tilt_or_a_roll_off_is_floor(shape_db):
    assert rate(bandcast.busy(as_log(noise_db((300, 500), 100) + shape_db))) < 2e-3


def test_each_scanned_range_has_its_own_noise():
    power_db = np.hstack([noise_db((500, 200), 1000), noise_db((500, 200), 1) + 15])
    freq_hz = np.r_[433e6 + 1e3 * np.arange(200), 868e6 + 25e3 * np.arange(200)]
    marks = bandcast.busy(as_log(power_db, freq_hz=freq_hz)).values
    assert 5e-4 < rate(marks[:, :200]) < 2e-3
    assert 5e-4 < rate(marks[:, 200:]) < 2e-3


def test_the_floor_is_the_mean_noise_power_even_under_a_carrier():
    power_db = noise_db((300, 600), 10, 6)
    power_db[:, 280:330] += 25
    noise = bandcast.noise_floor(as_log(power_db, hops=True))
    np.testing.assert_allclose(noise.level_db, noise_db((1, 600), 1e9, 6)[0], atol=0.4)
    np.testing.assert_array_equal(np.flatnonzero(noise.steady), np.arange(280, 330))
    assert noise.sag_db[[99, 100]].min() > 5 > 0.3 > noise.sag_db[150]


def test_overrides():
    log = as_log(noise_db((50, 40), 100) + 10)  # a signal everywhere and always
    assert rate(bandcast.busy(log)) < 0.01
    assert rate(bandcast.busy(log, floor_db=-100)) == 1
    np.testing.assert_array_equal(bandcast.busy(log, threshold_db=-90.3), log > np.float32(-90.3))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pfa": 0}, "pfa"),
        ({"threshold_db": np.nan}, "threshold_db"),
        ({"floor_db": [1, 2]}, "floor_db"),
        ({"threshold_db": 1, "floor_db": 1}, "not both"),
        ({"bandwidth_hz": "1G"}, "No channel"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(bandcast.BandcastError, match=cause):
        bandcast.busy(as_log(noise_db((5, 40), 10)), **options)


@given(
    hnp.arrays(
        np.float32,
        st.tuples(st.integers(1, 200), st.integers(1, 40)),
        elements=st.floats(-150, 50, width=32) | st.sampled_from([np.nan, -np.inf]),
    )
)
def test_any_array_gets_marks_exactly_where_it_was_observed(power_db):
    log = as_log(power_db.copy())
    marks = bandcast.busy(log)
    np.testing.assert_array_equal(np.isin(marks, [0, 1]), np.isfinite(power_db))
    np.testing.assert_array_equal(log, power_db)
    xr.testing.assert_equal(bandcast.busy(log.T), marks)


def test_fm_carriers_are_always_busy_and_the_gaps_free(shared):
    log = bandcast.read(shared / "data/native/rtl_power-fm-2h.csv.gz")
    duty, median_db = bandcast.busy(log).mean("time"), log.median("time")
    over_db = median_db - median_db.median()
    assert duty[over_db > 10].min() > 0.99
    assert duty[over_db < 1.5].mean() < 0.01


@pytest.mark.parametrize("name", ["radar-3500mhz", "lte-uplink-709mhz"])
def test_band_wide_bursts_are_busy_and_quiet_sweeps_free(shared, name):
    log = bandcast.read(shared / f"data/sweeps/{name}.csv.gz")
    marks, over_db = bandcast.busy(log), log - log.quantile(0.25, "time")
    bursts, quiet = over_db.quantile(0.2, "freq") > 6, over_db.quantile(0.95, "freq") <= 1
    assert bursts.sum() > 20
    assert quiet.sum() > 500
    assert marks[bursts].where(over_db > 6).mean() > 0.99
    assert marks[quiet].mean() < 0.01


@pytest.mark.parametrize("n_sweeps", [1, 50])
def test_stations_that_fill_the_scan_are_seen_by_their_notches(n_sweeps):
    station, place = np.divmod(np.arange(480), 60)
    on = (place >= 3) & (place < 57)
    marks = bandcast.busy(as_log(noise_db((n_sweeps, 480), 10) + on * (35 - 2 * station)))
    assert (rate(marks[:, on]) > 0.95, rate(marks[:, ~on]) < 0.03) == (True, True)

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bandcast
from bandcast import spectrum
from bandcast.simulate import band, traffic

EMPTY = {"users": 0, "beacons": 0, "carriers": 0, "bursts": 0, "drift_db": 0, "sag_db": 0, "gaps": 0}


def only(seed=0, **options):
    return band(seed, **{**EMPTY, **options})


def run_lengths(on):
    edges = np.flatnonzero(np.diff(np.r_[0, on, 0]))
    return edges[1::2] - edges[::2]


def test_seed_fixes_the_scene():
    xr.testing.assert_identical(band(3, sweeps=50), band(3, sweeps=50))
    assert not band(3, sweeps=50)["busy"].equals(band(4, sweeps=50)["busy"])


@pytest.mark.parametrize("averages", [1, 10, 1000])
def test_noise_follows_the_gamma_law(averages):
    scene = only(sweeps=200, bins=100, averages=averages, floor_db=-80)
    ratio = 10 ** ((scene["power_db"].to_numpy().astype(float).ravel() + 80) / 10)
    assert stats.kstest(ratio, stats.gamma(averages, scale=1 / averages).cdf).pvalue > 0.01
    assert not scene["busy"].any()


def test_signal_adds_its_power_to_the_noise():
    scene = band(snr_db=10, bursts=0)
    ratio = 10 ** ((scene["power_db"] - scene["floor_db"]) / 10)
    assert ratio.where(scene["busy"]).mean() == pytest.approx(11, rel=0.005)
    assert ratio.where(~scene["busy"]).mean() == pytest.approx(1, rel=0.005)
    np.testing.assert_allclose(scene["snr_db"].to_numpy()[scene["busy"]], 10, atol=1e-4)


def test_holding_times_are_lomax():
    rng = np.random.default_rng(0)
    number = traffic.on_off(rng, np.arange(0, 200_000, 0.1), on_s=20, duty=0.4, tail=2.5)
    held_s = np.bincount(number)[2:-1] * 0.1
    assert stats.kstest(held_s, stats.lomax(2.5, scale=30).cdf).pvalue > 0.01
    # An exponential of the same mean would pass 200 s once in 22,000; this law does once in 163.
    assert (held_s > 200).mean() == pytest.approx(1 / 163, rel=0.5)
    assert (number > 0).mean() == pytest.approx(0.4, abs=0.03)


def test_users_start_in_their_steady_state():
    rng = np.random.default_rng(1)
    on = [traffic.on_off(rng, np.array([0, 10.0, 50]), on_s=20, duty=0.2) > 0 for _ in range(3000)]
    np.testing.assert_allclose(np.mean(on, axis=0), 0.2, atol=0.03)  # four standard errors


def test_daily_cycle_has_its_stated_shape():
    time_s = np.arange(0, 200 * 86400, 60.0)
    rng = np.random.default_rng(2)
    on = traffic.on_off(rng, time_s, on_s=120, duty=0.5, tail=4, daily=0.8, peak_hour=9) > 0
    expected = 0.5 * (1 - 0.8 * np.sin(np.pi * (np.arange(24) + 0.5 - 9) / 24) ** 2)
    np.testing.assert_allclose(on.reshape(200, 24, 60).mean(axis=(0, 2)), expected, atol=0.04)


@pytest.mark.parametrize(("daily", "low", "high"), [(0, 0.8, 1.25), (0.9, 2.5, 10)])
def test_band_is_busier_by_day(daily, low, high):
    by_hour = only(users=40, bins=60, sweeps=10_000, daily=daily)["busy"].mean("freq").groupby("time.hour")
    busy = by_hour.mean()
    assert low < busy[13:17].mean() / busy[1:5].mean() < high


def test_beacons_keep_their_period_across_gaps():
    scene = only(beacons=1, gaps=3)
    on = scene["busy"].any("freq").to_numpy()
    slot = np.round(spectrum.elapsed_s(scene) / 180).astype(int)
    period = int(np.median(np.diff(slot[1:][on[1:] & ~on[:-1]])))
    assert 5 <= period <= 30
    np.testing.assert_array_equal(on, np.isin(slot % period, slot[on] % period))


def test_carriers_never_stop_and_bursts_are_wide_and_short():
    duty = only(carriers=3)["busy"].mean("time").to_numpy()
    assert set(duty) == {0, 1}
    assert len(run_lengths(duty)) == 3
    cover = only(bursts=7)["busy"].mean("freq").to_numpy()
    assert (cover > 0).sum() == (cover >= 0.5).sum() == 7


def test_drift_is_slow_and_of_the_stated_size():
    drift_db = np.array([only(seed, bins=1, drift_db=2)["floor_db"][:, 0] + 60 for seed in range(30)])
    assert drift_db.std() == pytest.approx(2, rel=0.15)
    assert np.diff(drift_db).std() == pytest.approx(2 / 60, rel=0.15)


def test_sag_sits_at_the_edges_of_each_hop():
    scene = only(bins=63, hops=3, sag_db=6)
    np.testing.assert_array_equal(scene["hop"], np.repeat([0, 1, 2], 21))
    np.testing.assert_allclose(scene["floor_db"][0].to_numpy().reshape(3, 21)[:, ::10], [[-66, -60, -66]] * 3)


def test_gaps_and_lost_rows():
    scene = only(gaps=4, lost=0.1, revisit_s="10s")
    step_s = np.diff(spectrum.elapsed_s(scene))
    assert (step_s > 50).sum() == (step_s != 10).sum() == 4
    lost = scene["power_db"].isnull().groupby("hop").mean()
    assert set(np.unique(lost)) == {0, 1}
    assert lost.mean() == pytest.approx(0.1, abs=0.02)


def test_switching_signals_off_keeps_the_noise():
    full, quiet = band(5), band(5, users=0, beacons=0, carriers=0, bursts=0)
    free = ~full["busy"].to_numpy()
    np.testing.assert_array_equal(full["power_db"].to_numpy()[free], quiet["power_db"].to_numpy()[free])


@given(st.integers(0, 99), st.integers(1, 40), st.integers(1, 60), st.integers(1, 70), st.integers(0, 50))
def test_any_size_is_a_valid_log(seed, sweeps, bins, hops, many):
    emitters = {"users": bins // 2, "beacons": bins // 4, "carriers": bins // 4}
    scene = band(seed, sweeps=sweeps, bins=bins, hops=hops, gaps=many, bursts=many, **emitters)
    log = spectrum.check(scene)
    assert log.shape == (sweeps, bins)
    assert np.isfinite(log).all()
    assert (scene["busy"] == (scene["snr_db"] >= 9.999)).all()


@pytest.mark.parametrize(
    "options",
    [
        {"sweeps": 0},
        {"users": -1},
        {"bins": 3},
        {"sweeps": 10**9},
        {"revisit_s": 0},
        {"revisit_s": "100 weeks"},
        {"tail": 1},
        {"daily": 2},
        {"averages": 0},
        {"snr_db": (20, 10)},
        {"sag_db": np.nan},
    ],
)
def test_impossible_scenes_are_refused(options):
    with pytest.raises(bandcast.BandcastError):
        band(**options)


def test_command_writes_the_scene_and_its_truth(cli):
    ran = cli("simulate", "band", "-o", "a.csv", "--truth", "b.csv", "--seed", 2, "--sweeps", 30, "--gaps", 0)
    assert ran.code == 0
    scene = band(2, sweeps=30, gaps=0)
    np.testing.assert_allclose(bandcast.read("a.csv"), scene["power_db"], atol=0.01)
    np.testing.assert_array_equal(bandcast.read("b.csv"), scene["busy"])


def test_command_refuses_bad_input_and_writes_nothing(cli, tmp_path):
    assert cli("simulate", "band", "-o", "a.csv", "--bins", 0).code == 2
    assert cli("simulate", "band", "-o", "a.csv", "--truth", "./a.csv").code == 2
    assert not list(tmp_path.iterdir())

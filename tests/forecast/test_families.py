"""Each family against a scene whose answer is known."""

import numpy as np
import pytest

import bandcast
from bandcast.forecast import estimates


def test_markov_matches_the_chain(as_log, users):
    level_db = users(20_000, 2)
    level_db[-1] = 0, 20
    ahead = bandcast.fit(as_log(level_db), "markov", threshold_db=10).predict(as_log(level_db))
    chain = np.array([[0.97, 0.03], [0.1, 0.9]])
    expected = [np.linalg.matrix_power(chain, step)[:, 1] for step in range(1, 13)]
    np.testing.assert_allclose(ahead.p_busy, expected, atol=0.04)
    assert ahead.p_clear[-1, 0] == pytest.approx(0.97**12, abs=0.04)


def test_persistence_widens_like_a_random_walk(as_log):
    log = as_log(np.random.default_rng(0).normal(size=(8000, 1)).cumsum(0))
    ahead = bandcast.fit(log, "persistence", threshold_db=1e4).predict(log)
    assert (ahead.power_db == log[-1].values).all()
    width_db = ahead.quantiles_db[:, 0, -1] - ahead.quantiles_db[:, 0, 0]
    np.testing.assert_allclose(width_db, 2.563 * np.sqrt(np.arange(1, 13)), rtol=0.1)


def test_smoothing_nears_the_kalman_filter(as_log):
    rng = np.random.default_rng(0)
    log = as_log(rng.normal(0, 0.2, (3000, 8)).cumsum(0) + rng.normal(size=(3000, 8)))
    best_db = np.sqrt(1 + (0.04 + np.sqrt(0.04**2 + 4 * 0.04)) / 2)
    assert bandcast.backtest(log, "smoothing", 1, 0).rmse_db[0] == pytest.approx(best_db, rel=0.04)


@pytest.mark.parametrize(
    ("step_s", "period_s", "n_sweeps"),
    [(10, 70, 600), (1, 10.3, 2000), (1700, 86400, 600), (3600, 604800, 1400)],
)
def test_seasonal_finds_the_period_across_a_gap(as_log, step_s, period_s, n_sweeps):
    time_s = step_s * (np.arange(n_sweeps) + 111 * (np.arange(n_sweeps) > n_sweeps // 4))
    on = (time_s + 0.01) % period_s < 0.28 * period_s
    log = as_log(10 * on[:, None] + np.random.default_rng(0).normal(size=(n_sweeps, 2)), time_s)
    found_s = bandcast.fit(log, "seasonal", threshold_db=5).forecaster.period_s
    np.testing.assert_allclose(found_s, period_s, rtol=0.002)
    assert bandcast.backtest(log, "seasonal", threshold_db=5).skill[0] > 0.5


def test_clear_horizons_are_calibrated_for_sticky_users(as_log, users):
    table = bandcast.backtest(as_log(users(3000, 30)), ["markov", "lstm", "auto"], threshold_db=10)
    assert (table.skill_low > 0).all()
    for groups in table.attrs["calibration"].values():
        large = [group for group in groups if group["count"] > 500]
        assert len(large) >= 2
        assert all(abs(group["predicted"] - group["observed"]) < 0.05 for group in large)


def test_auto_claims_no_skill_on_noise(as_log):
    table = bandcast.backtest(as_log(np.random.default_rng(0).normal(size=(600, 500))), threshold_db=3)
    assert table.attrs["auto_chose"] == "climatology"
    assert table.attrs["verdict"].startswith("No model beats")
    usual = table.set_index("model").loc["climatology"]
    assert usual.rmse_db == pytest.approx(1, abs=0.02)
    assert usual.cover80 == pytest.approx(0.8, abs=0.01)


def test_bins_of_one_user_move_together(as_log, users):
    level_db = users(2000, 2)[:, [0, 0, 1]] + np.random.default_rng(1).normal(size=(2000, 3))
    log = as_log(level_db)
    busy = bandcast.fit(log, "markov", threshold_db=10).predict(log, paths=2000).paths_db[:, -1] > 10
    correlation = np.corrcoef(busy.T)
    assert correlation[0, 1] > 0.9
    assert abs(correlation[0, 2]) < 0.12


def test_rates_pool_alike_channels_and_keep_unlike_ones():
    events = np.r_[np.random.default_rng(0).binomial(500, 1e-3, 1000), 250, 500]
    rates = estimates.rates(events, np.full(1002, 500))
    assert np.mean((rates[:-2] > 4e-4) & (rates[:-2] < 2.5e-3)) > 0.98
    np.testing.assert_allclose(rates[-2:], [0.5, 1], atol=0.02)

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import bandcast
from bandcast import BandcastError
from bandcast.forecast.unmeasured.beside import Profile
from bandcast.forecast.unmeasured.kriging import krige

NEVER, LATELY = [0, 9, 17, 18, 19], [5, 13, 24, 25]
HIDDEN = NEVER + LATELY


def linear_db(level_db, hidden):
    known = np.setdiff1d(np.arange(level_db.shape[1]), hidden)
    return np.array([np.interp(hidden, known, row[known]) for row in level_db])


def rmse(found, truth):
    return np.sqrt(np.nanmean((np.asarray(found) - np.asarray(truth)) ** 2))


@pytest.fixture(scope="module")
def truth(as_log, users):
    """One wide user under noise of 2 dB, which is thus the least possible error. Channel 13 has a spur."""
    level_db = 20.0 * (users(500, 1) > 10) + np.random.default_rng(1).normal(0, 2, (500, 32))
    level_db[:, 13] -= 6
    return as_log(level_db)


@pytest.fixture(scope="module")
def log(truth):
    log = truth.copy()
    log[:, NEVER] = log[350:, LATELY] = log[100] = np.nan
    return log


@pytest.fixture(scope="module", params=["mlp", "lstm-2d"])
def filled(request, log):
    return bandcast.infer(log, request.param, threshold_db=10)


def test_measured_cells_stay_and_the_rest_are_marked(filled, log):
    measured = log.notnull()
    xr.testing.assert_equal(filled.power_db.where(measured), log)
    xr.testing.assert_equal(filled.inferred, ~measured & measured.any("freq"))
    assert filled.power_db.isnull().sum() == filled.p_busy[100].isnull().sum() == 32
    xr.testing.assert_equal(filled.sd_db > 0, filled.inferred)


@pytest.mark.parametrize("hidden", [NEVER, LATELY])
def test_it_beats_linear_interpolation_and_knows_its_error(filled, truth, hidden):
    late, rival = np.s_[350:, hidden], linear_db(truth.values[350:], HIDDEN)[:, np.isin(HIDDEN, hidden)]
    error_db = rmse(filled.power_db[late], truth[late])
    assert 1.85 < error_db < 0.93 * rmse(rival, truth[late])
    # A channel that was never measured may hold a spur as 1 of the 27 others does; interpolating adds half.
    spur_db = 6 * np.sqrt(1.5 / 27) * (hidden is NEVER)
    assert rmse(filled.sd_db[late], 0) == pytest.approx(np.hypot(error_db, spur_db), rel=0.2)
    assert rmse(filled.p_busy[late], truth[late] > 10) < 0.1


@pytest.mark.parametrize("busy", [False, True])
def test_hidden_channels_are_forecast_like_their_neighbours(log, truth, busy):
    end = 400 + int(np.flatnonzero((truth[400:, 2] > 10) == busy)[-1]) + 1
    model = bandcast.fit(log[:end], "mlp", 3, 10, steps=200)
    plain, ahead = model.predict(log[:end]), bandcast.infer(log[:end], model)
    assert np.flatnonzero(ahead.inferred[0]).tolist() == sorted(HIDDEN)
    kept = ~ahead.inferred[0].values
    xr.testing.assert_equal(ahead.drop_vars("inferred").isel(freq=kept), plain.isel(freq=kept))
    assert (ahead.quantiles_db.diff("quantile") >= 0).all()
    assert (ahead.p_clear <= 1 - ahead.p_busy + 1e-5).all()
    for name, slack in [("power_db", 1), ("p_busy", 0.12), ("p_clear", 0.15)]:
        np.testing.assert_allclose(
            ahead[name][:, NEVER].mean("freq"), plain[name][:, kept].mean("freq"), atol=slack
        )


def test_the_command_fills_ahead_and_now(cli, log):
    bandcast.write(log, "log.csv")
    assert "9 were not measured lately" in cli("forecast", "log.csv", "--model", "markov", "--fill").out
    assert cli("forecast", "log.csv", "--model", "mlp", "--fill", "--horizon", 0, "-o", "now.csv").code == 0
    table = pd.read_csv("now.csv")
    assert table.inferred.sum() == 499 * len(NEVER) + 150 * len(LATELY)
    assert table[table.inferred].notna().all(axis=None)


def test_a_band_inside_a_steady_signal_is_busy(as_log):
    level_db = np.random.default_rng(0).normal(-100, 1, (200, 24))
    level_db[:, 8:16] += 15
    level_db[:, 11] = np.nan
    filled = bandcast.infer(as_log(level_db), "mlp", band_hz=(100.8e6, 101.5e6))
    assert filled.p_busy.mean("time").min() > 0.9
    assert not np.signbit(filled.sd_db).any()  # a table would show -0.0


def test_a_whole_log_is_left_alone_and_a_hopeless_one_refused(truth):
    assert not bandcast.infer(truth).inferred.any()
    assert not bandcast.infer(truth, "markov", horizon=2).inferred.any()
    with pytest.raises(BandcastError, match="at least two"):
        bandcast.infer(truth.where(truth.freq == truth.freq[3]), threshold_db=10)
    with pytest.raises(BandcastError, match="markov cannot infer"):
        bandcast.infer(truth, "markov")


@given(st.integers(0, 999), st.integers(3, 12), st.floats(0, 0.8))
def test_a_cell_never_sees_itself_and_its_anchor_is_linear(seed, n_channels, lost):
    rng = np.random.default_rng(seed)
    freq_hz = np.cumsum(rng.uniform(1, 2, n_channels))
    swing_db = rng.normal(size=(3, n_channels)).astype("f")
    profile, channel = Profile.of(swing_db, freq_hz, np.zeros(n_channels)), rng.integers(n_channels)
    swing_db[rng.random(swing_db.shape) < lost] = np.nan
    found = []
    for own_db in (5, np.nan):
        swing_db[1, channel] = own_db
        found.append(profile.beside(swing_db, np.array([1]), np.array([channel]), np.array([True])))
    np.testing.assert_allclose(found[0].inputs, found[1].inputs, atol=1e-4)
    seen = ~np.isnan(swing_db[1])
    expected_db = np.interp(freq_hz[channel], freq_hz[seen], swing_db[1, seen]) if seen.any() else 0
    assert (found[0].between * found[0].unit_db).item() == pytest.approx(expected_db, abs=1e-4)


@pytest.mark.parametrize("rough", [False, True])
def test_kriging_follows_a_curve_and_averages_noise(rough):
    rng, position = np.random.default_rng(0), np.arange(600.0)
    values, known = rng.normal(size=600) if rough else np.sin(position / 3), rng.random(600) > 0.25
    found, variance = krige(position, np.where(known, values, np.nan), known)
    error = rmse(found[~known], values[~known])
    assert error < 0.93 * rmse(np.interp(position, position[known], values[known])[~known], values[~known])
    if rough:
        assert np.sqrt(variance[~known].mean()) == pytest.approx(error, rel=0.2)


@pytest.mark.parametrize("name", ["radar-3500mhz", "lte-uplink-709mhz", "satellites-137mhz"])
def test_it_beats_linear_interpolation_on_measured_logs(shared, name):
    truth = bandcast.read(shared / "data" / "sweeps" / f"{name}.csv.gz")
    hidden = np.flatnonzero(np.arange(truth.sizes["freq"]) % 16 // 4 == 2)
    log = truth.copy()
    log[:, hidden] = np.nan
    found_db = bandcast.infer(log, "mlp", threshold_db=0).power_db[:, hidden]
    assert rmse(found_db, truth[:, hidden]) < rmse(linear_db(truth.values, hidden), truth[:, hidden])

"""What every registered model must do."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import bandcast
from bandcast import registry
from bandcast.learn.scores import DECILES

NEVER_SEEN, CONSTANT, CARRIER, WHOLE_DB = range(4)


@pytest.fixture(scope="module")
def log(as_log, users):
    """Lost sweeps and cells, jitter, a month's gap, a stamp from 1970, and awkward bins."""
    rng = np.random.default_rng(1)
    level_db = users(700, 10)
    level_db[:, NEVER_SEEN], level_db[:, CONSTANT] = np.nan, 0
    level_db[:, CARRIER], level_db[:, WHOLE_DB] = rng.normal(30, 1, 700), level_db[:, WHOLE_DB].round()
    level_db[rng.random(level_db.shape) < 0.02] = np.nan
    time_s = 10 * (np.arange(700) + rng.uniform(-0.2, 0.2, 700))
    time_s[200:] += 30 * 86400
    time_s[0] = -1.7e9
    kept = np.r_[True, rng.random(699) > 0.05]
    return as_log(level_db[kept], time_s[kept])


@pytest.fixture(scope="module", params=registry.names())
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name, log):
    return bandcast.fit(log[:500], name, horizon=6, threshold_db=10)


@pytest.fixture(scope="module")
def ahead(model, log):
    return model.predict(log, paths=4000)


def test_it_covers_the_slots_after_the_log(ahead, log):
    assert dict(ahead.sizes) == {"time": 6, "freq": 10, "quantile": 9, "path": 4000}
    after_s = (ahead.time - log.time[-1].values).values / np.timedelta64(1, "s")
    np.testing.assert_allclose(after_s, 10 * np.arange(1, 7), rtol=0.01)


def test_only_the_unseen_bin_is_unknown(ahead):
    for values in ahead.drop_vars("threshold_db").values():
        assert values.isel(freq=NEVER_SEEN).isnull().all()
        assert np.isfinite(values.isel(freq=slice(1, None))).all()


def test_steady_bins_stay_so(ahead):
    assert abs(ahead.power_db[:, CONSTANT]).max() < 0.1
    assert ahead.p_busy[:, CONSTANT].max() < 0.02
    assert ahead.p_busy[:, CARRIER].min() > 0.97


def test_deciles_are_ordered_and_agree_with_p_busy(ahead):
    known = ahead.isel(freq=slice(1, None))
    assert (known.quantiles_db.diff("quantile") >= 0).all()
    np.testing.assert_array_equal(known.quantiles_db > 10, known.p_busy.values[..., None] > 1 - DECILES)


def test_paths_agree_with_the_marginals(ahead):
    known = ahead.isel(freq=slice(1, None))
    paths_db, error = known.paths_db.values, 4.5 * 0.5 / np.sqrt(4000)
    np.testing.assert_allclose((paths_db > 10).mean(0), known.p_busy, atol=error)
    np.testing.assert_allclose(np.cumprod(paths_db <= 10, axis=1).mean(0), known.p_clear, atol=error)
    miss_db = paths_db[..., None] - known.quantiles_db.values
    assert ((miss_db < -1e-3).mean(0) <= DECILES + error).all()
    assert ((miss_db <= 1e-3).mean(0) >= DECILES - error).all()


def test_the_future_cannot_change_a_forecast(name, log, monkeypatch):
    """Through the backtest, which holds the whole log and sets its own threshold."""
    from bandcast.forecast.evaluate import Outcome

    seen, original = [], Outcome.of
    monkeypatch.setattr(Outcome, "of", lambda *given: seen.append(given) or original(*given))
    altered, cut = log.copy(), 560
    altered[cut:] = np.random.default_rng(2).normal(-40, 20, altered[cut:].shape)
    forecasts = []
    for version in (log, altered):
        seen.clear()
        assert bandcast.backtest(version, [name], horizon=6).failure[0] is None
        forecasts.append([given for given in seen if given[1].origin.max() > cut])
    for (one, examples), (other, _) in zip(*forecasts, strict=True):
        before = examples.origin < cut
        assert before.sum() > 500
        for part, altered_part in zip(one, other, strict=True):
            np.testing.assert_array_equal(part[before], altered_part[before])


def test_a_loaded_model_forecasts_the_same(model, ahead, log, tmp_path):
    model.save(tmp_path / "band.model")
    xr.testing.assert_identical(bandcast.load(tmp_path / "band.model").predict(log, paths=4000), ahead)


def test_other_frequencies_and_steps_are_refused(model, log):
    with pytest.raises(bandcast.BandcastError, match="other frequencies"):
        model.predict(log.assign_coords(freq=log.freq + 5e4))
    with pytest.raises(bandcast.BandcastError, match="time step of 10 s"):
        model.predict(log[::3])


def test_one_sweep_or_a_silent_context_is_enough_history(model, log):
    for history in (log[-1:], log[-5:] * np.nan):
        assert np.isfinite(model.predict(history).p_busy[:, 1:]).all()


def test_one_channel_far_ahead_on_the_shortest_log(name, as_log, users):
    log = as_log(users(68, 1))
    ahead = bandcast.fit(log, name, horizon="5min", threshold_db=10).predict(log, paths=2)
    assert ahead.sizes["time"] == 30
    assert all(np.isfinite(values).all() for values in ahead.values())


def test_the_tails_are_right_on_noise(name, as_log):
    log = as_log(np.random.default_rng(3).normal(size=(600, 100)))
    ahead = bandcast.fit(log, name, threshold_db=2.576).predict(log)  # exceeded one time in 200
    assert 0.0025 < ahead.p_busy.mean() < 0.01
    assert ahead.p_clear[-1].mean() == pytest.approx(0.995**12, abs=0.025)


@pytest.mark.parametrize("family", sorted({*registry.built_in(), "lstm"} - {"auto"}))
def test_models_saved_by_the_first_release_still_forecast_the_same(family, as_log):
    folder = Path(__file__).with_name("saved")
    expected = np.load(folder / "expected.npz")
    ahead = bandcast.load(folder / f"{family}.model").predict(as_log(expected["level_db"]))
    found = np.dstack([ahead.power_db, ahead.p_busy, ahead.p_clear, ahead.quantiles_db])
    np.testing.assert_allclose(found, expected[family], atol=2e-3)


def test_a_saved_network_with_a_record_still_forecasts_the_same(as_log):
    folder = Path(__file__).with_name("saved")
    expected = np.load(folder / "expected-record.npz")
    ahead = bandcast.load(folder / "record.model").predict(as_log(expected["level_db"]))
    np.testing.assert_allclose(np.dstack([ahead.p_busy, ahead.p_clear]), expected["record"], atol=1e-3)


@pytest.mark.parametrize("name", ["auto", "plan"])
def test_a_saved_choice_of_auto_and_a_saved_plan_still_forecast_the_same(name, as_log):
    """One bin of the history has left its record, so the network that stands by answers for it."""
    folder = Path(__file__).with_name("saved")
    expected = np.load(folder / "expected-auto.npz")
    ahead = bandcast.load(folder / f"{name}.model").predict(as_log(expected["level_db"]))
    stood_in = 0.1 if name == "auto" else 2e-3  # later releases may ship other weights
    np.testing.assert_allclose(ahead.p_busy[:, :-1], expected[name][:, :-1], atol=2e-3)
    np.testing.assert_allclose(ahead.p_busy[:, -1], expected[name][:, -1], atol=stood_in)

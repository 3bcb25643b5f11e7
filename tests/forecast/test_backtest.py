import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bandcast
from bandcast.errors import TooShort


@pytest.fixture(scope="module")
def log(as_log, users):
    return as_log(users(300, 4))


def test_scores_equal_a_plain_loop_over_observed_cells(log):
    log = log.where(np.random.default_rng(0).random(log.shape) > 0.1)
    model = bandcast.fit(log[:210], "markov", 5, 10)
    forecasts = [model.predict(log[:origin]) for origin in range(210, 296)]
    truth_db = np.stack([log[origin : origin + 5] for origin in range(210, 296)])
    mean_db, p_busy, deciles_db, p_clear = (
        np.stack([ahead[name] for ahead in forecasts])
        for name in ["power_db", "p_busy", "quantiles_db", "p_clear"]
    )
    seen, levels = ~np.isnan(truth_db), np.arange(1, 10) / 10
    miss_db, whole = (truth_db[..., None] - deciles_db)[seen], seen.all(1)
    expected = {
        "rmse_db": np.sqrt(np.mean((truth_db - mean_db)[seen] ** 2)),
        "crps_db": 2 * np.maximum(levels * miss_db, (levels - 1) * miss_db).mean(),
        "brier": np.mean((p_busy - (truth_db > 10))[seen] ** 2),
        "false_alarms": np.mean(p_busy[truth_db <= 10] > 0.5),
        "missed": np.mean(p_busy[truth_db > 10] <= 0.5),
        "cover80": np.mean((miss_db[:, 0] >= 0) & (miss_db[:, -1] <= 0)),
        "clear_brier": np.mean((p_clear[:, -1] - (truth_db <= 10).all(1))[whole] ** 2),
    }
    table = bandcast.backtest(log, ["markov", model], 5)
    assert list(table.model) == ["markov", "markov (fitted)"]
    for _, row in table.iterrows():
        assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)


def test_a_fitted_model_is_never_scored_on_what_it_saw(log):
    assert bandcast.backtest(log, bandcast.fit(log[:250], "markov", 12, 10)).attrs["training_sweeps"] == 250
    assert "fitted on the sweeps" in bandcast.backtest(log, bandcast.fit(log, "markov", 12, 10)).failure[0]


@pytest.mark.parametrize("function", [bandcast.fit, bandcast.backtest])
def test_bad_requests_name_their_cause(function, log):
    for n_sweeps in (1, 20):
        with pytest.raises(TooShort):
            function(log[:n_sweeps])
    for horizon, cause in [(0, "at least 1"), ("soon", "not a duration"), ("9w", "past the limit")]:
        with pytest.raises(bandcast.BandcastError, match=cause):
            function(log, horizon=horizon)
    with pytest.raises(bandcast.BandcastError, match="choose from persistence"):
        function(log, "oracle")
    with pytest.raises(bandcast.BandcastError, match="no observed level"):
        function(log * np.nan)


def test_the_commands(cli, log):
    bandcast.write(log, "log.csv")
    ran = cli("forecast", "log.csv", "--model", "markov", "--horizon", "1min", "--save", "band.model")
    assert "markov forecast of the next 6 slots" in ran.out
    for name in ("ahead.csv", "ahead.nc"):
        assert cli("forecast", "log.csv", "--model", "band.model", "-o", name).code == 0
    with xr.open_dataset("ahead.nc") as ahead:
        np.testing.assert_allclose(pd.read_csv("ahead.csv").p_busy, ahead.p_busy.values.ravel(), rtol=1e-6)
    assert "6 slots, and 7" in cli("forecast", "log.csv", "--model", "band.model", "--horizon", 7).err
    assert "also an input" in cli("forecast", "log.csv", "--model", "band.model", "-o", "band.model").err
    assert "not a saved bandcast model" in cli("forecast", "log.csv", "--model", "log.csv").err
    result = json.loads(cli("backtest", "log.csv", "--model", "markov,smoothing", "--json").out)
    assert [row["model"] for row in result["models"]] == ["markov", "smoothing"]

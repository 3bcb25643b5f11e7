"""A long log is worked on in pieces, and where they are cut changes nothing."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bandcast
from bandcast.forecast import interface, slots


@pytest.fixture(scope="module")
def log(as_log, users):
    """Over two days, with a beacon, a dead bin and lost cells."""
    level_db = users(400, 20)
    level_db[::7, 3] += 25
    level_db[np.random.default_rng(1).random(level_db.shape) < 0.02] = level_db[:, 11] = np.nan
    return as_log(level_db, 600 * np.arange(len(level_db)))


@pytest.mark.parametrize("model", ["climatology", "markov", "seasonal", "pretrained"])
def test_blocks_of_channels_give_the_forecast_of_one_block(log, model, monkeypatch):
    whole = bandcast.fit(log, model, threshold_db=10).predict(log)
    monkeypatch.setattr(interface, "_BLOCK_CELLS", 1)
    xr.testing.assert_allclose(bandcast.fit(log, model, threshold_db=10).predict(log), whole, atol=1e-3)


@pytest.mark.parametrize("advise", [bandcast.recommend, bandcast.blocklist])
def test_stretches_of_sweeps_give_the_advice_of_one_stretch(log, advise, monkeypatch):
    whole = advise(log, bandwidth_hz=2e5, model="markov")
    monkeypatch.setattr(slots, "_CACHED_CELLS", 1)
    pieced = advise(log, bandwidth_hz=2e5, model="markov")
    pd.testing.assert_frame_equal(pieced, whole)
    assert pieced.attrs.get("calibration") == whole.attrs.get("calibration")

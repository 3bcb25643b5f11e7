"""`auto` in each of its situations, against simulated truth and measured data."""

import importlib

import numpy as np
import pandas as pd
import pytest

import bandcast
from bandcast import maps

pytestmark = pytest.mark.filterwarnings("ignore::bandcast.BandcastWarning")
WHERE = ["time", "lat", "lon", "freq_hz"]


def error_db(model, known, hidden):
    return np.sqrt(
        np.mean((model.predict(known, hidden.drop(columns="power_db")).power_db - hidden.power_db) ** 2)
    )


@pytest.fixture(scope="module")
def city():
    return bandcast.simulate.city(
        5, sweeps=360, bins=6, users=4, timetabled=0.75, carriers=0, sensors=20, gaps=0
    )


@pytest.fixture(scope="module")
def fitted(city):
    past = city.observations[city.observations.time < city.truth.time.unique()[240]]
    return {name: maps.fit(past, name, 6, -94) for name in ("auto", "kriging")}


def ahead(city, step):
    times = city.truth.time.unique()
    for origin in range(240, 354, step):
        yield (
            city.observations[city.observations.time < times[origin]],
            city.truth[city.truth.time.isin(times[origin : origin + 6])],
        )


def test_timetables_are_forecast_where_no_sensor_is(city, fitted):
    auto_db, kriging_db = (
        [error_db(model, *split) for split in ahead(city, 12)] for model in fitted.values()
    )
    assert np.mean(auto_db) < 0.9 * np.mean(kriging_db)


def test_a_transmitter_that_was_not_fitted_on_still_shows(city, fitted):
    seen = city.observations
    quietest = seen.groupby("freq_hz").power_db.mean().idxmin()
    new = (seen.freq_hz == quietest) & (seen.time >= city.truth.time.unique()[-5])
    out = fitted["auto"].query(
        seen.assign(power_db=seen.power_db + 40 * new), freq_hz=quietest, lat=52, lon=5
    )
    assert out.power_db > seen.power_db[new].mean() + 30
    assert out.p_busy > 0.99


def test_chances_of_staying_clear_come_true(city, fitted):
    said, stayed = [], []
    for known, truth in ahead(city, 19):
        for (lat, lon), there in list(truth.groupby(["lat", "lon"]))[:3]:
            picks = bandcast.recommend_at(known, lat, lon, count=6, model=fitted["auto"])
            assert picks.p_clear.iloc[0] > picks.p_clear.max() - 0.02
            said += list(picks.p_clear)
            stayed += list((there.groupby("freq_hz").power_db.max() < -94)[picks.freq_hz])
    assert np.mean((np.array(said) - stayed) ** 2) < 0.5 * np.var(stayed)
    assert np.mean(said) == pytest.approx(np.mean(stayed), abs=0.12)


def test_a_silent_sensor_is_inferred_from_how_it_moved_with_the_others(table):
    """A transmitter circles among receivers of unlike gain."""
    rng = np.random.default_rng(0)
    spot = rng.uniform(-500, 500, 8) + 1j * rng.uniform(-500, 500, 8)
    route = 400 * np.exp(0.05j * np.arange(700))[:, None]
    level_db = -30 * np.log10(20 + abs(route - spot)) + rng.normal(0, 10, 8) + rng.normal(0, 1, (700, 8))
    seen = table(spot.real, spot.imag, level_db, np.arange(700)[:, None], site=np.array(list("abcdefgh")))
    early, late = seen[:4000], seen[4000:]
    hidden = late.site.isin(["a", "b"])
    auto_db, kriging_db = (
        error_db(maps.fit(early, name), late[~hidden], late[hidden]) for name in ("auto", "kriging")
    )
    assert auto_db < min(1.6, 0.7 * kriging_db)  # the noise alone is 1 dB


def test_a_drive_test_maps_the_streets_that_it_missed():
    made = bandcast.simulate.city(
        3, sweeps=1500, bins=1, users=0, carriers=1, sensors=0, drivers=1, places=60, gaps=0, offset_db=0
    )
    seen, truth = (
        made.observations.drop(columns="site"),
        made.truth.groupby("site").head(1)[[*WHERE, "power_db"]],
    )
    model = maps.fit(seen)
    assert model.sensors.moving.tolist() == [True]
    assert error_db(model, seen, truth) < min(
        error_db(maps.fit(seen, "idw"), seen, truth), 0.5 * truth.power_db.std()
    )
    assert len(maps.leave_one_out(model, seen)) == 4


@pytest.mark.parametrize(
    ("case", "peer_db"), [("honors", 5.79), ("bes", 5.95), ("bookstore", 4.19), ("silent sensors", 7.3)]
)
def test_measured_data_are_mapped_better_than_by_the_peers(case, peer_db, shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "bench")
    scored = pd.Series(importlib.import_module("score_maps").CASES[case](maps.fit))
    assert scored.rmse < peer_db
    assert 0.72 < scored.cover80 < 0.88

"""The spatial mlp and lstm-3d, through the public interface and layer by layer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import bandcast
from bandcast.learn import compiled
from bandcast.maps.networks import layers

pytestmark = pytest.mark.filterwarnings("ignore::bandcast.BandcastWarning")
NAMES = ["mlp", "lstm-3d", "lstm-3d-cnn"]
WHERE = ["time", "lat", "lon", "freq_hz"]
SAVED = Path(__file__).parent / "saved"


@pytest.fixture(scope="module")
def city():
    return bandcast.simulate.city(
        4, sweeps=300, bins=4, users=4, timetabled=1, carriers=0, sensors=20, places=60
    )


@pytest.fixture(scope="module")
def split(city):
    """The past, and the truth of the next six slots."""
    times = city.truth.time.unique()
    return city.observations[city.observations.time < times[294]], city.truth[city.truth.time >= times[294]]


@pytest.fixture(scope="module")
def models(split):
    return {name: bandcast.maps.fit(split[0], name, 6, -95, steps=80) for name in NAMES}


def rmse_db(found_db, truth):
    return np.sqrt(np.mean((found_db - truth.power_db) ** 2))


@pytest.mark.parametrize("name", NAMES)
def test_places_without_a_sensor_are_inferred(name, models, city):
    truth = city.truth[city.truth.time.isin(city.truth.time.unique()[::15])]
    found = models[name].predict(city.observations, at=truth[WHERE])
    assert rmse_db(found.power_db, truth) < 0.6 * rmse_db(
        truth.groupby("freq_hz").power_db.transform("mean"), truth
    )
    assert 0.65 < np.mean(abs(found.power_db - truth.power_db) < 1.2816 * found.sd_db) < 0.93
    busy = truth.power_db > -95
    assert np.mean((found.p_busy - busy) ** 2) < 0.4 * busy.var()


def test_time_lets_lstm_3d_forecast_what_space_alone_cannot(models, city):
    times, misses = city.truth.time.unique(), {"mlp": [], "lstm-3d": []}
    for origin in times[200::17]:
        truth = city.truth[city.truth.time.between(origin, origin + pd.Timedelta("5min"))]
        for name, own in misses.items():
            found = models[name].predict(city.observations[city.observations.time < origin], at=truth[WHERE])
            own.append(rmse_db(found.power_db, truth))
    assert np.mean(misses["lstm-3d"]) < 0.85 * np.mean(misses["mlp"])


def test_the_lstms_learn_what_the_first_guess_lacks():
    """Each level is the opposite of the one before, which a guess without sources gets wrong."""
    sites = bandcast.simulate.city(
        0, sweeps=200, bins=1, users=0, carriers=0, sensors=12, lost=0, gaps=0, offset_db=0
    )
    sign = np.random.default_rng(0).choice([-8, 8], 20).repeat(10) * (-1) ** np.arange(200)
    heard = sites.observations.assign(power_db=lambda table: table.power_db + sign.repeat(12))
    truth = sites.truth.assign(power_db=lambda table: table.power_db + sign.repeat(10))
    errors_db = []
    for steps in (0, 120):
        model = bandcast.maps.fit(heard, "lstm-3d", 1, -95, sources=0, steps=steps)
        asked = [(heard[heard.time < time], truth[truth.time == time]) for time in truth.time.unique()[194:]]
        errors_db.append(
            np.mean([rmse_db(model.predict(known, at=at[WHERE]).power_db, at) for known, at in asked])
        )
    assert errors_db[1] < 0.5 * errors_db[0]


@pytest.mark.parametrize("name", NAMES)
def test_uncertainty_grows_away_from_the_sensors(name, models, split):
    found = models[name].query(split[0], lat=[52.0, 52.025, 52.04, 53], lon=5.0)
    assert (found.sd_db.diff("lat") > 0).all()


@pytest.mark.parametrize("name", [*NAMES, "sources"])
def test_any_readings_and_any_time_give_an_answer(name, models, split):
    model, (past, _) = models.get(name) or bandcast.maps.fit(split[0], name, 6, -95), split
    one_channel = past[past.freq_hz == past.freq_hz.min()]
    strangers = past.assign(site="new " + past.site, lat=past.lat + 0.001)
    for known in (past.tail(1), one_channel, strangers):
        found = model.query(known, time=["-2d", "-1min", "now", "+3min", "+400d"], cells=3)
        assert np.isfinite(found.to_dataarray()).all()
        assert (found.sd_db > 0).all()
        assert abs(found.power_db + 85).max() < 45


@pytest.mark.parametrize("name", ["mlp", "lstm-3d", "sources"])
def test_a_sensor_that_is_left_out_is_forgotten_unless_it_is_named(name, split):
    past = split[0].copy()
    odd = past.site == "sensor-03"
    past.loc[odd & (past.freq_hz == past.freq_hz.max()), "power_db"] = np.float32(-30)
    model = bandcast.maps.fit(past, name, 0, -95, **({} if name == "sources" else {"steps": 0}))
    assert bandcast.maps.leave_one_out(model, past).set_index("site").rmse_db["sensor-03"] > 15
    at = past[odd & (past.freq_hz == past.freq_hz.max())].tail(20).drop(columns="power_db")
    assert model.predict(past[~odd], at=at).power_db.mean() > -45


def test_a_drive_test_is_mapped():
    scene = bandcast.simulate.city(
        1, sweeps=2000, bins=1, users=0, carriers=3, sensors=0, drivers=1, places=60, offset_db=0
    )
    truth = scene.truth[scene.truth.time == scene.truth.time.max()]
    found = bandcast.maps.fit(scene.observations, "lstm-3d", steps=40).predict(
        scene.observations, at=truth[WHERE]
    )
    assert rmse_db(found.power_db, truth) < 0.5 * truth.power_db.std()


def test_constant_levels_stay_constant_and_two_positions_are_too_few(split):
    flat = split[0].assign(power_db=-90.0)
    found = bandcast.maps.fit(flat, "lstm-3d", 6, -95, steps=0).query(flat, time="+2min", cells=3)
    assert found.power_db.to_numpy() == pytest.approx(-90, abs=0.05)
    with pytest.raises(bandcast.BandcastError, match="3 positions"):
        bandcast.maps.fit(flat[flat.site <= "sensor-02"], "mlp")


def test_evolution_prunes_links_for_good(split, models):
    evolved = bandcast.maps.fit(split[0], "mlp", 6, -95, steps=80, generations=2).mapper
    first = [
        compiled.unflatten(m.weights, compiled.flatten(m.net(0))[1]).head.layers[0]
        for m in (evolved, models["mlp"].mapper)
    ]
    assert (first[0].weight == 0).any()
    assert not (first[1].weight == 0).any()


def test_the_same_seed_gives_the_same_network(split, models):
    again = bandcast.maps.fit(split[0], "lstm-3d", 6, -95, steps=80)
    assert (again.mapper.weights == models["lstm-3d"].mapper.weights).all()


def test_the_cnn_is_a_convolution_and_the_mlp_is_pruned_to_the_same_reach():
    rng = np.random.default_rng(0)
    grid, kernel = rng.normal(size=(3, 5, 5)), rng.normal(size=(3, 3, 3))
    assert grid.ravel()[layers.patches()] @ kernel.ravel() == pytest.approx(
        signal.correlate(grid, kernel, "valid").ravel()
    )
    reach = layers.links(1).reshape(3, 5, 5, 3, 3, -1)
    for y, x, unit_y, unit_x in np.ndindex(5, 5, 3, 3):
        assert (
            reach[:, y, x, unit_y, unit_x] == (abs(y - 1 - unit_y) <= 1 and abs(x - 1 - unit_x) <= 1)
        ).all()


def test_a_node_is_shared_among_the_cells_around_it():
    features = np.array([[[[1, 6], [0, 99]]]], np.float32)  # the second node is missing
    grid = layers.gridded(features, np.array([[[0.5, -1], [0, 0]]], np.float32)).reshape(5, 5, 2)
    assert np.argwhere(grid[..., 1]).tolist() == [[1, 2], [1, 3]]
    assert grid[1, 2].tolist() == [0.5, 3]


@pytest.mark.parametrize("name", [*NAMES, "sources"])
def test_models_saved_by_earlier_releases_answer_as_they_did(name):
    expected = pd.read_csv(SAVED / "networks.csv").query("model == @name")
    found = bandcast.load(SAVED / f"{name}.model").predict(
        pd.read_csv(SAVED / "networks-heard.csv.gz"), expected[WHERE]
    )
    pd.testing.assert_frame_equal(found, expected[found.columns], atol=0.02)

"""What every map model must do."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bandcast
from bandcast import maps, registry
from bandcast.learn import saving

pytestmark = pytest.mark.filterwarnings("ignore::bandcast.BandcastWarning")
NAMES = registry.names(kind="maps")
WHERE, ANSWERS = ["time", "lat", "lon", "freq_hz"], ["power_db", "sd_db", "p_busy"]
SAVED = Path(__file__).parent / "saved"


def fit(seen, name, **more):
    """Networks keep their first guess here; their own tests train them."""
    untrained = {"steps": 0} if "steps" in getattr(registry.get(name, kind="maps"), "SETTINGS", {}) else {}
    return maps.fit(seen, name, **untrained, **more)


@pytest.fixture(scope="module")
def city():
    return bandcast.simulate.city(2, sweeps=120, bins=4, users=3, carriers=0, sensors=16, places=50, gaps=0)


@pytest.fixture(scope="module")
def past(city):
    return city.observations[city.observations.time < city.truth.time.unique()[100]]


@pytest.fixture(scope="module")
def truth(city):
    return city.truth[city.truth.time.isin(city.truth.time.unique()[100::4])]


@pytest.fixture(scope="module", params=NAMES)
def model(request, past):
    return fit(past, request.param, horizon=4, threshold_db=-92)


def test_newer_readings_give_levels_intervals_and_chances_where_no_sensor_is(model, city, truth):
    found = model.predict(city.observations, at=truth[WHERE])
    assert found.index.equals(truth.index)
    miss_db, plain_db = (
        found.power_db - truth.power_db,
        truth.power_db - truth.groupby("freq_hz").power_db.transform("mean"),
    )
    assert np.mean(miss_db**2) < 0.6 * np.mean(plain_db**2)
    assert 0.68 < np.mean(abs(miss_db) < 1.2816 * found.sd_db) < 0.93
    busy = truth.power_db > -92
    assert np.mean((found.p_busy - busy) ** 2) < 0.6 * busy.var()


def test_order_of_rows_and_hidden_levels_do_not_matter(model, past, truth):
    first = model.predict(past, at=truth[WHERE])
    second = model.predict(past.sample(frac=1, random_state=0), at=truth.assign(power_db=99.0)[::-1])
    assert_allclose(first[ANSWERS], second[ANSWERS][::-1], atol=1e-3)


def test_uncertainty_grows_away_from_the_data(model, past):
    sensor = model.sensors.iloc[0]
    out = model.query(past, lat=sensor.lat + np.array([0, 0.05, 1]), lon=sensor.lon)
    near_db, off_db, far_db = out.sd_db.mean("freq")
    assert near_db < off_db < far_db
    assert far_db > 10
    with pytest.warns(bandcast.BandcastWarning, match="No sensor measured 2.4 GHz"):
        assert model.query(past, freq_hz="2.4G", lat=sensor.lat, lon=sensor.lon).sd_db > 10


def test_any_time_has_an_answer_and_the_future_is_less_sure(model, past):
    sensor = model.sensors.iloc[0]
    out = model.query(past, time=["1999-01-01", "now", "+4min", "+400d"], lat=sensor.lat, lon=sensor.lon)
    assert np.isfinite(out[ANSWERS].to_array()).all()
    assert ((out.p_busy >= 0) & (out.p_busy <= 1) & (out.sd_db > 0)).all()
    assert out.sd_db[3].mean() > out.sd_db[1].mean()


def test_a_volume_holds_the_answers_of_its_points(model, past):
    volume = model.query(past, time="-1min..+2min", cells=3)
    assert dict(volume.power_db.sizes) == {"time": 4, "freq": 4, "lat": 3, "lon": 3}
    cell = volume.isel(time=2, freq=1, lat=0, lon=2)
    at = pd.DataFrame(
        [
            {
                "time": cell.time.values,
                "lat": float(cell.lat),
                "lon": float(cell.lon),
                "freq_hz": float(cell.freq),
            }
        ]
    )
    assert_allclose(model.predict(past, at)[ANSWERS].iloc[0], cell[ANSWERS].to_array(), atol=1e-2)


def test_a_sensor_that_is_left_out_is_not_remembered(model, past):
    errors = maps.leave_one_out(model, past).set_index("site")
    hidden = past.site == "sensor-01"
    again = maps.leave_one_out(model, past.assign(power_db=past.power_db + 10 * hidden)).set_index("site")
    assert len(errors) == 16
    assert again.bias_db["sensor-01"] == pytest.approx(errors.bias_db["sensor-01"] - 10, abs=1e-3)
    assert errors.rmse_db.median() > 2  # remembering would leave only the noise, of 1.1 dB


def test_few_readings_are_enough_to_answer(model, past, truth):
    found = model.predict(past.tail(1), at=truth[WHERE].head(8))
    assert np.isfinite(found[ANSWERS]).all(axis=None)
    assert model.predict(past, at=truth[WHERE].head(0)).empty


def test_saving_changes_nothing(model, past, truth, tmp_path):
    model.save(tmp_path / "map.model")
    loaded = bandcast.load(tmp_path / "map.model")
    assert_array_equal(
        loaded.predict(past, truth[WHERE])[ANSWERS], model.predict(past, truth[WHERE])[ANSWERS]
    )
    assert loaded.sensors.equals(model.sensors)


@pytest.mark.parametrize("name", NAMES)
def test_shared_positions_and_constant_levels_are_survived(name, table):
    east_m, names = np.array([0, 0, 500, 900, 900]), np.array(list("abcde"))
    seen = table(east_m, east_m**2 / 900, -80.0, 60 * np.arange(40)[:, None], site=names)
    out = fit(seen, name).query(seen, cells=3)
    assert_allclose(out.power_db, -80, atol=0.5)
    assert np.isfinite(out.sd_db).all()


@pytest.mark.parametrize("name", ["idw", "kriging", "auto"])
def test_two_readings_make_a_map(name, table):
    seen = table([0, 1000], 0, [-60.0, -80.0])
    middle = maps.fit(seen, name).predict(seen, table(500, 0, 0))
    assert middle.power_db.item() == pytest.approx(-70, abs=0.5)
    assert middle.sd_db.item() > 3


@pytest.mark.parametrize("name", ["idw", "kriging", "auto", "auto-survey", "auto-2", "auto-survey-2"])
def test_models_saved_by_earlier_releases_answer_as_they_did(name):
    expected = pd.concat(map(pd.read_csv, SAVED.glob("interpolators*.csv"))).query("model == @name")
    seen = pd.read_csv(SAVED / f"{'survey' if 'survey' in name else 'network'}.csv.gz")
    found = bandcast.load(SAVED / f"{name}.model").predict(seen, expected.drop(columns=ANSWERS))
    assert_allclose(found[ANSWERS], expected[ANSWERS], atol=0.02)


def test_a_new_map_is_marked_so_that_version_1_does_not_try_it(past, tmp_path):
    maps.fit(past, "idw").save(tmp_path / "new.model")
    assert saving.load(tmp_path / "new.model")[0]["version"] >= 2


@pytest.mark.parametrize("name", ["kriging", "sources"])
def test_among_few_sensors_one_that_is_left_out_is_not_fitted_on(name, past):
    seen = past[past.site <= "sensor-05"]
    hidden = seen.site == "sensor-01"
    errors = maps.leave_one_out(maps.fit(seen, name, 0, -92, calibrated=True), seen)
    without = maps.fit(seen[~hidden], name, 0, -92, calibrated=True)
    miss_db = without.predict(seen[~hidden], seen[hidden][WHERE]).power_db - seen[hidden].power_db
    assert errors.rmse_db[0] == pytest.approx(np.sqrt(np.mean(miss_db**2)), abs=0.02)


def test_a_drive_test_is_trusted_less_long_after_it_and_has_no_sources(table):
    seen = table(10 * np.arange(200), 0, np.random.default_rng(0).normal(-100, 1, 200), np.arange(200))
    out = maps.fit(seen).query(seen, time=["now", "+10min", "+1d", "+400d"], lat=48, lon=11.01)
    now_db, soon_db, tomorrow_db, later_db = out.sd_db.to_numpy()
    assert now_db == soon_db < tomorrow_db - 1 < later_db - 2
    assert out.p_busy[0] < 0.01 < 0.1 < out.p_busy[-1]
    with pytest.raises(bandcast.BandcastError, match="needs fixed sensors"):
        maps.fit(seen, "sources")

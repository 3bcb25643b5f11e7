"""Unlike sensors on one plane, clock, frequency axis and scale."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pyproj import Geod

import bandcast
from bandcast import BandcastError, BandcastWarning, maps
from bandcast.maps.fusion.fuse import Fusion
from bandcast.maps.geography import Plane
from bandcast.maps.observations import Rows

TICKS = np.arange(100)[:, None]


def fused(seen):
    return Fusion.learn(Rows.observed(seen), "", False)


@given(st.floats(-89.9, 89.9), st.floats(-180, 180), st.floats(0, 360))
def test_distances_hold_anywhere_on_earth(lat, lon, bearing):
    lons, lats, _ = Geod(ellps="WGS84").fwd([lon] * 2, [lat] * 2, [bearing, bearing + 180], [3000] * 2)
    xy_m = Plane.around(np.array(lats), np.array(lons)).metres(lats, lons)
    assert np.hypot(*np.diff(xy_m, axis=0)[0]) == pytest.approx(6000, rel=1e-4)


@pytest.mark.parametrize("averages", [1, 16])
def test_offsets_are_learnt_from_noise_floors(averages):
    made = bandcast.simulate.city(1, sweeps=100, sensors=10, offset_db=15, averages=averages, places=0)
    found = fused(made.observations)[0].offsets
    assert set(found.basis) == {"noise floor"}
    assert np.std(found.offset_db - made.sensors.offset_db) < (1 if averages == 1 else 0.3)


def test_a_shared_position_tells_an_offset_and_a_lone_sensor_is_said_to_have_none(table):
    level_db = np.random.default_rng(0).uniform(-80, -40, (100, 1)) + np.array([0, 12, -20])
    seen = table([0, 2, 900], 0, level_db, TICKS, site=np.array(list("abc")))
    with pytest.warns(BandcastWarning, match=r"1 of 3 receivers \(c\) cannot be learnt"):
        model = maps.fit(seen, "kriging")
    assert_allclose(model.sensors.offset_db, [-6, 6, np.nan], atol=0.01)
    bare, named = (model.predict(seen, table(2, 0, 0, 50, site=site)).power_db.item() for site in (None, "b"))
    assert (bare, named) == pytest.approx((level_db[50, 1] - 6, level_db[50, 1]), abs=0.5)
    assert maps.fit(seen, "idw", calibrated=True).sensors.offset_db.tolist() == [0, 0, 0]


def test_drivers_on_one_road_are_compared_whenever_they_passed(table):
    east_m = 20.0 * TICKS
    level_db = -50 - east_m / 50 + np.array([0, 9]) + np.random.default_rng(0).normal(0, 1, (100, 2))
    found = fused(table(east_m, 0, level_db, TICKS + np.array([0, 5000]), site=np.array(list("ab"))))[
        0
    ].offsets
    assert np.diff(found.offset_db).item() == pytest.approx(9, abs=0.6)


@pytest.mark.parametrize("n_sensors", [3, 30])
@pytest.mark.parametrize("channels_db", [[0], [0] * 8, [0, 10, 20, 30]])
def test_steady_signals_are_not_taken_for_offsets(table, n_sensors, channels_db):
    rng = np.random.default_rng(0)
    east_m, north_m = 200 * np.array(np.divmod(rng.permutation(36)[:n_sensors], 6))
    level_db = (
        -50
        - east_m / 25
        + np.array(channels_db)[:, None, None]
        + rng.normal(0, 1, (len(channels_db), 100, n_sensors))
    )
    freq_hz = 5e8 + 1e6 * np.arange(len(channels_db))[:, None, None]
    assert not fused(table(east_m, north_m, level_db, TICKS, freq_hz, np.arange(n_sensors)))[
        0
    ].offsets.offset_db.any()


def test_a_new_sensor_is_put_on_the_scale_by_its_floor():
    seen = bandcast.simulate.city(1, sweeps=60, sensors=6, offset_db=0, places=0).observations
    new = seen.site == "sensor-06"
    fusion = fused(seen[~new])[0]
    readings = fusion.readings(Rows.observed(seen[new].assign(power_db=seen.power_db + 25)))
    assert set(readings.site) == {-1}
    assert readings.level_db.mean() == pytest.approx(seen.power_db[new].mean(), abs=0.5)


def test_bins_bands_and_ticks_are_joined_and_gaps_stay_gaps(table):
    coarse = table(0, 0, -70.0, 60 * TICKS[:10], 100e6 + 200e3 * np.arange(5), "coarse")
    fine = table(
        900,
        0,
        np.tile([-60.0, -200], 8),
        7 + 60 * TICKS[[0, 1, 2, 8, 9]],
        100.35e6 + 100e3 * np.arange(16),
        "fine",
    )
    slow = table(0, 900, -80.0, 5 + 180 * TICKS[:4], 433e6, "slow")
    fusion, readings = fused(pd.concat([coarse, fine, slow]))
    assert fusion.step_s == 60
    assert_allclose(
        fusion.freq_hz, np.r_[100e6 + 200e3 * np.arange(5), 100.95e6 + 100e3 * np.arange(10), 433e6]
    )
    cube_db = np.full((10, 3, 16), np.nan)
    cube_db[readings.slot, readings.site, readings.channel] = readings.level_db
    assert_allclose(cube_db[0, 1, 2:5], -63.01, atol=0.01)  # the mean power of two bins
    assert np.isfinite(cube_db).sum((0, 2)).tolist() == [50, 5 * 13, 4]
    assert np.isnan(cube_db[3:8, 1]).all()


def test_gps_jitter_is_no_motion_and_positions_stand_in_for_names(table):
    east_m = np.array([0, 2000]) + np.random.default_rng(0).normal(0, 3, (100, 2))
    assert fused(table(east_m, 0, -70.0, TICKS, site=np.array(list("ab"))))[0].sensors.fixed.tolist() == [
        True,
        True,
    ]
    assert fused(table([0, 500, 900], 0, -70.0, TICKS))[0].sensors.fixed.tolist() == [True] * 3
    assert fused(table(TICKS // 5 * 10, 0, -70.0, TICKS))[0].sensors.fixed.tolist() == [False]


def test_zones_and_text_give_the_same_times(table):
    seen = table([0, 900], 0, -70.0, TICKS)
    zoned = seen.assign(time=seen.time.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    for other in zoned, zoned.astype({"time": str}), seen.astype({"time": "M8[s]"}):
        assert_allclose(Rows.observed(other).time_s, Rows.observed(seen).time_s, rtol=0)


def test_the_threshold_follows_the_noise_and_not_the_signals(table):
    rng = np.random.default_rng(0)
    signal_db = np.linspace(-130, -50, 3000)
    level_db = 10 * np.log10(1e-10 + 10 ** (signal_db / 10)) + rng.normal(0, 1, 3000)
    seen = table(np.arange(3000), 0, level_db, np.arange(3000))
    assert maps.fit(seen, "idw").threshold_db.item() == pytest.approx(-96.9, abs=1)


def test_rows_without_a_fix_are_left_out_with_a_warning(table):
    seen = table([0, 100, 200, 300], 0, [-70, -71, -72, np.nan])
    seen.loc[0, ["lat", "lon"]] = 0
    with pytest.warns(BandcastWarning, match="left out 1 of 4 rows"):
        assert len(fused(seen)[1]) == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"lat": [48, 48, 123]}, "in row 2, the latitude 123 is not between -90 and 90"),
        ({"lon": [11, -200, 11]}, "in row 1, the longitude -200"),
        ({"lat": 48, "lon": 11}, "every reading is from one position"),
        ({"lat": [48, 48, 11], "lon": [11, 11, 48]}, "swapped"),
        ({"power_db": np.nan}, "no row has both a level and a position"),
        ({"power_db": ["-70", "loud", "-70"]}, "in row 1, power_db is not a number"),
        ({"power_db": [-70, -9999, -70]}, "not a level in dB"),
        ({"time": [1, 2, 3]}, "not bare numbers"),
        ({"time": "noon"}, "Times must be dates"),
        ({"freq_hz": 0}, "not a frequency above zero"),
    ],
)
def test_bad_observations_name_their_cause(table, change, cause):
    with pytest.raises(BandcastError, match=cause):
        maps.fit(table([0, 100, 200], 0, -70.0).assign(**change))


def test_calibrated_receivers_set_the_scale_for_the_others():
    made = bandcast.simulate.city(1, sweeps=60, sensors=6, offset_db=15, places=0)
    true_db = made.sensors.set_index("site").offset_db
    seen = made.observations.assign(power_db=lambda rows: rows.power_db - true_db.max())
    model = maps.fit(seen, "idw", calibrated=[true_db.idxmax()])
    assert_allclose(model.sensors.offset_db, true_db - true_db.max(), atol=0.7)
    assert model.fusion.offsets.scale_sd_db == 0
    with pytest.raises(BandcastError, match="no sensor 'roof'"):
        maps.fit(seen, "idw", calibrated=["roof"])


@pytest.mark.filterwarnings("ignore:The offsets")
def test_intervals_allow_for_the_error_of_the_middle_receiver():
    """Without that, a quiet band would be known to 1 dB from receivers that differ by 10."""
    inside = []
    for seed in range(20):
        made = bandcast.simulate.city(seed, sweeps=40, bins=4, users=0, carriers=0, sensors=9, offset_db=10)
        truth = made.truth.tail(40)
        model = maps.fit(made.observations, "idw")
        found = model.predict(made.observations, truth)
        if model.caution is None:
            inside.append(np.mean(abs(found.power_db - truth.power_db) < 1.2816 * found.sd_db))
    assert len(inside) > 10
    assert 0.65 < np.mean(inside) < 0.95


def test_repeated_rows_make_a_map_no_surer():
    seen = bandcast.simulate.city(1, sweeps=60, bins=4, sensors=6, offset_db=0, places=0).observations
    asked = seen.tail(24)
    once, twice = (
        maps.fit(rows, "kriging", calibrated=True).predict(seen, asked).sd_db
        for rows in (seen, pd.concat([seen, seen]))
    )
    assert_allclose(once, twice)


def test_the_weakest_of_several_steady_signals_is_not_taken_for_the_noise(table):
    rng = np.random.default_rng(0)
    signals_db = rng.normal([[-80], [-45]], [[8], [3]], (2, 12)).repeat(4, 0)[:, None]
    level_db, freq_hz = signals_db + rng.normal(0, 1, (8, 100, 12)), 5e8 + 1e6 * np.arange(8)[:, None, None]
    east_m, north_m = rng.uniform(0, 5e4, (2, 12))
    assert set(fused(table(east_m, north_m, level_db, TICKS, freq_hz, np.arange(12)))[0].offsets.basis) == {
        ""
    }


def test_offsets_are_learnt_on_a_few_channels_that_are_seldom_idle():
    made = bandcast.simulate.city(20, sweeps=200, bins=2, users=3, carriers=0, sensors=12, offset_db=8)
    assert np.std(fused(made.observations)[0].offsets.offset_db - made.sensors.offset_db) < 1

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandcast import BandcastError, simulate
from bandcast.simulate import propagation, traffic

STILL = {"shadow_db": 0, "fading": 0, "averages": 1e9, "offset_db": 0, "gaps": 0, "lost": 0}


def test_levels_follow_the_path_loss_and_add_as_powers():
    scene = simulate.city(3, sweeps=2, bins=6, users=0, carriers=4, exponent=3, sensors=5, **STILL)
    for row in scene.observations.itertuples():
        sent = scene.transmitters.query(f"low_hz < {row.freq_hz} < high_hz")
        north_m, east_m = 111_200 * (sent.lat - row.lat), 68_462 * (sent.lon - row.lon)
        ratio = np.sqrt((north_m**2 + east_m**2 + 30**2) / (1000**2 + 30**2))
        power = 1e-10 + (10 ** (sent.level_db / 10) / ratio**3).sum()
        assert row.power_db == pytest.approx(10 * np.log10(power), abs=0.01)


def test_shadows_have_an_exponential_correlation():
    shadows = propagation.Shadows.draw(np.random.default_rng(0), 3000, 400)
    field = shadows.at(np.array([[0, 0], [120, 160], [0, 400], [-1200, 0]]))
    assert field[0] @ field.T / 3000 == pytest.approx(np.exp([0, -0.5, -1, -3]), abs=0.08)  # 3 errors


@pytest.mark.parametrize("scattered", [0, 0.2, 1])
def test_fading_is_rician(scattered):
    gain = propagation.fading(np.random.default_rng(0), (200_000,), scattered)
    assert (gain.mean(), gain.var()) == pytest.approx((1, scattered * (2 - scattered)), abs=0.02)


def test_a_timetable_keeps_its_period_and_duty():
    on = traffic.cycle(np.random.default_rng(0), np.arange(40_000.0), on_s=3, duty=0.25, jitter=0)
    assert (on[12:] == on[:-12]).all()
    assert on[:12].sum() == 3


def test_offsets_and_outages_are_the_stated_ones():
    plain = simulate.city(1, sweeps=200, bins=2, sensors=4, **STILL)
    rough = simulate.city(1, sweeps=200, bins=2, sensors=4, **STILL | {"offset_db": 5, "gaps": 2})
    both = rough.observations.merge(plain.observations, on=["time", "site", "freq_hz"])
    shift_db = (both.power_db_x - both.power_db_y).groupby(both.site).mean()
    assert shift_db.to_numpy() == pytest.approx(rough.sensors.offset_db.to_numpy(), abs=1e-3)
    assert shift_db.std() > 1
    assert both.groupby("site").time.nunique().between(185, 195).all()
    pd.testing.assert_frame_equal(rough.truth, plain.truth)


def test_more_sensors_listen_to_the_same_city():
    few, many = (simulate.city(2, sweeps=20, sensors=n) for n in (2, 6))
    pd.testing.assert_frame_equal(few.truth, many.truth)
    same = many.observations[many.observations.site.isin(few.sensors.site)]
    pd.testing.assert_frame_equal(few.observations, same.reset_index(drop=True))


@given(st.integers(0, 99), st.integers(1, 9), st.integers(1, 4), st.integers(0, 3), st.integers(0, 1))
def test_any_small_city_is_whole_and_inside_its_square(seed, sweeps, bins, users, places):
    asked = {"sweeps": sweeps, "bins": bins, "users": users, "places": places, "carriers": 0}
    scene = simulate.city(seed, sensors=1, drivers=1, side_m=1112, gaps=0, lost=0, **asked)
    assert (len(scene.observations), len(scene.truth)) == (2 * sweeps * bins, places * sweeps * bins)
    assert scene.observations.notna().all(axis=None)
    assert (abs(scene.observations.lat - 52) <= 0.005).all()
    assert scene.observations.groupby("site").lat.nunique().tolist() == [sweeps, 1]
    assert (scene.truth.busy == (scene.truth.mean_db > -100 + 10 * np.log10(2))).all()


@pytest.mark.parametrize("asked", [{"sensors": 0}, {"fading": 2}, {"side_m": np.nan}, {"sweeps": 10**9}])
def test_an_impossible_city_is_refused(asked):
    with pytest.raises(BandcastError, match="Cannot simulate this city"):
        simulate.city(**asked)


def test_the_command_writes_the_same_scene(cli):
    ran = cli("simulate", "city", "-o", "a.csv.gz", "--truth", "t.csv", "--sweeps", 5, "--sensors", 3)
    scene = simulate.city(sweeps=5, sensors=3)
    assert ran.code == 0
    for name, made in [("a.csv.gz", scene.observations), ("t.csv", scene.truth)]:
        written = pd.read_csv(name, parse_dates=["time"])
        pd.testing.assert_frame_equal(written, made, check_dtype=False, rtol=0, atol=0.006)
    assert "No such option" in cli("simulate", "band", "-o", "b.csv", "--sensors", 3).err
    assert ".parquet" in cli("simulate", "city", "-o", "b.nc").err


def test_users_can_roam_and_transmitters_change_their_power():
    def heard_db(**more):
        scene = simulate.city(3, sweeps=2000, bins=1, sensors=1, places=0, snr_db=80, **STILL, **more)
        return scene.observations.power_db.to_numpy()

    swung_db = heard_db(users=0, swing_db=4).reshape(-1, 5)
    assert np.ptp(swung_db, axis=1).max() < 0.01
    assert swung_db.std() == pytest.approx(4, abs=0.45)  # 3 errors
    still_db, roaming_db = (heard_db(users=1, carriers=0, roaming=count) for count in (0, 1))
    assert ((still_db > -90) == (roaming_db > -90)).all()
    assert still_db[still_db > -90].std() < 0.01 < 3 < roaming_db[roaming_db > -90].std()

"""The usual small job: a handful of uncalibrated receivers, or one drive."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandcast
from bandcast import BandcastError, BandcastWarning, maps
from bandcast.maps.arrays import distinct

pytestmark = pytest.mark.filterwarnings("ignore::bandcast.BandcastWarning")
TICKS, FREQ_HZ = np.arange(24)[:, None, None], 868e6 + 1e5 * np.arange(7)


@pytest.fixture(scope="module")
def town(table):
    """Five sensors and thirty other places. Two of seven channels carry a steady, shadowed signal."""

    def build(seed, gain_db=0.0):
        rng = np.random.default_rng(seed)
        at, senders = (rng.uniform(-1000, 1000, (*shape, 2)) @ [1, 1j] for shape in [(35, 1), (2,)])
        signal_db = np.full((35, 7), -99.0)
        signal_db[:, :2] = 20 - 30 * np.log10(0.03 + abs(at - senders) / 1000) + rng.normal(0, 6, (35, 2))
        level_db = -40 + 10 * np.log10(1 + 10 ** (signal_db / 10)) + rng.normal(0, 0.3, (24, 35, 7))
        level_db[:, :5] += np.reshape(gain_db, (-1, 1))
        rows = table(at.real, at.imag, level_db, 10 * TICKS, FREQ_HZ, np.arange(35)[:, None])
        return rows[rows.site < 5], rows[rows.site >= 5].tail(210).drop(columns="site")

    return build


def inside(model, seen, truth):
    found = model.predict(seen, truth)
    return abs(found.power_db - truth.power_db) < 1.2816 * found.sd_db


def test_quiet_channels_do_not_narrow_the_intervals_of_those_in_use(town):
    held = []
    for seen, truth in map(town, range(10)):
        held.append(inside(maps.fit(seen, "kriging"), seen, truth)[truth.freq_hz < FREQ_HZ[2]].mean())
    assert 0.7 < np.mean(held) < 0.92


def test_receivers_that_agree_may_all_be_wrong_unless_they_are_calibrated(town):
    seen, truth = town(0, [1.4, 1.5, 1.6, 1.5, 1.5])
    quiet = truth.freq_hz >= FREQ_HZ[2]
    assert inside(maps.fit(seen, "idw"), seen, truth)[quiet].mean() > 0.7
    assert inside(maps.fit(seen, "idw", calibrated=True), seen, truth)[quiet].mean() < 0.4


def test_validation_gives_the_error_on_the_channels_in_use_apart(town):
    seen = town(1)[0]
    errors = maps.leave_one_out(maps.fit(seen, "idw"), seen, refit=False)
    # The five quiet channels add only their noise, of 0.3 dB and a little from the other sensors.
    expected_db = np.sqrt((2 * errors.in_use_rmse_db**2 + 5 * 0.35**2) / 7)
    assert errors.rmse_db.to_numpy() == pytest.approx(expected_db, abs=0.05)


def test_slips_are_refused_and_far_places_get_the_usual_level(town):
    seen = town(1)[0]
    model = maps.fit(seen, "sources")
    with pytest.raises(BandcastError, match="swapped"):
        model.query(seen, lat=11, lon=48)
    with pytest.raises(BandcastError, match=r"did you mean 868\.1M"):
        model.query(seen, freq_hz=868.1)
    with pytest.warns(BandcastWarning, match="km from the nearest reading"):
        far = model.query(seen, freq_hz=FREQ_HZ[0], lat=50, lon=11)
    assert far.power_db == pytest.approx(seen.power_db[seen.freq_hz == FREQ_HZ[0]].mean(), abs=0.5)


def test_sensors_that_start_between_each_other_keep_their_pace(table):
    clocks_s = [np.arange(start, 900, step) for start, step in [(0, 10), (0, 10), (5, 10), (45, 15), (0, 20)]]
    seen = pd.concat(table(100 * n, 0, -70.0, own, site=n) for n, own in enumerate(clocks_s))
    assert maps.fit(seen, "idw").step_s == 10


def test_a_transmitter_that_was_off_for_one_lap_is_not_mapped_as_absent(table, tmp_path):
    """Three laps of a ring; it is on for the first half of the drive."""
    step, rng = np.arange(600), np.random.default_rng(0)
    ring = 500 * np.exp(2j * np.pi * step / 200)
    steady, switched = (
        table(
            ring.real, ring.imag, np.where(step < stop, -70, -100) + rng.normal(0, 1, 600), step, site="car"
        )
        for stop in (600, 300)
    )
    assert maps.fit(steady, "idw", 0, -95).predict(steady, steady).p_busy.min() > 0.99
    maps.fit(switched, "idw", 0, -95).save(tmp_path / "drive.model")
    model = bandcast.load(tmp_path / "drive.model")
    first_lap = switched[:100]  # busy, then busy and free on the later laps
    found = model.predict(first_lap, first_lap)
    assert found.p_busy.max() < 0.8
    assert found.sd_db.min() > 15
    with pytest.warns(BandcastWarning, match="the same for every time"):
        model.query(switched, time="+1h", cells=2)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(1, 12)), max_size=12))
def test_distinct_rows_are_numbered_as_they_appear(runs):
    rows = [(a, b) for a, b, length in runs for _ in range(length)]
    kinds = list(dict.fromkeys(rows))
    code, first = distinct(*np.array(rows, int).reshape(-1, 2).T)
    assert code.tolist() == [kinds.index(row) for row in rows]
    assert first.tolist() == [rows.index(kind) for kind in kinds]


def test_a_signal_that_covers_the_whole_route_is_not_taken_for_noise(table):
    east_m, rng = 5.0 * np.arange(800), np.random.default_rng(0)
    signal_db = -60 + 15 * np.sin(east_m / 300) * np.sin(east_m / 1100)
    seen = table(east_m, 0, signal_db + rng.normal(0, 1, 800), np.arange(800))
    weakest_db = np.quantile(signal_db, 0.02)  # the noise may be so high, but no higher
    assert maps.fit(seen, "idw").threshold_db == pytest.approx(weakest_db + 3.09, abs=2)
    noise_db = -100 + 10 * np.log10(rng.exponential(size=800))
    assert np.mean(noise_db > maps.fit(seen.assign(power_db=noise_db), "idw").threshold_db) < 0.01


def test_one_sensor_that_hears_the_noise_shows_that_the_others_hear_a_signal(table):
    site, noise_db = np.arange(5), np.random.default_rng(0).normal(0, 1, (60, 5))
    seen = table(300 * site, 0, noise_db - [100, 85, 80, 70, 60], np.arange(60)[:, None], site=site)
    assert maps.fit(seen, "idw").threshold_db == pytest.approx(-100 + 3.09, abs=1)


def test_far_places_and_low_frequencies_that_are_no_slip_get_a_guess(table):
    site, freq_hz = np.arange(3)[:, None], np.array([10e3, 77.5e3, 10e6])
    seen = table(1000 * site, 0, -70.0 - site, 0, freq_hz, site)
    model = maps.fit(seen, "idw")
    for asked in ({"lat": "-90:90", "lon": "-180:180"}, {"lat": 0, "lon": 0}, {"freq_hz": 9000}):
        with pytest.warns(BandcastWarning, match="is a guess"):
            assert model.query(seen, cells=5, **asked).sd_db.max() > 12


@pytest.mark.parametrize("name", ["kriging", "idw"])
def test_a_grid_holds_what_its_cells_give_alone(town, name):
    seen = town(2)[0]
    model = maps.fit(seen, name)
    grid = model.query(seen, time=["-1min", "+20s"], cells=24).to_dataframe().reset_index()
    some = grid.sample(12, random_state=0).rename(columns={"freq": "freq_hz"})
    answers = ["power_db", "sd_db", "p_busy"]
    assert model.predict(seen, some)[answers].to_numpy() == pytest.approx(some[answers].to_numpy(), abs=1e-3)

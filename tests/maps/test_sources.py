"""The first guess of lstm-3d, against brute force and known truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandcast.maps.sources import runs, switching
from bandcast.maps.sources.fields import Fields

NO_RUNS = np.zeros((2, runs.LONGEST), np.float32)


@pytest.mark.parametrize("n_sources", [0, 1, 3])
def test_overlapping_sources_are_told_apart(n_sources):
    rng = np.random.default_rng(n_sources)
    on = np.cumsum(rng.random((500, n_sources)) < 0.06, 0) % 2
    power_db = rng.uniform(-100, -70, (n_sources, 15))
    level_db = 10 * np.log10(on @ 10 ** (power_db / 10) + 1e-10) + rng.normal(0, 1.5, (500, 15))
    level_db[rng.random(level_db.shape) < 0.3] = np.nan

    found_db, noise_db = switching.separate(level_db, 5)
    assert (len(found_db), noise_db) == (1 + n_sources, pytest.approx(1.5, abs=0.06))
    assert found_db[0] == pytest.approx(-100, abs=1.2)
    chance = switching.follow(level_db[..., None], found_db[None], np.array([noise_db]))[:, 0]
    for source in range(n_sources):
        match = abs(found_db[1:] - power_db[source]).mean(1).argmin()
        assert abs(found_db[1 + match] - power_db[source]).mean() < 0.5
        assert np.mean((chance[:, match] > 0.5) == on[:, source]) > 0.99


def test_a_timetable_is_forecast_through_several_switches():
    slot, lead = np.arange(400), np.arange(1, 31)
    on = slot % 11 < 4
    chance = runs.chance_on(on, slot, np.full(30, 350), lead, NO_RUNS, -np.inf)
    assert chance == pytest.approx(on[350 + lead].astype(float), abs=0.05)


def test_bursty_traffic_is_forecast_as_its_own_law_would():
    lengths = np.ceil(6 * np.random.default_rng(0).lognormal(0, 0.75, 40_000)).astype(int)
    on, starts = np.repeat(np.arange(40_000) % 2, lengths) > 0, np.cumsum(lengths)[:-1]
    rows = starts[on[starts] & (lengths[1:] > 3)][:-20] + 3  # on for four slots so far
    lead = np.array([1, 3, 8, 20])
    chance = runs.chance_on(on, np.arange(len(on)), np.full(4, rows[-1]), lead, NO_RUNS, -np.inf)
    assert chance == pytest.approx(on[rows[:, None] + lead].mean(0), abs=0.02)


@given(st.integers(0, 999), st.integers(0, 79))
def test_no_later_slot_reaches_a_forecast(seed, row):
    rng = np.random.default_rng(seed)
    on, slot = np.cumsum(rng.random(80) < 0.3) % 2 > 0, np.cumsum(rng.geometric(0.7, 80))
    asked = np.full(3, row), np.array([1, 7, runs.FARTHEST]), NO_RUNS, -np.inf
    chance = runs.chance_on(on, slot, *asked)
    assert chance == pytest.approx(runs.chance_on(on[: row + 1], slot[: row + 1], *asked))
    assert ((chance >= 0) & (chance <= 1)).all()


def test_a_fall_with_distance_is_followed_above_every_station():
    xy_m = np.random.default_rng(0).uniform(0, 3000, (40, 2))
    level_db = -31 * np.log10(np.hypot(*(xy_m - 1500).T))
    far = level_db < -31 * np.log10(600)
    fields = Fields.fit(xy_m[far], level_db[None, far])
    found_db = fields.at(np.array([[1500.0, 1800.0]]), np.array([0]))[0].item()
    assert found_db == pytest.approx(-31 * np.log10(300), abs=3)
    assert found_db > level_db[far].max() + 5


def test_hiding_a_station_is_like_never_having_had_it():
    rng = np.random.default_rng(1)
    xy_m = np.r_[[[0, 0], [1000, 1000]], rng.uniform(0, 1000, (10, 2))]  # the corners fix the grid
    values_db = rng.normal(-80, 12, (2, 12))
    values_db[1, 7] = np.nan
    without = Fields(np.delete(xy_m, 5, 0), np.delete(values_db, 5, 1), 300, 0.1).at(xy_m[5:6], np.arange(2))
    hidden = Fields(xy_m, values_db, 300, 0.1).hidden()
    assert hidden[0][:, 5] == pytest.approx(without[0][:, 0], abs=0.02)
    assert hidden[1][:, 5] == pytest.approx(without[1][:, 0], rel=0.01)

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandcast import BandcastError, simulate
from bandcast.simulate.chaos import MAPS


def test_values_follow_their_maps():
    x = simulate.chaotic("logistic", 100, parameter=3.7)
    np.testing.assert_allclose(x[1:], 3.7 * x[:-1] * (1 - x[:-1]))
    x = simulate.chaotic("henon", 100)
    np.testing.assert_allclose(x[2:], 1 - 1.4 * x[1:-1] ** 2 + 0.3 * x[:-2], atol=1e-14)
    x = simulate.chaotic("chebyshev", 100)
    np.testing.assert_allclose(x[1:], 4 * x[:-1] ** 3 - 3 * x[:-1], atol=1e-14)


@pytest.mark.parametrize(
    ("name", "parameter", "known"),
    [
        ("logistic", 4, math.log(2)),
        ("chebyshev", 5, math.log(5)),
        ("tent", 1.7, math.log(1.7)),
        ("henon", 1.4, 0.419),
    ],
)
def test_exponents_match_the_known_ones(name, parameter, known):
    assert simulate.lyapunov(name, parameter=parameter) == pytest.approx(known, abs=0.01)


def test_a_periodic_window_has_a_negative_exponent():
    assert simulate.lyapunov("logistic", parameter=3.83) < -0.1


@given(st.sampled_from(list(MAPS)), st.floats(0, 1), st.integers(0, 1000))
def test_orbits_stay_bounded_and_repeat_with_their_seed(name, place, seed):
    parameter = np.interp(place, [0, 1], [MAPS[name].least, MAPS[name].most])
    x = simulate.chaotic(name, 300, parameter=parameter, seed=seed)
    assert np.abs(x).max() < 1.5
    assert np.array_equal(x, simulate.chaotic(name, 300, parameter=parameter, seed=seed))


@pytest.mark.parametrize("asked", [{"name": "lorenz"}, {"parameter": 4.1}, {"parameter": "r"}, {"count": 0}])
def test_what_cannot_be_simulated_is_refused(asked):
    with pytest.raises(BandcastError):
        simulate.chaotic(**asked)


def test_a_hopper_follows_a_map_from_the_command_line(cli):
    options = "--sequence", "logistic:3.99", "--hops", 30, "--dwell", "1ms", "--truth", "truth.csv"
    assert cli("simulate", "hopping", "-o", "scene.sigmf-meta", *options).code == 0
    x = simulate.chaotic("logistic", 30, parameter=3.99)
    assert np.corrcoef(pd.read_csv("truth.csv")["channel"], x)[0, 1] > 0.99

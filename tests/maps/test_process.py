"""Kriging and inverse distance against their definitions."""

from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

from bandcast import maps
from bandcast.maps.interpolation import mean_levels
from bandcast.maps.interpolation.kernel import Blocks, Kernel, distances_m
from bandcast.maps.interpolation.samples import Series

KERNEL = Kernel(rough=0.5, rough_m=60, smooth=0.4, smooth_m=300, nugget=0.05, noise=0.1)


def covariance(a_m, b_m):
    d = cdist(a_m, b_m)
    return 0.5 * np.exp(-d / 60) + 0.4 * (1 + d / 300) * np.exp(-d / 300)


def test_the_likelihood_and_its_slope_are_those_of_a_normal_distribution():
    rng = np.random.default_rng(0)
    blocks = Blocks(
        rng.uniform(0, 500, (1, 12, 2)), rng.normal(size=(1, 12)), 1 / rng.integers(1, 4, (1, 12))
    )
    apart_m = distances_m(blocks.xy_m, blocks.xy_m).astype(float)
    cost, slope, _ = KERNEL._likelihood(apart_m, blocks)
    full = covariance(blocks.xy_m[0], blocks.xy_m[0]) + np.diag(0.05 + 0.1 * blocks.share[0])
    assert cost + 6 * np.log(2 * np.pi) == pytest.approx(
        -stats.multivariate_normal(cov=full).logpdf(blocks.value[0]), rel=1e-3
    )
    moved = [
        Kernel(*astuple(KERNEL) * np.exp(step))._likelihood(apart_m, blocks)[0] for step in 1e-5 * np.eye(6)
    ]
    assert_allclose((np.array(moved) - cost) / 1e-5, slope, atol=5e-3)


def test_a_fitted_kernel_kriges_nearly_as_well_as_the_true_one():
    rng = np.random.default_rng(1)
    xy_m = rng.uniform(0, 1500, (900, 2))
    full = covariance(xy_m, xy_m) + 0.15 * np.eye(900)
    value = np.linalg.cholesky(full) @ rng.normal(size=900)
    kernel = mean_levels.fit_kernel(xy_m[:600], value[:600, None], np.ones((600, 1)), np.ones(1), 0)
    index, weight, variance = mean_levels.neighbours(kernel, xy_m[:600], np.ones(600), xy_m[600:], 400)
    square = (np.vecdot(weight, value[index]) - value[600:]) ** 2
    best = (full[600:, :600] @ np.linalg.solve(full[:600, :600], value[:600]) - value[600:]) ** 2
    assert square.mean() < 1.04 * best.mean()
    assert np.mean(square / (variance + kernel.noise)) == pytest.approx(1, abs=0.25)  # three standard errors


def test_idw_is_the_weighted_mean(table):
    seen = table([0, 300, 0], [0, 0, 400], [-50.0, -70.0, -90.0])
    found = maps.fit(seen, "idw", power=1).predict(seen, table(300, 400, 0))
    assert found.power_db.item() == pytest.approx(
        np.average([-50, -70, -90], weights=[1 / 5, 1 / 4, 1 / 3]), abs=0.02
    )


def test_kriging_forecasts_an_autoregression_as_theory_says(table):
    rng, level = np.random.default_rng(0), np.zeros((3000, 4))
    for slot in range(1, 3000):
        level[slot] = 0.8 * level[slot - 1] + 3 * rng.normal(size=4)
    level[-1] = 10
    seen = table(
        [0, 100, 0, 100], [0, 0, 100, 100], level - 80, np.arange(3000)[:, None], site=np.array(list("abcd"))
    )
    steps = np.array([1, 3, 50])
    found = maps.fit(seen, "kriging", calibrated=True).predict(seen, table(0, 0, 0, 2999 + steps, site="a"))
    assert_allclose(found.power_db + 80, 10 * 0.8**steps, atol=1)
    assert_allclose(found.sd_db, 5 * np.sqrt(1 - 0.64**steps), rtol=0.15)


@given(
    st.sets(st.tuples(st.integers(0, 2), st.integers(0, 9)), min_size=1),
    st.integers(0, 2),
    st.integers(-15, 25),
)
def test_the_nearest_reading_is_that_of_a_search(cells, station, slot):
    key = np.array(sorted(10 * own + tick for own, tick in cells))
    level_db, lead = Series(key, 1.0 * key, -1.0 * key, 0, 10, 1).nearest(
        np.array([station]), np.array([0]), np.array([slot])
    )
    best = min((tick - slot for own, tick in sorted(cells) if own == station), key=abs, default=np.inf)
    assert lead.item() == best
    assert np.isinf(best) or level_db.item() == -(10 * station + slot + best)

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandcast
from bandcast.detect.cfar import multipliers

METHODS = ["ca", "go", "so", "os"]


def noise(shape, averages=1, seed=0):
    return np.random.default_rng(seed).standard_gamma(averages, shape, np.float32)


def threshold(row, cell, method, train, guard, pfa):
    """One cell's threshold, straight from the definition."""
    sides = row[max(cell - guard - train, 0) : max(cell - guard, 0)], row[cell + guard + 1 :][:train]
    short, long = sorted((side[~np.isnan(side)].astype(float) for side in sides), key=len)
    cells = np.sort(np.r_[short, long])
    if not len(cells):
        return np.nan
    if method == "os":
        rank = int(np.ceil(0.75 * len(cells)))
        return cells[rank - 1] * multipliers.ranked_scale(np.r_[len(cells)], np.r_[rank], pfa)[0]
    if method == "ca" or 2 * len(short) < len(long):
        cells = cells if method == "ca" else long
        return cells.sum() * (pfa ** (-1 / len(cells)) - 1)
    scale = multipliers.sided_scale(np.r_[len(short)], np.r_[len(long)], pfa, greatest=method == "go")[0]
    return scale * (max if method == "go" else min)(short.mean(), long.mean())


@pytest.mark.parametrize("method", METHODS)
@given(
    n=st.integers(1, 50), train=st.integers(1, 40), guard=st.integers(0, 4), lost=st.sampled_from([0, 0.3])
)
def test_matches_brute_force(method, n, train, guard, lost):
    row = noise(n, seed=n + train)
    row[np.random.default_rng(guard).random(n) < lost] = np.nan
    expected = row > [threshold(row, cell, method, train, guard, 0.3) for cell in range(n)]
    np.testing.assert_array_equal(bandcast.cfar(row, method, train=train, guard=guard, pfa=0.3), expected)


@pytest.mark.parametrize("averages", [1, 10, 1000])
@pytest.mark.parametrize("method", METHODS)
def test_false_alarm_rate_holds_in_every_column(method, averages):
    power = noise((40_000, 30), averages)
    rates = bandcast.cfar(power, method, train=8, pfa=0.02, averages=averages).mean(0)
    assert abs(rates - 0.02).max() < 0.003  # 4.3 standard errors


@pytest.mark.parametrize("method", METHODS)
def test_false_alarm_rate_holds_among_lost_cells(method):
    power = noise((4000, 100))
    lost = np.random.default_rng(1).random(power.shape) < 0.3
    hits = bandcast.cfar(np.where(lost, np.nan, power), method, train=8, pfa=0.02)
    assert not hits[lost].any()
    assert hits[~lost].mean() == pytest.approx(0.02, rel=0.06)


@pytest.mark.parametrize("pfa", [1e-2, 1e-6, 1e-12])
def test_closed_forms_and_quadrature_agree(pfa):
    n1, n2, nearly_one = np.array([2, 9, 16, 200]), np.array([2, 16, 16, 101]), 1 + 1e-9
    for greatest in (True, False):
        exact, summed = (multipliers.sided_scale(n1, n2, pfa, m, greatest=greatest) for m in (1, nearly_one))
        np.testing.assert_allclose(exact, summed, rtol=1e-3)
    exact, summed = (multipliers.ranked_scale(n1 + n2, n1 + 1, pfa, m) for m in (1, nearly_one))
    np.testing.assert_allclose(exact, summed, rtol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_carrier_100_db_up_changes_nothing_beyond_its_window(method):
    power = noise((200, 300))
    loud = power.copy()
    loud[:, 100] = 1e10
    quiet_hits, hits = (bandcast.cfar(x, method, train=23, pfa=0.05) for x in (power, loud))
    assert hits[:, 100].all()
    far = abs(np.arange(300) - 100) > 25
    np.testing.assert_array_equal(hits[:, far], quiet_hits[:, far])


@pytest.mark.parametrize("n", [2049, 2070, 4100, 2_200_001])
@pytest.mark.parametrize("method", ["go", "os"])
def test_a_long_row_equals_its_pieces(method, n):
    row = noise(n)
    hits = bandcast.cfar(row, method, pfa=0.2)
    for start in [0, 1500, max(n // 2 - 1500, 0), n - 1000]:
        piece = slice(start, start + 2000)
        inner = slice(18 if start else 0, -18 if piece.stop < n else None)
        np.testing.assert_array_equal(hits[piece][inner], bandcast.cfar(row[piece], method, pfa=0.2)[inner])


def test_any_shape_layout_and_precision():
    power = noise((3, 4, 80))
    hits = bandcast.cfar(power, pfa=0.1)
    assert hits.dtype == bool
    np.testing.assert_array_equal(hits[2, 1], bandcast.cfar(power[2, 1], pfa=0.1))
    np.testing.assert_array_equal(hits, bandcast.cfar(np.asfortranarray(power, float), pfa=0.1))
    assert bandcast.cfar(np.zeros((0, 5))).shape == (0, 5)
    assert not bandcast.cfar(np.zeros(100, np.float32)).any()


def test_greatest_of_holds_at_a_clutter_edge_and_ranks_resist_a_neighbour():
    edge = noise((20_000, 80)) * np.where(np.arange(80) < 40, 1, 100).astype(np.float32)
    ca, go = (bandcast.cfar(edge, method, pfa=1e-3)[:, 40].mean() for method in ("ca", "go"))
    assert go < ca / 4
    pair = noise((200, 80))
    pair[:, [40, 46]] = 60, 3000
    assert bandcast.cfar(pair, "os")[:, 40].all()
    assert not bandcast.cfar(pair, "ca")[:, 40].any()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_safe_in_threads_and_after_fork():
    power = noise((2200, 1024))
    expected = bandcast.cfar(power)
    with ThreadPoolExecutor(3) as pool:
        assert all((hits == expected).all() for hits in pool.map(bandcast.cfar, [power] * 3))
    with multiprocessing.get_context("fork").Pool(1) as children:
        assert (children.apply_async(bandcast.cfar, [power]).get(60) == expected).all()


@pytest.mark.parametrize(
    ("power", "options", "cause"),
    [
        (np.float32([-90, -80]), {}, "linear power"),
        ([1j, 2], {}, "complex"),
        ([1.0], {"method": "best"}, "ca, go, so or os"),
        ([1.0], {"train": 0}, "train"),
        ([1.0], {"guard": -1}, "guard"),
        ([1.0], {"pfa": 1}, "pfa"),
        ([1.0], {"averages": 0}, "averages"),
    ],
)
def test_bad_input_names_its_cause(power, options, cause):
    with pytest.raises(bandcast.BandcastError, match=cause):
        bandcast.cfar(power, **options)


@given(n=st.integers(1, 5000), train=st.integers(25, 700), method=st.sampled_from(["ca", "go", "so"]))
def test_long_float32_windows_match_float64_beside_a_carrier(n, train, method):
    power = noise((2, n), seed=n).astype(np.float32)
    power[0, n // 3] = 1e10
    single, double = (bandcast.cfar(power.astype(kind), method, train=train, pfa=0.1) for kind in "fd")
    assert (single != double).sum() <= 1  # a cell may lie within rounding of its threshold

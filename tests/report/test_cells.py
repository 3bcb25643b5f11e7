import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandcast.report import cells

steps = st.lists(st.sampled_from([1.0, 1.0, 1.0, 1.3, 2.0, 9.0, 1e6]), min_size=1, max_size=200)


def around(position, lead=0.0, seen=None):
    position = np.asarray(position, float)
    return cells.around(position, np.ones(len(position), bool) if seen is None else seen, lead=lead, lone=1)


@given(steps, st.sampled_from([0, 0.5]))
def test_cells_hold_their_positions_and_never_overlap(spacing, lead):
    position = np.r_[0, np.cumsum(spacing)]
    axis = around(position, lead)
    assert (axis.low <= position).all()
    assert (position < axis.high).all()
    assert (axis.gaps >= 0).all()


@given(steps, st.integers(2, 50), st.integers(0, 99))
def test_merged_cells_keep_the_maximum_of_what_lies_in_them(spacing, most, seed):
    rng = np.random.default_rng(seed)
    position = np.r_[0, np.cumsum(spacing)]
    values = np.where(rng.random(len(position)) < 0.2, np.nan, rng.normal(size=len(position)))
    values[-1] = 0
    merged = around(position, seen=~np.isnan(values)).merge(most)
    inside = (merged.low[:, None] <= position) & (position < merged.high[:, None])
    assert len(merged) <= most
    assert (inside.sum(axis=0)[~np.isnan(values)] == 1).all()
    np.testing.assert_array_equal(merged.pool(values), [np.nanmax(values[row]) for row in inside])


def test_a_gap_survives_merging():
    merged = around(np.r_[0:1003, 1010:2000]).merge(20)
    (after,) = np.flatnonzero(merged.gaps)
    assert (merged.high[after], merged.low[after + 1]) == (1003, 1010)


@pytest.mark.parametrize("spacing", [[1, 1, 2] * 20, [1] * 50 + [60] * 20, np.geomspace(1, 1000, 60)])
def test_rounded_stamps_and_changes_of_pace_are_no_gaps(spacing):
    assert not around(np.cumsum(spacing)).gaps.any()


@pytest.mark.parametrize(
    ("position", "sizes"),
    [
        (np.r_[0, 1e9 + np.arange(100)], [1, 100]),
        (np.r_[-1e9, 0:100, 2e9], [1, 100, 1]),
        (np.r_[0:100, 300:400], [200]),
        (np.add.outer(3600 * np.arange(24), np.arange(60)).ravel(), [1440]),  # a minute in every hour
        ([5], [1]),
    ],
)
def test_only_overwhelming_gaps_split_the_view(position, sizes):
    assert [part.stop - part.start for part in around(position).stretches()] == sizes

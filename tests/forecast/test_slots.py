import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandcast.forecast.slots import Slots, find_step_s


def on_slots(as_log, time_s):
    log = as_log(np.zeros((len(time_s), 1)), time_s)
    return Slots.of(log, find_step_s(log.time.values), 12)


@given(st.integers(0, 10**6), st.floats(0.01, 1e4))
def test_jitter_makes_no_gaps(as_log, seed, step_s):
    jitter = np.random.default_rng(seed).uniform(-0.25, 0.25, 400)
    slots = on_slots(as_log, step_s * (np.arange(400) + jitter))
    np.testing.assert_array_equal(slots.slot, np.arange(400))
    assert slots.step_s == pytest.approx(step_s, rel=0.01)


@given(st.integers(0, 10**6))
def test_lost_sweeps_leave_their_slots_empty(as_log, seed):
    rng = np.random.default_rng(seed)
    kept = np.flatnonzero(rng.random(500) > 0.2)
    slots = on_slots(as_log, 10 * (kept + rng.uniform(-0.1, 0.1, len(kept))))
    np.testing.assert_array_equal(slots.slot, kept - kept[0])


def test_stamps_in_whole_seconds_keep_the_true_step(as_log):
    slots = on_slots(as_log, np.floor(3.4 * np.arange(500)))
    assert slots.step_s == pytest.approx(3.4, rel=1e-3)
    assert slots.slot[-1] == 499


def test_a_long_gap_shrinks_but_no_forecast_crosses_it(as_log):
    slots = on_slots(as_log, np.r_[-1.7e9, np.arange(100)])
    assert slots.slot[-1] < 200
    assert (slots.around(np.array([0]), np.arange(1, 13)) == -1).all()


def test_a_faster_stretch_shares_slots_without_showing_later_sweeps(as_log):
    slots = on_slots(as_log, np.r_[np.arange(100), 100 + 10 * np.arange(600)])
    assert slots.step_s == pytest.approx(10, rel=0.02)
    assert slots.slot[100] == pytest.approx(10, abs=2)
    origin = np.arange(100)
    np.testing.assert_array_equal(slots.around(origin, np.array([0]))[:, 0], origin)

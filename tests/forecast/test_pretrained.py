"""The pretrained network, and what `auto` makes of it."""

import itertools
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bandcast
from bandcast.forecast import estimates
from bandcast.forecast.interface import Training
from bandcast.forecast.pretrained import adapt, family
from bandcast.forecast.pretrained.net import Head
from bandcast.forecast.pretrained.record import Record
from bandcast.forecast.slots import Slots


def test_the_gradient_matches_finite_differences(as_log, users):
    rng, level_db = np.random.default_rng(0), users(300, 4)
    level_db[::7] += 15
    level_db[rng.random(level_db.shape) < 0.1] = np.nan
    training = Training(Slots.of(as_log(level_db), 10, 20), np.full(4, 10, np.float32), 20, 0)
    lessons = family._later_lessons(training)
    head = Head(*(part.astype(float) for part in family._shipped()[1]))
    for name, slope in adapt.gradient(head, lessons)._asdict().items():
        move = rng.normal(0, 1e-7, slope.shape)
        up, down = (lessons.losses(head._replace(**{name: getattr(head, name) + k * move})) for k in (1, -1))
        assert (up - down).sum() / 2 == pytest.approx((slope * move).sum(), rel=2e-3)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from([0, 1, None]), min_size=9, max_size=9), min_size=1, max_size=4))
def test_runs_match_a_plain_count(rows):
    states = np.array(rows, float)
    for row, found in zip(rows, estimates.runs(states == 1, ~np.isnan(states), 4), strict=True):
        seen = [(age, state) for age, state in enumerate(row[::-1]) if state is not None]
        ends = [age for (_, newer), (age, older) in itertools.pairwise(seen) if newer != older]
        np.testing.assert_array_equal(found, np.diff([0, *ends, 9, 9, 9, 9])[:4])


def test_it_foresees_a_beacon(as_log):
    level_db = 20.0 * (np.arange(1500) % 37 == 0)[:, None] + np.random.default_rng(0).normal(size=(1500, 2))
    log = as_log(level_db)
    p_busy = bandcast.fit(log[:1200], "pretrained", threshold_db=10).predict(log[: 37 * 40 - 4]).p_busy
    assert p_busy[4].min() > 0.7
    assert p_busy.drop_isel(time=4).max() < 0.1


def test_it_knows_the_time_of_day_from_less_than_a_day(as_log):
    time_s = 600 * np.arange(144 * 10)
    log = as_log(
        15.0 * (time_s % 86400 >= 43200)[:, None] + np.random.default_rng(0).normal(size=(1440, 3)), time_s
    )
    model = bandcast.fit(log[: 144 * 9], "pretrained", threshold_db=7)
    before_noon, morning = (
        model.predict(log[144 * 9 - 100 : 144 * 9 + slot]).p_busy[-1] for slot in (68, 30)
    )
    assert before_noon.min() > 0.6
    assert morning.max() < 0.15


def test_it_finds_no_rhythm_in_noise(as_log):
    log = as_log(np.random.default_rng(0).normal(size=(1500, 100)), 600 * np.arange(1500))
    found = bandcast.fit(log, "pretrained", threshold_db=3).forecaster
    assert found.echo_weight.any(1).mean() < 0.03
    assert found.cycle_share.mean() < 0.02


def test_inner_deciles_fall_on_the_receivers_steps(as_log):
    log = as_log(np.random.default_rng(0).normal(-90, 2, size=(600, 5)).round())
    assert (bandcast.fit(log, "pretrained").predict(log).quantiles_db[..., 2:-2] % 1 == 0).all()


@pytest.mark.parametrize(("name", "chosen"), [("auto", "climatology"), ("markov",) * 2, ("seasonal",) * 2])
def test_a_signal_is_noticed_in_a_band_that_was_noise(name, chosen, as_log, tmp_path):
    level_db = np.random.default_rng(0).normal(size=(1000, 40))
    level_db[-20:, 3] += 25
    log = as_log(level_db)
    bandcast.fit(log[:900], name, threshold_db=3).save(tmp_path / "band.model")
    model = bandcast.load(tmp_path / "band.model")
    assert model.name == chosen
    ahead = model.predict(log)
    assert ahead.p_busy[0, 3] > 0.8
    assert ahead.power_db[0, 3] > 18
    assert ahead.p_clear[-1].drop_isel(freq=3).min() > 0.9


@pytest.fixture(scope="module")
def packets(as_log):
    """Rare packets at random over a drifting floor, which the network is chosen for; and their chances."""
    rng, chance = np.random.default_rng(4), np.geomspace(0.002, 0.05, 8)
    drift_db = np.sin(np.arange(4000) / 400)[:, None] + rng.normal(0, 0.1, (4000, 8))
    log = as_log(15.0 * (rng.random((4000, 8)) < chance) + drift_db)
    return log, bandcast.fit(log, threshold_db=7)


def test_the_risk_of_rare_packets_follows_the_whole_record(packets):
    log, model = packets
    recorded = 1 - (1 - (log > 7).mean("time").values) ** 12
    stated = np.array([1 - model.p_clear(log[:end]) for end in range(1000, 4000, 100)])
    assert model.name == "pretrained"
    assert np.quantile(abs(np.log(stated / recorded)), 0.95) < np.log(1.5)


def test_the_record_does_not_blur_a_beacon_between_the_leads(as_log):
    rng, beacon = np.random.default_rng(0), np.arange(2000)[:, None] % [24, 30, 45, 60] == 0
    log = as_log(20.0 * (beacon | (rng.random(beacon.shape) < 0.01)) + rng.normal(size=beacon.shape))
    model = bandcast.fit(log[:1800], "pretrained", 100, threshold_db=10)
    record = Record(p_start=beacon.mean(0) + 0.01, p_stop=np.full(4, 0.99), share=np.ones(4))
    mixed, alone = (
        replace(model, forecaster=replace(model.forecaster, record=given)).predict(log[:1850]).p_busy.values
        for given in (record, None)
    )
    due = beacon[1850:1950]
    assert mixed[due].mean() > 0.99 * alone[due].mean() > 0.5


def test_the_record_does_not_hide_a_new_user(packets):
    log, model = packets
    later = log.copy()
    later[-100:, 0] += 15.0 * (np.random.default_rng(0).random(100) < 0.2)
    assert model.p_clear(log)[0] > 0.95
    assert model.p_clear(later)[0] < 0.4


def test_lost_sweeps_and_jitter_cost_little(as_log, users):
    rng, level_db = np.random.default_rng(1), users(3000, 20)
    kept, time_s = rng.random(3000) > 0.2, 10 * (np.arange(3000) + rng.uniform(-0.2, 0.2, 3000))
    steady, unsteady = (
        bandcast.backtest(log, "auto", threshold_db=10).crps_db[0]
        for log in (as_log(level_db), as_log(level_db[kept], time_s[kept]))
    )
    assert unsteady < 1.05 * steady


def test_auto_needs_no_jax():
    code = (
        "import sys, bandcast; log = bandcast.simulate.band()['power_db'][:200, :8];"
        "bandcast.backtest(log, threshold_db=0); sys.exit('jax' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_pretraining_script_fits_the_shipped_weights(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "pretraining")
    import pretrain

    trunk, head = family._shipped()
    summary, by_lead, *truth = map(
        np.concatenate, zip(*map(pretrain.lessons, range(10**6, 10**6 + 10)), strict=True)
    )
    fresh = pretrain.start(summary.shape[-1], by_lead.shape[-1])
    assert [part.shape for part in (*fresh[0], *fresh[1])] == [part.shape for part in (*trunk, *head)]
    trained, untrained = (
        pretrain.net.losses(top(body(summary), by_lead), pretrain.net.Targets(*truth)).mean()
        for body, top in [(trunk, head), fresh]
    )
    assert trained < 0.7 * untrained


@pytest.mark.parametrize("horizon", [40, 300])
def test_beacons_keep_their_phase_between_the_leads(as_log, horizon):
    on = np.arange(1500)[:, None] % [7, 12, 25, 50] < 2
    log = as_log(20.0 * on + np.random.default_rng(0).normal(size=on.shape))
    ahead = bandcast.fit(log[:1100], "pretrained", horizon, threshold_db=10).predict(log[:1170])
    np.testing.assert_array_equal(ahead.p_busy > 0.5, on[1170:][:horizon])

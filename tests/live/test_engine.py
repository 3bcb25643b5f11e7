"""Events, picks and the running score, on air whose truth is known."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import bandcast
from bandcast.live import view
from bandcast.live.engine import Engine
from bandcast.live.options import Options

CARRIER = slice(8, 12), 20


def started(log, capacity=None, **options):
    engine = Engine(Options(**{"model": "markov", "bandwidth_hz": 2e4, **options}), capacity)
    assert engine.take(log, backlog=True) == []
    refit = engine.refit()
    engine.adopt(refit, refit.run())
    return engine


def one_by_one(engine, log):
    events = []
    for sweep in range(len(log)):
        events += engine.take(log[sweep : sweep + 1])
        engine.forecast()
    return events


def kinds(events):
    return [event["event"] for event in events]


def test_noise_and_known_signals_raise_no_event(air):
    engine = started(air.log(100, CARRIER))
    events = engine.take(air.log(3000, CARRIER)) + engine.take(air.log(50)) + engine.take(air.log(9, CARRIER))
    assert events == []


@pytest.mark.parametrize(("over_db", "latest"), [(20, "00:01:40"), (4, "00:01:49")])
def test_a_new_signal_is_told_once_with_its_place(air, over_db, latest):
    engine, newcomer = started(air.log(100, CARRIER), band_hz="100M:100.6M"), (slice(20, 25), over_db)
    events = engine.take(air.log(20, newcomer)) + engine.take(air.log(5)) + engine.take(air.log(9, newcomer))
    (told,) = [event for event in events if event["event"] == "new_signal"]
    assert (told["freq_hz"], told["bandwidth_hz"]) == pytest.approx((100.22e6, 5e4), abs=1e4)
    assert told["snr_db"] == pytest.approx(over_db, abs=2.5)
    assert "00:01:40" <= told["time"][11:19] <= latest


def test_a_signal_in_an_ignored_range_is_ignored_with_its_skirts(air):
    skirted = slice(26, 35), np.array([8, 12, 16, 25, 30, 25, 16, 12, 8])
    for ignored, expected in [("100.285M:100.315M", []), ("100.5M:100.6M", ["new_signal"])]:
        events = started(air.log(100), ignore_hz=[ignored]).take(air.log(9, skirted))
        assert [kind for kind in kinds(events) if kind != "channel_busy"] == expected


@pytest.mark.parametrize("shift_db", [6, -4])
def test_a_floor_shift_is_one_event_and_the_picks_stay_free(air, shift_db):
    engine = started(air.log(100, CARRIER))
    events = one_by_one(engine, air.log(20, CARRIER, floor_db=-60 + shift_db))
    (told,) = [event for event in events if event["event"] != "channel_busy"]
    assert (told["shift_db"], told["floor_db"]) == pytest.approx((shift_db, -60 + shift_db), abs=0.4)
    facts = engine.facts()
    assert [pick["busy"] for pick in facts["recommended"]] == [False] * 4
    assert facts["occupancy"] == pytest.approx(4 / 64, abs=1 / 64)
    assert engine.refit()


def test_a_burst_over_the_whole_band_is_no_floor_shift(air):
    engine = started(air.log(100))
    assert set(kinds(engine.take(air.log(2, floor_db=-40)) + engine.take(air.log(20)))) == {"channel_busy"}


def test_the_picks_are_recommends_and_one_that_turns_busy_is_told_and_replaced(air):
    log = air.log(100, CARRIER)
    engine, expected = started(log), bandcast.recommend(log, 2e4, model="markov")
    picks = pd.DataFrame(engine.facts()["recommended"])
    assert picks["freq_hz"].tolist() == expected["freq_hz"].tolist()
    assert picks["p_clear"].tolist() == pytest.approx(expected["p_clear"].tolist(), abs=0.03)

    taken_hz = picks["freq_hz"][0]
    events = one_by_one(engine, air.log(5, CARRIER, (np.abs(air.freq_hz - taken_hz) < 1e4, 15)))
    assert [event["freq_hz"] for event in events if event["event"] == "channel_busy"] == [taken_hz]
    now_hz = [pick["freq_hz"] for pick in engine.facts()["recommended"]]
    assert now_hz[:3] == picks["freq_hz"][1:].tolist()
    assert taken_hz not in now_hz


def test_a_plan_names_the_picks_and_an_unheard_pick_has_no_chance(air):
    plan = pd.DataFrame({"name": ["a", "b", "far"], "freq_hz": [100.1e6, 100.4e6, 2e8], "bandwidth_hz": 5e4})
    engine = started(air.log(100, CARRIER), plan=plan, bandwidth_hz=None, count=1)
    assert [pick["name"] for pick in engine.facts()["recommended"]] == ["b"]
    one_by_one(engine, air.log(4, CARRIER, (slice(32, 64), np.nan)))
    assert all(pick["p_clear"] is None or pick["p_clear"] < 0.5 for pick in engine.facts()["recommended"])


def test_the_score_counts_what_came_after_each_forecast(air):
    engine = started(air.log(100, CARRIER), threshold_db=-50, horizon=5, count=2)
    stated = [pick["p_clear"] for pick in engine.facts()["recommended"]]
    hit = np.abs(air.freq_hz - engine.facts()["recommended"][1]["freq_hz"]).argmin()
    log, squares = air.log(5, CARRIER), []
    log[3, hit] = -30
    for sweep in range(5):
        assert engine.facts()["score"]["picks"] == 0
        squares.append((np.array(view.forecast(engine)["p_busy"][0]) - (log[sweep].data > -50)) ** 2)
        one_by_one(engine, log[sweep : sweep + 1])
    assert engine.facts()["score"] == pytest.approx({
        "picks": 2,
        "clear_predicted": np.mean(stated),
        "clear_observed": 0.5,
        "cells": 320,
        "brier": np.mean(squares),
        "brier_persistence": 2 / 320,
        "brier_average": (1 + (1 / 104) ** 2) / 320,
    }, abs=1e-4)  # fmt: skip
    assert np.array(view.forecast(engine)["power_db"])[0, [9, 40]] == pytest.approx([-40, -60], abs=1.5)


def test_a_pause_of_the_source_is_not_counted_as_free_time(air):
    engine = started(air.log(100), threshold_db=-50)
    air.n_sweeps += 3600
    engine.take(air.log(10))
    assert engine.facts()["recommended"][0]["free_s"] == pytest.approx(110, abs=3)


def test_bins_that_the_first_sweep_missed_are_watched_all_the_same(air):
    engine = Engine(Options())
    engine.take(air.log(1)[:, 1:])
    with pytest.warns(bandcast.BandcastWarning, match="scan changed to 64 bins"):
        one_by_one(engine, air.log(4))
    assert engine.facts()["bins"] == 64


def test_a_fit_catches_up_with_the_sweeps_that_came_meanwhile(air):
    engine = started(air.log(40))
    engine.take(air.log(30))
    refit = engine.refit()
    engine.take(air.log(7))
    engine.adopt(refit, refit.run())
    assert view.forecast(engine)["time"][0] == "2025-01-01T00:01:17.000"
    assert engine.refit() is None


def test_memory_does_not_grow_once_the_history_is_full(air):
    engine = started(air.log(600), capacity=512)
    engine.take(air.log(600))
    before, log = len(pickle.dumps(engine)), air.log(3000)
    engine.take(log)
    assert len(pickle.dumps(engine)) < 1.02 * before
    np.testing.assert_array_equal(engine.history.latest(), log[-512:])


@pytest.mark.parametrize(("n_sweeps", "n_bins"), [(1, 64), (5, 64), (40, 1), (40, 3000)])
def test_there_is_a_frame_for_any_shape_of_log(n_sweeps, n_bins):
    power_db = np.random.default_rng(0).normal(-60, 1, (n_sweeps, n_bins))
    power_db[-1, -1] = np.nan
    time, freq_hz = np.arange(10**9, 10**9 + n_sweeps).astype("M8[s]"), 1e8 + 1e3 * np.arange(n_bins)
    engine = Engine(Options(model="persistence"))
    engine.take(bandcast.spectrum.build(power_db, time=time, freq_hz=freq_hz))
    if refit := engine.refit():
        engine.adopt(refit, refit.run())
    figures = [view.Scene.of(engine).figure(engine.facts(), show) for show in ("level", "busy")]
    json.dumps([figures, engine.facts(), view.forecast(engine)], allow_nan=False)
    assert bool(figures[0]["ahead"]) == (n_sweeps == 40)

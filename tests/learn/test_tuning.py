import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandcast import BandcastError
from bandcast.learn import deadline, tuning
from bandcast.learn.settings import Setting
from bandcast.learn.tuning import search

SPACE = {"rate": Setting(1e-4, 1e-4, 1.0), "share": Setting(0.0, 0.0, 1.0)}


def bowl(values):
    return (np.log10(values["rate"]) / 4 + 0.3) ** 2 + (values["share"] - 0.6) ** 2


@given(st.integers(1, 20), st.integers(1, 200), st.floats(0, 1))
def test_a_whole_setting_stays_whole_and_in_range(low, span, position):
    setting = Setting(low, low, low + span)
    value = setting.at(position)
    assert setting.check("n", value) == value == setting.at(setting.position(value))
    assert (setting.at(0), setting.at(1)) == (low, low + span)


def test_it_starts_at_the_defaults_and_gets_closer_than_chance_would():
    table = search(bowl, SPACE, trials=14)
    assert (len(table), table.rate[0], table.share[0]) == (14, 1e-4, 0)
    assert bowl(table.attrs["best"]) == table.loss.min() < 5e-4  # 14 random trials do one time in 46


def test_an_interrupted_search_ends_as_an_unbroken_one(tmp_path):
    calls, journal = [], tmp_path / "trials.json"

    def interrupted(values):
        calls.append(values)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return bowl(values)

    with pytest.raises(KeyboardInterrupt):
        search(interrupted, SPACE, trials=7, journal=journal)
    resumed = search(interrupted, SPACE, trials=7, journal=journal)
    assert len(calls) == 8
    assert resumed.drop(columns="seconds").equals(search(bowl, SPACE, trials=7).drop(columns="seconds"))


@pytest.mark.parametrize("text", [None, "time,100\n", "[]", '{"version": 2}'])
def test_a_foreign_journal_is_refused_and_left_alone(tmp_path, text):
    journal = tmp_path / "trials.json"
    search(bowl, SPACE, trials=1, journal=journal, subject="one log")
    journal.write_text(text := text or journal.read_text())
    with pytest.raises(BandcastError, match="journal"):
        search(bowl, SPACE, trials=2, journal=journal, subject="another")
    assert journal.read_text() == text


def test_no_trial_starts_that_would_overrun_the_time(monkeypatch):
    monkeypatch.setattr(tuning, "perf_counter", itertools.count(step=25).__next__)
    assert len(search(bowl, SPACE, time_s="1min")) == 2


def test_failures_are_rows_and_a_small_space_ends_early():
    def loss(values):
        if values["n"] == 1:
            raise BandcastError("Too small.")
        return np.nan if values["n"] == 2 else values["n"]

    table = search(loss, {"n": Setting(1, 1, 6)}, trials=50)
    assert sorted(table.n) == [1, 2, 3, 4, 5, 6]
    assert (table.failure[0], table.loss.isna().sum(), table.attrs["best"]) == ("Too small.", 2, {"n": 3})
    with pytest.raises(BandcastError, match="Every trial failed"):
        search(loss, {"n": Setting(1, 1, 2)})


def test_a_trial_that_overruns_the_time_is_stopped_and_dropped(monkeypatch, tmp_path):
    now_s, lengths_s = [0.0], iter([1, 1, 1000])
    for module in (tuning, deadline):
        monkeypatch.setattr(module, "perf_counter", lambda: now_s[0])

    def loss(values):
        for _ in range(next(lengths_s)):
            deadline.check()
            now_s[0] += 1
        return values["x"]

    options = {"time_s": 10, "journal": tmp_path / "trials.json"}
    assert list(tuning.search(loss, {"x": Setting(0.5, 0, 1)}, **options).seconds) == [1, 1]
    assert now_s == [10]
    assert len(json.loads(options["journal"].read_text())["trials"]) == 2

"""A user's own forecaster, from a class in a script to a file on the command line."""

import json
import sys
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import bandcast
from bandcast import BandcastError, BandcastWarning, registry
from bandcast.forecast.interface import Forecast, Training
from bandcast.forecast.slots import Slots
from bandcast.learn import saving
from bandcast.learn.settings import Setting

SAVED = Path(__file__).with_name("saved")
MINE = """
from __future__ import annotations
from dataclasses import dataclass
from bandcast.learn.settings import Setting

@dataclass
class Mine:
    window: int = 2
    SETTINGS = {"window": Setting(2, 1, 64)}

    def predict(self, past):
        print("this must not spoil --json")
        return past.recent_db(self.window).mean(1)
"""


@pytest.fixture(scope="module")
def log(as_log, users):
    return as_log(users(300, 4))


@pytest.fixture(autouse=True)
def forget(monkeypatch):
    """Makes the registry as it is in a new process."""

    def forget():
        registry._models.cache_clear()
        registry._given["forecast"].clear()

    monkeypatch.setattr("sys.path", sys.path.copy())
    yield forget
    forget()


class Last:
    def predict(self, past):
        return past.last_db


class Mean:
    def __init__(self, window=8):
        self.window = window

    def fit(self, training):
        self.learnt = {"usual_db": np.nanmean(training.level_db, 0), 3: (None, [np.float32(0.5), "a"])}

    def predict(self, past):
        share = self.learnt[3][1][0]
        return share * past.recent_db(self.window).mean(1) + share * self.learnt["usual_db"][past.channel]


class Tree:
    def __init__(self, splitter="random"):
        self.splitter = splitter

    def fit(self, training):
        from sklearn.tree import DecisionTreeRegressor

        self.tree = DecisionTreeRegressor(splitter=self.splitter).fit(*training.lagged_db(4))
        return self

    def predict(self, past):
        return self.tree.predict(past.recent_db(4))


class Line:
    def fit(self, training):
        recent_db, future_db = training.lagged_db(1)
        self.line = np.polynomial.Polynomial.fit(recent_db[:, 0], future_db[:, 0], 1)

    def predict(self, past):
        return self.line(past.last_db)


@dataclass
class Flat:
    level_db: float

    @classmethod
    def fit(cls, training):
        return cls(np.nanmean(training.level_db))

    def predict(self, past):
        mean_db = np.full((len(past), past.horizon), self.level_db)
        return Forecast(mean_db, mean_db[..., None] + np.arange(-4, 5), 0 * mean_db + 0.25)


def test_levels_alone_score_as_the_built_in_model_that_gives_them(log):
    ours, theirs = bandcast.backtest(log, [Last, "persistence"], threshold_db=10).itertuples()
    assert (ours.model, ours.rmse_db) == ("last", theirs.rmse_db)
    assert (ours.crps_db, ours.brier) == pytest.approx((theirs.crps_db, theirs.brier), rel=1e-6)
    assert "last" not in registry.usual()


def test_a_model_that_learns_by_heart_gets_honest_intervals(as_log):
    noise = as_log(np.random.default_rng(0).normal(size=(400, 8)))
    assert bandcast.backtest(noise, Tree, threshold_db=3).cover80[0] == pytest.approx(0.8, abs=0.03)


def test_a_model_that_pools_its_examples_cannot_read_the_future_in_the_later_ones(log):
    class Peeker:
        def predict(self, past):
            now_s, level_db = past.time_s(np.arange(2)), past.last_db.copy()
            follows = (now_s[:, 1:] == now_s[:, 0]) & (past.channel[:, None] == past.channel)
            level_db[follows.any(1)] = past.last_db[follows.argmax(1)[follows.any(1)]]
            return level_db

    peeker, honest = bandcast.backtest(log, [Peeker, Last], 1, 10).crps_db
    assert peeker == honest


def test_instances_and_namesakes_keep_their_own_rows(log):
    markov = type("Markov", (Last,), {})
    given = Mean(window=1)
    table = bandcast.backtest(
        log, [given, Mean(30), markov, "markov", type("Mean", (Last,), {}), Mean], 3, 10
    )
    assert list(table.model) == [
        "mean (window=1)",
        "mean (window=30)",
        "own-markov",
        "markov",
        "mean",
        "mean (2)",
    ]
    assert table.rmse_db.nunique() == 5
    assert table.rmse_db[0] == bandcast.backtest(log, Mean, 3, 10, window=1).rmse_db[0]
    assert not hasattr(given, "learnt")


def test_changes_in_place_spoil_nothing(log):
    class Vandal:
        def fit(self, training):
            training.level_db[:] = training.threshold_db[:] = 0

        def predict(self, past):
            past.level_db[:] = past.threshold_db[:] = past.channel[:] = 0
            return past.last_db

    before = log.copy()
    table = bandcast.backtest(log, [Vandal, "smoothing"], threshold_db=10)
    assert table.failure.isna().all()
    assert table.crps_db[1] == bandcast.backtest(before, "smoothing", threshold_db=10).crps_db[0]
    assert log.equals(before)


def test_recent_levels_are_held_across_gaps_and_targets_are_never_filled(as_log):
    level_db = np.array([np.nan, 1, np.nan, np.nan, 4, 5, np.nan, 7, 8])[:, None]
    training = Training(Slots.of(as_log(level_db), 10.0, 1), np.zeros(1), 1, 0)
    recent_db, future_db = training.lagged_db(3)
    assert recent_db.tolist() == [[1, 1, 1], [1, 1, 4], [4, 5, 5], [5, 5, 7]]
    assert future_db.tolist() == [[4], [5], [7], [8]]


def _answering(answer):
    return type("Bad", (), {"predict": lambda self, past: answer(np.zeros((len(past), past.horizon)))})


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (_answering(lambda x: x.T), r"the shape \(12, 5\) from predict, where .* = \(5, 12\)"),
        (_answering(lambda x: None), "returned nothing"),
        (_answering(lambda x: "soon"), "returned a str"),
        (_answering(lambda x: x + np.nan), "NaN or infinity for every example"),
        (_answering(lambda x: Forecast(x, x, x)), r"as deciles_db .* \(5, 12, 9\)"),
        (_answering(lambda x: Forecast(x, x[..., None].repeat(9, 2), x + 50)), "from 0 to 1"),
        (_answering(lambda x: {}["a"]), r"failed in predict \(test_own.py, line \d+\): KeyError: 'a'"),
        (type("Bad", (Last,), {"__init__": lambda self, window: None}), "failed in __init__.*'window'"),
        (type("Bad", (Last,), {"fit": lambda self, x, y: None}), "failed in fit.*'y'"),
        (type("Bad", (Last,), {"fit": classmethod(lambda cls, training: None)}), "must return the model"),
    ],
)
def test_a_bug_is_told_with_the_name_and_the_cause(log, model, cause):
    with pytest.raises(BandcastError, match=f"model 'bad'.*{cause}"):
        bandcast.fit(log, model, threshold_db=10)
    table = bandcast.backtest(log, [model, "climatology"], threshold_db=10)
    assert "model 'bad'" in table.failure[0]
    assert list(table.crps_db.isna()) == [True, False]


def test_a_stand_in_for_some_forecasts_is_told(log):
    class Patchy:
        def predict(self, past):
            return np.where(past.channel == 1, np.nan, past.last_db)

    model = bandcast.fit(log, Patchy, threshold_db=10)
    with pytest.warns(BandcastWarning, match="'patchy' returned NaN or infinity for 1 of 4"):
        assert np.isfinite(model.predict(log).power_db).all()
    assert np.isfinite(model.predict(log * np.nan).power_db).all()


@pytest.mark.parametrize("given", [Last, Mean(3), Tree, Tree("best"), Flat])
def test_any_model_is_saved_and_opens_only_beside_its_class(log, given, forget, tmp_path):
    model, path = bandcast.fit(log, given, threshold_db=10), tmp_path / "own.model"
    with (
        pytest.warns(BandcastWarning, match="holds the 300 sweeps") if model.name == "tree" else nullcontext()
    ):
        model.save(path)
    assert ("slots.sweeps_db" in saving.load(path)[1]) == (model.name == "tree")
    forget()
    with pytest.raises(BandcastError, match=f"'{model.name}' is not registered here"):
        bandcast.load(path)
    with warnings.catch_warnings(action="error"):
        opened = bandcast.load(path, given if isinstance(given, type) else type(given))
    assert opened.predict(log).equals(model.predict(log))


def test_a_model_that_is_fitted_again_to_something_else_is_told(log, tmp_path):
    with pytest.warns(BandcastWarning):
        bandcast.fit(log, Tree, threshold_db=10).save(tmp_path / "tree.model")
    changed = type("Tree", (Tree,), {"predict": Last.predict})
    with pytest.warns(BandcastWarning, match="forecasts otherwise"):
        bandcast.load(tmp_path / "tree.model", changed)


@pytest.mark.parametrize("name", ["trap", "trap.py", "trap.py:Trap", "trap:Trap"])
def test_opening_runs_no_code_that_the_file_names(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("trap.py").write_text("open('sprung', 'w').close()\nclass Trap:\n    predict = print\n")
    header, arrays = saving.load(SAVED / "climatology.model")
    saving.save("band.model", "forecast", header | {"name": name}, arrays)
    with pytest.raises(BandcastError, match="not registered here"):
        bandcast.load("band.model")
    assert not Path("sprung").exists()


def test_a_class_serves_recommendations_and_a_registered_one_joins_the_default(log):
    assert bandcast.recommend(log, count=1, threshold_db=10, model=Mean).attrs["model"] == "mean"
    registry.register("level", Flat)
    assert registry.usual()[-1] == registry.check(Flat) == "level"


def test_entry_points_join_the_default_and_a_broken_one_stops_no_other(log, forget, tmp_path):
    (about := tmp_path / "plug-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[bandcast.forecast]\ngood = plug:Mine\nbroken = absent:Mine\n")
    (tmp_path / "plug.py").write_text(MINE)
    sys.path.append(str(tmp_path))
    forget()
    failure = bandcast.backtest(log, threshold_db=10).set_index("model").failure.dropna()
    assert "good" in registry.usual()
    assert list(failure.index) == ["broken"]
    assert "No module named 'absent'" in failure["broken"]


def test_tuning_finds_the_window_and_refuses_the_journal_of_other_code(as_log, tmp_path):
    class Window:
        SETTINGS = {"window": Setting(1, 1, 4)}  # noqa: RUF012

        def __init__(self, window):
            self.window = window

        def predict(self, past):
            return past.recent_db(self.window).mean(1)

    noise = as_log(np.random.default_rng(0).normal(size=(300, 8)))
    options = {"threshold_db": 3, "journal": tmp_path / "trials.json", "trials": 4}
    assert bandcast.tune(noise, Window, **options).attrs["best"] == {"window": 4}
    Window.predict = Last.predict
    with pytest.raises(BandcastError, match="another model"):
        bandcast.tune(noise, Window, **options)


def test_a_file_serves_the_commands(cli, log, forget):
    bandcast.write(log, "log.csv")
    Path("mine.py").write_text(MINE)
    ran = cli("backtest", "log.csv", "--model", "mine.py,smoothing", "--set", "window=9", "--json")
    assert [(row["model"], row["failure"]) for row in json.loads(ran.out)["models"]] == [
        ("mine", None),
        ("smoothing", None),
    ]
    assert "--model mine.py --set window=" in cli("tune", "log.csv", "--model", "mine.py", "--trials", 2).out
    fresh = cli("forecast", "log.csv", "--model", "mine:Mine", "--set", "window=9", "--save", "band.model")
    forget()
    assert "FILE.py:band.model" in cli("forecast", "log.csv", "--model", "band.model").err
    assert "give its file, mine.py" in cli("forecast", "log.csv", "--model", "mine").err
    assert cli("forecast", "log.csv", "--model", "mine.py:band.model").out == fresh.out != ""
    for output in ("mine.py", "band.model"):
        assert (
            "also an input" in cli("forecast", "log.csv", "--model", "mine.py:band.model", "-o", output).err
        )


@pytest.mark.parametrize(
    ("text", "suffix", "cause"),
    [
        (None, "", "mine.py: cannot read it"),
        ("x = 1", "", "no class with a predict method"),
        ("x = 1\nimport absent", "", r"cannot be run \(mine.py, line 2\): ModuleNotFoundError"),
        ("x = 1\ndef (", "", "SyntaxError.*line 2"),
        (MINE, ":Yours", "no model Yours; choose from .*mine.py:Mine"),
        (MINE + "class Other(Mine): pass", "", "several models"),
    ],
)
def test_a_faulty_file_is_told(text, suffix, cause, tmp_path):
    if text:
        (tmp_path / "mine.py").write_text(text)
    with pytest.raises(BandcastError, match=cause):
        registry.check(f"{tmp_path / 'mine.py'}{suffix}")


@pytest.mark.parametrize("given", [Flat, Mean, Line])
def test_own_models_saved_by_earlier_releases_still_forecast_the_same(given, as_log):
    expected, name = np.load(SAVED / "expected-own.npz"), given.__name__.lower()
    ahead = bandcast.load(SAVED / f"own-{name}.model", given).predict(as_log(expected["level_db"]))
    np.testing.assert_allclose(np.dstack([ahead.p_busy, ahead.quantiles_db]), expected[name], atol=2e-3)

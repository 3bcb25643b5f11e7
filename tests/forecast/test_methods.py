"""`hmm`, `mlp` and `lstm-2d`, their settings, and tuning."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandcast
from bandcast import BandcastError, registry
from bandcast.forecast.classical import hmm_kernels


@given(
    st.integers(1, 3),
    st.integers(2, 3),
    st.lists(st.integers(-1, 2), min_size=1, max_size=3),
    st.integers(0, 99),
)
def test_the_hmm_agrees_with_enumeration(order, n_states, symbols, seed):
    rng, n = np.random.default_rng(seed), len(symbols)
    move, emit = (
        rng.dirichlet(np.ones(n_states), n_states**order),
        rng.dirichlet(np.ones(3), n_states).T.copy(),
    )
    paths = np.array(list(product(range(n_states), repeat=order + n + 2)))
    state = paths[:, order:]
    history = np.stack(
        [np.ravel_multi_index(paths[:, t : t + order].T, [n_states] * order) for t in range(n + 2)], 1
    )
    weight = move[history, state].prod(1) * np.r_[emit, [np.ones(n_states)]][symbols, state[:, :n]].prod(1)
    weight /= weight.sum()
    moves, emissions = np.zeros(move.shape), np.zeros((4, n_states))
    np.add.at(moves, (history[:, :n], state[:, :n]), weight[:, None])
    np.add.at(emissions, (symbols, state[:, :n]), weight[:, None])

    # A second lane, with other symbols and another model, must not disturb the first.
    lanes = [np.stack([part, part[::-1]], -1) for part in (np.array(symbols, np.int8), move, emit)]
    free = emit[:2].sum(0)
    found = hmm_kernels.expected_counts(*lanes)
    np.testing.assert_allclose(found[0][..., 0], moves)
    np.testing.assert_allclose(found[1][..., 0], emissions[:3])
    p_state, p_clear = hmm_kernels.states_ahead(*lanes, np.c_[free, 1 - free], 2)
    np.testing.assert_allclose(p_state[..., 0], [np.bincount(column, weight) for column in state[:, n:].T])
    np.testing.assert_allclose(p_clear[:, 0], weight @ free[state[:, n:]].cumprod(1))


@pytest.fixture(scope="module")
def beacon(as_log):
    """Two slots on and two off: the last slot says nothing of the next, and the last two say all."""
    return as_log(20.0 * (np.arange(600) // 2 % 2)[:, None] + np.random.default_rng(0).normal(size=(600, 2)))


def test_a_higher_order_learns_what_the_first_cannot(beacon):
    first, second = (bandcast.backtest(beacon, "hmm", 4, 10, order=n, states=2).brier[0] for n in (1, 2))
    assert first > 0.2
    assert second < 0.01


def test_an_order_past_the_memory_is_refused(beacon):
    with pytest.raises(BandcastError, match=r"order 40 .* memory; this log allows an order of 11 at most"):
        bandcast.fit(beacon, "hmm", order=40)


def test_only_lstm_2d_sees_a_neighbour_coming(as_log, users):
    """Each odd channel repeats the one below it, a slot later."""
    level_db = users(700, 10, 0.4, 0.6)
    level_db[1:, 1::2] = level_db[:-1, ::2]
    table = bandcast.backtest(as_log(level_db), ["mlp", "lstm-2d"], 1, 10)
    assert table.brier[0] == pytest.approx(0.24, abs=0.02)
    assert table.brier[1] == pytest.approx(0.12, abs=0.03)


def test_the_mlp_learns_a_rhythm(beacon):
    assert bandcast.backtest(beacon, "mlp", 4, 10, steps=200).brier[0] < 0.01


def test_the_genetic_algorithm_prunes_lstm_2d(as_log, users):
    log = as_log(users(100, 10))
    plain, evolved = (bandcast.fit(log, "lstm-2d", steps=1, generations=n).forecaster.weights for n in (0, 2))
    assert (evolved == 0).sum() > (plain == 0).sum()


def test_recent_forgets_the_rest(as_log):
    log = as_log(np.r_[np.zeros((150, 1)), np.full((50, 1), 8)])
    assert bandcast.fit(log, "climatology", 1, 5, recent=0.25).predict(log).power_db.item() == 8


def test_the_slow_models_run_only_where_they_are_named():
    assert not {"hmm", "mlp", "lstm-2d"} & {*registry.usual(), *registry.built_in()}


@pytest.mark.parametrize("family", ["hmm", "mlp", "lstm-2d"])
def test_saved_models_still_forecast_the_same(family, as_log):
    folder = Path(__file__).with_name("saved")
    expected = np.load(folder / "expected-methods.npz")
    ahead = bandcast.load(folder / f"{family}.model").predict(as_log(expected["level_db"]))
    found = np.dstack([ahead.power_db, ahead.p_busy, ahead.p_clear, ahead.quantiles_db])
    np.testing.assert_allclose(found, expected[family], atol=2e-3)


def test_tuning_never_sees_the_test_part(beacon):
    altered = beacon.copy()
    altered[420:] = 99
    one, other = (bandcast.tune(log, "markov", 2, trials=2) for log in (beacon, altered))
    assert one.loss.tolist() == other.loss.tolist()


def test_the_command_tunes_resumes_and_saves(cli, beacon):
    bandcast.write(beacon, "log.csv")
    args = (
        "tune",
        "log.csv",
        "--model",
        "hmm",
        "--set",
        "states=2,recent=1",
        "--threshold",
        10,
        "--journal",
        "j",
    )
    first = json.loads(cli(*args, "--trials", 2, "--json").out)
    whole = json.loads(cli(*args, "--json", "--save", "best.model").out)
    assert whole["trials"][:2] == first["trials"]
    loss = {trial["order"]: trial["loss"] for trial in whole["trials"]}
    assert loss[whole["best"]["order"]] < 0.2 < loss[1]
    assert bandcast.load("best.model").forecaster.move.shape[1] == 2 ** whole["best"]["order"]
    typed = cli(*args).out.split(": ")[-1].split()
    assert cli("backtest", "log.csv", *typed).code == 0
    assert "other data" in cli(*args, "--horizon", 3).err


@pytest.mark.parametrize("command", ["forecast", "backtest", "tune"])
@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("order", "NAME=VALUE"),
        ("order=1.5", "whole number"),
        ("order=nan", "whole"),
        ("seed=1", "not a setting"),
    ],
)
def test_a_bad_setting_is_named_before_the_log_is_read(cli, command, typed, cause):
    ran = cli(command, "absent.csv", "--model", "hmm", "--set", typed)
    assert ran.code == 2
    assert cause in ran.err

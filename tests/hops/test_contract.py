"""What every hop model does alike. The networks keep to the shapes of their own tests, to compile less."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bandcast
from bandcast import BandcastError, hops, registry
from bandcast.hops.interface import Hops, Past

SAVED = Path(__file__).parent / "saved"
EVERY, QUICK = registry.names(kind="hops"), registry.usual(kind="hops")
CASES = [(name, "values") for name in EVERY] + [(name, "labels") for name in [*QUICK, "ntcn-gru"]]
LABELS = np.array([11, 15, 20, 25, 26, 40])
every_case = pytest.mark.parametrize(("name", "kind"), CASES)


def fit(sequence, name, horizon=5, **options):
    cheap = {"networks": 0} if name == "auto" else {} if name in QUICK else {"window": 5, "steps": 40}
    return hops.fit(sequence, name, horizon, **cheap, **options)


@cache
def sequence(kind):
    values = bandcast.simulate.chaotic("logistic", 260)
    return values if kind == "values" else LABELS[(values * 6).astype(int)]


@cache
def fitted(name, kind):
    return fit(sequence(kind)[:200], name)


@every_case
def test_any_past_gives_the_horizon_in_the_users_numbers(name, kind):
    model, heard = fitted(name, kind), sequence(kind)
    for past in (heard, heard[:1], [*heard[:9], None, heard[10], np.nan], [*heard[:20], 99]):
        guess = model.predict(past)
        assert guess.shape == (5,)
        assert guess.dtype == heard.dtype
        assert np.isfinite(guess).all()
        if kind == "labels":
            chances = model.probabilities(past)
            assert chances.min() >= 0
            np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-6)
            assert np.array_equal(LABELS[chances.argmax(axis=1)], guess)


@every_case
def test_later_hops_cannot_leak_into_a_batch(name, kind):
    model, heard = fitted(name, kind), sequence(kind).astype(float)
    altered = np.r_[heard[:230], heard[230:][::-1]]
    batches = [
        model.fitted.outlook(Past(Hops(each, np.arange(260), model.channels), np.array([3, 229, 250]), 5))
        for each in (heard, altered)
    ]
    assert np.array_equal(batches[0].guess[:2], batches[1].guess[:2])
    np.testing.assert_allclose(batches[0].guess[1], model.predict(heard[:230]), atol=1e-4)


@every_case
def test_slots_and_blanks_say_the_same(name, kind):
    model, heard = fitted(name, kind), sequence(kind)
    slots = np.flatnonzero(np.arange(260) % 7 != 5)
    blanked = [value if slot % 7 != 5 else None for slot, value in enumerate(heard)]
    assert np.array_equal(model.predict(heard[slots], slots=slots), model.predict(blanked))


@every_case
def test_a_saved_model_predicts_the_same(name, kind, tmp_path):
    model = fitted(name, kind)
    model.save(tmp_path / "hops.model")
    again = bandcast.load(tmp_path / "hops.model")
    assert (again.name, again.kind, again.horizon) == (model.name, kind, 5)
    np.testing.assert_allclose(again.predict(sequence(kind)), model.predict(sequence(kind)), atol=1e-12)


@pytest.mark.parametrize("name", [*QUICK, "ntcn-gru"])
def test_random_hops_are_guessed_by_chance_and_a_seed_repeats(name):
    noise = np.random.default_rng(1).choice(LABELS, 1000)
    model = fit(noise[:200], name)
    past = Past(Hops(noise.astype(float), np.arange(1000), model.channels), np.arange(199, 999), 1)
    assert np.mean(model.fitted.outlook(past).guess == past.truth()) < 1 / 6 + 0.053  # four standard errors
    assert np.array_equal(fit(noise[:200], name).probabilities(noise), model.probabilities(noise))


@pytest.mark.parametrize("name", QUICK)
def test_models_of_earlier_releases_open(name):
    known = [json.loads(path.read_text()) for path in SAVED.glob("expected*.json")]
    past, expected = next(each[name] for each in known if name in each)
    assert bandcast.load(SAVED / f"{name}.model").predict(past).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", QUICK)
@settings(max_examples=8)
@given(
    heard=st.lists(st.tuples(st.integers(-2, 9), st.sampled_from([1, 1, 1, 2, 40])), min_size=8, max_size=40),
    scale=st.sampled_from([0, 1, 2_400_000, 0.37]),
    horizon=st.integers(1, 3),
)
def test_odd_little_sequences_fit_and_stay_near_their_range(name, heard, scale, horizon):
    values, waits = np.array(heard).T
    values, slots = values * scale, np.cumsum(waits) - 50
    guess = fit(values, name, horizon, slots=slots).predict(values, slots=slots)
    assert np.abs(guess - values.mean()).max() <= 3 * np.ptp(values) + 1e-9


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"sequence": [1, 2, 3]}, "at least 8 hops"),
        ({"sequence": []}, "no hop"),
        ({"sequence": "hops.csv"}, "hops.read"),
        ({"sequence": [[1, 2], [3]]}, "one column"),
        ({"sequence": [1, 2, "x"] * 9}, "all numbers"),
        ({"sequence": [np.inf] * 9}, "finite"),
        ({"slots": [1, 2]}, "2 slots for 20 hops"),
        ({"slots": np.arange(20) / 3}, "whole numbers"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": 10**9}, "at most"),
        ({"kind": "words"}, "kind"),
        ({"model": "oracle"}, "choose from"),
        ({"model": "markov", "depth": 2}, "not a setting"),
        ({"tune_s": -1}, "tuning"),
        ({"sequence": np.arange(5000), "model": "markov"}, "too many"),
    ],
)
def test_bad_input_is_named(arguments, words):
    with pytest.raises(BandcastError, match=words):
        hops.fit(**{"sequence": np.arange(20) % 3} | arguments)


def test_kind_overrides_the_type_and_only_labels_have_probabilities():
    megahertz = np.tile([868.1, 868.5, 868.3], 10)
    assert hops.fit(megahertz, horizon=2, kind="labels").probabilities(megahertz).shape == (2, 3)
    with pytest.raises(BandcastError, match="continuous"):
        hops.fit(np.arange(30), "polynomial", kind="values").probabilities([1])


@pytest.mark.parametrize("column", [list, lambda names: pd.Series(names, dtype="string")])
def test_channels_may_have_names(column, tmp_path):
    names = ["ch10", "ch2", None, "ch1", *["ch10", "ch2", "ch9", "ch1"] * 9]
    hops.fit(column(names), horizon=3).save(tmp_path / "named.model")
    model = bandcast.load(tmp_path / "named.model")
    assert model.channels.tolist() == ["ch1", "ch2", "ch9", "ch10"]
    assert model.predict(column([*names, "new", None])).tolist() == ["ch9", "ch1", "ch10"]
    assert hops.backtest(column(names * 2), "periodic")["hits"][0] == 1
    with pytest.raises(BandcastError, match="have names"):
        model.predict([1, 2, 3])

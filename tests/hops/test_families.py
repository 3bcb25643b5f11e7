"""Each exact method against a generator whose answer is known."""

from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bandcast import hops, simulate
from bandcast.hops import inputs, outcomes
from bandcast.hops.chaos import curve
from bandcast.hops.generators import lattice, modular
from bandcast.hops.interface import Hops, Past
from bandcast.hops.shortlist import Shortlist


def congruential(a, c, m, count=1500, x=12345):
    return np.array([x := (a * x + c) % m for _ in range(count)])


def register(taps, width, stride=1, count=1500):
    """`width` bits of an m-sequence, `stride` bits further on at each hop."""
    bits = [1, 0, 1] + [0] * (max(taps) - 4) + [1]
    while len(bits) < count * stride + width:
        bits.append(sum(bits[-tap] for tap in taps) % 2)
    return np.lib.stride_tricks.sliding_window_view(bits, width)[::stride][:count] @ 2 ** np.arange(width)


def lagged(taps, modulus, count=1500):
    line = np.random.default_rng(0).integers(modulus, size=max(taps)).tolist()
    while len(line) < count:
        line.append(sum(weight * line[-lag] for lag, weight in taps.items()) % modulus)
    return np.array(line)


def hit_rate(truth, model="auto", *, damaged=False, learn=0.8, **options):
    """On the true channels of the last hops. Damage misses 10% of the hops and makes 2% wrong."""
    rng = np.random.default_rng(0)
    slots = np.flatnonzero(rng.random(len(truth) - 1) >= 0.1 * damaged)
    heard = np.where(rng.random(len(truth)) < 0.02 * damaged, rng.permutation(truth), truth)[slots]
    cut = int(learn * len(slots))
    fitted = hops.fit(heard[:cut], model, 1, slots=slots[:cut], **options)
    past = Past(Hops(heard.astype(float), slots, fitted.channels), np.arange(cut, len(slots)), 1)
    return np.mean(outcomes.outcome(fitted.fitted, past).guess[:, 0] == truth[slots[cut:] + 1]), fitted


@pytest.mark.parametrize(("period", "channels"), [(16, 16), (37, 5), (600, 79)])
def test_a_period_survives_missed_and_wrong_hops(period, channels):
    truth = np.resize(np.random.default_rng(period).integers(channels, size=period), 4000)
    hits, model = hit_rate(truth, damaged=True)
    assert (model.name, model.predictor.period) == ("periodic", period)
    assert hits >= 0.99


@settings(max_examples=10)
@given(start=st.integers(0, 100), first_slot=st.integers(-1000, 1000))
def test_the_phase_is_found_from_any_piece_of_the_past(start, first_slot):
    truth = np.resize([3, 1, 3, 0, 2, 2, 1, 0, 3, 2, 1], 200)
    model = hops.fit(truth, "periodic", 25)
    guess = model.predict(truth[start : start + 15], slots=first_slot + np.arange(15))
    assert np.array_equal(guess, truth[start + 15 : start + 40])


def test_a_period_is_found_when_no_hop_follows_another_within_the_horizon():
    slots = np.cumsum(np.random.default_rng(0).integers(20, 400, 300))
    model = hops.fit(slots * 7 % 16, horizon=2, slots=slots)
    assert model.predict(slots * 7 % 16, slots).tolist() == [(slots[-1] + k) * 7 % 16 for k in (1, 2)]


def test_chance_likeness_in_a_long_chaotic_sequence_is_no_period():
    labels = (simulate.chaotic("logistic", 30_000, parameter=3.95) * 32).astype(int)
    assert hops.fit(labels, "periodic").predictor.period < 256


def test_a_long_period_is_kept_though_each_hop_says_little():
    rng = np.random.default_rng(0)
    labels = np.resize(rng.integers(2, size=700), 2400) ^ (rng.random(2400) < 0.2)
    assert hops.fit(labels, "periodic").predictor.period == 700


def test_a_new_pattern_replaces_the_old():
    rng = np.random.default_rng(0)
    truth = np.r_[np.resize(rng.permutation(37), 1200), np.resize(rng.permutation(37), 800)]
    assert hit_rate(truth, "periodic")[0] == 1


def test_a_short_damaged_period_is_not_lost_to_markov_by_luck():
    for seed in range(4):
        truth = np.resize(np.random.default_rng(seed).permutation(50), 300)
        assert hit_rate(truth, damaged=True)[1].name == "periodic"


@pytest.mark.parametrize("length", [12, 9])
def test_the_rest_of_a_round_goes_to_the_channels_that_it_has_not_used(length):
    rng = np.random.default_rng(0)
    labels = np.concatenate([rng.permutation(12)[:length] for _ in range(200)])
    model = hops.fit(labels[5:], "recency", 3)
    chances = model.probabilities(labels[100:-2])  # the rounds start in other slots than in training
    left = ~np.isin(np.arange(12), labels[-length:-2])
    assert model.predictor.round_slots == length
    assert chances[:2, left].sum(axis=1).min() > 0.97
    assert chances[2, ~left].sum() == pytest.approx(1 - left.mean(), abs=0.1)


def test_channels_that_were_used_lately_are_ruled_out():
    rng, labels = np.random.default_rng(0), list(range(6))
    for _ in range(1000):
        labels.append(rng.choice([each for each in range(10) if each not in labels[-6:]]))
    model = hops.fit(labels, "recency", 1)
    assert model.predictor.round_slots == 1
    assert model.probabilities(labels)[0, labels[-6:]].sum() < 0.03


def test_markov_follows_its_equation():
    labels = (simulate.chaotic("logistic", 400) * 4).astype(int)
    model = hops.fit(labels, "markov", 1, order=2)
    expected = model.predictor.shares
    for order, prior in enumerate(model.predictor.priors, 1):
        after = Counter(
            labels[i] for i in range(order, 400) if (labels[i - order : i] == labels[-order:]).all()
        )
        expected = (np.array([after[k] for k in range(4)]) + prior * expected) / (after.total() + prior)
    assert order == 2
    np.testing.assert_allclose(model.probabilities(labels)[0], expected)


def test_markov_steps_approach_the_powers_of_the_true_chain():
    chain, rng, labels = (
        np.array([[0.8, 0.2, 0], [0, 0.7, 0.3], [0.5, 0, 0.5]]),
        np.random.default_rng(0),
        [0],
    )
    for draw in rng.random(5000):
        labels.append(int(np.searchsorted(chain[labels[-1]].cumsum(), draw)))
    truth = [np.linalg.matrix_power(chain, step)[1] for step in (1, 2, 3)]
    np.testing.assert_allclose(
        hops.fit(labels, "markov", 3).probabilities([0, 1]), truth, atol=0.06
    )  # 32 paths


@pytest.mark.parametrize("damaged", [False, True])
@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("recurrence", register((16, 14, 13, 11), 6)),
        ("recurrence", 2402 + 2 * register((15, 14), 5, stride=5)),
        ("recurrence", congruential(16807, 0, 2**31 - 1)),
        ("recurrence", congruential(1664525, 1013904223, 2**32)),
        ("recurrence", lagged({7: 1, 10: 1}, 64)),
        ("recurrence", lagged({1: 5, 3: 17, 4: 3}, 79) + 1),
        ("truncated", (congruential(1103515245, 12345, 2**31) >> 16) % 64),
        ("truncated", congruential(48271, 0, 2**31 - 1) * 79 // (2**31 - 1)),
        ("truncated", congruential(16807, 0, 2**31 - 1, 3000) * 64 // (2**31 - 1)),
        ("truncated", congruential(1664525, 1013904223, 2**32, 3000) >> 27),
        ("truncated", congruential(75, 74, 65537) % 64),
        ("textbook", (congruential(1103515245, 12345, 2**31) >> 16) % 50),
        ("textbook", 11 + (congruential(214013, 2531011, 2**31) >> 16) % 20),
        ("textbook", congruential(16807, 0, 2**31 - 1) % 12),
        ("textbook", congruential(1664525, 1013904223, 2**32) * 16 >> 32),
    ],
)
def test_generators_are_continued(name, truth, damaged):
    assert hit_rate(truth, name, damaged=damaged)[0] >= 0.98


def test_a_generators_constants_are_recovered():
    whole = hops.fit(congruential(69069, 5, 2**31), horizon=1).predictor
    assert (whole.modulus, whole.taps.tolist()) == (2**31, [69069])
    part = hops.fit(congruential(69621, 0, 2**31 - 1) * 50 // (2**31 - 1), horizon=1).predictor
    assert (part.modulus, part.multiplier) == (2**31 - 1, 69621)


def test_a_textbook_generator_runs_far_on_though_its_lowest_channel_was_never_heard():
    truth = (congruential(1103515245, 12345, 2**31, 1300) >> 16) % 25
    slots = np.flatnonzero(truth[:300])
    guess = hops.fit(truth[slots], "textbook", 1000, slots=slots).predict(truth[slots], slots)
    coming = truth[slots[-1] + 1 :][:1000]
    assert np.array_equal(guess[coming > 0], coming[coming > 0])


@pytest.mark.parametrize(
    ("truth", "bit"),
    [
        (register((32, 22, 2, 1), 32, stride=7) % 50, lambda channel: channel % 2),
        (register((16, 14, 13, 11), 16, stride=8) * 50 >> 16, lambda channel: channel // 25),
    ],
)
def test_one_bit_of_a_register_is_known_through_a_remainder_or_a_scale(truth, bit):
    model = hops.fit(truth[:1000], "parity", 100)
    right = bit(model.channels) == bit(truth[1000:1100, None])
    assert (model.probabilities(truth[:1000]) * right).sum(axis=1).min() > 0.99


@given(seed=st.integers(0, 10**6), order=st.integers(1, 5))
def test_the_rule_of_bits_is_the_shortest_that_brute_force_finds(seed, order):
    rows = np.random.default_rng(seed).integers(2, size=(order + 1, order + 1))
    terms = np.column_stack([np.ones(len(rows), int), rows[:, 1:]])
    rules = [rule for size in range(1, order + 2) for rule in product((0, 1), repeat=size)]
    fitting = [rule for rule in rules if (terms[:, : len(rule)] @ rule % 2 == rows[:, 0]).all()]
    found = modular._solve_bits(rows)
    if fitting:
        assert (tuple(found) in fitting, len(found)) == (True, len(fitting[0]))
    else:
        assert found is None


@given(waits=st.lists(st.sampled_from([1, 1, 2, 4, 5, 10**9]), min_size=1, max_size=20))
def test_lagged_values_are_those_of_the_slots_before(waits):
    heard = Hops(np.arange(len(waits), dtype=float), np.cumsum(waits) - 7)
    np.testing.assert_array_equal(heard.lagged(4), heard.at(heard.slots[:, None] - np.arange(1, 5)))


def test_slow_families_are_tried_only_where_hops_depend_on_earlier_ones():
    rng = np.random.default_rng(0)
    noise, table = rng.integers(8, size=2000), rng.permutation(8)
    hidden = noise.copy()  # no single earlier hop tells anything
    for row in 7 + np.flatnonzero(rng.random(1993) < 0.3):
        hidden[row] = (hidden[row - 3] + table[hidden[row - 7]]) % 8
    for labels, worth in [(noise, False), (hidden, True)]:
        shortlist = Shortlist(inputs.whole(labels), None)
        assert [shortlist.worth(name, []) for name in ("markov", "kernel", "ntcn-gru")] == [
            True,
            worth,
            worth,
        ]


@given(seed=st.integers(0, 10**6))
def test_reduction_keeps_the_lattice_and_finds_its_hidden_short_rows(seed):
    rng = np.random.default_rng(seed)
    lower, upper = (
        np.eye(5) + side(rng.integers(-4, 5, (5, 5)), k) for side, k in [(np.tril, -1), (np.triu, 1)]
    )
    short = np.abs(lattice.reduced(lower @ upper @ np.diag([1, 3, 9, 27, 81])))
    assert np.array_equal(short, np.diag([1, 3, 9, 27, 81]))


@pytest.mark.parametrize(
    ("source", "parameter"), [("logistic", 3.77), ("henon", 1.3), ("chebyshev", 3), ("tent", 1.8)]
)
def test_auto_runs_a_map_ten_steps_on(source, parameter):
    values = simulate.chaotic(source, 2200, parameter=parameter)
    model = hops.fit(values[:2000], horizon=10, networks=0)
    errors = [
        np.abs(model.predict(values[s - 10 : s]) - values[s : s + 10]).max() for s in range(2010, 2190, 10)
    ]
    assert max(errors) < 1e-8


def test_a_map_of_straight_pieces_is_exact_right_up_to_its_kink():
    values = simulate.chaotic("tent", 500, parameter=1.9)
    model = hops.fit(values, "local", 1)
    for x in [*np.linspace(0.495, 0.505, 50), *np.linspace(0.1, 0.45, 100)]:
        assert model.predict([x])[0] == pytest.approx(1.9 * min(x, 1 - x), abs=1e-9)


@pytest.mark.parametrize("source", ["logistic", "henon"])
def test_wrong_values_do_not_bend_a_polynomial(source):
    values, rng = simulate.chaotic(source, 1010), np.random.default_rng(0)
    heard = np.where(rng.random(1000) < 0.02, rng.permutation(values[:1000]), values[:1000])
    np.testing.assert_allclose(hops.fit(heard, "polynomial", 1).predict(values[:-1]), values[-1], atol=1e-12)


def test_a_map_bridges_missed_slots_and_gives_up_where_chaos_wins():
    values = simulate.chaotic("logistic", 1100)
    model = hops.fit(values[:1000], "polynomial", 100)
    guess = model.predict([*values[1000:1010], np.nan, np.nan])
    np.testing.assert_allclose(guess[:10], values[1012:1022], atol=1e-9)
    assert np.abs(guess[-10:] - values.mean()).max() < 0.1


def test_the_kernel_map_follows_smooth_dynamics_down_to_the_noise():
    rng, line = np.random.default_rng(0), [0.1, 0.2]
    for noise in rng.normal(0, 0.02, 900):
        line.append(np.sin(3.5 * line[-1]) + 0.2 * np.tanh(3 * line[-2]) + noise)
    table = hops.backtest(line, "kernel", dims=2).set_index("model")
    assert table.loc["kernel", "rmse"] < 1.2 * 0.02 < 0.1 * table.loc["commonest", "rmse"]


@pytest.mark.parametrize(
    "step",
    [
        lambda x: 3.95 * x * (1 - x),
        lambda x: 0.99 * np.minimum(x / 0.4, (1 - x) / 0.6),
        lambda x: (2 * x + 0.1 * np.sin(2 * np.pi * x) + 0.3) % 1,
    ],
)
def test_the_quantised_filter_nears_one_that_knows_the_map(step):
    x = 0.3
    labels = (np.array([x := step(x) for _ in range(3000)]) * 48).astype(int)
    known = []
    for row in range(2001, 2999):
        # Every start in the channel six hops back, kept while it agrees with what was heard.
        states = (labels[row - 5] + np.linspace(0, 1, 2000)) / 48
        for label in labels[row - 4 : row + 1]:
            states = step(states)[(step(states) * 48).astype(int) == label]
        known.append(np.bincount((step(states) * 48).astype(int), minlength=1).argmax() == labels[row + 1])
    assert hit_rate(labels, "quantised", learn=2 / 3)[0] > np.mean(known) - 0.03


def test_auto_learns_a_map_that_no_low_polynomial_fits_to_a_hundredth_of_a_channel():
    x = 0.3
    orbit = np.array([x := 0.97 * np.sin(np.pi * x) for _ in range(5000)])
    model = hops.fit((orbit * 64).astype(int), horizon=1)
    states = orbit * 64 - model.channels[0]
    errors = model.predictor.table[0, (states[:-1] * curve.FINE).astype(int)] - states[1:]
    assert errors.std() < 0.012


def test_a_generator_shows_though_an_interferer_takes_over_some_hops():
    truth = (congruential(1103515245, 12345, 2**31) >> 16) % 79
    heard = np.where(np.random.default_rng(0).random(1500) < 0.07, 5, truth)
    assert hops.fit(heard[:1400], "textbook", 100).predict(heard[:1400]).tolist() == truth[1400:].tolist()


def test_auto_takes_a_network_only_if_it_wins(monkeypatch):
    """Stand-ins under the first network's name: one that knows the answer, and one that does not."""
    from bandcast import registry

    noise = np.random.default_rng(0).integers(4, size=600)

    class Knowing:
        @classmethod
        def fit(cls, training):
            return cls()

        def predict(self, past):
            return 0.1 + 0.6 * np.eye(4)[answers[past.ahead % 600]]

    monkeypatch.setitem(registry._models("hops"), "ntcn-gru", Knowing)
    for answers, chosen in [(noise, "ntcn-gru"), (noise[::-1], "commonest")]:  # noqa: B007
        assert hops.fit(noise, horizon=1, networks=1).name == chosen
    answers = noise
    assert hops.fit(noise, horizon=1).name == "commonest"  # unasked, none is tried on independent hops


def test_measured_tsch(shared):
    log = pd.read_csv(shared / "data/hops/tsch.csv.gz")
    table = hops.backtest(log["channel"], "auto", 64, slots=log["slot"])
    assert (table["family"][0], table["hits"][0] > 0.99) == ("periodic", True)

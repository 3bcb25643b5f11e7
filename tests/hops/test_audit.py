"""The audit and the backtest."""

import numpy as np
import pytest
from scipy import stats

from bandcast import BandcastError, hops, registry, simulate
from bandcast.hops.auditing import significance


def audit(sequence, **options):
    return hops.audit(sequence, networks=0, **options)


def test_a_period_is_reported_with_the_hops_that_it_takes():
    found = audit(np.resize(np.random.default_rng(0).permutation(37), 400))
    assert (found.predictable, found.best, found.period, found.hits) == (True, "periodic", 37, 1)
    assert 37 < found.hops_needed < 74
    assert (found.min_entropy_bits, found.chance, found.uniform) == (0, 1 / 37, True)


def test_a_period_too_long_for_the_held_out_guesses_still_shows():
    found = audit(np.resize(np.random.default_rng(0).integers(6, size=250), 300))
    assert (found.predictable, found.period, found.min_entropy_bits) == (True, 250, 0)


def test_random_hops_pass_with_a_caveat():
    found = [audit(np.random.default_rng(seed).integers(5, size=400)) for seed in range(5)]
    assert not any(each.predictable or each.period or each.hops_needed for each in found)
    assert all(each.hits_low < 0.2 < each.hits_high for each in found)
    assert "not proof of security" in " ".join(str(found[0]).split())


def test_no_pattern_in_few_or_broken_hops_is_inconclusive():
    labels = np.random.default_rng(0).integers(32, size=1000)
    short, part = audit(labels[:150]), audit(labels[labels < 20], slots=np.flatnonzero(labels < 20))
    assert not any([short.predictable, short.conclusive, part.predictable, part.conclusive])
    assert "150 hops are too few" in short.summary()["verdict"]
    assert "whole hopping band" in part.summary()["advice"]
    assert part.missed == pytest.approx(np.sum(labels >= 20), abs=5)  # less any at the ends


def test_a_register_shows_to_a_receiver_that_hears_part_of_its_band():
    state, labels = 0xACE1, []
    for _ in range(7500):
        labels.append(state := state >> 1 ^ 0xB400 * (state & 1))
    labels = np.array(labels[::5]) % 32
    found = audit(labels[labels >= 11] - 11, slots=np.flatnonzero(labels >= 11))
    assert (found.predictable, found.found_by) == (True, "parity")
    assert 0.2 < found.leak_bits < 1  # one bit, where the slots that give it were heard


def test_half_of_the_channels_ruled_out_is_a_pattern_though_hits_are_few():
    rng = np.random.default_rng(0)
    found = audit(2 * rng.integers(25, size=500) + np.arange(500) % 2)
    assert (found.predictable, found.period, found.hits_p > 0.01, found.p_value < 0.01) == (
        True,
        None,
        True,
        True,
    )
    assert found.leak_bits == pytest.approx(1, abs=0.15)


def test_never_staying_on_a_channel_is_too_small_a_leak_to_count():
    assert not audit(np.random.default_rng(0).integers(1, 25, 3000).cumsum() % 25).predictable


def test_the_interval_and_p_value_allow_for_every_predictor():
    labels = np.random.default_rng(3).integers(4, size=300)
    found = audit(labels)
    tried = len(registry.built_in(kind="hops")) - 1  # all but auto, whether or not they were worth fitting
    right = round(found.hits * found.guesses)
    assert (found.guesses, found.commonest) == (120, np.bincount(labels[180:]).max() / 120)
    low, high = stats.binomtest(right, 120).proportion_ci(1 - 0.05 / tried)
    assert found.hits_low < low + 1e-9 < high < found.hits_high + 2e-9
    assert found.p_value == pytest.approx(min(tried * stats.binom.sf(right - 1, 120, found.commonest), 1))
    assert found.uniformity_p == pytest.approx(stats.chisquare(np.bincount(labels)).pvalue)


def test_evenly_spread_hits_get_clopper_and_pearsons_interval():
    exact = stats.binomtest(50, 200).proportion_ci(0.99)
    assert significance.interval(np.arange(200) % 4 == 0, 0.01) == pytest.approx(exact)


@pytest.mark.parametrize("run", [1, 40])
def test_the_interval_holds_when_hits_come_in_runs(run):
    runs = np.random.default_rng(0).random((300, 2000 // run)) < 0.3
    low, high = np.array([significance.interval(each.repeat(run), 0.05) for each in runs]).T
    assert np.mean((low < 0.3) & (high > 0.3)) > 0.95 - 0.025  # two standard errors
    assert np.mean(high - low) < 1.3 * 2 * 1.96 * np.sqrt(0.3 * 0.7 * run / 2000)


def test_a_fresh_shuffle_for_each_round_does_not_pass_for_random():
    rng = np.random.default_rng(0)
    found = audit(np.concatenate([rng.permutation(6) for _ in range(80)]))
    assert (found.predictable, found.best, found.period) == (True, "recency", None)
    assert found.hits_low < np.mean(1 / np.arange(1, 7)) < found.hits_high


def test_uneven_use_is_no_pattern_but_costs_entropy():
    found = audit(np.random.default_rng(0).choice(4, 1000, p=[0.5, 0.3, 0.1, 0.1]), channels=8)
    assert (found.predictable, found.uniform, found.chance, found.least_share) == (False, False, 1 / 8, 0)
    assert found.min_entropy_low_bits < 1 < found.min_entropy_bits + 0.15
    assert "unevenly" in str(found)


def test_a_partly_predictable_chain_has_its_true_hit_rate_in_the_interval():
    steps = np.random.default_rng(0).choice(6, 1500, p=[0.1, 0.5, 0.1, 0.1, 0.1, 0.1])
    found = audit(steps.cumsum() % 6)
    assert found.predictable
    assert found.hits_low < 0.5 < found.hits_high
    assert found.period is None


def test_a_listener_may_use_the_exact_values_of_a_map():
    found = audit(simulate.chaotic("logistic", 300), channels=32)
    assert (found.hits, found.channels) == (1, 32)


def test_too_few_hops_say_how_many_are_needed():
    with pytest.raises(BandcastError, match="at least 100 hops, and the sequence has 30"):
        audit(np.arange(30) % 4)
    with pytest.raises(BandcastError, match="uses 4 channels"):
        audit(np.arange(300) % 4, channels=3)
    assert audit([7] * 100).predictable


def test_a_backtest_scores_what_fit_and_predict_would_give():
    labels = (simulate.chaotic("logistic", 300) * 8).astype(int)
    table = hops.backtest(labels, ["markov"], horizon=2)
    model = hops.fit(labels[:240], "markov", 2)
    first, second = (
        [model.predict(labels[:i])[k] == labels[i + k] for i in range(240, 300 - k)] for k in (0, 1)
    )
    assert table["model"].tolist() == ["markov", "commonest"]
    assert table["hits"][0] == pytest.approx(np.mean(first + second))
    assert table.attrs["by_step"]["markov"] == pytest.approx([np.mean(first), np.mean(second)])
    assert table["skill_low"][0] > 0


def test_a_model_that_fails_gets_a_row_that_says_why():
    table = hops.backtest(np.arange(6000) * 7 % 5501, ["markov", "recurrence"]).set_index("model")
    assert "too many" in table.loc["markov", "failure"]
    assert table.loc["recurrence", "hits"] == 1


def test_a_few_guesses_without_a_miss_leave_some_doubt():
    row = hops.backtest(np.arange(100) % 5, "periodic").iloc[0]
    most_misses = 1 - stats.binomtest(20, 20).proportion_ci().low
    assert (row["skill"], row["skill_low"]) == pytest.approx((1, 1 - most_misses / 0.8))

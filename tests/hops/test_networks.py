"""The networks and their experiment. Most fits share one shape, so that little is compiled."""

import json
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandcast
from bandcast import BandcastError, hops, simulate
from bandcast.hops.networks import lessons
from bandcast.hops.networks.net import REACH, BlockNet, Shape
from bandcast.hops.study import blocks, claims
from bandcast.hops.study.plan import MODELS, Plan
from bandcast.hops.study.running import Experiment

SAVED = Path(__file__).parent / "saved"
FULL = Shape(0, block=4, kernels=4, kernel_size=2, stacks=2, feedback=1, gru=1, attention=1)


def scrambled(shape, seed=0):
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda w: rng.normal(0, 0.3, w.shape).astype(np.float32), BlockNet(shape, rng=rng))


def fit(sequence, model="ntcn-gru", **options):
    return hops.fit(sequence, model, horizon=5, window=5, **options)


def block_rmse(model, values):
    seen, truth = blocks.cut(values, 5)
    return np.sqrt(np.mean((np.array([model.predict(past) for past in seen]) - truth) ** 2)) / values.std()


def test_each_run_takes_the_moved_window_and_the_error_of_the_run_before():
    net, x = scrambled(FULL), np.array([0.3, -0.8, 1.1, 0.5])
    known, error, drafts = list(x), np.zeros(4), []
    for k in range(1, 5):
        given = np.c_[known[-4:], np.ones(4), error][:, None]
        out = net.leave(net.body(net.enter(given)))[:, 0, 0]  # x̂[k + 1 .. T + k], counting from 1
        error = np.r_[out[: 4 - k] - x[k:], np.zeros(k)]
        drafts.append(out[-1])
        known.append(out[-1])
        assert np.abs(out).max() < REACH
    np.testing.assert_allclose(net.runs(lessons.encoded(x[None], 0))[:, -1, 0, -1], drafts, atol=1e-5)


def test_the_head_corrects_each_draft_from_the_gru_and_attention():
    net, x = scrambled(FULL), np.array([0.3, -0.8, 1.1, 0.5])
    seen = lessons.encoded(x[None], 0)
    draft, final = net.runs(seen)[:, -1, 0, -1], net(seen)[:, 0, 0]
    states = net.gru(net.reader(np.c_[np.r_[x, draft], np.repeat(np.eye(2), 4, axis=0)][:, None]))
    for step in range(4):
        so_far = states[: 5 + step]
        features = np.r_[so_far[-1, 0], net.attention(so_far, 1)[0, 0]]
        correction = 0.1 * np.exp(4 * net.log_gain[step, 0, 0]) * features @ net.head[step, :, 0]
        assert final[step] - draft[step] == pytest.approx(correction, abs=1e-5)


@pytest.mark.parametrize(
    "shape", [FULL, FULL._replace(n_channels=5), Shape(0, 1, 4), Shape(0, 1, 4, 2, 2, dimension=3, delay=2)]
)
@given(cut=st.integers(1, 6))
def test_nothing_is_computed_from_a_later_hop(shape, cut):
    """Neither the fit of a seen value from that value on, nor anything from the block to be predicted."""
    net, rng = scrambled(shape), np.random.default_rng(cut)
    rows = rng.integers(0, 2, (3, 8 + shape.block)).astype(float)

    def outputs(first_altered):
        altered = np.where(np.arange(rows.shape[1]) < first_altered, rows, 1 - rows)
        seen = lessons.batch(net, 0.0, altered, rng).seen
        return net.runs(seen)[0], net(seen)

    usual = outputs(rows.shape[1])
    assert all(map(np.array_equal, usual, outputs(8)))
    assert np.array_equal(usual[0][:cut], outputs(cut)[0][:cut])
    assert not np.array_equal(usual[0][cut, :, -1], outputs(cut)[0][cut, :, -1])


def test_missed_slots_are_never_targets_and_feed_back_no_error():
    net = scrambled(FULL)
    rows = np.array([[0.3, np.nan, 1.1, 0.5, 0.2, np.nan, np.nan, 0.7]])
    given = lessons.batch(net, 0.0, rows, np.random.default_rng(0))
    cells, weight = lessons.loss(net, given)
    assert np.isfinite(cells).all()
    assert weight[:, 0].tolist() == [0, 0, 1] + 2 * [1, 0, 0, 1]
    alone = lessons.encoded(np.array([[np.nan, np.nan, np.nan, 0.5]]), 0)
    errors = net.runs(alone)[:, :, 0, 2]
    assert np.argwhere(errors).tolist() == [[1, 2], [2, 1], [3, 0]]  # the one heard value, as it moves back


def test_training_sees_the_same_drafts_as_prediction():
    net, rng = scrambled(FULL), np.random.default_rng(0)
    given = lessons.batch(net, 0.2, rng.normal(size=(16, 9)), rng)
    fit, draft = lessons._fit_and_draft(net, given)
    runs = net.runs(given.seen, given.keep)[..., -1:]
    np.testing.assert_allclose(fit, runs[0, :-1], atol=1e-6)
    np.testing.assert_allclose(draft, runs[:, -1], atol=1e-6)


def test_dropout_drops_its_share_and_keeps_the_mean():
    keep = lessons.batch(scrambled(FULL), 0.25, np.zeros((2000, 8)), np.random.default_rng(0)).keep
    assert (keep == 0).mean() == pytest.approx(0.25, abs=0.015)  # four standard errors
    assert keep.mean() == pytest.approx(1, abs=0.02)


def test_the_gradient_on_the_device_is_that_of_the_numpy_network():
    net, rng = scrambled(FULL._replace(block=1, gru=0, attention=0)), np.random.default_rng(0)
    seen = lessons.encoded(rng.normal(size=(3, 4)), 0)
    with jax.default_matmul_precision("highest"):
        gradient = jax.jit(jax.grad(lambda net, seen: net(seen).sum()))(net, seen)
    moved = [
        jax.tree.map(lambda w, g, s=s: w + s * np.asarray(g, float), net, gradient) for s in (1e-5, -1e-5)
    ]
    slope = (moved[0](seen).sum() - moved[1](seen).sum()) / 2e-5
    assert slope == pytest.approx(sum(float(np.square(g).sum()) for g in jax.tree.leaves(gradient)), rel=1e-4)


@pytest.mark.parametrize(("source", "parameter"), [("logistic", 3.97), ("henon", 1.3)])
def test_ntcn_gru_follows_a_chaotic_map_for_five_steps(source, parameter):
    values = 2.4e9 + 1e6 * simulate.chaotic(source, 3000, parameter=parameter)  # float32 could not hold these
    assert block_rmse(fit(values[:2400]), values[2400:]) < 0.015


def test_a_map_is_learnt_with_a_fifth_of_its_slots_missed():
    values = simulate.chaotic("logistic", 3000, seed=3)
    slots = np.flatnonzero(np.random.default_rng(0).random(2400) > 0.2)
    model = fit(values[slots], slots=slots, steps=600)
    assert block_rmse(model, values[2400:]) < 0.05
    across = model.predict([*values[2400:2405], np.nan, np.nan])  # runs on past the end of its block
    np.testing.assert_allclose(across, values[2407:2412], atol=0.05)


def test_labels_get_probabilities_that_are_sure_only_of_a_pattern():
    rng, labels = np.random.default_rng(0), np.array([11, 15, 20, 25, 26, 40])
    pattern = np.tile(labels[[0, 3, 1, 3, 5, 2, 4, 1]], 100)
    slots = np.flatnonzero(rng.random(800) > 0.1)
    model = fit(pattern[slots], slots=slots, steps=200)
    for stop in range(100, 108):
        assert model.predict(pattern[:stop]).tolist() == pattern[stop : stop + 5].tolist()
        assert model.probabilities(pattern[:stop]).max(axis=1).min() > 0.9
    assert np.isfinite(model.probabilities([99])).all()  # a label that it never saw

    noise = rng.choice(labels, 2400)
    model = fit(noise[:2000])
    chances = np.array([model.probabilities(noise[:stop]) for stop in range(2000, 2400)])
    np.testing.assert_allclose(chances.sum(axis=-1), 1)
    assert -np.log(chances).mean() < 1.01 * np.log(6)  # its cross-entropy on an even draw
    assert (
        np.mean(labels[chances[:, 0].argmax(axis=-1)] == noise[2000:]) < 1 / 6 + 0.075
    )  # four standard errors


def test_tuning_searches_only_what_was_not_given_and_keeps_the_best():
    values, fixed = (
        simulate.chaotic("logistic", 300),
        {"kernel_size": 3, "kernels": 16, "stacks": 2, "steps": 40},
    )
    plain, tuned = fit(values, "tcn", **fixed).predictor, fit(values, "tcn", trials=6, **fixed).predictor
    assert tuned.n_trials == 6
    assert tuned.settings | {"dropout": 0} == plain.settings
    assert tuned.validation_loss <= plain.validation_loss
    assert fit(values, "tcn", tune_s=1e-3, **fixed).predictor.validation_loss == plain.validation_loss


def test_time_that_the_search_leaves_trains_the_best_settings_for_longer(monkeypatch):
    family, asked = bandcast.registry.get("lstm", kind="hops"), []
    trained = family._trained

    def briefly(training, values):
        asked.append(values["steps"])
        return trained(training, {**values, "steps": 1})

    monkeypatch.setattr(family, "_trained", briefly)
    fit(simulate.chaotic("logistic", 100), "lstm", kernels=32, tune_s=1e6)
    assert asked == [1000, 20_000]


def test_sequences_with_little_to_learn_from():
    assert fit(np.full(60, 2.5), "tcn", steps=40).predict([2.5]).tolist() == [2.5] * 5
    with pytest.raises(BandcastError, match="30"):
        fit(np.arange(20.0))
    with pytest.raises(BandcastError, match="at most 5 apart"):
        fit(np.arange(60.0), slots=10 * np.arange(60))


@pytest.mark.parametrize("name", MODELS)
def test_saved_networks_still_predict_the_same(name, tmp_path):
    past, expected = [0.2, 0.624, 0.915, 0.303], json.loads((SAVED / "networks.json").read_text())[name]
    model = bandcast.load(SAVED / f"{name}.model")
    np.testing.assert_allclose(model.predict(past), expected, atol=1e-5)
    model.save(tmp_path / "again.model")
    assert np.array_equal(bandcast.load(tmp_path / "again.model").predict(past), model.predict(past))


def test_blocks_are_cut_as_the_protocol_says():
    seen, truth = blocks.cut(np.arange(14), 3)
    assert (seen.tolist(), truth.tolist()) == ([[0, 1, 2], [6, 7, 8]], [[3, 4, 5], [9, 10, 11]])


@pytest.mark.parametrize(
    ("ratios", "words"),
    [
        ([0.5, 0.8, 0.5, 0.9], "Holds."),
        ([2, 2, 1.2, 1.1], "Does not hold: the reverse is true."),
        ([0.5, 0.8, 2, 2], "Holds only at T = 1; the reverse is true at T = 5."),
        ([0.1, 1.01, 0.99, 0.98], "Not confirmed."),
    ],
)
def test_a_claim_holds_only_where_every_seed_clearly_agrees(ratios, words):
    cases = pd.DataFrame({"map": "logistic", "variant": "tuned", "block": [1, 1, 5, 5], "seed": [0, 1, 0, 1]})
    runs = pd.concat([cases.assign(model="ntcn-gru", rmse=ratios), cases.assign(model="tcn", rmse=1.0)])
    found = Experiment(Plan(seeds=2), runs, pd.DataFrame(), "")
    assert claims.judge(found, claims.PUBLISHED[0]).words == words


def test_the_quick_experiment_runs_every_case_and_writes_its_page(cli):
    ran = cli("hops", "experiment", "--quick", "--trials", 1, "--workers", 1, "-o", "page.html", "--json")
    said = json.loads(ran.out)
    runs, chain = pd.DataFrame(said["runs"]), pd.DataFrame(said["chain"]).set_index("snr_db")
    assert runs.query("variant == 'untuned'").groupby("map")["model"].agg(set).tolist() == [set(MODELS)] * 3
    errors = runs.query("map == 'logistic' and model == 'ntcn-gru'").set_index("variant")["rmse"]
    assert errors["tuned"] == pytest.approx(errors["untuned"], rel=0.01)  # the one trial is the defaults
    assert errors.drop("untuned").nunique() == 4  # each switch does something
    assert errors.max() < 0.7
    assert chain.loc[-12, "hits"] < 0.1 < 0.3 < chain.loc[24, "hits"]
    assert chain.loc[24, "found"] > 0.95
    page = Path("page.html").read_text()
    assert all(verdict["words"] == "One seed cannot tell." for verdict in said["claims"])
    assert said["claims"][0]["claim"] in page
    assert "too small" in page

import gc
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from bandcast import BandcastError
from bandcast.learn import deadline, saving, scores
from bandcast.learn.cells import Dense, PeepholeLstm
from bandcast.learn.training import train


@pytest.mark.parametrize("as_array", [np.asarray, jnp.asarray])
def test_the_cell_follows_its_equations(as_array):
    rng = np.random.default_rng(0)
    cell = jax.tree.map(lambda w: rng.normal(size=w.shape).astype("f"), PeepholeLstm(3, 4, rng=rng))
    (wxi, wxf, wxc, wxo), (whi, whf, whc, who) = (
        np.split(cell.from_input.T, 4),
        np.split(cell.from_hidden.T, 4),
    )
    (bi, bf, bc, bo), (pi, pf, po) = np.split(cell.bias, 4), cell.peephole
    sequence, h, c, expected = rng.normal(size=(6, 3)).astype("f"), np.zeros(4), np.zeros(4), []
    for x in sequence:
        i = special.expit(wxi @ x + whi @ h + pi * c + bi)
        f = special.expit(wxf @ x + whf @ h + pf * c + bf)
        c = f * c + i * np.tanh(wxc @ x + whc @ h + bc)
        h = special.expit(wxo @ x + who @ h + po * c + bo) * np.tanh(c)
        expected.append(h)
    np.testing.assert_allclose(jax.tree.map(as_array, cell).run(as_array(sequence)), expected, atol=1e-5)


def squared(net, batch):
    x, y, seen = batch
    return (net(x) - y) ** 2, seen


@pytest.fixture
def line():
    """y = 2x + 1, with rubbish in the masked cells."""
    rng = np.random.default_rng(0)
    x, seen = rng.normal(size=(500, 1)), rng.random((500, 1)) < 0.7
    return Dense(1, 1, rng=rng), tuple(a.astype("f") for a in (x, np.where(seen, 2 * x + 1, 1e3), seen))


def test_training_ignores_masked_cells_and_repeats_with_its_seed(line):
    net, data = line
    trained = train(net, squared, data, steps=400, seed=0, rate=0.05, decay=0)
    assert [trained.weight.item(), trained.bias.item()] == pytest.approx([2, 1], abs=0.02)
    one, same, other = (train(net, squared, data, steps=20, seed=seed) for seed in (0, 0, 1))
    assert one.weight == same.weight != other.weight


def test_training_stops_early_and_keeps_the_best(line):
    net, data = line
    seen, losses = [], iter([5, 3, 1, 2, 4, 0])
    best = train(net, squared, data, steps=9999, seed=0, validate=lambda n: seen.append(n) or next(losses))
    assert len(seen) == 5
    assert best is seen[2]


def test_training_ends_at_a_deadline_with_what_it_has(line, monkeypatch):
    net, data = line
    taken = []
    monkeypatch.setattr(deadline, "perf_counter", lambda: len(taken))  # a second for each step
    with deadline.within(7):
        cut = train(net, squared, data, steps=9999, seed=0, prepare=lambda batch, _: taken.append(1) or batch)
    assert len(taken) == 7
    assert abs(cut.weight.item() - 2) < abs(net.weight.item() - 2)


def test_crps_nears_the_closed_form_for_a_normal():
    truth = np.random.default_rng(0).normal(size=200_000)
    expected = 2 * stats.norm.pdf(stats.norm.ppf(scores.DECILES)).mean()
    assert scores.crps(truth, stats.norm.ppf(scores.DECILES)).mean() == pytest.approx(expected, rel=0.01)


def test_the_skill_interval_covers_with_overlapping_origins():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        ours, theirs = (np.convolve(rng.exponential(size=611), np.ones(12), "valid") for _ in range(2))
        _, low, high = scores.skill(0.8 * ours, theirs, np.arange(600) // 50)
        covered.append(low < 0.2 < high)
    assert 0.89 < np.mean(covered) < 0.99


def test_files_that_are_not_this_kind_of_model_are_refused(tmp_path):
    path = tmp_path / "band.model"
    for header, cause in [({"version": 99}, "newer bandcast"), ({"kind": "hops"}, "a hops model")]:
        saving.save(path, "forecast", header, {})
        with pytest.raises(BandcastError, match=cause):
            saving.load(path, "forecast")
    whole = path.read_bytes()
    np.savez(tmp_path / "pickled.npz", header=np.array([{}], object))
    for content in [b"", whole[:-30], (tmp_path / "pickled.npz").read_bytes()]:
        path.write_bytes(content)
        with pytest.raises(BandcastError, match="not a saved bandcast model"):
            saving.load(path, "forecast")


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_a_long_search_keeps_a_bounded_number_of_programs(line):
    net, data = line

    def mappings_after(n_programs):
        for _ in range(n_programs):
            train(net, partial(squared), data, steps=1, seed=0)
        gc.collect()
        return len(Path("/proc/self/maps").read_text().splitlines())

    full = mappings_after(24)
    assert mappings_after(12) < full + 100

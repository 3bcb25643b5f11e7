import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

from bandcast.learn import bank, compiled
from bandcast.learn.cells import Dense, Mlp
from bandcast.learn.evolution import evolve
from bandcast.learn.training import mean_loss, train


def shaken(net):
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda w: rng.normal(0, 0.7, w.shape).astype("f"), net)


@pytest.fixture(scope="module")
def members():
    rng = np.random.default_rng(1)
    return shaken(bank.Bank(3, 2, 4, rng=rng)), rng.normal(size=(5, 3, 2, 6)).astype("f")


@pytest.mark.parametrize("as_array", [np.asarray, jnp.asarray])
def test_each_member_follows_the_equations_with_its_own_weights_and_inputs(members, as_array):
    net, sequence = members
    found = jax.tree.map(as_array, net)(as_array(sequence))
    for member in range(3):
        own = 0.25 * net.own_weight[member]
        wxi, wxf, wxc, wxo = np.split(net.common.from_input.T + own[:, :2], 4)
        bi, bf, bc, bo = np.split(net.common.bias + own[:, 2], 4)
        whi, whf, whc, who = np.split(net.common.from_hidden.T + own[:, 3:], 4)
        pi, pf, po = net.common.peephole + 0.25 * net.own_peephole[:, member, :, 0]
        h = c = np.zeros(4)
        for slot, x in enumerate(sequence[:, member, :, 2]):
            i = special.expit(wxi @ x + whi @ h + pi * c + bi)
            f = special.expit(wxf @ x + whf @ h + pf * c + bf)
            c = f * c + i * np.tanh(wxc @ x + whc @ h + bc)
            h = special.expit(wxo @ x + who @ h + po * c + bo) * np.tanh(c)
            np.testing.assert_allclose(found[slot, member, :, 2], h, atol=1e-5)


def test_the_gradient_by_hand_is_the_one_by_finite_differences(members):
    net, sequence = members
    weights, layout = compiled.flatten(net)
    stakes = np.random.default_rng(2).normal(size=(5, 3, 4, 6))

    def total(weights, sequence):
        return (compiled.unflatten(weights, layout)(sequence) * stakes).sum()

    exact = sequence.astype(float)
    nudges = 1e-6 * np.eye(len(weights))
    expected = [(total(weights + nudge, exact) - total(weights - nudge, exact)) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(jax.jit(jax.grad(total))(weights, sequence), expected, atol=1e-4)


def test_the_mlp_hears_every_channel():
    rng = np.random.default_rng(3)
    sequence, side = rng.normal(size=(1, 4, 9, 2)).astype("f"), np.zeros((1, 1, 9, 1), "f")
    net = shaken(bank.JoinedBank(sequence, side, 3, 8, 2, rng=rng))
    altered = sequence.copy()
    altered[:, :, 0] += 1
    assert (np.abs(net(altered, side) - net(sequence, side)).max(-1) > 1e-5).all()


def test_the_mlp_follows_its_equations():
    net = shaken(Mlp(3, 5, 2, rng=np.random.default_rng(0)))
    (first, second, last), x = net.layers, np.array([[0.3, -1, 2]], "f")
    hidden = np.maximum(x @ first.weight + first.bias, 0)
    hidden = hidden + np.maximum(hidden @ second.weight + second.bias, 0)
    np.testing.assert_allclose(net(x), hidden @ last.weight + last.bias, rtol=1e-5)


def squared(net, batch):
    return (net(batch[0]) - batch[1]) ** 2, np.ones(batch[1].shape, "f")


def test_evolution_gains_repeats_and_its_pruned_links_stay_pruned():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(64, 12)).astype("f")
    net, data = Dense(12, 8, rng=rng), (x, x[:, :8] / 4)
    score = mean_loss(squared, data)
    (founder, _), (best, mask), (again, _) = (evolve(net, score, generations=n, seed=0) for n in (1, 60, 60))
    assert score(best) < 0.7 * score(founder) <= 0.7 * score(net)
    np.testing.assert_array_equal(best.weight, again.weight)
    assert 0 < mask.weight.mean() < 1
    trained = train(best, squared, data, steps=40, seed=0, mask=mask)
    np.testing.assert_array_equal(trained.weight != 0, mask.weight)
    assert trained.bias.all()

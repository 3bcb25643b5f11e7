"""The causal layers against their equations, read one position and one example at a time."""

from functools import reduce

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandcast.learn import compiled, rotation
from bandcast.learn.cells import Dense
from bandcast.learn.sequences import Gru, SelfAttention, Tcn


def sigma(x):
    return 1 / (1 + np.exp(-x))


def scrambled(layer, rng):
    """No weight is left at zero, where it would hide a wrong index."""
    return jax.tree.map(lambda weight: rng.normal(0, 0.3, weight.shape), layer)


@given(st.integers(1, 4), st.integers(1, 3), st.integers(1, 12))
def test_the_tcn_is_its_equation(kernel_size, stacks, length):
    rng = np.random.default_rng(length)
    tcn = scrambled(Tcn(3, kernel_size, stacks, rng=rng), rng)
    sequence, keep = rng.normal(size=(length, 2, 3)), 2.0 * rng.integers(2, size=(stacks, 2, 3))
    x = sequence[:, 1]
    for s, (convolution, mix) in enumerate(tcn.stacks):
        taps, y = convolution.weight.reshape(kernel_size, 3, 6), []
        for t in range(length):
            sums = sum(x[t - j * 2**s] @ taps[j] for j in range(kernel_size) if t >= j * 2**s)
            a, b = np.split(sums + convolution.bias, 2)
            y.append(x[t] + (keep[s, 1] * a * sigma(a) * b) @ mix.weight + mix.bias)
        x = np.array(y)
    np.testing.assert_allclose(tcn(sequence, keep)[:, 1], x, atol=1e-9)


def test_the_gru_resets_before_the_product():
    rng = np.random.default_rng(0)
    gru, sequence = scrambled(Gru(2, 4, rng=rng), rng), rng.normal(size=(7, 3, 2))
    wr, wz, wh = np.split(np.vstack([np.hstack([gru.to_gates, gru.to_candidate]), gru.from_input]).T, 3)
    h, states = np.zeros(4), []
    for x in sequence[:, 2]:
        r, z = sigma(wr @ np.r_[h, x]), sigma(wz @ np.r_[h, x])
        h = (1 - z) * h + z * np.tanh(wh @ np.r_[r * h, x])
        states.append(h)
    np.testing.assert_allclose(gru(sequence)[:, 2], states, atol=1e-12)


@pytest.mark.parametrize("last", [1, 4, 6])
def test_attention_is_its_equation_over_earlier_positions(last):
    rng = np.random.default_rng(0)
    attention, sequence = scrambled(SelfAttention(3, 5, rng=rng), rng), 3 * rng.normal(size=(6, 2, 3))
    q, k, v = (sequence[:, 1] @ weight for weight in (attention.query, attention.key, attention.value))
    scores = [np.exp(k[: t + 1] @ q[t] / np.sqrt(5)) for t in range(6)]
    mixed = [score / score.sum() @ v[: len(score)] for score in scores]
    np.testing.assert_allclose(attention(sequence, last)[:, 1], mixed[-last:], atol=1e-12)


@given(st.integers(1, 8))
def test_no_layer_looks_ahead(cut):
    rng = np.random.default_rng(cut)
    sequence = rng.normal(size=(9, 2, 3))
    altered = np.concatenate([sequence[:cut], rng.normal(size=(9 - cut, 2, 3))])
    attention = SelfAttention(3, 3, rng=rng)
    for layer in scrambled(Tcn(3, 3, 3, rng=rng), rng), Gru(3, 3, rng=rng), lambda x: attention(x, 9):
        changed = (layer(sequence) != layer(altered)).any(axis=(1, 2))
        assert changed.tolist() == [False] * cut + [True] * (9 - cut)


def test_rotation_decorrelates_gradients_and_can_be_undone():
    rng = np.random.default_rng(0)
    layout = compiled.flatten(Dense(4, 3, rng=rng))[1]
    gradients = rng.normal(size=(50, 15)) @ rng.normal(size=(15, 15))

    def scatter_of(vectors):
        return reduce(lambda so_far, g: rotation.gather(so_far, g, layout), vectors, rotation.start(layout))

    axes = rotation.principal(scatter_of(gradients))
    turned = np.array([rotation.turned(g, layout, axes) for g in gradients])
    for before, after in zip(scatter_of(gradients)[0], scatter_of(turned)[0], strict=True):
        np.testing.assert_allclose(after, np.diag(np.linalg.eigvalsh(before)), atol=1e-5 * before.max())
    assert np.array_equal(turned[:, 12:], gradients[:, 12:])  # the bias is no matrix
    np.testing.assert_allclose(rotation.turned(turned[0], layout, axes, back=True), gradients[0], atol=1e-5)

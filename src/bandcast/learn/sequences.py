"""Causal layers over (position, example, feature): the TCN, the GRU and self-attention.

Like the cells, they run on JAX arrays to be trained and on NumPy arrays to predict.
"""

import equinox as eqx
import numpy as np

from bandcast.learn.cells import Array, Dense, random_weights, scan, sigmoid, softmax


def delayed(sequence: Array, lags: range) -> Array:
    """The features of so many positions earlier, side by side. Before the first position they are zero."""
    xp, n = sequence.__array_namespace__(), len(sequence)
    padded = xp.concatenate([np.zeros((lags[-1], *sequence.shape[1:]), sequence.dtype), sequence])
    return xp.concatenate([padded[lags[-1] - lag :][:n] for lag in lags], -1)


class Tcn(eqx.Module):
    """Residual stacks. Stack s is a gated causal convolution of dilation 2^s, dropout and a 1×1 convolution:

    [a, b] = Σj Cj·x[t − j·2^s] + c,   y[t] = x[t] + W·(keep ⊙ a ⊙ σ(a) ⊙ b) + w

    The gate is smooth and multiplies, so it follows a smooth map far more closely than ReLU's corners can.
    """

    stacks: tuple[tuple[Dense, Dense], ...]

    def __init__(self, n_kernels: int, kernel_size: int, n_stacks: int, *, rng: np.random.Generator) -> None:
        self.stacks = tuple(
            (
                Dense(kernel_size * n_kernels, 2 * n_kernels, rng=rng, gain=kernel_size**0.5),
                Dense(n_kernels, n_kernels, rng=rng, gain=0.3),
            )
            for _ in range(n_stacks)
        )
        for convolution, _ in self.stacks:
            convolution.weight[n_kernels:] = 0  # earlier positions count only as far as they prove useful

    def __call__(self, sequence: Array, keep: Array | None = None) -> Array:
        """`keep` is dropout's factor for each (stack, example, kernel): whole kernels drop out."""
        width = sequence.shape[-1]
        for s, (convolution, mix) in enumerate(self.stacks):
            lags = range(0, min(len(convolution.weight) // width << s, len(sequence)), 1 << s)
            sums = delayed(sequence, lags) @ convolution.weight[: len(lags) * width] + convolution.bias
            gated = sums[..., :width] * sigmoid(sums[..., :width]) * sums[..., width:]
            sequence = sequence + mix(gated if keep is None else gated * keep[s])
        return sequence


class Gru(eqx.Module):
    """A GRU without biases, whose reset gate acts before the matrix product:

    r = σ(Wr·[h, x]),  z = σ(Wz·[h, x]),  g = tanh(Wh·[r⊙h, x]),  h' = (1 − z)⊙h + z⊙g
    """

    from_input: Array  # (input, 3 · hidden), in the order r, z, g
    to_gates: Array  # (hidden, 2 · hidden)
    to_candidate: Array  # (hidden, hidden)

    def __init__(self, n_in: int, n_hidden: int, *, rng: np.random.Generator) -> None:
        self.from_input = random_weights(rng, n_in, 3 * n_hidden)
        self.to_gates = random_weights(rng, n_hidden, 2 * n_hidden)
        self.to_candidate = random_weights(rng, n_hidden, n_hidden)

    def __call__(self, sequence: Array) -> Array:
        """h after each position, from a state of zeros."""
        xp, n = sequence.__array_namespace__(), len(self.to_candidate)

        def step(h: Array, sums: Array) -> tuple[Array, Array]:
            gates = sigmoid(sums[..., : 2 * n] + h @ self.to_gates)
            candidate = xp.tanh(sums[..., 2 * n :] + (gates[..., :n] * h) @ self.to_candidate)
            h = h + gates[..., n:] * (candidate - h)
            return h, h

        return scan(step, np.zeros((*sequence.shape[1:-1], n), sequence.dtype), sequence @ self.from_input)


class SelfAttention(eqx.Module):
    """softmax(QKᵀ/√d)·V, with Q, K and V linear in the sequence. No position attends to a later one."""

    query: Array
    key: Array
    value: Array

    def __init__(self, n_in: int, n_out: int, *, rng: np.random.Generator) -> None:
        self.query, self.key, self.value = (random_weights(rng, n_in, n_out) for _ in range(3))

    def __call__(self, sequence: Array, last: int) -> Array:
        """The result at the `last` positions."""
        sequence, n = sequence.swapaxes(0, 1), len(sequence)
        later = np.triu(np.full((last, n), -1e9, sequence.dtype), n - last + 1)
        scores = (sequence[:, -last:] @ self.query) @ (sequence @ self.key).mT * self.key.shape[1] ** -0.5
        return (softmax(scores + later) @ (sequence @ self.value)).swapaxes(0, 1)

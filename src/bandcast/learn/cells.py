"""Network cells and layers. Each takes any leading batch axes.

They run on JAX arrays to be trained, and on NumPy arrays to forecast with nothing to compile.
Weights start from a NumPy generator for the same reason.
"""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import numpy as np

Array = Any  # NumPy's or JAX's
State = tuple[Array, Array]


def random_weights(rng: np.random.Generator, n_in: int, n_out: int, gain: float = 1.0) -> np.ndarray:
    return rng.normal(0, gain / np.sqrt(n_in), (n_in, n_out)).astype(np.float32)


class Dense(eqx.Module):
    weight: Array
    bias: Array

    def __init__(self, n_in: int, n_out: int, *, rng: np.random.Generator, gain: float = 1.0) -> None:
        self.weight, self.bias = random_weights(rng, n_in, n_out, gain), np.zeros(n_out, np.float32)

    def __call__(self, x: Array) -> Array:
        return x @ self.weight + self.bias


class Mlp(eqx.Module):
    """Two hidden layers. The outputs start near zero."""

    layers: tuple[Dense, Dense, Dense]

    def __init__(self, n_in: int, n_hidden: int, n_out: int, *, rng: np.random.Generator) -> None:
        self.layers = (
            Dense(n_in, n_hidden, rng=rng),
            Dense(n_hidden, n_hidden, rng=rng),
            Dense(n_hidden, n_out, rng=rng, gain=0.02),
        )

    def __call__(self, x: Array) -> Array:
        first, second, last = self.layers
        hidden = relu(first(x.reshape(-1, x.shape[-1])))
        return last(hidden + relu(second(hidden))).reshape(*x.shape[:-1], -1)


class PeepholeLstm(eqx.Module):
    """An LSTM whose gates also see the cell state, through diagonal weights p:

    i  = σ(Wxi·x + Whi·h + pi⊙c + bi)
    f  = σ(Wxf·x + Whf·h + pf⊙c + bf)
    c' = f⊙c + i⊙tanh(Wxc·x + Whc·h + bc)
    o  = σ(Wxo·x + Who·h + po⊙c' + bo)
    h' = o⊙tanh(c')
    """

    from_input: Array  # (input, 4 · hidden), in the order i, f, c, o
    from_hidden: Array  # (hidden, 4 · hidden)
    peephole: Array  # (3, hidden): i, f, o
    bias: Array

    def __init__(self, n_in: int, n_hidden: int, *, rng: np.random.Generator) -> None:
        self.from_input = random_weights(rng, n_in, 4 * n_hidden)
        self.from_hidden = random_weights(rng, n_hidden, 4 * n_hidden)
        self.peephole = np.zeros((3, n_hidden), np.float32)
        self.bias = np.repeat(np.array([0, 1, 0, 0], np.float32), n_hidden)  # remember at first

    def __call__(self, state: State, x: Array) -> State:
        """(h, c) after one more input."""
        (h, c), xp = state, x.__array_namespace__()
        sums = xp.split(x @ self.from_input + h @ self.from_hidden + self.bias, 4, axis=-1)
        return peephole_step(sums, c, self.peephole)[0]

    def run(self, sequence: Array) -> Array:
        """h after each input along the first axis, from a state of zeros."""

        def step(state: State, x: Array) -> tuple[State, Array]:
            state = self(state, x)
            return state, state[0]

        zeros = np.zeros((*sequence.shape[1:-1], self.peephole.shape[1]), sequence.dtype)
        return scan(step, (zeros, zeros), sequence)


def peephole_step(sums: Array, c: Array, peephole: Array) -> tuple[State, tuple[Array, ...]]:
    """(h', c') from the four weighted sums; and i, f, the candidate, o and tanh(c'), for a gradient."""
    xp = c.__array_namespace__()
    i, f, g = sigmoid(sums[0] + peephole[0] * c), sigmoid(sums[1] + peephole[1] * c), xp.tanh(sums[2])
    c = f * c + i * g
    o, squashed = sigmoid(sums[3] + peephole[2] * c), xp.tanh(c)
    return (o * squashed, c), (i, f, g, o, squashed)


def scan(step: Callable[[Any, Array], tuple[Any, Array]], state: Any, sequence: Array) -> Array:
    """The outputs of `step`, which gives its next state and an output for each row of `sequence`."""
    if not isinstance(sequence, np.ndarray):
        return jax.lax.scan(step, state, sequence)[1]
    outputs = []
    for row in sequence:
        state, output = step(state, row)
        outputs.append(output)
    return np.stack(outputs)


def log_softmax(x: Array) -> Array:
    xp, x = x.__array_namespace__(), x - constant(x.max(-1, keepdims=True))
    return x - xp.log(xp.exp(x).sum(-1, keepdims=True))


def softmax(x: Array) -> Array:
    raised = x.__array_namespace__().exp(x - constant(x.max(-1, keepdims=True)))
    return raised / raised.sum(-1, keepdims=True)


def sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * x.__array_namespace__().tanh(0.5 * x)  # cannot overflow


def relu(x: Array) -> Array:
    return x * (x > 0)


def softplus(x: Array) -> Array:
    xp = x.__array_namespace__()
    return 0.5 * (x + xp.abs(x)) + xp.log1p(xp.exp(-xp.abs(x)))


def constant(x: Array) -> Array:
    """`x`, without a gradient."""
    return x if isinstance(x, np.ndarray) else jax.lax.stop_gradient(x)

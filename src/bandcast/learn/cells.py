"""Network cells and layers. Each takes any leading batch axes.

Weights start as NumPy arrays from a NumPy generator, because JAX would compile a program for each shape.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

State = tuple[jax.Array, jax.Array]


def _random(rng: np.random.Generator, n_in: int, n_out: int, gain: float = 1.0) -> np.ndarray:
    return rng.normal(0, gain / np.sqrt(n_in), (n_in, n_out)).astype(np.float32)


class Dense(eqx.Module):
    weight: np.ndarray | jax.Array
    bias: np.ndarray | jax.Array

    def __init__(self, n_in: int, n_out: int, *, rng: np.random.Generator, gain: float = 1.0) -> None:
        self.weight, self.bias = _random(rng, n_in, n_out, gain), np.zeros(n_out, np.float32)

    def __call__(self, x: jax.Array) -> jax.Array:
        return x @ self.weight + self.bias


class PeepholeLstm(eqx.Module):
    """An LSTM whose gates also see the cell state, through diagonal weights p:

    i  = σ(Wxi·x + Whi·h + pi⊙c + bi)
    f  = σ(Wxf·x + Whf·h + pf⊙c + bf)
    c' = f⊙c + i⊙tanh(Wxc·x + Whc·h + bc)
    o  = σ(Wxo·x + Who·h + po⊙c' + bo)
    h' = o⊙tanh(c')
    """

    from_input: np.ndarray | jax.Array  # (input, 4 · hidden), in the order i, f, c, o
    from_hidden: np.ndarray | jax.Array  # (hidden, 4 · hidden)
    peephole: np.ndarray | jax.Array  # (3, hidden): i, f, o
    bias: np.ndarray | jax.Array

    def __init__(self, n_in: int, n_hidden: int, *, rng: np.random.Generator) -> None:
        self.from_input = _random(rng, n_in, 4 * n_hidden)
        self.from_hidden = _random(rng, n_hidden, 4 * n_hidden)
        self.peephole = np.zeros((3, n_hidden), np.float32)
        self.bias = np.repeat(np.array([0, 1, 0, 0], np.float32), n_hidden)  # remember at first

    def __call__(self, state: State, x: jax.Array) -> State:
        """(h, c) after one more input."""
        h, c = state
        i, f, g, o = jnp.split(x @ self.from_input + h @ self.from_hidden + self.bias, 4, axis=-1)
        c = _sigmoid(f + self.peephole[1] * c) * c + _sigmoid(i + self.peephole[0] * c) * jnp.tanh(g)
        return _sigmoid(o + self.peephole[2] * c) * jnp.tanh(c), c

    def run(self, sequence: jax.Array) -> jax.Array:
        """h after each input along the first axis, from a state of zeros."""

        def step(state: State, x: jax.Array) -> tuple[State, jax.Array]:
            state = self(state, x)
            return state, state[0]

        zeros = jnp.zeros((*sequence.shape[1:-1], self.peephole.shape[1]), sequence.dtype)
        return jax.lax.scan(step, (zeros, zeros), sequence)[1]


def _sigmoid(x: jax.Array) -> jax.Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)  # the same function, and quicker on a CPU

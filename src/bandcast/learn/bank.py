"""Many independent peephole LSTMs that run side by side, and the MLP that joins them along frequency."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from bandcast.learn.cells import Array, Mlp, PeepholeLstm, State, peephole_step

_OWN = 0.25  # how fast a member's own weights learn, against the common ones
_N_BAND = 8


class Bank(eqx.Module):
    """Each member has its own weights and state. Weights are held as a common part plus the member's own,
    so that what all members need is learnt once.
    """

    common: PeepholeLstm
    own_weight: Array  # (member, 4 · hidden, input + 1 + hidden)
    own_peephole: Array  # (3, member, hidden, 1)

    def __init__(self, n_members: int, n_in: int, n_hidden: int, *, rng: np.random.Generator) -> None:
        self.common = PeepholeLstm(n_in, n_hidden, rng=rng)
        self.own_weight = np.zeros((n_members, 4 * n_hidden, n_in + 1 + n_hidden), np.float32)
        self.own_peephole = np.zeros((3, n_members, n_hidden, 1), np.float32)

    def __call__(self, sequence: Array) -> Array:
        """h over (slot, member, hidden, example), from inputs over (slot, member, input, example).

        Examples come last so that the gates of these narrow cells still fill the processor's vectors.
        """
        cell, xp = self.common, sequence.__array_namespace__()
        weight = (
            xp.concatenate([cell.from_input, cell.bias[None], cell.from_hidden]).T + _OWN * self.own_weight
        )
        peephole = cell.peephole[:, None, :, None] + _OWN * self.own_peephole
        if not isinstance(sequence, np.ndarray):
            return _run(weight, peephole, sequence)
        states = [_zeros(peephole, sequence)]
        for x in sequence:
            states.append(_step(weight, peephole, states[-1], x)[0])
        return np.stack([h for h, _ in states[1:]])


def _zeros(peephole: Array, sequence: Array) -> State:
    return (np.zeros((*peephole.shape[1:3], sequence.shape[-1]), sequence.dtype),) * 2


def _step(weight: Array, peephole: Array, state: State, x: Array) -> tuple[State, tuple[Array, ...]]:
    (h, c), xp = state, x.__array_namespace__()
    given = xp.concatenate([x, xp.ones_like(x[:, :1]), h], 1)
    state, gates = peephole_step(xp.split(weight @ given, 4, 1), c, peephole)
    return state, (given, c, *gates)


def _forward(weight: Array, peephole: Array, sequence: Array) -> tuple[Array, Any]:
    _, kept = jax.lax.scan(lambda *at: _step(weight, peephole, *at), _zeros(peephole, sequence), sequence)
    return kept[-2] * kept[-1], (weight, peephole, kept)


def _backward(saved: Any, d_outputs: Array) -> tuple[Array, Array, None]:
    """Backpropagation through time, by hand: JAX's own keeps far more of each step, and is slower."""
    weight, peephole, kept = saved
    recurrent = weight[..., -peephole.shape[2] :].swapaxes(1, 2)

    def step(later: Any, at: Any) -> tuple[Any, None]:
        (dh, dc, d_weight, d_peephole), (d_output, given, c, i, f, g, o, squashed) = later, at
        dh = dh + d_output
        do = dh * squashed * o * (1 - o)
        dc = dc + dh * o * (1 - squashed**2) + do * peephole[2]
        di, df = dc * g * i * (1 - i), dc * c * f * (1 - f)
        d_sums = jnp.concatenate([di, df, dc * i * (1 - g**2), do], 1)
        return (
            recurrent @ d_sums,
            dc * f + di * peephole[0] + df * peephole[1],
            d_weight + jnp.einsum("msb,mgb->mgs", d_sums, given),  # transposed, it takes a third of the time
            (d_peephole[0] + di * c, d_peephole[1] + df * c, d_peephole[2] + do * (f * c + i * g)),
        ), None

    zeros = jnp.zeros_like(d_outputs[0])
    last = zeros, zeros, jnp.zeros_like(weight).mT, (zeros,) * 3
    _, _, d_weight, d_peephole = jax.lax.scan(step, last, (d_outputs, *kept), reverse=True)[0]
    return d_weight.mT, jnp.stack(d_peephole).sum(-1, keepdims=True), None  # the inputs are data


@jax.custom_vjp
def _run(weight: Array, peephole: Array, sequence: Array) -> Array:
    return _forward(weight, peephole, sequence)[0]


_run.defvjp(_forward, _backward)


class JoinedBank(eqx.Module):
    """An LSTM for each channel, whose outputs feed one MLP.

    The MLP gives each channel's outputs from its LSTM, those of its two neighbours and, through a narrow
    layer, those of all channels. A full layer from all to all would grow with the square of the band.
    """

    bank: Bank
    to_band: Array  # (channel · hidden, band)
    from_band: Array  # (channel, band)
    mlp: Mlp

    def __init__(
        self,
        sequence: Array,
        side: Array,
        n_hidden: int,
        n_wide: int,
        n_out: int,
        *,
        rng: np.random.Generator,
    ) -> None:
        _, _, n_channels, n_in = sequence.shape
        self.bank = Bank(n_channels, n_in, n_hidden, rng=rng)
        self.to_band = np.tile(rng.normal(size=(n_hidden, _N_BAND)).astype(np.float32), (n_channels, 1))
        self.from_band = np.ones((n_channels, _N_BAND), np.float32)
        self.mlp = Mlp(3 * n_hidden + _N_BAND + side.shape[-1], n_wide, n_out, rng=rng)

    def __call__(self, sequence: Array, side: Array) -> Array:
        """All three are (example, slot, channel, feature). `side` goes straight to the MLP; it and the
        outputs cover the last slots of `sequence`.
        """
        xp, (n_examples, n_slots, n_channels, _) = side.__array_namespace__(), side.shape
        h = self.bank(sequence.transpose(1, 2, 3, 0))[-n_slots:].transpose(3, 0, 1, 2)
        band = h.reshape(n_examples, n_slots, 1, -1) @ self.to_band / n_channels * self.from_band
        padded = xp.pad(h, [(0, 0), (0, 0), (1, 1), (0, 0)])
        return self.mlp(xp.concatenate([h, padded[:, :, :-2], padded[:, :, 2:], band, side], -1))

"""Estimates that several families share."""

import numpy as np
from scipy import special

from bandcast.learn.scores import DECILES

N_LEADS = 12
_RATES = special.expit(np.linspace(-12, 12, 97))


def quantiles(values: np.ndarray, levels: np.ndarray = DECILES) -> np.ndarray:
    """Quantiles of the observed values along the last axis, which they replace; NaN where there are none."""
    ordered = np.array(values, order="C")
    ordered.sort()
    return of_ordered(ordered, 0, (~np.isnan(ordered)).sum(-1), levels)


def of_ordered(
    ordered: np.ndarray, first: np.ndarray | int, count: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Quantiles of the `count` sorted values from `first` on, along the last axis."""
    last, start = count[..., None] - 1, np.minimum(first, ordered.shape[-1] - 1)[..., None]
    position = (levels * (last + 2) - 1).clip(0, last.clip(0))  # a new value falls below with chance `level`
    below, above = (
        np.take_along_axis(ordered, start + f(position).astype(int), -1) for f in (np.floor, np.ceil)
    )
    return (below + (above - below) * (position % 1)).astype(np.float32)


def rates(events: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Each channel's chance of an event, under a prior that is itself fitted to all the channels.

    One false alarm in a quiet band thus does not mark its channel, and none does not prove a chance of 0.
    The prior is a mixture over a grid of rates, fitted by EM, with Jeffreys' prior as one more channel.
    """
    pairs, inverse, count = np.unique(events + 1j * trials, return_inverse=True, return_counts=True)
    fit = np.outer(pairs.real, np.log(_RATES)) + np.outer(pairs.imag - pairs.real, np.log1p(-_RATES))
    likelihood = np.exp((fit - fit.max(1, keepdims=True)).clip(-200))
    prior = jeffreys = special.softmax(0.5 * np.log(_RATES * (1 - _RATES)))
    for _ in range(30):
        prior = prior * (count * (pairs.imag > 0) / (likelihood @ prior) @ likelihood) + jeffreys
        prior /= prior.sum()
    return (likelihood @ (prior * _RATES) / (likelihood @ prior))[inverse].astype(np.float32)


def ratio(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return total / np.maximum(count, np.float32(1e-20))


def runs(busy: np.ndarray, seen: np.ndarray, count: int) -> np.ndarray:
    """The lengths of the latest runs of one state, newest first. A gap does not end a run."""
    n_slots, state = busy.shape[1], busy.ravel()
    if seen.all():
        older = np.flatnonzero(state[1:] != state[:-1])
        newer = older + 1
    else:
        cell = np.flatnonzero(seen)
        change = np.flatnonzero(np.diff(state[cell]))
        older, newer = cell[change], cell[change + 1]
    last = n_slots * np.arange(1, len(busy) + 1)[:, None] - 1
    ends = np.r_[-1, older].take(np.searchsorted(newer, last, "right") - np.arange(count), mode="clip")
    return np.diff(np.minimum(last - ends, n_slots), prepend=0).astype(np.float32)


def leads(horizon: int) -> np.ndarray:
    """The steps ahead at which a model is fitted: all, or a dozen that thin out towards a far horizon."""
    every = np.arange(1, min(horizon, N_LEADS) + 1)
    return (
        every
        if horizon <= N_LEADS
        else every - 1 + np.geomspace(1, horizon - 11, N_LEADS).round().astype(int)
    )


def at_every_step(values: np.ndarray, horizon: int) -> np.ndarray:
    """Values whose second axis is `leads(horizon)`, interpolated to steps 1 to `horizon`."""
    if horizon <= N_LEADS:
        return values
    position = np.interp(np.arange(1, horizon + 1), leads(horizon), np.arange(N_LEADS))
    below = position.astype(int).clip(max=N_LEADS - 2)
    share = (position - below).astype(np.float32).reshape(-1, *[1] * (values.ndim - 2))
    return values[:, below] + (values[:, below + 1] - values[:, below]) * share


def first_busy(busy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From states over (example, step), what teaches `p_clear`, over (example, lead).

    They are how many slots since the lead before kept the horizon clear, and whether the next was busy.
    """
    n_busy, edges = np.cumsum(busy == 1, axis=1), np.r_[0, leads(busy.shape[1])[:-1]]
    n_clear, started = (
        np.add.reduceat((busy == state) & (n_busy == state), edges, axis=1, dtype=np.float32)
        for state in (0, 1)
    )
    return n_clear, started


def p_clear(stays_free: np.ndarray, horizon: int) -> np.ndarray:
    """(example, step), from the chance at each lead that a slot since the lead before stays free."""
    return stays_free.repeat(np.diff(leads(horizon), prepend=0), axis=1).cumprod(1)

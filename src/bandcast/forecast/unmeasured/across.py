"""`mlp` and `lstm-2d` across frequency. They learn from measured cells, hidden as the real gaps are."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bandcast.forecast.slots import evenly
from bandcast.forecast.unmeasured.beside import Beside, Profile
from bandcast.learn import scores
from bandcast.learn.bank import JoinedBank
from bandcast.learn.cells import Array, Mlp, constant, sigmoid, softplus
from bandcast.learn.training import mean_loss, train

N_SWEEPS = 8  # in a window
_HIDDEN_SHARE = 0.15
_IN_PLACE_SHARE = 0.4  # of the windows
_NEW_SHARE = 0.02  # of the band
_LINEAR_SHARE = 0.3  # a hedge for a channel that was never measured, and may be unlike any that was
_NEAR_BET = 8  # spreads by which a cell beside a measured one may stray further from linear interpolation
_N_CELLS = 300_000  # to train on

# From swings over (window, sweep, channel), NaN where unmeasured: their mean, variance and P(busy).
Estimator = Callable[[np.ndarray], tuple[np.ndarray, ...]]


class Puzzles(NamedTuple):
    """Over (window, sweep, channel)."""

    shown_db: np.ndarray  # swings
    hidden_db: np.ndarray  # NaN for the other cells
    familiar: np.ndarray  # whether the channel's habits may be used


class Lessons(NamedTuple):
    given: Beside
    sequence: np.ndarray | None  # for the LSTMs
    swing: np.ndarray
    busy: np.ndarray
    stake: np.ndarray  # 0 for a cell that is no target


def _read(out: Array, given: Beside) -> tuple[Array, Array, Array]:
    """The swing, the log of its variance, and the odds of busy.

    The network weighs the sources, starting near linear interpolation. Its weights are positive and its gain
    is bounded, so a signal stronger than any that it learnt from cannot throw it far.
    """
    xp = out.__array_namespace__()
    weights = (given.linear + 0.02) * xp.exp(4 * xp.tanh(out[..., 4:] / 4))
    mean = (weights * given.swings).sum(-1) / weights.sum(-1)
    mean = (1 + xp.tanh(out[..., 2] / 2)) * mean + 0.3 * xp.tanh(out[..., 0])
    return mean, 2 * out[..., 1] - 1, 4 * out[..., 3] + 6 * given.busy - 3


def _outputs(net: Any, given: Beside, sequence: Array) -> tuple[Array, Array, Array]:
    return _read(net(given.inputs) if sequence is None else net(sequence, given.inputs), given)


def _loss(net: Any, batch: Lessons) -> tuple[Array, Array]:
    xp = batch.swing.__array_namespace__()
    mean, log_variance, odds = _outputs(net, batch.given, batch.sequence)
    square, log_variance = (batch.swing - mean) ** 2, log_variance.clip(-10, 10)
    misfit = constant(square) * xp.exp(-log_variance) + log_variance + 10  # above zero, as `train` expects
    misfit += 5 * (softplus(odds) - batch.busy * odds)
    return 100 * batch.stake * (xp.sqrt(1 + square / 50) - 1) + 0.02 * misfit, batch.stake > 0


def _newcomers(n_windows: int, n_channels: int, rng: np.random.Generator) -> np.ndarray:
    """(window, channel): made-up signals on a few channels, in spreads. A band is not always as it was."""
    width = np.exp(rng.uniform(np.log(3), np.log(24), (n_windows, 1)))
    position = np.arange(n_channels) / width + rng.random((n_windows, 1))
    shape = n_windows, n_channels + 2
    heights = rng.exponential(4, shape) * (rng.random(shape) < _NEW_SHARE)
    below, above = (np.take_along_axis(heights, position.astype(int) + step, 1) for step in (0, 1))
    return (below + (above - below) * (position % 1)).astype(np.float32)


def _puzzles(level_db: np.ndarray, profile: Profile, first: np.ndarray, rng: np.random.Generator) -> Puzzles:
    """The windows that start at the sweeps `first`, under the log's own gaps, which are mostly shifted."""
    n_sweeps, n_channels = level_db.shape
    steps = np.arange(min(N_SWEEPS, n_sweeps))
    swing_db = level_db[first[:, None] + steps] - profile.usual_db
    swing_db += _newcomers(len(first), n_channels, rng)[:, None] * profile.spread_db.mean()
    share = np.isnan(level_db).mean(1)
    gappy = np.flatnonzero((share > 0) & (share < 1))
    hidden, strange = np.zeros(swing_db.shape, bool), np.tile(~profile.familiar, (len(first), 1))
    # Where the channels that are lost elsewhere were measured, the very task can be learnt.
    lost = np.isnan(level_db)[gappy[evenly(len(gappy), 2048)]].sum(0) * profile.familiar
    in_place = (~np.isnan(swing_db[:, 0]) @ lost > lost.sum() / 2) & (
        rng.random(len(first)) < _IN_PLACE_SHARE
    )
    for _ in range(int(np.clip(_HIDDEN_SHARE / share[gappy].mean() + 0.5, 1, 16)) if len(gappy) else 0):
        sweep = (rng.choice(gappy, len(first))[:, None] + steps - len(steps) // 2).clip(0, n_sweeps - 1)
        shift = rng.integers(1, n_channels, (len(first), 1)) * ~in_place[:, None]
        channel = (np.arange(n_channels) + shift) % n_channels
        hidden |= np.isnan(level_db[sweep[..., None], channel[:, None]]) & (share[sweep, None] < 1)
        strange |= ~profile.familiar[channel]
    blank = np.float32(np.nan)
    familiar = np.broadcast_to(~strange[:, None], hidden.shape)
    return Puzzles(np.where(hidden, blank, swing_db), np.where(hidden, swing_db, blank), familiar)


def _given(profile: Profile, shown_db: np.ndarray, familiar: np.ndarray, cells: np.ndarray) -> Beside:
    sweeps_db = shown_db.reshape(-1, shown_db.shape[-1])
    sweep, channel = np.nonzero(cells.reshape(sweeps_db.shape))
    return profile.beside(sweeps_db, sweep, channel, familiar[cells])


def _given_in_time(profile: Profile, shown_db: np.ndarray, familiar: np.ndarray, cells: np.ndarray) -> Beside:
    """With two more sources: the channel in the sweeps on either side, and in its whole window."""
    given = _given(profile, shown_db, familiar, cells)
    swing_db = shown_db.copy()
    swing_db[cells] = np.where(given.unit_db > 0, given.between * given.unit_db, np.nan)
    padded_db = np.pad(swing_db, [(0, 0), (1, 1), (0, 0)], constant_values=np.nan)
    window, _, channel = np.nonzero(cells)
    around_db = scores.mean(np.stack([padded_db[:, :-2][cells], padded_db[:, 2:][cells]]), axis=0)
    more = (
        np.c_[around_db, scores.mean(swing_db, axis=1)[window, channel]] / given.unit_db.clip(0.01)[:, None]
    )
    more = np.where(np.isnan(more), given.between[:, None], more).astype(np.float32)
    return given._replace(
        inputs=np.c_[given.inputs, np.arcsinh(more - given.between[:, None]).clip(-5, 5)],
        swings=np.c_[given.swings, more],
        linear=np.c_[given.linear, 0 * more],
    )


def _given_everywhere(
    profile: Profile, shown_db: np.ndarray, familiar: np.ndarray
) -> tuple[Beside, np.ndarray]:
    flat = _given(profile, shown_db, familiar, np.ones(shown_db.shape, bool))
    given = Beside(*(part.reshape(*shown_db.shape, *part.shape[1:]) for part in flat))
    own = np.arcsinh(np.nan_to_num(shown_db) / profile.spread_db)
    return given, np.stack([own, ~np.isnan(shown_db), np.arcsinh(given.between)], -1)


def _lessons(profile: Profile, puzzles: Puzzles, joined: bool) -> Lessons:
    busy = puzzles.hidden_db > profile.margin_db
    if joined:
        hidden_db = puzzles.hidden_db
        given, sequence = _given_everywhere(profile, puzzles.shown_db, puzzles.familiar)
    else:
        cells = ~np.isnan(puzzles.hidden_db)
        given, sequence = _given_in_time(profile, puzzles.shown_db, puzzles.familiar, cells), None
        hidden_db, busy = puzzles.hidden_db[cells], busy[cells]
    # Errors count in dB, but one wild channel must not set the weights for all.
    stake = ~np.isnan(hidden_db) * (given.unit_db**2 / np.mean(profile.spread_db**2)).clip(max=10)
    return Lessons(given, sequence, np.nan_to_num(hidden_db) / given.unit_db.clip(0.01), busy, stake)


def fit(level_db: np.ndarray, profile: Profile, seed: int, *, joined: bool) -> Estimator:
    """An MLP, which if `joined` also reads an LSTM for each channel."""
    rng = np.random.default_rng(seed)
    (n_sweeps, n_channels), n_steps = level_db.shape, min(N_SWEEPS, len(level_db))
    first = np.arange(n_sweeps - n_steps + 1)
    # Every fifth stretch of eight windows says when to stop, if the log is long enough to spare it.
    later = first // (8 * N_SWEEPS) % 5 == 2
    n_windows = max(32, _N_CELLS // (n_steps * n_channels))
    earlier, held = (
        _lessons(profile, _puzzles(level_db, profile, rng.choice(starts, count), rng), joined)
        for starts, count in [
            (first[~later], n_windows),
            (first[later] if later.any() else first, n_windows // 6),
        ]
    )
    n_out = 4 + earlier.given.swings.shape[-1]
    if joined:
        net: Any = JoinedBank(earlier.sequence, earlier.given.inputs, 4, 32, n_out, rng=rng)
        size, steps = max(2, 512 // n_channels), 400
    else:
        net, size, steps = Mlp(earlier.given.inputs.shape[-1], 48, n_out, rng=rng), 512, 800
    if earlier.stake.any():
        validate = mean_loss(_loss, held)
        net = train(
            net, _loss, earlier, steps=steps, seed=seed, validate=validate, patience=3, batch_size=size
        )

    def estimate(swing_db: np.ndarray) -> tuple[np.ndarray, ...]:
        cells, familiar = np.isnan(swing_db), np.broadcast_to(profile.familiar, swing_db.shape)
        if joined:
            given, sequence = _given_everywhere(profile, swing_db, familiar)
            mean, log_variance, odds = (part[cells] for part in _outputs(net, given, sequence))
            given = Beside(*(part[cells] for part in given))
        else:
            given = _given_in_time(profile, swing_db, familiar, cells)
            mean, log_variance, odds = _outputs(net, given, None)
        # Deep in a gap one or two events decide the error, so the network may not bet much on any.
        most, bet = 1 + _NEAR_BET * given.nearness**2, mean - given.between
        mean = given.between + most * np.tanh(bet * (1 - ~familiar[cells] * _LINEAR_SHARE) / most)
        unit_db, odds = np.where(given.unit_db > 0, [given.unit_db, odds], np.float32(np.nan))
        return mean * unit_db, np.exp(log_variance.clip(-10, 10)) * unit_db**2, sigmoid(odds)

    return estimate

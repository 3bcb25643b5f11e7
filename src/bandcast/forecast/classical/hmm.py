"""`hmm`: a hidden Markov model for each channel, whose next state depends on the last `order` states.

States emit symbols: bands of level, some on each side of the threshold. No shape of noise is assumed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from bandcast import progress
from bandcast.errors import BandcastError
from bandcast.forecast import estimates
from bandcast.forecast.classical import hmm_kernels
from bandcast.forecast.classical.climatology import Climatology
from bandcast.forecast.interface import Forecast, Past, Training
from bandcast.forecast.slots import CONTEXT
from bandcast.learn import deadline
from bandcast.learn.scores import DECILES
from bandcast.learn.settings import Setting
from bandcast.parallel import side_by_side

_N_SIDE, _N_WITHIN = 8, 8  # symbols on each side of the threshold, and quantiles kept of each symbol
_MOST_SLOTS = 8192
_MOST_BYTES = 1e9
_ROUNDS = 8  # of Baum-Welch at the first order, and again at the full one
_MOST_LANES, _LANE_BYTES = 64, 2.5e8
_ORDER, _STATES = Setting(2, 1, 4, most=1000), Setting(3, 2, 5, most=16)


@dataclass(frozen=True)
class Hmm:
    move: np.ndarray  # (channel, history, state)
    emit: np.ndarray  # (channel, symbol, state)
    edges_db: np.ndarray  # (channel, symbol - 1): a level on an edge belongs below it
    within_db: np.ndarray  # (channel, symbol, level): the quantiles of each symbol's levels
    mean_db: np.ndarray  # (channel, symbol)

    SETTINGS: ClassVar = {"order": _ORDER, "states": _STATES}

    @classmethod
    def fit(cls, training: Training, *, order: int = _ORDER.default, states: int = _STATES.default) -> Self:
        slot = training.slots.slot - training.slots.slot[-1] - 1
        recent = slot >= -_MOST_SLOTS
        n_slots, n_channels = -slot[recent][0], len(training.threshold_db)
        _check_memory(order, states, n_slots, n_channels)
        duty = training.once(Climatology.fit).duty
        parts, size = [], _n_lanes(n_slots, states**order, states)
        with progress.task("Fitting hidden states", -(-n_channels // size)) as advance:
            for start in range(0, n_channels, size):
                piece = slice(start, start + size)
                level_db = np.full((len(duty[piece]), n_slots), np.nan, np.float32)
                level_db[:, slot[recent]] = training.level_db[recent, piece].T
                edges_db = _edges_db(level_db, training.threshold_db[piece])
                symbols = _symbols(level_db, edges_db)
                count, *levels_db = _levels(level_db, symbols, training.threshold_db[piece])
                parts.append((*_baum_welch(symbols, count, duty[piece], order, states), edges_db, *levels_db))
                advance()
        return cls(*(np.concatenate(part).astype(np.float32) for part in zip(*parts, strict=True)))

    def predict(self, past: Past) -> Forecast:
        symbols = _symbols(past.level_db, self.edges_db[past.channel])
        size = _n_lanes(1, *self.move.shape[1:])

        def pieces() -> Iterator[slice]:
            for start in range(0, len(past), size):
                deadline.check()
                yield slice(start, start + size)

        def ahead(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            move, emit = (
                _in_lanes(part[past.channel[rows]].astype(float)) for part in (self.move, self.emit)
            )
            given = _in_lanes(symbols[rows]), move, emit, emit[:_N_SIDE].sum(0)
            return hmm_kernels.states_ahead(*given, past.horizon)

        parts = side_by_side(ahead, pieces())
        p_state, p_clear = (np.moveaxis(np.concatenate(part, -1), -1, 0) for part in zip(*parts, strict=True))
        p_symbol = p_state.astype(np.float32) @ self.emit[past.channel].swapaxes(1, 2)
        total, within_db = p_symbol.cumsum(-1), self.within_db[past.channel].reshape(len(past), -1)
        deciles_db = np.empty((len(past), past.horizon, len(DECILES)), np.float32)
        for column, decile in enumerate(DECILES):
            symbol = (total < decile).sum(-1, keepdims=True)
            up_to, chance = (np.take_along_axis(part, symbol, -1)[..., 0] for part in (total, p_symbol))
            within = ((1 - (up_to - decile) / chance) * _N_WITHIN).astype(int).clip(0, _N_WITHIN - 1)
            deciles_db[..., column] = np.take_along_axis(within_db, symbol[..., 0] * _N_WITHIN + within, 1)
        mean_db = np.einsum("esk,ek->es", p_symbol, self.mean_db[past.channel])
        return Forecast(mean_db, deciles_db, p_symbol[..., _N_SIDE:].sum(-1), p_clear)


def _n_lanes(n_slots: int, n_histories: int, n_states: int) -> int:
    """How many series to work on at once."""
    return int(np.clip(_LANE_BYTES // (8 * n_histories * (n_slots + 4 * n_states)), 1, _MOST_LANES))


def _in_lanes(by_channel: np.ndarray) -> np.ndarray:
    return np.moveaxis(by_channel, 0, -1).copy()


def _check_memory(order: int, n_states: int, n_slots: int, n_channels: int) -> None:
    each = 8 * (max(n_slots, CONTEXT) + 4 * n_channels * n_states)  # beliefs, and copies of the moves
    if order > (most := int(np.log(_MOST_BYTES / each) / np.log(n_states))):
        raise BandcastError(
            f"An hmm of order {order} with {n_states} states needs over {_MOST_BYTES / 1e9:g} GB of memory; "
            f"this log allows an order of {most} at most."
        )


def _edges_db(level_db: np.ndarray, threshold_db: np.ndarray) -> np.ndarray:
    """Each side is cut into equally common symbols."""
    threshold_db, cuts = threshold_db[:, None], np.arange(1, _N_SIDE) / _N_SIDE
    free_db, busy_db = (
        estimates.quantiles(np.where(side, level_db, np.float32(np.nan)), cuts)
        for side in (level_db <= threshold_db, level_db > threshold_db)
    )
    return np.c_[np.fmin(free_db, threshold_db), threshold_db, np.fmax(busy_db, threshold_db)]


def _symbols(level_db: np.ndarray, edges_db: np.ndarray) -> np.ndarray:
    symbols = -np.isnan(level_db).astype(np.int8)
    for edge_db in edges_db.T:
        symbols += level_db > edge_db[:, None]
    return symbols


def _levels(level_db: np.ndarray, symbols: np.ndarray, threshold_db: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each symbol's count, quantiles and mean. One that never came sits at the threshold."""
    count = np.stack([(symbols == symbol).sum(1) for symbol in range(2 * _N_SIDE)], 1)
    first, ordered = count.cumsum(1) - count, np.sort(level_db)
    rank = first[..., None] + (count[..., None] * (np.arange(_N_WITHIN) + 0.5) / _N_WITHIN).astype(int)
    within_db = ordered[np.arange(len(count))[:, None, None], rank.clip(max=ordered.shape[1] - 1)]
    totals_db = np.pad(np.nan_to_num(ordered).cumsum(1, dtype=float), [(0, 0), (1, 0)])
    mean_db = np.diff(np.take_along_axis(totals_db, first + count, 1), prepend=0) / count.clip(1)
    return (
        count,
        np.where(count[..., None] > 0, within_db, threshold_db[:, None, None]),
        np.where(count > 0, mean_db, threshold_db[:, None]),
    )


def _baum_welch(
    symbols: np.ndarray, count: np.ndarray, duty: np.ndarray, order: int, n_states: int
) -> tuple[np.ndarray, np.ndarray]:
    """Moves and emissions. Rare histories lean on the first-order chain, and rare states on the channel."""
    sides = (count + 1e-6).reshape(len(count), 2, _N_SIDE)
    usual = (sides / sides.sum(2, keepdims=True) * np.c_[1 - duty, duty][..., None]).reshape(*count.shape, 1)
    # States start spread over the levels that occur, so that even a rare busy level has one.
    rank = np.cumsum(count > 0, axis=1)[..., None] - 0.5
    near = rank / (rank[:, -1:] + 0.5).clip(1) * n_states - (np.arange(n_states) + 0.5)
    emit = _shares(usual * (0.001 + np.exp(-2 * near**2)), 1)
    move = np.full((len(count), n_states, n_states), 1 / n_states)  # a sticky start would blur a quick rhythm
    prior = 0.2 * _shares(np.eye(n_states) + 0.1, 1)
    for stage in range(1 + (order > 1)):
        if stage:
            move = np.tile(move, (1, n_states ** (order - 1), 1))
            prior = 5 * move
        for _ in range(_ROUNDS):
            deadline.check()
            moves, emissions = _expected_counts(symbols, move, emit)
            move, emit = _shares(moves + prior, 2), _shares(emissions + usual, 1)
    return move, emit


def _expected_counts(*by_channel: np.ndarray) -> list[np.ndarray]:
    """Half the channels on each of two cores."""
    n_halves = min(2, len(by_channel[0]))
    halves = zip(*(np.array_split(part, n_halves) for part in by_channel), strict=True)
    counts = side_by_side(lambda half: hmm_kernels.expected_counts(*map(_in_lanes, half)), list(halves))
    return [np.moveaxis(np.concatenate(part, -1), -1, 0) for part in zip(*counts, strict=True)]


def _shares(counts: np.ndarray, axis: int) -> np.ndarray:
    return counts / counts.sum(axis, keepdims=True)

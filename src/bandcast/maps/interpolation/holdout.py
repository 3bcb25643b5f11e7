"""Spatially blocked validation: whole blocks of the area are hidden, and then asked about."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from bandcast.maps.arrays import distinct
from bandcast.maps.geography import span_m
from bandcast.maps.interface import Cells, Estimate, Readings, Training
from bandcast.maps.interpolation.samples import Samples, Usual
from bandcast.parallel import side_by_side

# A position without a sensor, a sensor that is silent, and one that reports: each now and ahead.
# Quiet channels are judged apart, or their small errors would narrow the intervals of those in use.
SITUATIONS = [
    f"{where}{when}{channel}"
    for channel in ("", ", quiet")
    for where in ("elsewhere", "silent", "reporting")
    for when in ("", " ahead")
]
Z80 = 1.2816
_REPORTING_SLOTS, _NEAR_SLOTS = 3, 4
_FOLDS, _ROUNDS = 4, 6
_ASKED_MOVING, _ASKED_FIXED = 1000, 300  # in each fold or round, of each kind
_RUN_SLOTS = 32
_DOUBTED = 60  # independent errors that count as much as a model's own standard deviation
_HISTORY = 400_000  # readings that a round may see

Estimator = Callable[[Samples, Cells], Estimate]


class Tried(NamedTuple):
    situation: np.ndarray  # (cell,)
    apart: np.ndarray  # (cell,): true for one of each run of a series, whose errors are much alike
    stand: np.ndarray  # (cell,): the fixed sensor whose position was asked for without its name, or -1
    truth_db: np.ndarray  # (cell,)
    mean_db: np.ndarray  # (estimator, cell); NaN where one had no answer
    sd_db: np.ndarray  # (estimator, cell)

    def stretch(self, mean_db: np.ndarray, sd_db: np.ndarray) -> np.ndarray:
        """(situation,): the factor on `sd_db` at which 80% intervals hold. Few cells leave it near 1."""
        miss, stretch = abs(mean_db - self.truth_db) / sd_db, np.ones(len(SITUATIONS))
        for situation in np.unique(self.situation):
            cells = self.situation == situation
            n = np.count_nonzero(self.apart[cells])
            stretch[situation] = max(np.quantile(miss[cells], 0.8) / Z80, 0.1) ** (n / (n + _DOUBTED))
            if (self.stand[cells] >= 0).all() and not SITUATIONS[situation].endswith("quiet"):
                # A position's shadow is the same at all times, so each sensor gives one error: Student's t.
                n_stands = len(np.unique(self.stand[cells]))
                stretch[situation] *= special.stdtrit(max(n_stands - 1, 2), 0.9) / Z80
        return stretch


def situation(samples: Samples, at: Cells) -> np.ndarray:
    """(cell,): which of `SITUATIONS`."""
    last, kind = samples.known.slot[-1], samples.remembers(at).astype(int)
    station = samples.station(at)
    if (there := np.flatnonzero(kind & (station >= 0))).size:
        lead = samples.series.nearest(station[there], at.channel[there], at.slot[there].clip(max=last))[1]
        kind[there] += abs(lead) <= _REPORTING_SLOTS
    return 2 * kind + ((at.slot > last) & (samples.n_stations > 0)) + 6 * samples.usual.is_quiet(at)


def run(estimators: Sequence[Estimator], training: Training, usual: Usual, start: int) -> Tried:
    """Every estimator on hidden readings. Those of fixed sensors are taken from slot `start` on."""

    def tried(split: tuple[Readings, Readings]) -> Tried:
        known, hidden = split
        samples = Samples.of(known, usual)
        answers = np.array([estimate(samples, hidden)[:2] for estimate in estimators])
        kind, apart = situation(samples, hidden), np.zeros(len(hidden), bool)
        apart[distinct(kind, hidden.place, hidden.channel, hidden.slot // _RUN_SLOTS)[1]] = True
        stand = np.where(hidden.place >= len(known.place_m), hidden.place, -1)
        return Tried(kind, apart, stand, hidden.level_db, answers[:, 0], answers[:, 1])

    splits = (split for split in _splits(training, usual, start) if all(map(len, split)))
    none = np.zeros(0, int)
    parts = [
        Tried(none, none > 0, none, none, *np.zeros((2, len(estimators), 0))),
        *side_by_side(tried, splits),
    ]
    return Tried(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))


def stretch_for(estimate: Estimator, training: Training, usual: Usual) -> np.ndarray:
    tried = run([estimate], training, usual, int(training.readings.slot[0]))
    return tried.stretch(tried.mean_db[0], tried.sd_db[0])


def folds(readings: Readings, seed: int) -> np.ndarray:
    """(place,): squares like a chessboard of four colours, with some eight positions in each."""
    xy_m = readings.place_m[~readings.place_fixed]
    side_m = span_m(readings.place_m) / 4
    while side_m > 0.01 and len(distinct(*np.floor(xy_m / side_m).T)[1]) < min(len(xy_m) / 12, 300):
        side_m /= 1.3
    square = np.floor(readings.place_m / max(side_m, 0.01) + np.random.default_rng(seed).random(2))
    return (square % 2 @ [1, 2]).astype(int)


def _splits(training: Training, usual: Usual, start: int) -> Iterator[tuple[Readings, Readings]]:
    readings, rng = training.readings, np.random.default_rng(training.seed)
    moving, quiet = ~readings.place_fixed[readings.place], usual.is_quiet(readings)
    if moving.any():
        fold = folds(readings, training.seed)[readings.place]
        for hidden in (fold == one for one in range(_FOLDS)):
            yield readings.only(~hidden), readings.only(_some(hidden & moving, quiet, _ASKED_MOVING, rng))
    if not moving.all():
        yield from _rounds(readings, usual, start, training.horizon, rng)


def _rounds(
    readings: Readings, usual: Usual, start: int, horizon: int, rng: np.random.Generator
) -> Iterator[tuple[Readings, Readings]]:
    """Each round stops at a slot and hides some fixed sensors, together with any that stand beside them."""
    # Forecasts from one origin err alike, so a model that is meant for them gets more origins.
    n_rounds, horizon = (2 * _ROUNDS, horizon) if horizon else (_ROUNDS, _NEAR_SLOTS)
    fixed = np.flatnonzero(readings.place_fixed)
    tree = KDTree(readings.place_m[fixed])
    beside = tree.query_ball_point(tree.data, span_m(tree.data) / len(fixed) ** 0.5 / 20)
    mast = distinct(np.array([min(near) for near in beside]))[0]
    fold = np.full(len(readings.place_m), -1)
    n_folds = min(_ROUNDS, mast.max() + 1)
    fold[fixed] = rng.permutation(mast.max() + 1)[mast] % n_folds
    slots, n_places = np.unique(readings.slot[readings.slot >= start]), len(fold)
    first = 0.3 * len(slots)
    origins = slots[np.linspace(first, max(len(slots) - 1 - horizon, first), n_rounds).astype(int)]
    for turn, origin in enumerate(origins):
        stop = np.searchsorted(readings.slot, origin + horizon, "right")
        near = readings.only(slice(max(stop - _HISTORY, 0), stop))
        ahead, hidden = near.slot > origin, fold[near.place] == turn % n_folds
        now, shown = ~ahead & (near.slot >= start), ~hidden & (fold[near.place] >= 0)
        quiet = usual.is_quiet(near)
        n_shown = int(np.sum(now & shown & ~quiet) or np.sum(now & shown))
        lost = _some(now & shown, quiet, min(_ASKED_FIXED, n_shown // 20), rng)
        unseen = np.concatenate([_some(when & hidden, quiet, _ASKED_FIXED, rng) for when in (now, ahead)])
        asked = near.only(np.r_[unseen, unseen, lost, _some(ahead & shown, quiet, _ASKED_FIXED, rng)])
        # The first are asked for as bare positions: a second set of places that belong to no sensor.
        place = asked.place + n_places * (np.arange(len(asked)) < len(unseen))
        sites = np.r_[asked.place_site, np.full(n_places, -1)]
        visible = ~ahead & ~hidden
        visible[lost] = False
        yield (
            near.only(visible),
            replace(asked, place=place, place_m=np.tile(asked.place_m, (2, 1)), place_site=sites),
        )


def _some(allowed: np.ndarray, quiet: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """At most `most` rows of channels in use, however few those are, and half as many of quiet ones."""
    kinds = (np.flatnonzero(allowed & ~quiet), most), (np.flatnonzero(allowed & quiet), most // 2)
    drawn = [rows if len(rows) <= n else rng.choice(rows, n, replace=False) for rows, n in kinds]
    return np.sort(np.concatenate(drawn))

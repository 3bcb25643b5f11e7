"""`auto`: several ways to infer, weighted for each situation by how they did on hidden blocks of the area."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special
from scipy.optimize import nnls

from bandcast.maps.interface import Cells, Estimate, Readings, Training
from bandcast.maps.interpolation import holdout
from bandcast.maps.interpolation.idw import Idw
from bandcast.maps.interpolation.kriging import Kriging
from bandcast.maps.interpolation.pathloss import PathLoss
from bandcast.maps.interpolation.regression import Regression
from bandcast.maps.interpolation.samples import Samples, Usual
from bandcast.maps.sources.checked import CheckedSources

MEMBERS = "kriging", "idw", "switched", "companions", "pathloss", "rays"
_EARLIER, _LEAST_SLOTS = 0.75, 8
_PRIOR = np.array([1, 0, 1, 1, 1, 1.0])  # the weights where validation says little
# As how many cells the prior counts. In a survey the dozen readings of a hidden square err as one.
_PRIOR_CELLS, _PRIOR_CELLS_MOVING = 10, 120
_LEAST_WEIGHT = 0.03


@dataclass(frozen=True)
class Auto:
    """A member that the data give no footing is None. Saved models hold the fields by these names."""

    threshold_db: np.ndarray
    weight: np.ndarray  # (situation, member): see `holdout.SITUATIONS` and `MEMBERS`
    stretch: np.ndarray  # (situation,): of the standard deviation
    kriging: Kriging
    idw: Idw
    switched: CheckedSources | None = None
    companions: Regression | None = None
    pathloss: PathLoss | None = None
    rays: PathLoss | None = None  # the same coordinates as `pathloss`, without its law of distance

    @classmethod
    def fit(cls, training: Training) -> Self:
        # `whole` is fitted on everything and kept; `early` is the one that is tried on hidden readings.
        whole = early = cls._unweighted(training)
        slots = np.unique(training.readings.slot)
        start = slots[0]
        if whole.kriging.passing and len(slots) >= _LEAST_SLOTS:
            # Members that remember must not have seen what they are tried on.
            start = slots[int(_EARLIER * len(slots))]
            earlier = replace(training, readings=training.readings.between(slots[0], start))
            early = replace(cls._unweighted(earlier), switched=CheckedSources.fit(earlier))
        else:
            whole = early = replace(whole, companions=None)
        members, usual = early._members(), replace(early.kriging.usual, quiet=whole.kriging.usual.quiet)
        tried = holdout.run([member.estimate for member in members.values()], training, usual, start)
        weight = np.zeros_like(whole.weight)
        prior_cells = _PRIOR_CELLS if whole.kriging.passing else _PRIOR_CELLS_MOVING
        for situation, own in enumerate(weight):
            cells = tried.situation == situation
            own[list(members)] = _weights(
                tried.mean_db[:, cells] - tried.truth_db[cells], _PRIOR[list(members)], prior_cells
            )
        mean_db, sd_db, _ = _blended(weight[tried.situation][:, list(members)].T, tried.mean_db, tried.sd_db)
        switched = CheckedSources.fit(training) if weight[:, MEMBERS.index("switched")].any() else None
        return replace(whole, weight=weight, stretch=tried.stretch(mean_db, sd_db), switched=switched)

    @classmethod
    def _unweighted(cls, training: Training) -> Self:
        samples, seed = Samples.of(training.readings, Usual.of(training)), training.seed
        kriging = Kriging.on(samples, seed)
        return cls(
            training.threshold_db,
            np.zeros((len(holdout.SITUATIONS), len(MEMBERS))),
            np.ones(len(holdout.SITUATIONS)),
            kriging,
            Idw(samples.usual),
            None,  # slow, so it is fitted only where it counts
            Regression.fit(samples, training.step_s, seed),
            *([] if kriging.passing else PathLoss.fit(samples, seed)),
        )

    def _members(self) -> dict:
        return {number: member for number, name in enumerate(MEMBERS) if (member := getattr(self, name))}

    def predict(self, known: Readings, at: Cells) -> Estimate:
        samples = Samples.of(known, self.kriging.usual)
        situation = holdout.situation(samples, at)
        weight, answers = self.weight[situation].T, np.full((3, len(MEMBERS), len(at)), np.nan)
        for number, member in reversed(self._members().items()):
            if member is self.kriging:  # it steps in wherever another has no answer
                weight[0] += np.sum(weight[1:], 0, where=np.isnan(answers[0, 1:]))
            if (rows := np.flatnonzero(weight[number])).size:
                mean_db, sd_db, p_busy = member.estimate(samples, some := at.only(rows))
                if p_busy is None:
                    p_busy = special.ndtr(
                        (mean_db - self.threshold_db[some.channel]) / (sd_db * self.stretch[situation[rows]])
                    )
                answers[:, number, rows] = mean_db, sd_db, p_busy
        mean_db, sd_db, p_busy = _blended(self.weight[situation].T, *answers)
        return Estimate(mean_db, sd_db * self.stretch[situation], p_busy)


def _weights(miss_db: np.ndarray, prior: np.ndarray, prior_cells: int) -> np.ndarray:
    """Of least squared error among those that sum to 1. `miss_db` is (member, cell), kriging first."""
    prior = prior * np.isfinite(miss_db).any(1)
    prior[0] = 1
    able = np.isfinite(miss_db).any(1) | (prior > 0)
    miss_db = np.where(np.isnan(miss_db), miss_db[0], miss_db)[able]
    miss = miss_db / (np.sqrt(np.sum(miss_db**2, 1).min() / max(miss_db.shape[1], 1)) + 1e-3)
    pull, heavy = np.sqrt(prior_cells), 1e3 * np.sqrt(miss.shape[1] + 1)
    system = np.r_[miss.T, pull * np.eye(len(miss)), np.full((1, len(miss)), heavy)]
    weight = np.zeros(len(prior))
    weight[able] = nnls(system, np.r_[np.zeros(miss.shape[1]), pull * prior[able] / prior.sum(), heavy])[0]
    weight[weight < _LEAST_WEIGHT] = 0
    return weight / weight.sum()


def _blended(
    weight: np.ndarray, mean_db: np.ndarray, sd_db: np.ndarray, p_busy: np.ndarray | None = None
) -> Estimate:
    """Arrays are (member, cell). Members that disagree widen the answer."""

    def mixed(values: np.ndarray) -> np.ndarray:
        return np.sum(weight * np.where(np.isnan(mean_db), values[0], values), 0, where=weight > 0)

    middle_db = mixed(mean_db)
    return Estimate(
        middle_db,
        np.sqrt(mixed(sd_db**2 + (mean_db - middle_db) ** 2)),
        None if p_busy is None else mixed(p_busy),
    )

"""`seasonal`: each channel repeats its average cycle, with the period that explains it best."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from bandcast.forecast import estimates
from bandcast.forecast.classical import periods
from bandcast.forecast.classical.climatology import Climatology
from bandcast.forecast.interface import Forecast, Past, Training
from bandcast.forecast.residuals import LevelAndErrors, trials
from bandcast.forecast.slots import Slots

_MOST_PHASES = 336  # half hours in a week


def _phase(since_s: np.ndarray, period_s: np.ndarray | float, n_phases: np.ndarray | int) -> np.ndarray:
    return np.round(since_s / period_s * n_phases).astype(int) % n_phases


class _Folding:
    """The sweeps, gathered by their phase in one period."""

    def __init__(self, slots: Slots, period_s: float) -> None:
        since_s, ones = slots.time_s - slots.time_s[-1], np.ones(len(slots), np.float32)
        self.period_s, self.n_phases = period_s, _phases_in(period_s / slots.step_s, len(slots))
        self._phase = _phase(since_s, period_s, self.n_phases)
        self._visit = np.r_[0, np.cumsum((np.diff(self._phase) != 0) | (np.diff(since_s) > period_s / 2))]
        sweep = np.arange(len(slots))
        self._by_phase = sparse.csr_array((ones, (self._phase, sweep)), (self.n_phases, len(slots)))
        self._by_visit = sparse.csr_array((ones, (self._visit, sweep)))

    def sums(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of (sweep, channel) values: for each phase, and for each sweep at its phase in the other cycles."""
        total = self._by_phase @ values
        others = total.take(self._phase, 0)
        others -= (
            values if self._visit[-1] + 1 == len(values) else (self._by_visit @ values).take(self._visit, 0)
        )
        return total, others


@dataclass(frozen=True)
class Seasonal(LevelAndErrors):
    epoch_s: float  # the time of phase 0
    period_s: np.ndarray  # (channel,)
    n_phases: np.ndarray  # (channel,): 1 where no cycle was found
    cycle_db: np.ndarray  # (channel, phase)

    @classmethod
    def fit(cls, training: Training) -> Self:
        slots, mean_db = training.slots, training.once(Climatology.fit).mean_db
        sweep = slots.around(training.once(trials)[0], estimates.leads(training.horizon))
        foldings = [_Folding(slots, period_s) for period_s in periods.candidates_s(slots, mean_db)]

        def best(level_db: np.ndarray, some: slice) -> tuple[np.ndarray, ...]:
            anomaly_db = np.ascontiguousarray(level_db - mean_db[some])
            missing, n_channels = np.isnan(anomaly_db), level_db.shape[1]
            anomaly_db[missing] = 0
            weight = (~missing if missing.any() else ~missing[:, :1]).astype(np.float32)
            least_error = 0.98 * np.einsum("tc,tc->c", anomaly_db, anomaly_db)
            period_s, n_phases = np.full(n_channels, slots.step_s), np.ones(n_channels, int)
            cycle_db = np.zeros((n_channels, _MOST_PHASES), np.float32)
            fitted_db = np.zeros((n_channels, *sweep.shape), np.float32)
            for folding in foldings:
                # Each cycle is forecast from the others, so that a long period gains nothing by memorising.
                (total, others_db), (count, n_others) = folding.sums(anomaly_db), folding.sums(weight)
                others_db /= n_others.clip(1)
                miss_db = anomaly_db - others_db
                miss_db[missing] = 0
                error = np.einsum("tc,tc->c", miss_db, miss_db)
                better = error < least_error
                least_error[better] = error[better]
                period_s[better], n_phases[better] = folding.period_s, folding.n_phases
                cycle_db[better, : folding.n_phases] = (total / count.clip(1)).T[better]
                fitted_db[better] = np.moveaxis(others_db[sweep], -1, 0)[better]
            return period_s, n_phases, cycle_db, fitted_db

        period_s, n_phases, cycle_db, fitted_db = training.in_blocks(best)
        errors = cls.measure(training, np.moveaxis(fitted_db, 0, -1) + mean_db)
        return cls(
            *errors, slots.time_s[-1], period_s, n_phases, cycle_db[:, : n_phases.max()] + mean_db[:, None]
        )

    def predict(self, past: Past) -> Forecast:
        channel = past.channel[:, None]
        since_s = past.time_s(np.arange(1, past.horizon + 1)) - self.epoch_s
        return self.around(
            self.cycle_db[channel, _phase(since_s, self.period_s[channel], self.n_phases[channel])], past
        )


def _phases_in(period: float, n_sweeps: int) -> int:
    """A phase for each slot of the period; finer for a short uneven one, coarser where sweeps are few."""
    whole = abs(period - round(period)) < 1e-6
    wanted = round(period) if whole or period > 24 else round(4 * period)
    return (
        wanted
        if wanted <= min(_MOST_PHASES, n_sweeps // 3)
        else int(np.clip(n_sweeps // 12, 2, _MOST_PHASES))
    )

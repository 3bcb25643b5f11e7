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

_MOST_PHASES = 336  # half hours in a week


def _phase(since_s: np.ndarray, period_s: np.ndarray | float, n_phases: np.ndarray | int) -> np.ndarray:
    return np.round(since_s / period_s * n_phases).astype(int) % n_phases


@dataclass(frozen=True)
class Seasonal(LevelAndErrors):
    epoch_s: float  # the time of phase 0
    period_s: np.ndarray  # (channel,)
    n_phases: np.ndarray  # (channel,): 1 where no cycle was found
    cycle_db: np.ndarray  # (channel, phase)

    @classmethod
    def fit(cls, training: Training) -> Self:
        slots, mean_db = training.slots, training.once(Climatology.fit).mean_db
        seen = ~np.isnan(training.level_db)
        anomaly_db = np.where(seen, training.level_db - mean_db, 0)
        since_s = slots.time_s - slots.time_s[-1]
        sweep = slots.around(training.once(trials)[0], estimates.leads(training.horizon))

        least_error = 0.98 * (anomaly_db**2).sum(0)
        period_s, n_phases = np.full(len(mean_db), slots.step_s), np.ones(len(mean_db), int)
        cycle_db = np.zeros((len(mean_db), _MOST_PHASES), np.float32)
        fitted_db = np.zeros((*sweep.shape, len(mean_db)), np.float32)
        for candidate_s in periods.candidates_s(slots, anomaly_db):
            n = _phases_in(candidate_s / slots.step_s, len(slots))
            phase = _phase(since_s, candidate_s, n)
            fold = sparse.csr_array(
                (np.ones(len(phase), np.float32), (phase, np.arange(len(phase)))), (n, len(phase))
            )
            total, count = fold @ anomaly_db, fold @ seen.astype(np.float32)
            # Each cycle is forecast from the others, so that a long period gains nothing by memorising.
            visit = np.r_[0, np.cumsum((np.diff(phase) != 0) | (np.diff(since_s) > candidate_s / 2))]
            own = sparse.csr_array((fold.data, (visit, np.arange(len(phase)))))
            own_total, own_count = own @ anomaly_db, own @ seen.astype(np.float32)
            others_db = (total[phase] - own_total[visit]) / (count[phase] - own_count[visit]).clip(1)
            error = (np.where(seen, anomaly_db - others_db, 0) ** 2).sum(0)
            better = error < least_error
            least_error[better], period_s[better], n_phases[better] = error[better], candidate_s, n
            cycle_db[better, :n] = (total / count.clip(1)).T[better]
            fitted_db[..., better] = others_db[:, better][sweep]
        errors = cls.measure(training, fitted_db + mean_db)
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

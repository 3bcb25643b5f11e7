"""Deciles and P(busy) for models that forecast one level, from how such forecasts fared in training."""

from dataclasses import dataclass

import numpy as np

from bandcast.forecast import estimates
from bandcast.forecast.classical.climatology import Climatology
from bandcast.forecast.interface import Forecast, Past, Training
from bandcast.forecast.slots import evenly, take

_MARGIN_EDGES = np.array([-4, -2, -1, -0.5, -0.25, 0, 0.25, 0.5, 1, 2, 4], np.float32)
_DUTY_EDGES = [0.005, 0.02, 0.1, 0.3, 0.7, 0.9, 0.98, 0.995]
_N_MARGINS, _N_DUTIES = len(_MARGIN_EDGES) + 1, len(_DUTY_EDGES) + 1
_PRIOR_CASES = 10


def trials(training: Training) -> tuple[np.ndarray, np.ndarray]:
    """Origin sweeps to try a model from, and the levels that followed: (origin, lead, channel)."""
    n_sweeps, n_channels = training.level_db.shape
    origin = evenly(n_sweeps - 1, int(np.clip(50_000 // n_channels, 128, 2048)))
    return origin, take(training.level_db, training.slots.around(origin, estimates.leads(training.horizon)))


@dataclass(frozen=True)
class LevelAndErrors:
    error_deciles_db: np.ndarray  # (channel, lead, 9)
    width_db: np.ndarray  # (channel,): of the errors
    duty_class: np.ndarray  # (channel,)
    busy_share: np.ndarray  # (lead, duty class, margin class)

    @staticmethod
    def measure(
        training: Training, point_db: np.ndarray, future_db: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The fields above, from forecasts of `future_db`, which by default is that of the `trials`.

        P(busy) is counted, not read off the errors: else one high sample of noise would foretell another.
        """
        future_db = training.once(trials)[1] if future_db is None else future_db
        error_db = future_db - point_db
        deciles_db = estimates.quantiles(error_db.transpose(2, 1, 0))
        for lead in range(1, deciles_db.shape[1]):  # a lead that gaps hid has the errors of the one before
            np.copyto(deciles_db[:, lead], deciles_db[:, lead - 1], where=np.isnan(deciles_db[:, lead]))
        width_db = np.fmax(np.fmax.reduce(deciles_db[..., -1] - deciles_db[..., 0], axis=1), np.float32(0.01))
        duty = training.once(Climatology.fit).duty
        duty_class = np.digitize(duty, _DUTY_EDGES)

        shape = future_db.shape[1], _N_DUTIES, _N_MARGINS
        margin = np.digitize((point_db - training.threshold_db) / width_db, _MARGIN_EDGES)
        case = margin + (np.arange(shape[0])[:, None] * _N_DUTIES + duty_class) * _N_MARGINS
        seen = ~np.isnan(error_db + training.threshold_db)
        count, busy = (
            np.bincount(case[which], minlength=np.prod(shape)).reshape(shape)
            for which in (seen, seen & (future_db > training.threshold_db))
        )
        n_alike = np.bincount(duty_class, minlength=_N_DUTIES)
        usual = np.bincount(duty_class, duty, _N_DUTIES) / n_alike.clip(1)
        # With no cases to go by, a level well past the threshold stays there.
        prior = np.tile(usual[:, None], _N_MARGINS)
        prior[:, :3], prior[:, -3:] = prior[:, :3].clip(max=0.02), prior[:, -3:].clip(min=0.98)
        share = (busy + _PRIOR_CASES * prior) / (count + _PRIOR_CASES)
        return deciles_db, width_db, duty_class, share.astype(np.float32)

    def around(self, point_db: np.ndarray, past: Past) -> Forecast:
        """The forecast whose level is `point_db`, over (example, step) or (example, 1)."""
        point_db = np.broadcast_to(point_db, (len(past), past.horizon)).astype(np.float32)
        errors_db = estimates.at_every_step(self.error_deciles_db[past.channel], past.horizon)
        margin = (point_db - past.threshold_db[:, None]) / self.width_db[past.channel, None]
        share = estimates.at_every_step(self.busy_share[None], past.horizon)[0]
        case = (
            np.arange(past.horizon),
            self.duty_class[past.channel, None],
            np.digitize(margin, _MARGIN_EDGES),
        )
        return Forecast(point_db, point_db[..., None] + errors_db, share[case])

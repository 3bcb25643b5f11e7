"""Forecasts set against what followed."""

from typing import NamedTuple

import numpy as np

from bandcast.forecast.interface import Examples, Forecast
from bandcast.forecast.slots import Slots
from bandcast.learn import scores

_MOST_BLOCKS = 12


class Outcome(NamedTuple):
    """Arrays over examples, NaN for those of which nothing was observed."""

    crps_db: np.ndarray  # these two are sums over the observed steps
    brier: np.ndarray
    p_clear: np.ndarray  # these two cover the steps before the first that was not observed
    clear: np.ndarray
    whole: np.ndarray  # whether that is all of them

    @classmethod
    def of(cls, forecast: Forecast, examples: Examples) -> "Outcome":
        assert forecast.p_clear is not None
        busy = examples.busy
        crps_db, brier = (
            np.where(np.isnan(loss).all(1), np.nan, np.nansum(loss, 1, dtype=float))
            for loss in (
                scores.crps(examples.future_db, forecast.deciles_db),
                scores.brier(forecast.p_busy, busy),
            )
        )
        so_far = np.maximum.accumulate(busy + 0 * forecast.p_busy, axis=1)  # NaN from the first gap on
        n_steps = (~np.isnan(so_far)).sum(1)
        last = np.arange(len(busy)), (n_steps - 1).clip(0)
        return cls(crps_db, brier, forecast.p_clear[last], 1 - so_far[last], n_steps == busy.shape[1])


def blocks(slots: Slots, examples: Examples) -> np.ndarray:
    """Each example's stretch of time. Stretches are two horizons long or more, so few futures are shared."""
    slot = slots.slot[examples.origin] - slots.slot[examples.origin[0]]
    return slot // max(2 * examples.past.horizon, slot[-1] // _MOST_BLOCKS + 1)


def mean_scores(forecast: Forecast, examples: Examples, outcome: Outcome) -> dict[str, float]:
    """The columns of a backtest that a model has by itself."""
    truth_db, busy, deciles_db = examples.future_db, examples.busy, forecast.deciles_db
    called = np.where(np.isnan(forecast.p_busy), np.nan, forecast.p_busy > 0.5)
    p_clear, clear = outcome.p_clear[outcome.whole], outcome.clear[outcome.whole]
    losses = {
        "crps_db": scores.crps(truth_db, deciles_db),
        "brier": scores.brier(forecast.p_busy, busy),
        "false_alarms": called[busy == 0],
        "missed": 1 - called[busy == 1],
        "cover80": scores.covered(truth_db, deciles_db[..., 0], deciles_db[..., -1]),
        "clear_brier": scores.brier(p_clear, clear),
        "clear_predicted": p_clear,
        "clear_observed": clear,
    }
    rmse_db = float(scores.rms(truth_db - forecast.mean_db))
    return {"rmse_db": rmse_db} | {name: float(scores.mean(loss)) for name, loss in losses.items()}

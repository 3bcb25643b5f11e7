"""`auto`: the family that best forecasts the last fifth of the data from the rest."""

from contextlib import suppress
from typing import Any

import numpy as np

from bandcast import progress, registry
from bandcast.errors import BandcastError
from bandcast.forecast.evaluate import Outcome
from bandcast.forecast.interface import Training
from bandcast.forecast.joint import Joint
from bandcast.learn import scores

# Added to each loss. Anything must beat climatology by more than chance usually does. The network
# wins near ties with the rest, because it alone adapts when the band changes.
_HANDICAPS = {
    "climatology": 0,
    "markov": 0.03,
    "persistence": 0.03,
    "smoothing": 0.03,
    "seasonal": 0.03,
    "pretrained": 0.005,
}
_LEAST_EVENTS = 10  # keeps a handful of busy cells from deciding


class Auto:
    @staticmethod
    def choose(training: Training) -> str:
        losses = {}
        with progress.task("Choosing a model", len(_HANDICAPS)) as advance:
            for name, handicap in _HANDICAPS.items():
                with suppress(BandcastError):  # a family that cannot use this log is no candidate
                    losses[name] = _validation_loss(registry.get(name), training) + handicap
                advance()
        return min(losses, key=losses.__getitem__, default="climatology")


def _validation_loss(family: Any, training: Training) -> float:
    """Half for the levels, a quarter each for busy slots and clear horizons. Differences are relative."""
    # A family that holds out the same sweeps for its own fit offers that stage as `draft`.
    draft = training.once(family.draft) if hasattr(family, "draft") else training.earlier.once(family.fit)
    examples = training.validation
    outcome = Outcome.of(training.earlier.once(Joint.fit).forecast(draft, examples.past), examples)
    losses = [
        scores.mean(outcome.crps_db) + 1e-6,
        np.nansum(outcome.brier) + 4 * _LEAST_EVENTS,
        np.nansum(scores.brier(outcome.p_clear, outcome.clear)) + _LEAST_EVENTS,
    ]
    return float(np.log(losses) @ [0.5, 0.25, 0.25])

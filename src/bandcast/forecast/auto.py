"""`auto`: the family that best forecasts the last fifth of the data from the rest."""

import numpy as np

from bandcast import progress, registry
from bandcast.errors import BandcastError
from bandcast.forecast.evaluate import Outcome
from bandcast.forecast.interface import Training
from bandcast.forecast.joint import Joint
from bandcast.learn import scores

# Simplest first. A later one must win by the margin, which chance alone seldom reaches.
_CANDIDATES = ["climatology", "markov", "persistence", "smoothing", "seasonal", "lstm"]
_MARGIN = 0.01
_LEAST_EVENTS = 10


class Auto:
    @staticmethod
    def choose(training: Training) -> str:
        examples, joint = training.validation, training.earlier.once(Joint.fit)
        chosen, least = _CANDIDATES[0], np.inf
        with progress.task("Choosing a model", len(_CANDIDATES)) as advance:
            for name in _CANDIDATES:
                family = registry.get(name)
                # A family that holds out the same sweeps for its own fit offers that stage as `draft`.
                draft = (
                    training.once(family.draft)
                    if hasattr(family, "draft")
                    else training.earlier.once(family.fit)
                )
                try:
                    loss = _loss(Outcome.of(joint.forecast(draft, examples.past), examples))
                except BandcastError:
                    loss = np.inf
                if loss < least - _MARGIN:
                    chosen, least = name, loss
                advance()
        return chosen


def _loss(outcome: Outcome) -> float:
    """Half for the levels, a quarter each for busy slots and clear horizons. Differences are relative."""
    brier, clear_brier = np.nansum(outcome.brier), np.nansum((outcome.p_clear - outcome.clear) ** 2)
    crps_db = scores.mean(outcome.crps_db)
    return float(
        np.log([crps_db + 1e-6, brier + 4 * _LEAST_EVENTS, clear_brier + _LEAST_EVENTS]) @ [0.5, 0.25, 0.25]
    )

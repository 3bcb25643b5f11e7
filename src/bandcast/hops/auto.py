"""`auto`: whichever family does best on the latest quarter, having learnt from the rest."""

from contextlib import suppress
from dataclasses import replace
from typing import ClassVar

import numpy as np

from bandcast import progress
from bandcast.errors import BandcastError
from bandcast.hops import fitting
from bandcast.hops.fitting import Fitted
from bandcast.hops.interface import Training
from bandcast.hops.outcomes import Outcome, outcome
from bandcast.hops.shortlist import NETWORKS, Shortlist
from bandcast.learn import scores
from bandcast.learn.settings import Setting

_SIMPLEST = "commonest", "periodic"  # they keep their place unless they are clearly beaten
_MOST_HOPS = 100_000
_MOST_EXAMPLES, _MOST_CELLS = 2000, 10_000
_SOLVED_HITS, _SOLVED_ERROR = 0.97, 1e-8  # past these, a search costs more than it can gain


class Auto:
    SETTINGS: ClassVar = {"networks": Setting(1, 1, 1, least=0, most=len(NETWORKS))}  # how many to try

    @classmethod
    def choose(cls, training: Training, networks: int | None = None) -> Fitted:
        """The best family, fitted to all the hops."""
        networks = 1 if networks is None and training.tune_s else networks
        # A network is tuned before it is judged, and again on all the hops if it wins.
        training = replace(training, tune_s=training.tune_s / ((networks or 0) + 1))
        best = _best(training.last(_MOST_HOPS), Shortlist(training.hops, networks))
        if hasattr(best.predictor, "refitted"):  # it need not search again
            return replace(best, predictor=best.predictor.refitted(training))
        return fitting.fit(best.name, training)


def _best(training: Training, shortlist: Shortlist) -> Fitted:
    earlier = training.first(int(0.75 * len(training.hops)))
    reach = max(training.horizon, training.hops.wait())  # or no hop might be there to judge by
    most = int(np.clip(_MOST_CELLS // reach, 50, _MOST_EXAMPLES))
    examples = replace(training, horizon=reach).spread(most, start=len(earlier.hops) - 1)
    leader = fitting.fit("commonest", earlier)
    best = naive = outcome(leader, examples)
    tried = [leader.predictor]
    with progress.task("Comparing predictors", len(shortlist.names)) as advance:
        for name in shortlist.names:
            if _solved(best, naive, labels=training.hops.channels is not None):
                break
            with suppress(BandcastError):
                if shortlist.worth(name, tried):
                    result = outcome(fitted := fitting.fit(name, earlier), examples)
                    tried.append(fitted.predictor)
                    sigmas = 2 if leader.name in _SIMPLEST else 1 if name in NETWORKS else 0
                    if scores.beats(result.loss, best.loss, sigmas):
                        best, leader = result, fitted
            advance()
    return leader


def _solved(result: Outcome, naive: Outcome, *, labels: bool) -> bool:
    if not result.heard.any():
        return False
    if labels:
        return np.nanmean(result.hit) >= _SOLVED_HITS and np.nansum(result.loss) <= 0.2 * np.nansum(
            naive.loss
        )
    return np.nansum(result.loss) <= _SOLVED_ERROR * np.nansum(naive.loss)

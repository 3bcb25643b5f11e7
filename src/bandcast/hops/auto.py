"""`auto`: whichever family does best on the latest quarter, having learnt from the rest."""

from contextlib import suppress
from dataclasses import replace
from typing import ClassVar

import numpy as np

from bandcast import progress, registry
from bandcast.errors import BandcastError
from bandcast.hops import family, outcomes
from bandcast.hops.interface import Training
from bandcast.learn.settings import Setting

MAPS = "polynomial", "local", "kernel"
_FOR_LABELS = "periodic", "recurrence", "markov", "recency", "truncated", "quantised", *MAPS
_FOR_VALUES = "polynomial", "periodic", "recurrence", "local", "kernel", "markov", "truncated"
_SIMPLEST = "commonest", "periodic"  # they keep their place unless they are clearly beaten
_NETWORKS = "ntcn-gru", "tcn-embedded", "lstm", "tcn", "tcn-gru"
_LEAST_FOR_NETWORKS = 500  # hops
_FARTHEST = 100  # across so many missed slots, only a period helps
_MOST_HOPS = 100_000
_MOST_EXAMPLES, _MOST_CELLS = 2000, 20_000
_SOLVED_HITS, _SOLVED_ERROR = 0.97, 1e-8  # past these, a search costs more than it can gain


class Auto:
    SETTINGS: ClassVar = {"networks": Setting(1, 1, 1, least=0, most=len(_NETWORKS))}  # how many to try

    @classmethod
    def choose(cls, training: Training, networks: float = 1) -> tuple[str, dict[str, float], Training]:
        """The family, its settings, and what to fit it on."""
        recent = training.last(_MOST_HOPS)
        earlier = replace(recent.first(int(0.75 * len(recent.hops))), tune_s=0)
        reach = max(training.horizon, recent.hops.wait())  # or no hop might be there to judge by
        most = int(np.clip(_MOST_CELLS // reach, 50, _MOST_EXAMPLES))
        examples = replace(recent, horizon=reach).spread(most, start=len(earlier.hops) - 1)
        best, chosen = outcomes.outcome(family.fit("commonest", earlier), examples), "commonest"
        naive = np.nansum(best.loss)
        names = candidates(training, int(networks))
        with progress.task("Comparing predictors", len(names)) as advance:
            for name in names:
                if _solved(best, naive, labels=training.hops.channels is not None):
                    break
                # A network is tuned before it is judged, and again on all the hops if it wins.
                tune_s = training.tune_s / (networks + 1) * (name in _NETWORKS)
                with suppress(BandcastError):
                    fitted = family.fit(name, replace(earlier, tune_s=tune_s))
                    result = outcomes.outcome(fitted, examples)
                    if _better(result, best, 2 if chosen in _SIMPLEST else 1 if name in _NETWORKS else 0):
                        best, chosen = result, name
                advance()
        return chosen, {}, replace(training, tune_s=training.tune_s / (networks + 1))


def candidates(training: Training, networks: int) -> list[str]:
    """The families worth trying, the cheapest first."""
    if training.hops.wait() > _FARTHEST:
        return ["periodic"]
    exact = _FOR_VALUES if training.hops.channels is None else _FOR_LABELS
    enough = len(training.hops) >= _LEAST_FOR_NETWORKS
    return [*exact, *(name for name in _NETWORKS[: networks * enough] if name in registry.names(kind="hops"))]


def _solved(result: outcomes.Outcome, naive: float, *, labels: bool) -> bool:
    if not result.heard.any():
        return False
    if labels:
        return np.nanmean(result.hit) >= _SOLVED_HITS and np.nansum(result.loss) <= 0.2 * naive
    return np.nansum(result.loss) <= _SOLVED_ERROR * naive


def _better(result: outcomes.Outcome, best: outcomes.Outcome, sigmas: float) -> bool:
    """By more than so many standard errors. Examples near each other share hops, so they count in blocks."""
    gain = np.nansum(best.loss - result.loss, axis=1)
    blocks = np.array([block.sum() for block in np.array_split(gain, min(len(gain), 40))])
    error = blocks.std() / np.sqrt(max(len(blocks) - 1, 1))
    return blocks.mean() > sigmas * error and gain.sum() > 1e-4 * np.nansum(best.loss)

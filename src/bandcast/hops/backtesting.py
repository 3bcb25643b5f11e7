"""Score hop predictors on the last fifth of a sequence, having fitted them on the rest."""

from collections.abc import Iterable
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from bandcast import progress, registry
from bandcast.errors import BandcastError
from bandcast.hops import fitting, inputs, outcomes
from bandcast.hops.model import training_for
from bandcast.learn import scores
from bandcast.learn.family import shared_out
from bandcast.learn.threads import one_blas_thread

LEAST_HOPS = 40
_MOST_ORIGINS, _MOST_CELLS = 5000, 100_000
_BLOCKS = 20
_SKILL = ["skill", "skill_low", "skill_high"]


def backtest(
    sequence: Any,
    models: Any = None,
    horizon: int | None = None,
    seed: int = 0,
    *,
    slots: Any = None,
    kind: str | None = None,
    tune_s: float | str | None = None,
    **settings: float | str,
) -> pd.DataFrame:
    """Fit models to the first 80% of a hop sequence, and score their predictions of the rest.

    `models` is one model or a list, as in `fit`; by default all but the networks. `horizon` is in slots; by
    default the usual wait between hops, which is 1 unless most were missed. The rest is as in `fit`.

    Returns a row for each `model` and for `commonest`, the best first, over all the steps. Labels get `hits`
    and `bits`, the mean surprise. Values get `rmse` and `nmse`, the mean square error over the variance.
    `skill` is the share of `commonest`'s misses or square error that the model removes, with a 95% interval
    from `skill_low` to `skill_high`. `family` is what `auto` chose, `seconds` the time to fit and score, and
    `failure` why a model has no score. `attrs["by_step"]` has each model's hits or RMSE at each step.
    """
    asked = (
        list(models)
        if isinstance(models, Iterable) and not isinstance(models, str)
        else [models] * bool(models)
    )
    asked = asked or registry.usual(kind="hops")
    names = list(dict.fromkeys(["commonest", *(registry.check(name, kind="hops") for name in asked)]))
    values = shared_out(names, settings, "hops")
    training = training_for(sequence, 1 if horizon is None else horizon, seed, slots, kind, tune_s)
    inputs.require(len(training.hops), LEAST_HOPS, "A backtest")
    horizon = horizon or training.hops.wait()
    training = replace(training, horizon=horizon)
    labels, cut = training.hops.channels is not None, int(0.8 * len(training.hops))
    earlier = replace(training, hops=training.hops[:cut].alone())
    training = replace(training, hops=replace(training.hops, channels=earlier.hops.channels))
    examples = training.spread(int(np.clip(_MOST_CELLS // horizon, 50, _MOST_ORIGINS)), start=cut - 1)
    if np.isnan(truth := examples.truth()).all():
        wait = training.hops.wait()
        raise BandcastError(
            f"No hop follows another within the horizon; they are about {wait:,} slots apart."
        )
    block = np.broadcast_to((np.arange(len(examples)) * _BLOCKS // len(examples))[:, None], truth.shape)
    rows: list[dict[str, Any]] = []
    by_step, naive = {}, None
    with progress.task("Backtesting", len(names)) as advance, one_blas_thread():
        for name in names:
            start_s = perf_counter()
            try:
                fitted = fitting.fit(name, earlier, **values[name])
                result = outcomes.outcome(fitted, examples)
            except BandcastError as error:
                rows.append({"model": name, "failure": str(error)})
            else:
                miss = 1 - result.hit if labels else result.loss
                naive = miss if naive is None else naive
                by_step[name] = (1 - scores.mean(miss, 0) if labels else scores.mean(miss, 0) ** 0.5).tolist()
                skill = dict(zip(_SKILL, scores.skill(miss, naive, block), strict=True))
                if labels:
                    skill["skill_low"] = np.minimum(skill["skill_low"], _surest_skill(naive))
                row = {"model": name, "family": fitted.name, **_scores(result, labels), **skill}
                rows.append(row | {"seconds": perf_counter() - start_s, "failure": None})
            advance()
    own = ["hits", "bits"] if labels else ["rmse", "nmse"]
    table = pd.DataFrame(rows, columns=["model", "family", *own, *_SKILL, "seconds", "failure"])
    table = table.sort_values(own[0], ascending=not labels, kind="stable", ignore_index=True)
    table.attrs = {
        "horizon": int(horizon),
        "fitted_on": cut,
        "origins": len(examples),
        "scored": int((~np.isnan(truth)).sum()),
        "by_step": by_step,
    }
    return table


def _surest_skill(naive: np.ndarray) -> float:
    """What a run without a miss can vouch for. Its spread, which is zero, would claim certainty."""
    guesses = (~np.isnan(naive)).any(axis=1).sum()
    return 1 - (1 - 0.025 ** (1 / guesses)) / (float(scores.mean(naive)) or np.nan)


def _scores(result: outcomes.Outcome, labels: bool) -> dict[str, float]:
    loss = float(scores.mean(result.loss))
    if labels:
        return {"hits": float(scores.mean(result.hit)), "bits": loss}
    return {"rmse": loss**0.5, "nmse": loss / (float(np.nanvar(result.truth)) or np.nan)}

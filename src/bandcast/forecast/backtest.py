"""Rolling-origin backtest: fit on the first 70% of a log, then forecast from origins all over the rest."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import cluster, progress, spectrum, units
from bandcast.errors import BandcastError, TooShort, check_count
from bandcast.forecast.contest import Contest, Entrant, Result, labelled
from bandcast.forecast.evaluate import blocks
from bandcast.forecast.horizon import TRAINING_SHARE
from bandcast.forecast.model import Model
from bandcast.forecast.plan_view import NEEDS_PLAN, PlanView
from bandcast.forecast.settings import shared_out
from bandcast.io.plan_table import PlanLike
from bandcast.learn import scores
from bandcast.learn.family import Family

NAIVE = "climatology", "persistence"
_SKILL = "skill", "skill_low", "skill_high"
_COLUMNS = [
    *("model", "rmse_db", "crps_db", "brier", "false_alarms", "missed", "cover80"),
    *("clear_brier", "clear_predicted", "clear_observed", "seconds", *_SKILL, "failure"),
]


def backtest(
    log: xr.DataArray,
    models: Any = None,
    horizon: int | str = 12,
    threshold_db: ArrayLike | None = None,
    *,
    plan: "PlanLike | None" = None,
    guard_hz: str | float = 0,
    band_hz: units.Range | None = None,
    pfa: float = 1e-3,
    seed: int = 0,
    scheduler: Any = None,
    **settings: float | str,
) -> pd.DataFrame:
    """Score forecasters on the last 30% of the spectrum `log`, after fitting them on the rest.

    `models` is one or a list of names, fitted models, and your own classes, instances or files. The default
    is all but `lstm`, `hmm`, `mlp` and `lstm-2d`. `settings` go to the models that have them. `scheduler` is
    the address of a Dask cluster, whose workers then share the models. The other options are those of `fit`.

    Returns a row for each: model, rmse_db, crps_db, brier, false_alarms, missed, cover80, clear_brier,
    clear_predicted, clear_observed, seconds, and skill (over the better naive model) from skill_low to
    skill_high. A model that fails has no scores, and its reason in failure. `attrs` holds `verdict`,
    `best_naive`, `auto_chose`, `calibration` and the size of the test.
    """
    whole, entrants = spectrum.check(log), labelled(models)
    check_count("seed", seed, least=0)
    families = {label: model for label, model in entrants.items() if isinstance(model, Family)}
    fitted = {label: model for label, model in entrants.items() if isinstance(model, Model)}
    values = shared_out(families, settings)
    if view := next((model.view for model in fitted.values() if model.view), None):
        view.check(plan, guard_hz, band_hz, threshold_db)
        entrants |= {label: replace(model, view=None) for label, model in fitted.items()}
    elif plan is not None:
        past = whole[: max(int(TRAINING_SHARE * len(whole)), 1)]
        view = PlanView.of(past, plan, guard_hz=guard_hz, band_hz=band_hz, pfa=pfa, threshold_db=threshold_db)
    elif units.parse_hz(guard_hz):
        raise BandcastError(NEEDS_PLAN)
    if view:
        whole, threshold_db, band_hz = view.levels(whole), view.threshold_db, None
    contest = Contest.on(whole.load(), list(fitted.values()), horizon, threshold_db, band_hz, pfa, seed)

    to_run: dict[str, Entrant] = {name: Family.of(name) for name in NAIVE} | entrants
    tasks = ((contest, model, values.get(label, {})) for label, model in to_run.items())
    results = {}
    with cluster.on(scheduler), progress.task("Backtesting", len(to_run)) as advance:
        for label, result in zip(to_run, cluster.spread(Contest.result, tasks), strict=True):
            results[label] = result
            advance()
    return _table(contest, results, list(entrants))


def _table(contest: Contest, results: dict[str, Result], labels: list[str]) -> pd.DataFrame:
    rows = {label: result.row for label, result in results.items()}
    outcomes = {label: result.outcome for label, result in results.items() if result.outcome}
    scored = [name for name in NAIVE if np.isfinite(rows[name].get("crps_db", np.nan))]
    if not scored:
        raise TooShort("The last part of the log holds no observed level to score a forecast on.")
    best_naive = min(scored, key=lambda name: rows[name]["crps_db"])
    training, examples = contest.training, contest.examples
    block = blocks(contest.everything.slots, examples)
    for label, outcome in outcomes.items():
        skill = scores.skill(outcome.crps_db, outcomes[best_naive].crps_db, block)
        rows[label] |= dict(zip(_SKILL, skill, strict=True))

    table = pd.DataFrame([{"model": label, **rows[label]} for label in labels], columns=_COLUMNS)
    table["failure"] = pd.Series([rows[label].get("failure") for label in labels], dtype=object)
    table.attrs = {
        "best_naive": best_naive,
        "verdict": _verdict(table, best_naive),
        # Plain records, because pandas compares attrs whenever it joins tables.
        "calibration": {
            label: scores.calibration(o.p_clear[o.whole], o.clear[o.whole]).to_dict("records")
            for label, o in outcomes.items()
            if label in labels
        },
        "auto_chose": results["auto"].family if "auto" in results else None,
        "horizon": training.horizon,
        "step_s": training.slots.step_s,
        "unit": spectrum.unit(contest.log),
        "training_sweeps": len(training.slots),
        "origins": len(np.unique(examples.origin)),
        "channels": len(training.threshold_db),
        "cells": int((~np.isnan(examples.future_db)).sum()),
    }
    return table


def _verdict(table: pd.DataFrame, best_naive: str) -> str:
    rivals = table[~table["model"].isin(NAIVE)]
    if rivals.empty:
        return f"Only naive models were tested, and the better is {best_naive}."
    if rivals["failure"].notna().all():
        return f"Every model but the naive ones failed; the better of those is {best_naive}."
    # Among several models, one may barely clear zero by luck; and nobody could use so small a gain.
    winners = rivals[rivals["skill_low"] > 0.005]
    if not winners.empty:
        best = winners.loc[winners["skill"].idxmax()]
        return (
            f"{best['model']} beats the best naive model, {best_naive}, by {best['skill']:.0%} "
            f"(95% interval {best['skill_low']:.0%} to {best['skill_high']:.0%})."
        )
    if (rivals["skill"] > 0).any() and rivals["skill_low"].isna().all():
        return f"The log is too short to tell whether any model beats the best naive one, {best_naive}."
    return f"No model beats the best naive one, {best_naive}, by a clear margin."

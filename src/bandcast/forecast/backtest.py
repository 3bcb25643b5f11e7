"""Rolling-origin backtest: fit on the first 70% of a log, then forecast from origins all over the rest."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import cluster, progress, registry, spectrum, units
from bandcast.errors import BandcastError
from bandcast.forecast import horizon as horizons
from bandcast.forecast.evaluate import Outcome, blocks
from bandcast.forecast.interface import Examples, Forecast, Training
from bandcast.forecast.model import (
    Model,
    checked,
    fit_family,
    joint_for,
    one_blas_thread,
    pace,
    threshold_for,
)
from bandcast.forecast.plan_view import NEEDS_PLAN, PlanView
from bandcast.forecast.settings import shared_out
from bandcast.forecast.slots import Slots, seconds
from bandcast.io.plan_table import PlanLike
from bandcast.learn import scores

NAIVE = "climatology", "persistence"
TRAINING_SHARE = 0.7
_MOST_EXAMPLES = 5120
_COLUMNS = [
    *("model", "rmse_db", "crps_db", "brier", "false_alarms", "missed", "cover80"),
    *(
        "clear_brier",
        "clear_predicted",
        "clear_observed",
        "seconds",
        "skill",
        "skill_low",
        "skill_high",
        "failure",
    ),
]


def backtest(
    log: xr.DataArray,
    models: Iterable[str | Model] | str | Model | None = None,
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
    """Score models, by name or already fitted, on sweeps that they have not seen.

    The default is all but `lstm`, `hmm`, `mlp` and `lstm-2d`. `settings` go to the models that have them.

    Returns a row for each; docs/forecasting.md explains the columns. `attrs` holds `verdict`, `best_naive`,
    `calibration` and the size of the test. A model that fails has its reason in `failure` and no scores.
    With a `plan`, or a model fitted on one, its channels are forecast and scored in place of the bins.
    `scheduler` is the address of a Dask cluster, whose workers then share the models.
    """
    whole, entries = spectrum.check(log), _entries(models)
    view = next((model.view for model in entries.values() if isinstance(model, Model) and model.view), None)
    if view:
        view.check(plan, guard_hz, band_hz, threshold_db)
        entries = {
            label: replace(model, view=None) if isinstance(model, Model) else model
            for label, model in entries.items()
        }
    elif plan is not None:
        past = whole[: max(int(TRAINING_SHARE * len(whole)), 1)]
        view = PlanView.of(past, plan, guard_hz=guard_hz, band_hz=band_hz, pfa=pfa, threshold_db=threshold_db)
    elif units.parse_hz(guard_hz):
        raise BandcastError(NEEDS_PLAN)
    if view:
        whole, threshold_db, band_hz = view.levels(whole), view.threshold_db, None
    log = spectrum.within(whole.load(), band_hz)
    values = shared_out([model for model in entries.values() if isinstance(model, str)], settings)
    fitted = [model for model in entries.values() if isinstance(model, Model)]
    n_sweeps = log.sizes["time"]
    n_train = int(TRAINING_SHARE * n_sweeps)
    step_s, n_slots = pace(log.isel(time=slice(max(n_train, 2))), horizon)
    horizons.require(log, sweeps_to_test(n_slots), f"A backtest of {n_slots:,} slots")
    for model in fitted:  # the test starts after all that any of them has seen, if the log allows
        seen = int(np.searchsorted(seconds(log["time"].to_numpy()), model.fitted_until_s, "right"))
        n_train = max(n_train, seen) if seen + n_slots <= n_sweeps else n_train
    if threshold_db is None:
        threshold_db = next((m.threshold_db for m in fitted if len(m.freq_hz) == log.sizes["freq"]), None)
    threshold_db = threshold_for(whole.isel(time=slice(n_train)), threshold_db, pfa, band_hz)

    everything = Training(Slots.of(log, step_s, n_slots), threshold_db, n_slots, checked(seed))
    sample = everything.sample
    training = sample.first(n_train)
    examples = sample.examples(_MOST_EXAMPLES, start=n_train - 1, stop=n_sweeps - n_slots)

    def task(model: str | Model) -> tuple:
        if isinstance(model, str):
            return _by_name, model, training, examples, values.get(model, {})
        return _by_fitted, model, everything, examples, log, n_train

    rows: dict[str, dict[str, Any]] = {}
    outcomes: dict[str, Outcome] = {}
    chosen = {}
    to_run = {name: name for name in NAIVE} | entries
    with cluster.on(scheduler), progress.task("Backtesting", len(to_run)) as advance:
        results = cluster.spread(_tested, map(task, to_run.values()))
        for label, (rows[label], chosen[label], outcome) in zip(to_run, results, strict=True):
            if outcome is not None:
                outcomes[label] = outcome
            advance()

    scored = [name for name in NAIVE if np.isfinite(rows[name].get("crps_db", np.nan))]
    if not scored:
        raise horizons.TooShort("The last part of the log holds no observed level to score a forecast on.")
    best_naive = min(scored, key=lambda name: rows[name]["crps_db"])
    block = blocks(sample.slots, examples)
    for label, outcome in outcomes.items():
        skill = scores.skill(outcome.crps_db, outcomes[best_naive].crps_db, block)
        rows[label] |= dict(zip(("skill", "skill_low", "skill_high"), skill, strict=True))

    table = pd.DataFrame([{"model": label, **rows[label]} for label in entries], columns=_COLUMNS)
    table["failure"] = pd.Series([rows[label].get("failure") for label in entries], dtype=object)
    table.attrs = {
        "best_naive": best_naive,
        "verdict": _verdict(table, best_naive),
        # Plain records, because pandas compares attrs whenever it joins tables.
        "calibration": {
            label: scores.calibration(o.p_clear[o.whole], o.clear[o.whole]).to_dict("records")
            for label, o in outcomes.items()
            if label in entries
        },
        "auto_chose": chosen.get("auto"),
        "horizon": n_slots,
        "step_s": step_s,
        "unit": spectrum.unit(log),
        "training_sweeps": n_train,
        "origins": len(np.unique(examples.origin)),
        "channels": len(sample.threshold_db),
        "cells": int((~np.isnan(examples.future_db)).sum()),
    }
    return table


def _tested(
    forecast: Callable, model: str | Model, training: Training, examples: Examples, *rest: Any
) -> tuple[dict[str, Any], str | None, Outcome | None]:
    """A model's row, the family that it came to, and its forecasts set against what followed."""
    start_s = training.ledger.now_s()
    with one_blas_thread():
        try:
            family, ahead = forecast(model, training, examples, *rest)
        except Exception as error:  # any model, a user's too, may fail without ending the others
            reason = str(error) if isinstance(error, BandcastError) else f"{type(error).__name__}: {error}"
            return {"failure": reason}, None, None
        seconds, outcome = training.ledger.now_s() - start_s, Outcome.of(ahead, examples)
        return {"seconds": seconds} | _scores(ahead, examples, outcome), family, outcome


def _by_name(model: str, training: Training, examples: Examples, settings: dict) -> tuple[str, Forecast]:
    name, forecaster = fit_family(model, training, **settings)
    return name, joint_for(model, name, training).forecast(forecaster, examples.past)


def _by_fitted(
    model: Model, everything: Training, examples: Examples, log: xr.DataArray, n_train: int
) -> tuple[str, Forecast]:
    _check_fair(model, log, everything, n_train)
    channel = everything.sample.slots.bins[examples.past.channel]
    past = Examples.at(replace(everything, horizon=model.horizon), examples.origin, channel).past
    parts: Any = model.joint.forecast(model.forecaster, past)
    return model.name, Forecast(*(part[:, : everything.horizon] for part in parts))


def sweeps_to_test(horizon: int) -> int:
    return math.ceil(max(horizons.sweeps_to_fit(horizon) / TRAINING_SHARE, horizon / (1 - TRAINING_SHARE)))


def _entries(models: Iterable[str | Model] | str | Model | None) -> dict[str, str | Model]:
    """The models by the label of their row."""
    if isinstance(models, str | Model):
        models = [models]
    entries: dict[str, str | Model] = {}
    for model in registry.usual() if models is None else models:
        if isinstance(model, Model):
            alike = sum(isinstance(other, Model) and other.name == model.name for other in entries.values())
            entries[f"{model.name} (fitted{f', {alike + 1}' if alike else ''})"] = model
        else:
            entries[registry.check(model)] = registry.check(model)
    if not entries:
        raise BandcastError("Name at least one model to backtest.")
    return entries


def _check_fair(model: Model, log: xr.DataArray, test: Training, n_train: int) -> None:
    model.check(log)
    if model.fitted_until_s >= test.slots.time_s[n_train]:
        raise BandcastError("It was fitted on the sweeps that would test it, or on later ones.")
    model.steps_in(test.horizon)
    if not np.array_equal(model.threshold_db, test.threshold_db, equal_nan=True):
        raise BandcastError("It was fitted for another threshold than the test uses.")


def _scores(forecast: Forecast, examples: Examples, outcome: Outcome) -> dict[str, float]:
    truth_db, busy = examples.future_db, examples.busy
    low_db, high_db = forecast.deciles_db[..., 0], forecast.deciles_db[..., -1]
    called = np.where(np.isnan(forecast.p_busy), np.nan, forecast.p_busy > 0.5)
    p_clear, clear = outcome.p_clear[outcome.whole], outcome.clear[outcome.whole]
    losses = {
        "crps_db": scores.crps(truth_db, forecast.deciles_db),
        "brier": (forecast.p_busy - busy) ** 2,
        "false_alarms": called[busy == 0],
        "missed": 1 - called[busy == 1],
        "cover80": np.where(
            np.isnan(truth_db + low_db), np.nan, (low_db <= truth_db) & (truth_db <= high_db)
        ),
        "clear_brier": (p_clear - clear) ** 2,
        "clear_predicted": p_clear,
        "clear_observed": clear,
    }
    rmse_db = float(np.sqrt(scores.mean((truth_db - forecast.mean_db) ** 2)))
    return {"rmse_db": rmse_db} | {name: float(scores.mean(loss)) for name, loss in losses.items()}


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

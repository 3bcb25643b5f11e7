"""Accuracy and speed beside StatsForecast's AutoETS, on a simulated band: python benchmarks/forecast.py

Needs `statsforecast`. Each forecaster is fitted on the first 70% and then forecasts 12 slots of every bin
from 100 origins. Times cover the fit and all forecasts, and for `lstm` also JAX's start-up.
"""

from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd
import xarray as xr
from statsforecast.models import AutoETS

import bandcast
from bandcast import registry
from bandcast.learn import scores

HORIZON, ORIGINS = 12, 100
Predict = Callable[[xr.DataArray], np.ndarray]  # a history to deciles over (step, bin, 9)


def ours(name: str, train: xr.DataArray) -> Predict:
    model = bandcast.fit(train, name, HORIZON)
    return lambda past: model.predict(past)["quantiles_db"].to_numpy()


def auto_ets(train: xr.DataArray) -> Predict:
    def series(log: xr.DataArray) -> list[np.ndarray]:
        return [column[~np.isnan(column)].astype(float) for column in log.to_numpy().T]

    models = [AutoETS().fit(column) for column in series(train)]
    levels = [20, 40, 60, 80]
    keys = [*(f"lo-{level}" for level in levels[::-1]), "mean", *(f"hi-{level}" for level in levels)]

    def predict(past: xr.DataArray) -> np.ndarray:
        pairs = zip(models, series(past[-512:]), strict=True)
        results = [model.forward(column, HORIZON, level=levels) for model, column in pairs]
        return np.array([[result[key] for key in keys] for result in results]).transpose(2, 0, 1)

    return predict


def measure(log: xr.DataArray, fit: Callable[[xr.DataArray], Predict]) -> dict[str, float]:
    n_train = int(0.7 * len(log))
    origins = np.linspace(n_train, len(log) - HORIZON, ORIGINS).astype(int)
    start_s = perf_counter()
    predict = fit(log[:n_train])
    deciles_db = np.stack([predict(log[:origin]) for origin in origins])
    seconds = perf_counter() - start_s
    truth_db = np.stack([log[origin : origin + HORIZON] for origin in origins])
    return {"crps_db": float(scores.mean(scores.crps(truth_db, deciles_db))), "seconds": seconds}


if __name__ == "__main__":
    log = bandcast.simulate.band(seed=7)["power_db"][:, ::2]
    fits = {name: partial(ours, name) for name in [*registry.built_in(), "lstm"]} | {"AutoETS": auto_ets}
    table = pd.DataFrame({name: measure(log, fit) for name, fit in fits.items()}).T
    table["times_as_fast"] = table["seconds"]["AutoETS"] / table["seconds"]
    print(f"{log.sizes['time']:,} sweeps of {log.sizes['freq']:,} bins")
    print(table.round(3).to_string())

"""What lost sweeps and jitter cost `auto`: python benchmarks/forecast_gaps.py

A fifth of each log's sweeps are dropped and its stamps jittered. Both versions are fitted on the first 70%,
and forecast the same 12 slots of the complete log from 100 origins that both have.
"""

import numpy as np
import xarray as xr
from forecast_scenes import SCENES

import bandcast
from bandcast.forecast.slots import evenly
from bandcast.learn import scores

HORIZON = 12


def rise(log: xr.DataArray, threshold_db: float) -> float:
    rng, time, n_train = np.random.default_rng(0), log["time"].to_numpy(), int(0.7 * len(log))
    moved = log.assign_coords(time=time + np.median(np.diff(time)) * rng.uniform(-0.2, 0.2, len(time)))
    kept = np.flatnonzero(rng.random(len(time)) > 0.2)
    origins = kept[(kept >= n_train) & (kept < len(log) - HORIZON)]
    origins = origins[evenly(len(origins), 100)]
    truth_db = np.stack([log[origin + 1 : origin + 1 + HORIZON] for origin in origins])

    def crps_db(version: xr.DataArray, sweeps: np.ndarray) -> float:
        model = bandcast.fit(version[sweeps[sweeps < n_train]], "auto", HORIZON, threshold_db)
        ahead = [model.predict(version[sweeps[sweeps <= origin]])["quantiles_db"] for origin in origins]
        return float(scores.mean(scores.crps(truth_db, np.stack(ahead))))

    return crps_db(moved, kept) / crps_db(log, np.arange(len(log))) - 1


if __name__ == "__main__":
    for name, scene in SCENES.items():
        print(f"{name}: CRPS {rise(*scene(0)):+.1%}")

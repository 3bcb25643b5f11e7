"""Inferred channels beside linear interpolation: python benchmarks/inference.py [--ahead] [MODEL...] [LOG...]

A quarter of the channels is hidden, singly or in blocks of six, for the whole log ("never") or its last 30%
("lately"). Each figure is the RMSE on the hidden cells over that of linear interpolation along frequency.
With --ahead, 12 slots are forecast from three origins, and the rival interpolates the same model's forecast.
Without a log, a simulated band is used.
"""

import sys
from itertools import product
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
import xarray as xr

import bandcast
from bandcast.forecast.filling import MODELS

CASES = list(product((1, 6), ("never", "lately")))
HORIZON = 12


def hide(log: xr.DataArray, block: int, since: str, seed: int = 0) -> tuple[xr.DataArray, np.ndarray, int]:
    """The log with gaps, the hidden channels, and the first sweep without them."""
    n_sweeps, n_channels = log.shape
    blocks = np.random.default_rng(seed).permutation(n_channels // block)[: round(n_channels / 4 / block)]
    hidden, first = np.isin(np.arange(n_channels) // block, blocks), int(0.7 * n_sweeps) * (since == "lately")
    shown = log.copy()
    shown[first:, hidden] = np.nan
    return shown, hidden, first


def over_linear(found_db: np.ndarray, truth_db: np.ndarray, hidden: np.ndarray, freq_hz: np.ndarray) -> float:
    linear_db = np.array([np.interp(freq_hz[hidden], freq_hz[~hidden], row[~hidden]) for row in found_db])
    ours, theirs = (
        np.nanmean((guess - truth_db[:, hidden]) ** 2) for guess in (found_db[:, hidden], linear_db)
    )
    return float(np.sqrt(ours / theirs))


def now(log: xr.DataArray, name: str, block: int, since: str) -> float:
    shown, hidden, first = hide(log, block, since)
    found_db = bandcast.infer(shown, name)["power_db"].to_numpy()
    return over_linear(found_db[first:], log.to_numpy()[first:], hidden, log["freq"].to_numpy())


def ahead(log: xr.DataArray, name: str, block: int, since: str) -> float:
    shown, hidden, _ = hide(log, block, since)
    origins = np.linspace(0.8 * len(log), len(log) - HORIZON, 3).astype(int)
    model = bandcast.fit(shown[: origins[0]], name, HORIZON)
    found_db = np.concatenate([bandcast.infer(shown[:origin], model)["power_db"] for origin in origins])
    truth_db = np.concatenate([log[origin : origin + HORIZON] for origin in origins])
    return over_linear(found_db, truth_db, hidden, log["freq"].to_numpy())


if __name__ == "__main__":
    measure = ahead if "--ahead" in sys.argv else now
    names = [word for word in sys.argv[1:] if word in MODELS] or MODELS
    paths = [Path(word) for word in sys.argv[1:] if word not in (*MODELS, "--ahead")]
    logs = {path.name.split(".")[0]: bandcast.read(path) for path in paths}
    rows = {}
    for (label, log), name in product(
        (logs or {"simulated": bandcast.simulate.band(seed=7)["power_db"]}).items(), names
    ):
        start_s = perf_counter()
        rows[label, name] = {f"{since} {block}": measure(log, name, block, since) for block, since in CASES}
        rows[label, name]["seconds each"] = (perf_counter() - start_s) / len(CASES)
    print(pd.DataFrame(rows).T.round(2).to_string())

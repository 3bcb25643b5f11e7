"""Inference beside linear interpolation: python benchmarks/inference.py [OPTION...] [MODEL...] [LOG...]

A quarter of the channels is hidden in each of several patterns, for the whole log ("never") or its last 30%
("lately"). A figure is the RMSE on the hidden cells over that of linear interpolation along frequency: the
mean of the draws, and the worst. --draws=4,5 names the draws.
With --ahead, 12 slots are forecast from three origins, and the rival interpolates the same model's forecast.
Without a log, a simulated band is used.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from suite.table import cells, heading

import bandcast
from bandcast.forecast.unmeasured.filling import MODELS

PATTERNS = "every fourth", 1, 3, 6, "one block", "band edge"  # a number is the width of random blocks
HORIZON = 12


def hide(
    log: xr.DataArray, pattern: int | str, since: str, seed: int = 0
) -> tuple[xr.DataArray, np.ndarray, int]:
    """The log with gaps, the hidden channels, and the first sweep without them."""
    (n_sweeps, n_channels), rng = log.shape, np.random.default_rng(seed)
    channel, quarter = np.arange(n_channels), n_channels // 4
    if isinstance(pattern, int):
        blocks = rng.permutation(n_channels // pattern)[: round(n_channels / 4 / pattern)]
        hidden = np.isin(channel // pattern, blocks)
    elif pattern == "every fourth":
        hidden = channel % 4 == seed % 4
    else:
        last = n_channels - quarter
        start = rng.integers(1, last) if pattern == "one block" else seed % 2 * last
        hidden = (channel >= start) & (channel < start + quarter)
    first = int(0.7 * n_sweeps) * (since == "lately")
    shown = log.copy()
    shown[first:, hidden] = np.nan
    return shown, hidden, first


def over_linear(found_db: np.ndarray, truth_db: np.ndarray, hidden: np.ndarray, freq_hz: np.ndarray) -> float:
    linear_db = np.array([np.interp(freq_hz[hidden], freq_hz[~hidden], row[~hidden]) for row in found_db])
    ours, theirs = (
        np.nanmean((guess - truth_db[:, hidden]) ** 2) for guess in (found_db[:, hidden], linear_db)
    )
    return float(np.sqrt(ours / theirs))


def now(log: xr.DataArray, name: str, shown: xr.DataArray, hidden: np.ndarray, first: int) -> float:
    found_db = bandcast.infer(shown, name)["power_db"].to_numpy()
    return over_linear(found_db[first:], log.to_numpy()[first:], hidden, log["freq"].to_numpy())


def ahead(log: xr.DataArray, name: str, shown: xr.DataArray, hidden: np.ndarray, _first: int) -> float:
    origins = np.linspace(0.8 * len(log), len(log) - HORIZON, 3).astype(int)
    model = bandcast.fit(shown[: origins[0]], name, HORIZON)
    found_db = np.concatenate([bandcast.infer(shown[:origin], model)["power_db"] for origin in origins])
    truth_db = np.concatenate([log[origin : origin + HORIZON] for origin in origins])
    return over_linear(found_db, truth_db, hidden, log["freq"].to_numpy())


if __name__ == "__main__":
    options = dict(word.partition("=")[::2] for word in sys.argv[1:] if word.startswith("--"))
    words = [word for word in sys.argv[1:] if not word.startswith("--")]
    measure = ahead if "--ahead" in options else now
    draws = [int(draw) for draw in options.get("--draws", "10,11,12,13").split(",")]
    logs = {Path(word).name.split(".")[0]: bandcast.read(word) for word in words if word not in MODELS}
    print(heading("log", "model", "hidden", *PATTERNS, "lost"))
    for (label, log), name in product(
        (logs or {"simulated": bandcast.simulate.band(seed=7)["power_db"]}).items(),
        [word for word in words if word in MODELS] or MODELS,
    ):
        for since in ("never", "lately"):
            ratios = pd.DataFrame(
                {
                    pattern: [measure(log, name, *hide(log, pattern, since, draw)) for draw in draws]
                    for pattern in PATTERNS
                }
            )
            errors = [f"{ratios[pattern].mean():.2f} ({ratios[pattern].max():.2f})" for pattern in PATTERNS]
            lost = f"{(ratios.to_numpy() >= 1).sum()} of {ratios.size}"
            print(cells(label, name, since, *errors, lost), flush=True)

"""Maps beside their peers, in one run: python benchmarks/maps.py BENCH [CASE...] [--models auto,kriging]

BENCH is the folder with the scoring rules and the peers, which need `pykrige` and `lightgbm`. The cases are
honors, bes, bookstore, silent, city (or city-SEED) and scale. Times cover the fit and every query.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from suite.clock import peak_mb

import bandcast
from bandcast import maps


def timed(name: str, case: Callable, fit: Callable) -> dict:
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    figures = case(fit)
    return {"model": name, **figures, "s": time.perf_counter() - wall_s, "cpu_s": time.process_time() - cpu_s}


def compare(name: str, models: list[str]) -> pd.DataFrame:
    import map_peers
    import score_maps

    if name.startswith("city"):
        case = partial(score_maps.places_ahead, seed=int(name.partition("-")[2] or 0))
        peer = "LightGBM, then PyKrige", map_peers.ForecastThenKrige
    elif name == "silent":
        case, peer = score_maps.CASES["silent sensors"], ("LightGBM per site", map_peers.LightGbmPerSite)
    else:
        case, peer = score_maps.CASES[name], ("PyKrige", lambda _: map_peers.Survey(map_peers.pykrige))
    rows = [timed(model, case, partial(maps.fit, model=model)) for model in models]
    table = pd.DataFrame([*rows, timed(peer[0], case, peer[1]) | {"cover80": np.nan}]).set_index("model")
    return table.assign(
        as_fast=table["s"].iloc[-1] / table["s"], as_lean=table["cpu_s"].iloc[-1] / table["cpu_s"]
    )


def scale(models: list[str]) -> pd.DataFrame:
    """100,000 observations to a map of 200 by 200. The peak memory is that of the whole run so far."""
    scenes = {
        "drive test": {"sensors": 0, "drivers": 1, "sweeps": 100_000, "bins": 1, "users": 0, "carriers": 3},
        "100 sensors": {"sensors": 100, "sweeps": 100, "bins": 10},
        "2,000 sensors": {"sensors": 2000, "sweeps": 50, "bins": 1, "users": 3},
    }
    rows = {}
    for scene, options in scenes.items():
        seen = bandcast.simulate.city(1, gaps=0, lost=0, places=0, **options).observations
        for model in models:
            start_s = time.perf_counter()
            maps.fit(seen, model).query(seen, freq_hz=seen["freq_hz"].iloc[0], cells=200)
            peak_gb = peak_mb() / 1e3
            rows[scene, model] = {"rows": len(seen), "s": time.perf_counter() - start_s, "peak_gb": peak_gb}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench")
    parser.add_argument("cases", nargs="*", default=["scale", "honors", "bes", "bookstore", "silent", "city"])
    parser.add_argument("--models", default="auto,kriging,idw")
    asked = parser.parse_args()
    sys.path.insert(0, asked.bench)
    warnings.simplefilter("ignore", bandcast.BandcastWarning)
    for name in asked.cases:
        models = asked.models.split(",")
        table = scale(models) if name == "scale" else compare(name, models)
        print(name, table.round(3).to_string(), "", sep="\n", flush=True)

"""ntcn-gru beside NeuralForecast's TCN, on chaotic maps in blocks of 5.

    python benchmarks/hop_networks.py            # side by side; needs `pip install neuralforecast`
    python benchmarks/hop_networks.py tuned      # tuned for five minutes
    python benchmarks/hop_networks.py others     # other maps, and every network on random channels

Times are for fitting and predicting, without imports. The first of ours includes compiling, with no cache.
"""

import logging
import sys

import jax
import numpy as np
import pandas as pd
from suite.clock import timed

import bandcast
from bandcast.hops.study.blocks import cut
from bandcast.hops.study.plan import MODELS

BLOCK, SPLIT = 5, 4000
OTHERS = [("logistic", 3.7), ("logistic", 4), ("henon", 1.4), ("sine", 0.97), ("tent", 1.9), ("chebyshev", 3)]


def ours(z, seen, name="ntcn-gru", **options):
    model = bandcast.hops.fit(z[:SPLIT], name, BLOCK, **options)
    if "tune_s" in options:
        print(model.predictor.settings, f"after {model.predictor.n_trials} trials")
    return np.array([model.predict(past) for past in seen])


def peer(z, seen):
    from neuralforecast import NeuralForecast, models
    from neuralforecast.losses.pytorch import MSE

    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    net = models.TCN(
        BLOCK, BLOCK, loss=MSE(), max_steps=2000, windows_batch_size=128, scaler_type="identity", **quiet
    )
    forecaster = NeuralForecast([net], freq=1)
    forecaster.fit(pd.DataFrame({"unique_id": 0, "ds": np.arange(SPLIT), "y": z[:SPLIT]}))
    block, step = np.indices(seen.shape).reshape(2, -1)
    guess = forecaster.predict(pd.DataFrame({"unique_id": block, "ds": step, "y": seen.ravel()}))
    return guess["TCN"].to_numpy().reshape(seen.shape)


def measure(label, predict, source="logistic", parameter=3.9, **options):
    x = bandcast.simulate.chaotic(source, parameter=parameter)
    z = (x - x[:SPLIT].mean()) / x[:SPLIT].std()
    seen, truth = cut(z[SPLIT:], BLOCK)
    guess, seconds = timed(predict, z, seen, **options)
    rmse = np.sqrt(np.mean((guess - truth) ** 2))
    print(f"{label}, {source} {parameter}: RMSE {rmse:.2g} in {seconds:.1f} s", flush=True)
    return seconds


def side_by_side():
    import neuralforecast.models  # noqa: F401

    logging.disable(logging.WARNING)
    jax.config.update("jax_enable_compilation_cache", False)
    bandcast.registry.get("ntcn-gru", kind="hops")
    cold_s, warm_s = measure("ntcn-gru, compiling", ours), measure("ntcn-gru, compiled", ours)
    peer_s = measure("NeuralForecast TCN", peer)
    print(f"Shares of the peer's time: {cold_s / peer_s:.2f} and {warm_s / peer_s:.2f}")


def others():
    for source, parameter in OTHERS:
        measure("ntcn-gru", ours, source, parameter)
    channels = np.random.default_rng(0).integers(64, size=5000)
    for name in MODELS:
        model = bandcast.hops.fit(channels[:SPLIT], name, horizon=1)
        hits = np.mean([model.predict(channels[:i])[0] == channels[i] for i in range(SPLIT, 5000)])
        print(f"{name}, random on 64 channels: {hits:.3f} hits; chance is {1 / 64:.3f} ± 0.008")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["tuned"]:
            measure("ntcn-gru, tuned", ours, tune_s=300)
        case ["others"]:
            others()
        case _:
            side_by_side()

"""Fit a network of each kind on JAX's default device: python benchmarks/devices.py

Run it again with JAX_PLATFORMS=cpu to compare. The second fit finds its steps compiled.
"""

import jax
import numpy as np
from suite.clock import timed

import bandcast


def forecast(name: str) -> float:
    log = bandcast.simulate.band(seed=7)["power_db"]
    return float(bandcast.backtest(log, models=[name]).set_index("model").loc[name, "rmse_db"])


def hops(name: str) -> float:
    values = bandcast.simulate.chaotic("logistic", parameter=3.9)
    model = bandcast.hops.fit(values[:4000], name, horizon=5)
    misses = [model.predict(values[at - 5 : at]) - values[at : at + 5] for at in range(4005, 4996, 10)]
    return float(np.sqrt(np.mean(np.square(misses))) / values[:4000].std())


def maps(name: str) -> float:
    observations, truth, *_ = bandcast.simulate.city(seed=7)
    found = bandcast.maps.fit(observations, name).predict(observations, at=truth.drop(columns="power_db"))
    return float(np.sqrt(np.mean((found.power_db.to_numpy() - truth.power_db.to_numpy()) ** 2)))


if __name__ == "__main__":
    print(jax.devices()[0].device_kind)
    for job, name in (forecast, "lstm"), (forecast, "lstm-2d"), (hops, "ntcn-gru"), (maps, "lstm-3d"):
        (_, first_s), (rmse, second_s) = timed(job, name), timed(job, name)
        print(f"{name}: RMSE {rmse:.3g}, {first_s:.1f} s {second_s:.1f} s", flush=True)

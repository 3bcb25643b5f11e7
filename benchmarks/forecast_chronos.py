"""`auto` beside Chronos-2, in one run: python benchmarks/forecast_chronos.py [SCENE | LOG=THRESHOLD_DB ...]

Needs `torch` and `chronos-forecasting`, which downloads the model. Both forecast 12 slots from origins spread
over the last 30% of each log, and at most 24 bins are scored. bandcast's time covers its fit and forecasts of
all bins; Chronos-2's covers forecasts of the scored bins, without loading. To save time, Chronos-2 can be run
on every `--every`th origin: errors are then compared on those, and its time is scaled up to all origins.
"""

import argparse
from time import perf_counter

import numpy as np
import torch
import xarray as xr
from chronos import BaseChronosPipeline
from forecast_scenes import SCENES, Case

import bandcast
from bandcast.forecast.slots import evenly
from bandcast.learn import scores

HORIZON = 12
LEVELS = np.array([0.01, 0.05, *scores.DECILES, 0.95, 0.99])
Ahead = tuple[np.ndarray, np.ndarray, np.ndarray]  # the mean, the deciles and P(busy), over (step, bin)


def ours(model, past: xr.DataArray, bins: np.ndarray) -> Ahead:
    ahead = model.predict(past)
    return tuple(ahead[name].to_numpy()[:, bins] for name in ("power_db", "quantiles_db", "p_busy"))


def theirs(pipeline, past_db: np.ndarray, threshold_db: float) -> Ahead:
    context = torch.tensor(past_db[-512:].T)[None]
    found, _ = pipeline.predict_quantiles(context, prediction_length=HORIZON, quantile_levels=list(LEVELS))
    quantiles_db = np.sort(found[0].numpy().swapaxes(0, 1))
    p_free = np.apply_along_axis(lambda row: np.interp(threshold_db, row, LEVELS, 0, 1), -1, quantiles_db)
    return (
        quantiles_db @ np.diff(np.r_[0, (LEVELS[1:] + LEVELS[:-1]) / 2, 1]),
        quantiles_db[..., 2:-2],
        1 - p_free,
    )


def errors(forecasts: list[Ahead], truth_db: np.ndarray, threshold_db: float) -> np.ndarray:
    mean_db, deciles_db, p_busy = map(np.stack, zip(*forecasts, strict=True))
    busy = np.where(np.isnan(truth_db), np.nan, truth_db > threshold_db)
    losses = (truth_db - mean_db) ** 2, scores.crps(truth_db, deciles_db), (p_busy - busy) ** 2
    return np.array([scores.mean(loss) for loss in losses]) ** [0.5, 1, 1]


def compare(pipeline, log: xr.DataArray, threshold_db: float, every: int) -> dict[str, float]:
    n_train, bins = int(0.7 * len(log)), evenly(log.shape[1], 24)
    origins = n_train + evenly(len(log) - HORIZON - n_train + 1, 100 if log.shape[1] > 1 else 1000)
    level_db = log.to_numpy()[:, bins]
    truth_db = np.stack([level_db[origin : origin + HORIZON] for origin in origins])
    start_s = perf_counter()
    model = bandcast.fit(log[:n_train], "auto", HORIZON, threshold_db)
    mine = [ours(model, log[:origin], bins) for origin in origins]
    middle_s = perf_counter()
    peer = [theirs(pipeline, level_db[:origin], threshold_db) for origin in origins[::every]]
    peer_s = (perf_counter() - middle_s) * len(origins) / len(peer)
    ratios = np.divide(*(errors(each, truth_db[::every], threshold_db) for each in (mine[::every], peer)))
    deciles_db = np.stack([ahead[1] for ahead in mine])
    inside = (deciles_db[..., 0] <= truth_db) & (truth_db <= deciles_db[..., -1])
    return dict(zip(("x_rmse", "x_crps", "x_brier"), ratios, strict=True)) | {
        "cover80": inside.sum() / np.isfinite(truth_db).sum(),
        "seconds": middle_s - start_s,
        "chronos_seconds": peer_s,
        "x_time": (middle_s - start_s) / peer_s,
    }


def case(name: str) -> Case:
    if name in SCENES:
        return SCENES[name](0)
    path, _, threshold_db = name.rpartition("=")
    log = bandcast.read(path)
    # Chronos-2 knows no time stamps, so sweeps count as evenly spaced for both.
    time = log["time"].to_numpy()
    return log.assign_coords(time=time[0] + np.median(np.diff(time)) * np.arange(len(time))), float(
        threshold_db
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", default=list(SCENES))
    parser.add_argument("--every", type=int, default=1)
    options = parser.parse_args()
    pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-2")
    theirs(pipeline, np.zeros((512, 1), np.float32), 0)  # the first call is slow
    for name in options.logs:
        row = compare(pipeline, *case(name), options.every)
        print(name.rpartition("/")[2], *(f"{key} {value:.3f}" for key, value in row.items()), flush=True)

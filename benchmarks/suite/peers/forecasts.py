"""Forecasts with LightGBM: one model for each step ahead, on the last 48 levels of every bin."""

import lightgbm
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from suite.peers import detectors, tables

LAGS, HORIZON, MOST_WINDOWS = 48, 12, 30_000
DECILES = np.arange(1, 10) / 10
QUIET = {"verbose": -1}


def windows(level_db, most=MOST_WINDOWS):
    """Some pasts, and what followed each."""
    every = sliding_window_view(np.asarray(level_db), LAGS + HORIZON, 0)
    count = every.shape[0] * every.shape[1]
    picks = np.random.default_rng(0).choice(count, min(most, count), replace=False)
    return np.hsplit(every[np.unravel_index(picks, every.shape[:2])], [LAGS])


class Forecaster:
    """Deciles and the chance of being busy come from the training errors."""

    def __init__(self, frame, most_windows=MOST_WINDOWS, **settings):
        past, future = windows(frame, most_windows)
        data = lightgbm.Dataset(past, future[:, 0], params=QUIET, free_raw_data=False).construct()
        self.models = [lightgbm.train(QUIET | settings, data.set_label(step)) for step in future.T]
        self.errors = np.sort(future[:1000].T - self._means(past[:1000]))
        floor_db, spread_db = detectors.noise_floor(frame)
        self.threshold_db = floor_db[-1] + 3 * spread_db

    def _means(self, past):
        return np.array([model.predict(past) for model in self.models])

    def predict(self, frame):
        mean_db = self._means(frame[-LAGS:].to_numpy().T)
        deciles_db = mean_db[..., None] + np.quantile(self.errors, DECILES, axis=1).T[:, None]
        below = np.array(list(map(np.searchsorted, self.errors, self.threshold_db - mean_db)))
        return mean_db, deciles_db, 1 - below / self.errors.shape[1]


def fit(frame):
    """LightGBM on 48 lags."""
    return Forecaster(frame)


def fitted(frame):
    return Forecaster(frame, 1000)  # as many trees of as many leaves, sooner


def predict(fitted, frame):
    """LightGBM on 48 lags."""
    return fitted.predict(frame)


def rmse_db(frame, origins=100, **settings):
    cut = int(0.7 * len(frame))
    model, errors = Forecaster(frame[:cut], **settings), []
    for origin in np.unique(np.linspace(cut, len(frame) - HORIZON, origins).astype(int)):
        truth_db = frame[origin : origin + HORIZON].to_numpy()
        errors.append([truth_db - model.predict(frame[:origin])[0], truth_db - frame.iloc[origin - 1].values])
    return np.sqrt(np.square(errors).mean((0, 2, 3)))


def backtest(frame):
    """LightGBM and persistence from 100 origins; RMSE only."""
    return rmse_db(frame)


def infer(frame_with_holes):
    """LightGBM on the neighbouring bins; no uncertainty."""
    frame = frame_with_holes
    holes, mean_db = frame.isna().to_numpy(), frame.mean().to_numpy()
    masked = np.where(holes.any(0), np.nan, frame - mean_db)
    around = sliding_window_view(np.pad(masked, [(0, 0), (4, 4)], constant_values=np.nan), 9, 1)
    known = np.argwhere(~holes & holes.any(0))
    rows, columns = np.random.default_rng(0).permutation(known)[:MOST_WINDOWS].T
    change_db = frame.to_numpy()[rows, columns] - mean_db[columns]
    data = lightgbm.Dataset(np.c_[around[rows, columns], columns], change_db)
    filled_db, columns = frame.to_numpy().copy(), holes.nonzero()[1]
    filled_db[holes] = mean_db[columns] + lightgbm.train(QUIET, data).predict(np.c_[around[holes], columns])
    return filled_db


def forecast_script(scan_csv):
    """pandas, and LightGBM on 48 lags."""
    frame = tables.rtl_power(scan_csv)
    mean_db, _, p_busy = fit(frame).predict(frame)
    pd.DataFrame({"power_db": mean_db.ravel(), "p_busy": p_busy.ravel()}).to_csv("ahead.csv")


def backtest_script(scan_csv):
    """pandas; LightGBM and persistence from 100 origins."""
    print(backtest(tables.rtl_power(scan_csv)))

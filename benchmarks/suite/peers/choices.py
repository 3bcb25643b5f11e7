"""Choosing channels by a LightGBM forecast of whether each stays clear."""

import csv

import lightgbm
import numpy as np
import pandas as pd

from suite.peers import detectors, forecasts, sensing, tables


def _ahead(level_db, is_busy, summary):
    """The expected `summary` of each column's next slots."""
    past, future = forecasts.windows(level_db)[0], forecasts.windows(is_busy)[1]
    data = lightgbm.Dataset(past, summary(future, axis=1))
    model = lightgbm.train(forecasts.QUIET | {"objective": "cross_entropy"}, data)
    return pd.Series(model.predict(level_db[-forecasts.LAGS :].to_numpy().T), level_db.columns)


def p_clear(frame):
    """A LightGBM classifier on 48 lags."""
    return 1 - _ahead(frame, detectors.busy(frame), np.any)


def recommend(frame):
    """A LightGBM classifier on each channel's 48 lags."""
    return p_clear(sensing.channel_db(frame)).nlargest(4)


def blocklist(frame):
    """LightGBM on each channel's 48 lags."""
    level_db = sensing.channel_db(frame)
    return _ahead(level_db, detectors.busy(level_db), np.mean) > 0.1


def outlook(frame):
    """LightGBM on each channel's 48 lags."""
    level_db = sensing.channel_db(frame)
    return forecasts.fit(level_db).predict(level_db)


def recommend_script(scan_csv):
    """pandas and a LightGBM classifier."""
    print(recommend(tables.rtl_power(scan_csv)))


def blocklist_script(scan_csv):
    """pandas and LightGBM."""
    print(blocklist(tables.rtl_power(scan_csv)))


def watch(scan_csv):
    """A loop over the lines for new signals, and one LightGBM fit at the end; no page."""
    history, sweep, freq_hz, threshold_db = [], [], [], None
    with scan_csv.open() as lines:
        for row in csv.reader(lines):
            if freq_hz and float(row[2]) == freq_hz[0]:  # the scan starts again
                history.append(np.concatenate(sweep))
                history, sweep = history[-2048:], []
                if threshold_db is not None and (new := history[-1] > threshold_db).any():
                    print(row[0], row[1], np.array(freq_hz)[new])
                if len(history) >= 32:
                    threshold_db = np.fmax(history[-1] + 3, -np.inf if threshold_db is None else threshold_db)
            sweep.append(np.array(row[6:-1], np.float32))
            if not history:
                freq_hz.extend(float(row[2]) + float(row[4]) * np.arange(len(sweep[-1])))
    return recommend(pd.DataFrame(history, columns=freq_hz))

"""Maps with PyKrige. It has no fit apart from its answers, and learns no offsets between receivers."""

import numpy as np
import pandas as pd
from pykrige.ok import OrdinaryKriging

from suite.inputs.sensors import CENTRE, DEGREES_PER_M
from suite.peers import tables

MOST_POINTS = 4000  # its memory grows with their square
SLOTS_CHECKED = 10


def _metres(table):
    return ((table[["lat", "lon"]].to_numpy() - CENTRE) / DEGREES_PER_M).T


def kriging(readings):
    return OrdinaryKriging(*_metres(readings), readings["power_db"].to_numpy(), "exponential")


def _plane(readings):
    axes_m = [np.linspace(along.min(), along.max(), 100) for along in _metres(readings)]
    return kriging(readings).execute("grid", *axes_m)


def _latest(city):
    return city[city["time"] == city["time"].max()]


def survey(drive):
    """PyKrige on at most 4,000 readings."""
    return _plane(drive[:: -(-len(drive) // MOST_POINTS)])


def predict(city, queries):
    """PyKrige on the last slot; no offsets."""
    answers = queries.assign(power_db=np.nan, sd_db=np.nan)
    for freq_hz, readings in _latest(city).groupby("freq_hz"):
        rows = queries["freq_hz"] == freq_hz
        mean_db, variance = kriging(readings).execute("points", *_metres(queries[rows]))
        answers.loc[rows, ["power_db", "sd_db"]] = np.c_[mean_db, np.sqrt(abs(variance))]
    return answers


def query(city):
    """PyKrige on the last slot; no offsets."""
    return [_plane(readings) for _, readings in _latest(city).groupby("freq_hz")]


def leave_one_out(city):
    """PyKrige without each sensor, on 10 slots."""
    slots = city["time"].unique()
    errors = []
    for _, readings in city[city["time"].isin(slots[-SLOTS_CHECKED:])].groupby(["time", "freq_hz"]):
        for site, hidden in readings.groupby("site"):
            guess_db = kriging(readings.drop(hidden.index)).execute("points", *_metres(hidden))[0][0]
            errors.append((site, guess_db - hidden["power_db"].iloc[0]))
    return pd.DataFrame(errors, columns=["site", "error_db"]).groupby("site")["error_db"].agg(["mean", "std"])


def map_script(city_csv):
    """pandas and PyKrige on the last slot; no offsets or choice of model."""
    np.save("map.npy", np.array(query(tables.readings(city_csv))))

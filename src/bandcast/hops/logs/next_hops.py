"""A model's prediction for a log, as a table in the log's own slots, times and frequencies."""

import numpy as np
import pandas as pd

from bandcast.errors import BandcastError, check_count
from bandcast.hops.interface import CONTEXT
from bandcast.hops.logs.log import Log
from bandcast.hops.model import Model

_DATED_S = 1e9, 4e9  # times that can only count from 1970


def table(model: Model, log: Log, horizon: int | None = None) -> pd.DataFrame:
    """A row for each coming slot, up to `horizon` or the model's own."""
    horizon = model.horizon if horizon is None else horizon
    check_count("horizon", horizon)
    if horizon > model.horizon:
        raise BandcastError(f"The model predicts {model.horizon:,} slots, and {horizon:,} are needed.")
    known = model.channels is None or np.isin(log.channels[-CONTEXT:], model.channels).mean() > 0.5
    if not known and model.name != "recurrence":
        raise BandcastError("The model was fitted on other channels than most of these hops use.")
    step, guess = np.arange(1, horizon + 1), model.predict(log)[:horizon]
    columns = {"slot": log.slots[-1] + step}
    if log.slot_s and log.last_s is not None:
        columns["time_s"] = time_s = log.last_s + step * log.slot_s
        if _DATED_S[0] < time_s[0] <= time_s[-1] < _DATED_S[1]:
            columns["time"] = (1e6 * time_s).round().astype("datetime64[us]")
    if model.channels is None:
        return pd.DataFrame(columns | {"value": guess})
    columns["channel"] = guess
    if log.channels_hz:
        columns["freq_hz"] = np.array([log.channels_hz.get(label, np.nan) for label in guess.tolist()])
    chance = (model.probabilities(log)[:horizon] * (model.channels == guess[:, None])).sum(axis=1)
    return pd.DataFrame(columns | {"probability": np.where(np.isin(guess, model.channels), chance, np.nan)})

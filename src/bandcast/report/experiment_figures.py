"""The figures of the experiment on NTCN-GRU."""

import numpy as np
import pandas as pd

from bandcast.hops.study import claims
from bandcast.hops.study.running import Experiment
from bandcast.report.page import BLUE, GREEN, GREY, INK, ORANGE, Figure, numbers

COMPARED = {
    "ntcn-gru, tuned": ("ntcn-gru", "tuned", BLUE),
    "tcn, tuned": ("tcn", "tuned", ORANGE),
    "tcn-gru": ("tcn-gru", "untuned", GREEN),
    "lstm": ("lstm", "untuned", GREY),
    "tcn-embedded": ("tcn-embedded", "untuned", "#8d5bc2"),
}
_RMSE_AXIS = {"type": "log", "title": {"text": "RMSE, z-scored"}, "dtick": 1, "fixedrange": True}


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def rmse(found: Experiment) -> Figure:
    data = []
    for name, (model, variant, colour) in COMPARED.items():
        runs = found.select(model, variant)["rmse"].groupby("block")
        mean = runs.agg(geometric_mean)
        arms = {"array": numbers(runs.max() - mean, 9), "arrayminus": numbers(mean - runs.min(), 9)}
        data.append(
            {
                "type": "bar",
                "name": name,
                "x": [f"T = {block}" for block in mean.index],
                "y": numbers(mean, 9),
                "marker": {"color": colour},
                "error_y": {"type": "data", "color": INK, "thickness": 1.2, "width": 0, **arms},
                "hovertemplate": "%{y:.2g}",
            }
        )
    layout = {"xaxis": {"fixedrange": True}, "yaxis": _RMSE_AXIS, "hovermode": "x unified"}
    return {"data": data, "layout": layout}


def growth(found: Experiment, limit: claims.Horizon) -> Figure:
    steps = np.arange(1, limit.block + 1)
    data = [
        _line(steps, claims.by_step(found, model, variant), name, colour)
        for name, (model, variant, colour) in COMPARED.items()
    ]
    theory = np.minimum(limit.first_rmse * np.exp(limit.lyapunov * (steps - 1)), 1)
    data.append(_line(steps, theory, "Lyapunov growth, up to naming the mean", INK, dash="dot"))
    xaxis = {"title": {"text": "Steps ahead"}, "dtick": 1, "fixedrange": True}
    return {"data": data, "layout": {"xaxis": xaxis, "yaxis": _RMSE_AXIS, "hovermode": "x unified"}}


def predictions(found: Experiment, block: int) -> Figure:
    """The first test blocks of seed 0."""
    data = []
    for (name, (model, variant, colour)), size in zip(COMPARED.items(), (11, 7, 3), strict=False):
        sample = found.select(model, variant).loc[(block, 0), "sample"]
        truth = np.hstack([sample["seen"], sample["truth"]])[: -(-40 // block)]
        hop = np.arange(truth.size).reshape(truth.shape)
        marker = {"color": colour, "size": size, "symbol": "circle-open" if size > 3 else "circle"}
        dots = _line(hop[:, block:].ravel(), np.ravel(sample["guess"][: len(hop)]), name, colour)
        data.append(dots | {"mode": "markers", "marker": marker})
    axes = {"xaxis": {"title": {"text": "Hop of the test part"}}, "yaxis": {"title": {"text": "z-score"}}}
    return {"data": [_line(hop.ravel(), truth.ravel(), "truth", GREY), *data], "layout": axes}


def chain(found: Experiment) -> Figure:
    mean, perfect = found.chain.groupby("snr_db").mean(), found.chain[found.chain["snr_db"].isna()].mean()
    snr_db, level = mean.index.to_numpy(), np.full(len(mean), 100.0)
    data = [
        _line(snr_db, 100 * mean["found"], "Hops found", GREEN),
        _line(snr_db, 100 * mean["hits"], "Next hop predicted", BLUE),
        _line(snr_db, level * perfect["hits"], "With perfect detection", BLUE, dash="dot"),
        _line(snr_db, level * perfect["commonest"], "Most used channel", GREY, dash="dot"),
    ]
    xaxis = {"title": {"text": "SNR in the channel (dB)"}, "tickvals": numbers(snr_db), "fixedrange": True}
    yaxis = {"ticksuffix": "%", "range": [-2, 102], "fixedrange": True}
    return {"data": data, "layout": {"xaxis": xaxis, "yaxis": yaxis, "hovermode": "x unified"}}


def _line(x: np.ndarray, y: np.ndarray, name: str, colour: str, dash: str = "solid") -> Figure:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": numbers(x),
        "y": numbers(y, 9),
        "line": {"color": colour, "width": 1.6, "dash": dash},
        "hovertemplate": "%{y:.3g}",
    }

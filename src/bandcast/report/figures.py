"""The report's line and bar figures, as plain Plotly descriptions."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

from bandcast import spectrum, tiles
from bandcast.report.analysis import Findings
from bandcast.report.axes import Axes, main_range
from bandcast.report.cells import Cells
from bandcast.report.page import BLUE, GREEN, GREY, INK, ORANGE, Figure, numbers

_MOST_POINTS = 8000
_STEPS_BELOW = 400  # fewer cells than this are wide enough to draw as steps


def spectra(found: Findings, axes: Axes) -> Figure:
    log, bins = found.log, axes.bins.merge(_MOST_POINTS)
    lines = [("Level", peak_db := spectrum.peak_db(log), BLUE)]
    if len(log) > 1:
        parts = (log[:, strip] for strip in tiles.strips(log))  # each keeps the levels that it fetched
        median_db = np.hstack([spectrum.median_db(tiles.sampled(part, tiles.TILE_CELLS)) for part in parts])
        lines = [("Maximum", peak_db, ORANGE), ("Median", median_db, BLUE)]
    unit, title = _level_unit(found)
    data = [
        _line(bins, axes.x, bins.pool(values), name, colour, unit)
        for name, values, colour in [*lines, ("Threshold", found.threshold_db, INK)]
    ]
    data[-1]["line"] |= {"dash": "3px,3px"}
    return {"data": data, "layout": _over_frequency(found, axes, {"title": {"text": title}})}


def _level_unit(found: Findings) -> tuple[str, str]:
    """What follows a level, and the title of its axis."""
    unit = escape(spectrum.unit(found.log))
    return ("", "Busy (1) or clear (0)") if unit == spectrum.BUSY else (f" {unit}", f"Level ({unit})")


def trace(found: Findings, axes: Axes) -> Figure:
    """What stands in for the spectra when the log has one bin: its level over time."""
    level_db, sweeps = spectrum.levels_db(found.log)[:, 0], axes.sweeps.merge(_MOST_POINTS // 8)
    unit, title = _level_unit(found)

    def place(elapsed_s: Any) -> Any:
        moment = axes.start + pd.to_timedelta(elapsed_s, "s")
        return moment.strftime("%Y-%m-%d %H:%M:%S.%f") if axes.dated else elapsed_s

    data = [
        _line(sweeps, place, values, name, colour, unit)
        for name, values, colour in [
            ("Maximum", sweeps.pool(level_db), ORANGE),
            ("Minimum", sweeps.pool(level_db, combine=np.fmin), BLUE),
            ("Threshold", np.full(len(sweeps), found.threshold_db[0]), INK),
        ]
    ]
    xaxis = {"range": [place(s) for s in main_range(sweeps)], "ticksuffix": "" if axes.dated else " s"}
    yaxis = {"title": {"text": title}, "fixedrange": True}
    return {"data": data, "layout": {"xaxis": xaxis, "yaxis": yaxis, "hovermode": "x unified"}}


def by_channel(found: Findings, axes: Axes) -> Figure:
    table, bins = found.channels, axes.bins.merge(_MOST_POINTS)
    low, share, high = (100 * bins.pool(table[name].to_numpy()) for name in ("low", "occupancy", "high"))
    data = [
        _area(bins, axes, low, high, "95% interval", "rgba(47,95,208,0.2)"),
        _line(bins, axes.x, share, "Busy", BLUE, "%"),
    ]
    data = data[1:] if len(found.log) == 1 else data  # one sweep's interval is nearly 0 to 100%
    yaxis = {"title": {"text": "Share of time busy"}, "ticksuffix": "%", "rangemode": "tozero"}
    return {"data": data, "layout": _over_frequency(found, axes, yaxis)}


def by_hour(hours: pd.DataFrame) -> Figure:
    share, low, high = (100 * hours[name] for name in ("occupancy", "low", "high"))
    bars = {
        "type": "bar",
        "x": numbers(hours["hour"] + 0.5),
        "y": numbers(share),
        "width": 0.86,
        "marker": {"color": "#8ea9e8"},
        "error_y": _whiskers(low, share, high, INK),
        "text": [f"{hour:02}:00 to {hour + 1:02}:00" for hour in hours["hour"]],
        "textposition": "none",
        "hovertemplate": "%{text}: <b>%{y}%</b><extra></extra>",
    }
    ticks = list(range(0, 25, 3))
    xaxis = {"range": [0, 24], "tickvals": ticks, "ticktext": [f"{hour:02}" for hour in ticks]}
    return {
        "data": [bars],
        "layout": {
            "xaxis": {**xaxis, "title": {"text": "Hour of day, by the log's clock"}, "fixedrange": True},
            "yaxis": {"title": {"text": "Share of band busy"}, "ticksuffix": "%", "fixedrange": True},
            "margin": {"t": 12},
        },
    }


def skill(scores: pd.DataFrame, used: str) -> Figure:
    scores = scores.dropna(subset="skill")
    value, low, high = (100 * scores[name] for name in ("skill", "skill_low", "skill_high"))
    dots = {
        "type": "scatter",
        "mode": "markers",
        "x": numbers(value, 1),
        "y": list(scores["model"]),
        "marker": {"size": 10, "color": [BLUE if name == used else GREY for name in scores["model"]]},
        "error_x": _whiskers(low, value, high, GREY),
        "hovertemplate": "%{y}: <b>%{x:+}%</b><extra></extra>",
    }
    xaxis = {"title": {"text": "Skill: right of zero is better"}, "ticksuffix": "%", "rangemode": "tozero"}
    return {
        "data": [dots],
        "layout": {
            "xaxis": {**xaxis, "zeroline": True, "zerolinecolor": INK, "fixedrange": True},
            "yaxis": {"autorange": "reversed", "automargin": True, "fixedrange": True, "type": "category"},
            "margin": {"t": 12},
        },
    }


def calibration(table: pd.DataFrame) -> Figure:
    ideal = {"type": "scatter", "mode": "lines", "x": [0, 100], "y": [0, 100], "hoverinfo": "skip"}
    dots = {
        "type": "scatter",
        "mode": "markers",
        "x": numbers(100 * table["predicted"], 1),
        "y": numbers(100 * table["observed"], 1),
        "customdata": numbers(table["count"]),
        "marker": {"color": GREEN, "size": numbers(7 + 13 * np.sqrt(table["count"] / table["count"].max()))},
        "cliponaxis": False,
        "hovertemplate": "said %{x}%, was <b>%{y}%</b><br>%{customdata:,} cases<extra></extra>",
    }
    axis = {"range": [-3, 103], "ticksuffix": "%", "dtick": 25, "fixedrange": True}
    return {
        "data": [ideal | {"line": {"color": GREY, "width": 1, "dash": "dot"}}, dots],
        "layout": {
            "xaxis": {**axis, "title": {"text": "Stated chance of staying clear"}},
            "yaxis": {**axis, "title": {"text": "Stayed clear"}},
            "showlegend": False,
            "margin": {"t": 12},
        },
    }


def _points(along: Cells, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A line's corners, with a NaN in each gap. Wide cells, and those at a gap, get their true edges."""
    ends = np.r_[True, along.gaps > 0, True]
    wide = len(along) < _STEPS_BELOW
    x = np.column_stack([along.low, (along.low + along.high) / 2, along.high, along.high])
    y = np.column_stack([values, values, values, np.full(len(along), np.nan)])
    keep = np.column_stack([ends[:-1] | wide, np.ones(len(along), bool), ends[1:] | wide, ends[1:]])
    return x[keep], y[keep]


def _line(along: Cells, place: Any, values: np.ndarray, name: str, colour: str, unit: str) -> dict[str, Any]:
    x, y = _points(along, values)
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": place(x).tolist(),
        "y": numbers(y),
        "line": {"color": colour, "width": 1.2},
        "hovertemplate": f"%{{y:.1f}}{unit}",
    }


def _area(
    along: Cells, axes: Axes, low: np.ndarray, high: np.ndarray, name: str, colour: str
) -> dict[str, Any]:
    """The space between two lines: one closed outline for each unbroken part."""
    (x, low), (_, high) = _points(along, low), _points(along, high)
    parts = np.split(np.arange(len(x)), np.flatnonzero(np.isnan(high)) + 1)[:-1]
    outline = np.concatenate([np.r_[part[:-1], part[-2::-1] + len(x), part[-1]] for part in parts])
    return {
        "type": "scatter",
        "mode": "none",
        "name": name,
        "x": axes.x(np.r_[x, x][outline]).tolist(),
        "y": numbers(np.r_[high, low][outline]),
        "fill": "toself",
        "fillcolor": colour,
        "hoverinfo": "skip",
    }


def _whiskers(low: pd.Series, value: pd.Series, high: pd.Series, colour: str) -> dict[str, Any]:
    arms = {"array": numbers(high - value), "arrayminus": numbers(value - low)}
    return {"type": "data", "symmetric": False, "color": colour, "thickness": 1.2, "width": 0, **arms}


def _over_frequency(found: Findings, axes: Axes, yaxis: dict[str, Any]) -> dict[str, Any]:
    """The layout of a figure that lines up with the waterfall and shades the recommended channels."""
    shade = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "opacity": 0.15}
    shapes = [
        {**shade, "x0": low, "x1": high, "fillcolor": GREEN, "line": {"color": GREEN, "width": 1}}
        for low, high in axes.spans(found.picks)
    ]
    yaxis = {**yaxis, "fixedrange": True}
    return {"xaxis": axes.freq_axis(), "yaxis": yaxis, "shapes": shapes, "hovermode": "x unified"}

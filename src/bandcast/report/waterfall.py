"""The waterfall's cells, packed for waterfall.js, which fits them to the screen's pixels."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from plotly.colors import sequential

from bandcast import spectrum, units
from bandcast.report import page
from bandcast.report.axes import Axes, main_range
from bandcast.report.cells import Cells, pooled
from bandcast.report.wording import counted

MOST_CELLS = 3_000_000
_MOST_ALONG = 50_000  # on either axis
_MOST_AHEAD = 48
_WIDEST_DB = 160.0  # more than any receiver spans, so a wild value cannot coarsen the rest
_LEAST_CONTRAST_DB = 12.0
_LEVEL_COLOURS = sequential.Inferno
_BUSY_COLOURS = ["#0c0f1d", *sequential.Viridis[3:]]


def build(
    log: xr.DataArray, excess_db: xr.DataArray, ahead: xr.Dataset | None, picks: pd.DataFrame, axes: Axes
) -> dict[str, Any]:
    """Two views of the past and of the forecast: the level, and how far it passes the threshold."""
    rows, columns = _fit(axes)
    level_db, over_db = (pooled(x, rows, columns) for x in (log, excess_db))
    sample_db = level_db[np.isfinite(level_db)]
    least_db, dark_db, bright_db = map(float, np.quantile(sample_db, [0.001, 0.1, 0.999]))
    least_db = max(least_db, float(np.median(sample_db)) - _WIDEST_DB / 2)
    most_db = min(float(sample_db.max()), least_db + _WIDEST_DB)
    dark_db = np.floor(max(dark_db, least_db))
    bright_db = np.ceil(max(min(bright_db, most_db), dark_db + _LEAST_CONTRAST_DB))
    most_over_db = float(np.clip(np.fmax.reduce(over_db, axis=None, initial=0), 1, _WIDEST_DB))
    unit = spectrum.unit(log)
    level = {"colours": _LEVEL_COLOURS, "shown": [dark_db, bright_db], "unit": f" {unit}"}
    over = {"colours": _BUSY_COLOURS, "shown": [0, min(20, np.ceil(most_over_db))], "unit": " dB"}
    if unit == spectrum.BUSY:  # 0 and 1, with the threshold halfway
        level |= {"shown": [0, 1], "unit": ""}
        over |= {"unit": ""}
    views = {
        "level": {"past": _layer(level_db, least_db, most_db, label="level", **level)},
        "busy": {"past": _layer(over_db, 0, most_over_db, label="above the threshold", **over)},
    }
    figure = {
        "views": views,
        "rows": _edges(axes.y(rows.low), axes.y(rows.high)),
        "columns": _edges(axes.x(columns.low), axes.x(columns.high)),
        "merged": [rows.merged, columns.merged],
        "xaxis": axes.freq_axis() | {"visible": log.sizes["freq"] > 1},
        "xUnit": axes.freq_unit[1],
        "yRange": [axes.y(s) for s in reversed(main_range(axes.sweeps))],
        "dated": axes.dated,
        "pastPx": int(np.clip(30 * len(rows), 90, 430 if len(columns) > 1 else 240)),
        "picks": axes.spans(picks) if log.sizes["freq"] > 1 else [],
        "pickColour": page.GREEN,
        "stretches": _stretches(axes),
        "ahead": None,
    }
    if ahead is not None:
        lead_s = (ahead["time"] - log["time"][-1]).to_numpy() / np.timedelta64(1, "s")
        slots = Cells(np.r_[0, lead_s[:-1]], lead_s, np.arange(len(lead_s))).merge(_MOST_AHEAD)
        mean_db, chance = (
            columns.pool(slots.pool(ahead[name].to_numpy()), axis=1) for name in ("power_db", "p_busy")
        )
        views["level"]["ahead"] = _layer(mean_db, least_db, most_db, label="expected level", **level)
        views["busy"]["ahead"] = _layer(
            100 * chance,
            0,
            100,
            label="chance of being busy",
            colours=_BUSY_COLOURS,
            shown=[0, 100],
            unit="%",
        )
        figure["ahead"] = {"rows": _edges(slots.low, slots.high), "end": units.format_s(lead_s[-1])}
    return figure


def _fit(axes: Axes) -> tuple[Cells, Cells]:
    """Merge cells until the page can hold them. The longer axis gives way first."""
    short = min(len(axes.sweeps), len(axes.bins), int(MOST_CELLS**0.5))
    most = min(MOST_CELLS // short, _MOST_ALONG)
    return axes.sweeps.merge(most), axes.bins.merge(most)


def _layer(values: np.ndarray, least: float, most: float, **style: Any) -> dict[str, Any]:
    """A byte a cell: 0 if unobserved, else 1 + steps above `least`, rounded up so that no peak shrinks."""
    step = max(most - least, 1e-3) / 254
    codes = 1 + np.ceil((np.clip(values, least, most) - least) / step).clip(0, 254)
    return {
        "cells": page.packed(np.nan_to_num(codes).astype(np.uint8)),
        "least": least,
        "step": step,
        **style,
    }


def _edges(low: np.ndarray, high: np.ndarray) -> str:
    return page.packed(np.column_stack([low, high]).astype("<f8"))


def _stretches(axes: Axes) -> list[dict[str, Any]]:
    """Parts of the log that lie too far apart to share one view."""
    found = []
    for name, axis, place, say, noun in [
        ("yaxis", axes.sweeps, axes.y, axes.when, "sweep"),
        ("xaxis", axes.bins, axes.x, lambda hz: units.format_hz(hz, 5), "bin"),
    ]:
        parts = axis.stretches()
        for part in parts if len(parts) > 1 else []:
            low, high, count = axis.low[part][0], axis.high[part][-1], part.stop - part.start
            label = f"{counted(count, noun)} from {say(low)}"
            ends = [place(low), place(high)]
            found.append({"axis": name, "range": ends[::-1] if name == "yaxis" else ends, "label": label})
    return found

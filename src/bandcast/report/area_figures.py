"""The map report's figures. area.js fills the two maps with the frequency and time that are chosen."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from plotly.colors import sequential

from bandcast.forecast.slots import evenly
from bandcast.maps import Model
from bandcast.maps.interface import Readings
from bandcast.report import page
from bandcast.report.page import BLUE, INK, ORANGE, Figure, numbers

_MOST_DOTS = 3000  # of the routes of moving sensors
_MOST_BARS, _MOST_NAMED = 40, 12
_LEAST_CONTRAST_DB = 12


def maps(volume: xr.Dataset, model: Model, known: Readings, errors: pd.DataFrame | None) -> dict[str, Figure]:
    """One scale of levels serves all frequencies and times, so that they can be compared."""
    lat, lon = volume["lat"].to_numpy(), volume["lon"].to_numpy()
    dark_db, bright_db = np.quantile(volume["power_db"], [0.001, 0.9995])
    bright_db = np.ceil(max(bright_db, dark_db + _LEAST_CONTRAST_DB))
    layers = {
        "level": _layer(volume["power_db"], np.floor(dark_db), bright_db, sequential.Inferno, model.unit),
        "busy": _layer(100 * volume["p_busy"], 0, 100, sequential.Viridis, "%"),
        "sd": _layer(volume["sd_db"], 0, volume["sd_db"].max().item(), sequential.PuBu, "dB"),
    }

    def around(degrees: np.ndarray) -> np.ndarray:
        """Longitudes on the same side of the date line as the map."""
        return (degrees - lon.mean() + 180) % 360 - 180 + lon.mean()

    fixed = model.sensors[~model.sensors["moving"]]
    missed = {} if errors is None else dict(zip(errors["site"], errors["rmse_db"], strict=True))
    dots = {"type": "scatter", "mode": "markers"}
    sensors = dots | {
        "x": numbers(around(fixed["lon"]), 7),
        "y": numbers(fixed["lat"], 7),
        "marker": {"size": 8, "color": "white", "line": {"color": INK, "width": 1.5}},
        "text": [_short(site) for site in fixed["site"]],
        "textposition": [  # towards the middle, so that no edge cuts a name
            f"{'bottom' if north else 'top'} {'left' if east else 'right'}"
            for north, east in zip(fixed["lat"] > lat.mean(), around(fixed["lon"]) > lon.mean(), strict=True)
        ],
        "textfont": {"color": "white", "size": 11, "shadow": f"0 0 2px {INK}, 0 0 2px {INK}, 0 0 3px {INK}"},
        "mode": "markers+text" if len(fixed) <= _MOST_NAMED else "markers",
        "hovertext": [
            f"<b>{_plain(site)}</b>" + (f"<br>left out: {missed[site]:.1f} dB RMSE" if site in missed else "")
            for site in fixed["site"]
        ],
        "hovertemplate": "%{hovertext}<extra></extra>",
    }
    route_m = known.place_m[~known.place_fixed]
    route_lat, route_lon = model.fusion.plane.degrees(route_m[evenly(len(route_m), _MOST_DOTS)])
    route = dots | {
        "x": numbers(around(route_lon), 7),
        "y": numbers(route_lat, 7),
        "marker": {"size": 2.5, "color": ORANGE},
        "hoverinfo": "skip",
    }
    axis = {"showgrid": False, "constrain": "domain", "ticksuffix": "°", "nticks": 6}
    layout: dict[str, Any] = {
        "xaxis": axis | {"range": [lon.min(), lon.max()]},
        "yaxis": axis | {"range": [lat.min(), lat.max()], "scaleanchor": "x"},
        "margin": {"t": 26, "b": 30, "l": 66},
        "showlegend": False,
    }
    # A metre is a metre both ways.
    layout["yaxis"]["scaleratio"] = 1 / max(np.cos(np.radians(lat.mean())), 0.01)
    drawn = {"layers": layers, "route": route, "sensors": sensors, "layout": layout}
    return {"level": {"lat": numbers(lat, 8), "lon": numbers(lon, 8), **drawn}, "doubt": {}}


def errors(table: pd.DataFrame) -> Figure:
    """The worst first."""
    table = table.nlargest(_MOST_BARS, "rmse_db")
    names, ticks = [_plain(site) for site in table["site"]], list(range(len(table)))
    short = [_short(site) for site in table["site"]]
    bars = {
        "type": "bar",
        "x": ticks,
        "y": numbers(table["rmse_db"], 1),
        "marker": {"color": BLUE},
        "text": names,
        "textposition": "none",
        "hovertemplate": "%{text}: <b>%{y} dB</b><extra></extra>",
    }
    xaxis = {"tickvals": ticks, "ticktext": short, "automargin": True, "fixedrange": True}
    yaxis = {"title": {"text": "RMSE (dB)"}, "fixedrange": True}
    return {"data": [bars], "layout": {"xaxis": xaxis, "yaxis": yaxis, "margin": {"t": 12}}}


def _layer(values: xr.DataArray, low: float, high: float, colours: list[str], unit: str) -> dict[str, Any]:
    tenths = np.clip(np.round(10 * values.to_numpy()), -32_000, 32_000).astype("<i2")
    return {
        "tenths": page.packed(tenths),
        "shown": [float(low), float(high)],
        "colours": colours,
        "unit": unit,
    }


def _short(site: str) -> str:
    return _plain(site if len(site) <= 18 else f"{site[:8]}…{site[-9:]}")


def _plain(site: str) -> str:
    """Plotly reads tags and links in its labels."""
    return escape(site, quote=False) or "unnamed"

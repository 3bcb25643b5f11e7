"""The figures of an IQ recording: its bursts on the waterfall, and each hopper's sequence."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import hops, spectrum
from bandcast.recording import Recording
from bandcast.report import axes, page, waterfall

MOST_DRAWN = 20_000
_FIRST_VIEW = 300  # more boxes than this would hide the waterfall
_MARGIN = 0.004  # of the band, between a burst and its outline
_BOX_COLOURS = ["#22d3ee", "#4ade80", "#ffffff", "#60a5fa"]  # other bursts, then hoppers


def outlined(recording: Recording, fine: xr.DataArray, bursts: pd.DataFrame) -> page.Figure:
    """The waterfall of the spectrum `fine`, with a box round each burst in its hopper's colour."""
    frame = replace(axes.of(fine), dated=False)
    late_s = 0.0 if recording.start is None else (frame.start - recording.start).total_seconds()
    none = pd.DataFrame({"freq_hz": [], "bandwidth_hz": []})
    drawn = waterfall.build(fine, xr.zeros_like(fine), None, none, frame)
    shown = bursts.nlargest(MOST_DRAWN, "snr_db")
    drawn["overlays"] = [
        _boxes(own, frame, late_s, _BOX_COLOURS[number and 1 + (number - 1) % (len(_BOX_COLOURS) - 1)])
        for number, own in shown.groupby(shown["hopper"].fillna(0))
    ]
    drawn["pastPx"] = 560
    if not drawn["stretches"]:  # with any silence at either end
        drawn["yRange"] = [
            recording.duration_s + (first_s := recording.segments[0].start_s),
            first_s,
        ]
    if len(bursts) > _FIRST_VIEW:
        first_s, last_s = bursts["start_s"].iloc[[0, _FIRST_VIEW]] - late_s
        drawn["firstView"] = [max(last_s, first_s + 100 * spectrum.revisit_s(fine)), first_s]
    return drawn


def _boxes(bursts: pd.DataFrame, frame: axes.Axes, late_s: float, colour: str) -> dict[str, Any]:
    margin_hz = _MARGIN * np.sum(frame.bins.high - frame.bins.low)
    low, high = (np.array(frame.spans(bursts)) + frame.x(np.array([-margin_hz, margin_hz]))).T
    start, stop = (bursts[end].to_numpy() - late_s for end in ("start_s", "stop_s"))
    lift = np.full(len(bursts), np.nan)
    return {
        "type": "scatter",
        "mode": "lines",
        "x": page.numbers(np.column_stack([low, high, high, low, low, lift]).ravel(), 6),
        "y": page.numbers(np.column_stack([start, start, stop, stop, start, lift]).ravel(), 7),
        "line": {"color": colour, "width": 1.2, "simplify": False},
        "hoverinfo": "skip",
        "showlegend": False,
    }


def sequence(hopper: hops.Hopper) -> page.Figure:
    shown = hopper.sequence.head(MOST_DRAWN)
    heard, missed = shown[~shown["missed"]], shown[shown["missed"]]
    count = "slot" if hopper.slot_s else "hop"
    data = [
        {
            "name": name,
            "type": "scatter",
            "mode": "markers",
            "x": page.numbers(rows["slot"]),
            "y": page.numbers(rows["channel"].fillna(-1)),
            "marker": {"color": colour, "symbol": symbol, "size": 9 if len(shown) < 60 else 6},
            "hovertemplate": f"{count} %{{x}}: {told}<extra></extra>",
        }
        for name, rows, colour, symbol, told in [
            ("Heard", heard, page.BLUE, "square", "channel %{y}"),
            ("Missed", missed, page.ORANGE, "x", "missed"),
        ]
    ]
    top = len(hopper.channels_hz)
    layout = {
        "xaxis": {"title": {"text": count.capitalize()}, "range": [-0.5, min(len(shown), _FIRST_VIEW) - 0.5]},
        "yaxis": {
            "title": {"text": "Channel"},
            "tickvals": list(range(0, top, -(-top // 10))),
            "fixedrange": True,
        },
    }
    return {"data": data, "layout": layout}

"""The frame of every report: one HTML file with its styles, scripts and figures inside."""

import base64
import zlib
from collections.abc import Mapping
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from plotly.offline import get_plotlyjs

import bandcast
from bandcast import files

Figure = dict[str, Any]

INK, MUTED, GRID = "#1b2130", "#5c6577", "#e8ebf0"
BLUE, ORANGE, GREEN, GREY = "#2f5fd0", "#e2711d", "#0b8457", "#9aa3b2"
_FONT = '-apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif'
_AXIS = {
    "gridcolor": GRID,
    "zeroline": False,
    "ticks": "outside",
    "ticklen": 4,
    "tickcolor": GREY,
    "title": {"standoff": 8, "font": {"size": 12}},
    "exponentformat": "none",
}
_THEME = {
    "font": {"family": _FONT, "size": 12, "color": MUTED},
    "paper_bgcolor": "white",
    "plot_bgcolor": "white",
    "margin": {"l": 62, "r": 14, "t": 30, "b": 44},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
    "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": {"family": _FONT, "color": INK}},
    "modebar": {"bgcolor": "rgba(255,255,255,0.85)", "color": GREY, "activecolor": INK},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}

_LOADER = jinja2.PackageLoader("bandcast.report", "assets")
_assets = jinja2.Environment(
    loader=_LOADER,
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_assets.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}


def render(
    template: str, *, figures: Mapping[str, Figure], loader: jinja2.BaseLoader | None = None, **context: Any
) -> str:
    """A template that extends `frame.html`. Each figure is drawn in the element of its name."""
    assets = _assets.overlay(loader=jinja2.ChoiceLoader([loader, _LOADER])) if loader else _assets
    return assets.get_template(template).render(
        theme=_THEME,
        figures=figures,
        plotly=Markup(get_plotlyjs()),
        font=Markup(_FONT),
        version=bandcast.__version__,
        **context,
    )


def save(output: files.PathLike, template: str, *, figures: Mapping[str, Figure], **context: Any) -> None:
    html = render(template, figures=figures, **context)
    with files.whole(output) as scratch:
        scratch.write_text(html, encoding="utf-8", errors="replace")


def numbers(values: Any, decimals: int = 2) -> list[float | None]:
    """Values for a figure: rounded, with None where there is none."""
    values = np.round(np.asarray(values, float), decimals)
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def packed(values: np.ndarray) -> str:
    """An array's bytes for `unpack` in page.js."""
    return base64.b64encode(zlib.compress(values.tobytes(), 1)).decode()

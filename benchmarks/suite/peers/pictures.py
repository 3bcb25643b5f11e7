"""Pages of matplotlib figures."""

import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from suite.peers import tables


def picture(kind, *data, **options):
    figure, png = Figure((10, 4)), io.BytesIO()
    drawn = getattr(figure.subplots(), kind)(*data, **options)
    if kind == "imshow":
        figure.colorbar(drawn)
    figure.savefig(png)
    return f'<img src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'


def write(*parts):
    Path("page.html").write_text("\n".join(parts))


def heat_map_script(scan_csv):
    """pandas and a matplotlib heat map; the waterfall only."""
    write(picture("imshow", tables.rtl_power(scan_csv), aspect="auto"))


def experiment_page():
    """Four matplotlib figures and a table."""
    table = pd.DataFrame(np.random.default_rng(0).random((20, 5)))
    write(*(picture("plot", table) for _ in range(4)), table.to_html())

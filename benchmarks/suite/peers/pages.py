"""Pages of matplotlib figures and pandas tables."""

import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from suite.inputs import sweeps
from suite.peers import detectors, tables


def _picture(kind, *data, **options):
    figure, png = Figure((10, 4)), io.BytesIO()
    drawn = getattr(figure.subplots(), kind)(*data, **options)
    if kind == "imshow":
        figure.colorbar(drawn)
    figure.savefig(png)
    return f'<img src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'


def _write(*parts):
    Path("page.html").write_text("\n".join(parts))


def heat_map_script(scan_csv):
    """pandas and a matplotlib heat map; the waterfall only."""
    _write(_picture("imshow", tables.rtl_power(scan_csv), aspect="auto"))


def report(frame):
    """matplotlib, scipy.ndimage and a LightGBM classifier."""
    from suite.peers import choices

    _write(
        choices.recommend(frame).to_frame().to_html(),
        _picture("imshow", frame, aspect="auto"),
        _picture("plot", frame.columns, np.percentile(frame, [10, 50, 100], axis=0).T),
        _picture("plot", detectors.occupancy(frame)),
        detectors.signals(frame).to_html(),
    )


def report_script(scan_csv):
    """pandas, matplotlib, scipy.ndimage and a LightGBM classifier."""
    report(tables.rtl_power(scan_csv))


def demo_script():
    """The report's peer, on as many simulated cells."""
    rng = np.random.default_rng(0)
    on = np.array([sweeps.spells(rng, 1440, 10, 100) for _ in range(40)]).T.repeat(7, 1)
    level_db = 10 * np.log10((1 + 100 * on) * rng.gamma(30, 1 / 30, on.shape))
    report(pd.DataFrame(level_db, sweeps.times(1440), 863e6 + 25e3 * np.arange(280)))


def map_page(city):
    """PyKrige with its leave-one-out errors, and matplotlib."""
    from suite.peers import maps

    pictures = [_picture("imshow", plane) for planes in maps.query(city) for plane in planes]
    _write(*pictures, maps.leave_one_out(city).to_html())


def experiment_page():
    """Four matplotlib figures and a table."""
    table = pd.DataFrame(np.random.default_rng(0).random((20, 5)))
    _write(*(_picture("plot", table) for _ in range(4)), table.to_html())

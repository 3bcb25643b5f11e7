"""The report, from the other peers."""

import numpy as np
import pandas as pd

from suite.inputs import sweeps
from suite.peers import choices, detectors, forecasts, tables
from suite.peers.pictures import picture, write


def report(frame):
    """matplotlib, scipy.ndimage, and LightGBM for picks, a forecast and its backtest."""
    write(
        choices.recommend(frame).to_frame().to_html(),
        picture("imshow", frame, aspect="auto"),
        picture("plot", frame.columns, np.percentile(frame, [10, 50, 100], axis=0).T),
        picture("plot", detectors.occupancy(frame)),
        picture("imshow", forecasts.fit(frame).predict(frame)[2], aspect="auto"),
        pd.DataFrame(forecasts.backtest(frame)).to_html(),
        detectors.signals(frame).to_html(),
    )


def report_script(scan_csv):
    """pandas, matplotlib, scipy.ndimage, and LightGBM for picks, a forecast and its backtest."""
    report(tables.rtl_power(scan_csv))


def demo_script():
    """The report's peer, on as many simulated cells."""
    rng = np.random.default_rng(0)
    on = np.array([sweeps.spells(rng, 1440, 10, 100) for _ in range(40)]).T.repeat(7, 1)
    level_db = 10 * np.log10((1 + 100 * on) * rng.gamma(30, 1 / 30, on.shape))
    report(pd.DataFrame(level_db, sweeps.times(1440), 863e6 + 25e3 * np.arange(280)))

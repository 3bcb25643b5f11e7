"""Advice and pages from PyKrige's maps."""

import pandas as pd

from suite.peers import forecasts, maps, pictures


def recommend_at(city):
    """LightGBM for each sensor and channel, then PyKrige."""
    wide = city.pivot(index="time", columns=["freq_hz", "lat", "lon"], values="power_db")
    wide = pd.concat([wide] * -(-80 // len(wide)))  # a short log is repeated to fill the lags
    worst_db = forecasts.fit(wide).predict(wide)[0].max(0)
    ahead = wide.columns.to_frame(index=False).assign(power_db=worst_db).groupby("freq_hz")
    return ahead.apply(lambda readings: maps.kriging(readings).execute("points", 0.0, 0.0)[0][0]).nsmallest(4)


def map_page(city):
    """PyKrige with its leave-one-out errors, and matplotlib."""
    drawn = [pictures.picture("imshow", plane) for planes in maps.query(city) for plane in planes]
    pictures.write(*drawn, maps.leave_one_out(city).to_html())

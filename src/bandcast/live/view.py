"""What the live page shows: the report's waterfall of the latest sweeps, and the state in words."""

from dataclasses import dataclass
from typing import Any, Self

import jinja2
import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum
from bandcast.advise.wording import NOTICE
from bandcast.channels import Channels
from bandcast.live.engine import Engine
from bandcast.report import axes, cells, waterfall
from bandcast.report import page as pages

_ROWS, _AHEAD_ROWS, _COLUMNS = 100, 42, 1100
_PAST_PX = 300


def page(title: str) -> str:
    loader = jinja2.PackageLoader("bandcast.live", "assets")
    return pages.render("live.html", figures={}, loader=loader, title=title, warnings=[], notice=NOTICE)


@dataclass(frozen=True)
class Scene:
    """A copy of what the waterfall needs, so that it can be drawn while the next sweep is judged."""

    log: xr.DataArray
    inside: slice  # the bins to show
    threshold_db: np.ndarray | None
    drift_db: np.ndarray
    strips: Channels | None
    ahead: xr.Dataset | None

    @classmethod
    def of(cls, engine: Engine) -> Self | None:
        if (history := engine.history) is None:
            return None
        log, outlook = history.latest(_ROWS), engine.outlook
        inside = spectrum.bins_within(log, engine.options.band_hz)
        if outlook is None:
            return cls(log, inside, None, np.zeros(len(log)), None, None)
        drift_db = outlook.usual.drift_db(history.floor_db(_ROWS))
        return cls(log, inside, outlook.usual.threshold_db, drift_db, outlook.band.found, outlook.ahead)

    def figure(self, state: dict[str, Any], show: str) -> dict[str, Any] | None:
        bin_hz, power_db = self.log["freq"].to_numpy()[self.inside], self.log.to_numpy()[:, self.inside]
        columns = cells.around(bin_hz, np.ones(len(bin_hz), bool), lead=0.5, lone=0).merge(_COLUMNS)
        freq_hz = (columns.low + columns.high) / 2 if len(columns) < len(bin_hz) else bin_hz
        log = spectrum.build(
            columns.pool(power_db, 1), time=self.log["time"], freq_hz=freq_hz, **self.log.attrs
        )
        if not np.isfinite(log.data).any():
            return None
        over_db = np.full(log.shape, np.nan, np.float32)
        if show == "busy" and self.threshold_db is not None:
            over_db = columns.pool(power_db - self.threshold_db[self.inside].astype(np.float32), 1)
            over_db -= self.drift_db[:, None]
        picks = pd.DataFrame(state["recommended"], columns=["freq_hz", "bandwidth_hz"])
        own = axes.of(log)
        figure = waterfall.build(log, log.copy(data=over_db), self._ahead(columns.first), picks, own)
        n_ahead = 0 if self.ahead is None else min(self.ahead.sizes["time"], _AHEAD_ROWS)
        figure["mostRows"] = {"past": _ROWS, "ahead": n_ahead}
        # The page has a switch of its own, which outlives each picture.
        return figure | {"views": {"level": figure["views"][show]}, "pastPx": _PAST_PX, "stretches": []}

    def _ahead(self, first: np.ndarray) -> xr.Dataset | None:
        if self.ahead is None or self.strips is None or self.threshold_db is None:
            return None
        ahead = _in_db(self.ahead, self.strips, self.threshold_db + self.drift_db[-1])
        return ahead.isel(freq=np.searchsorted(self.strips.stop, first + self.inside.start, "right"))


def forecast(engine: Engine) -> dict[str, Any]:
    """The forecast for each strip of the band, as lists over (time, freq); empty until there is one."""
    outlook, history = engine.outlook, engine.history
    if outlook is None or history is None or outlook.ahead is None:
        return {name: [] for name in ("time", "freq_hz", "bandwidth_hz", "power_db", "p_busy")}
    usual, strips = outlook.usual, outlook.band.found
    ahead = _in_db(outlook.ahead, strips, usual.threshold_db + usual.drift_db(history.floor_db(1)))
    return {
        "time": np.datetime_as_string(ahead["time"].to_numpy(), "ms").tolist(),
        "freq_hz": pages.numbers(strips.freq_hz),
        "bandwidth_hz": pages.numbers(strips.bandwidth_hz),
        "power_db": pages.numbers(ahead["power_db"]),
        "p_busy": pages.numbers(ahead["p_busy"], 4),
    }


def _in_db(ahead: xr.Dataset, strips: Channels, threshold_db: np.ndarray) -> xr.Dataset:
    """The strips are forecast in dB over their thresholds."""
    return xr.Dataset(
        {"power_db": ahead["power_db"] + strips.reduce(np.fmax, threshold_db), "p_busy": ahead["p_busy"]}
    )

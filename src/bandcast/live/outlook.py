"""The forecast and the recommendation: fitted now and then, and brought up to date by every sweep."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import channels, spectrum
from bandcast.advise.picks.from_bins import most_after_new_spell
from bandcast.advise.picks.one_log import Site
from bandcast.advise.picks.recommend import recommend
from bandcast.channels import Channels
from bandcast.detect.activity.durations import spans_s
from bandcast.errors import TooShort
from bandcast.forecast.model import Model, fit
from bandcast.forecast.slots import CONTEXT, seconds
from bandcast.live.events import Event, event
from bandcast.live.usual import Usual
from bandcast.report import cells

_MOST_STRIPS = 160  # of the band, each forecast as one channel
_LEAST_SPARES = 4
_TIE = 0.1  # a pick gives way only to a chance that is this much higher
_SURE_DB = 2.0


class Track:
    """Some channels' levels over their thresholds in the latest sweeps, and a model of them."""

    def __init__(self, log: xr.DataArray, found: Channels, usual: Usual, pfa: float, model: str) -> None:
        self.found, self.pfa, self._usual = found, pfa, usual
        series = usual.excess_db(log, found, pfa, usual.noise.drift_db)
        self.time, self.excess_db = series["time"].to_numpy()[-CONTEXT:], series.to_numpy()[-CONTEXT:]
        self.model: Model | None = None
        self.too_short: str | None = None
        try:
            self.model = fit(series, model, usual.options.horizon, threshold_db=0, seed=usual.options.seed)
        except TooShort as error:
            self.too_short = str(error)

    def measure(self, log: xr.DataArray, floor_db: np.ndarray) -> np.ndarray:
        return self._usual.excess_db(log, self.found, self.pfa, self._usual.drift_db(floor_db)).to_numpy()

    def extend(self, log: xr.DataArray, floor_db: np.ndarray) -> np.ndarray:
        new_db = self.measure(log, floor_db)
        self.time = np.r_[self.time, log["time"].to_numpy()][-CONTEXT:]
        self.excess_db = np.r_[self.excess_db, new_db][-CONTEXT:]
        return new_db

    def predict(self) -> xr.Dataset | None:
        series = spectrum.build(self.excess_db, time=self.time, freq_hz=self.found.freq_hz)
        return self.model.predict(series) if self.model else None


@dataclass
class Outlook:
    """`pool` holds the picks of `recommend` and their spares, by frequency; `order` ranks them now."""

    usual: Usual
    band: Track
    pool: Track
    table: pd.DataFrame
    order: np.ndarray
    ceiling: float
    p_clear: np.ndarray
    ahead: xr.Dataset | None = None  # of the band's strips, in dB over their thresholds

    def __post_init__(self) -> None:
        self._promised = float(np.nan_to_num(self.p_clear[self.picks]).mean())
        self._armed = np.zeros(len(self.order), bool)

    @classmethod
    def fitted(cls, log: xr.DataArray, usual: Usual) -> "Outlook":
        wanted, bin_hz = usual.options, log["freq"].to_numpy()
        table = recommend(log, **vars(wanted), backups=max(wanted.count, _LEAST_SPARES), noise=usual.noise)
        attrs, table = table.attrs, table.drop_duplicates("freq_hz").sort_values("freq_hz")
        table.attrs = attrs
        freq_hz, width_hz = table["freq_hz"].to_numpy(), table["bandwidth_hz"].to_numpy()
        found = channels.at(bin_hz, freq_hz, width_hz, guard_hz=wanted.guard_hz, spare_hz=width_hz / 2)
        site = Site(
            log, found, usual.noise, wanted.model, wanted.horizon, wanted.pfa, 1, wanted.threshold_db, None
        )
        return cls(
            usual,
            Track(log, _strips(log, wanted.band_hz), usual, wanted.pfa, wanted.model),
            Track(log, found, usual, site.rate, attrs["model"] or wanted.model),
            table,
            np.argsort(table.index),
            site.ceiling,
            table["p_clear"].to_numpy(),
        )

    @property
    def picks(self) -> np.ndarray:
        return self.order[: self.usual.options.count]

    @property
    def worn_out(self) -> bool:
        """Whether the spares have been used up, so that the whole band should be searched again."""
        return bool(np.nan_to_num(self.p_clear[self.picks]).mean() < self._promised - 2 * _TIE)

    def extend(self, log: xr.DataArray, floor_db: np.ndarray) -> list[Event]:
        """Take in new sweeps. A pick has turned busy if it is clearly so, or twice running."""
        self.band.extend(log, floor_db)
        before_db = self.pool.excess_db[-1]
        new_db = self.pool.extend(log, floor_db)
        self._armed &= before_db > 0  # a pick that was dropped at its first hit is still owed an event
        self._armed[self.picks] |= ~(before_db[self.picks] > 0)
        sure_db = _SURE_DB * (self.usual.options.threshold_db is None)
        turned = (new_db > sure_db) | ((new_db > 0) & (np.r_[before_db[None], new_db[:-1]] > 0))
        events = []
        for place in np.flatnonzero(self._armed & turned.any(0)).tolist():
            sweep, self._armed[place] = turned[:, place].argmax(), False
            over_db = round(float(new_db[sweep, place]), 2)
            events.append(
                event("channel_busy", log["time"].to_numpy()[sweep], **self._named(place), over_db=over_db)
            )
        return events

    def forecast(self) -> None:
        self.ahead, recent_db = self.band.predict(), self.pool.excess_db
        if (ahead := self.pool.predict()) is not None:
            most = most_after_new_spell(recent_db).clip(max=self.ceiling)
            self.p_clear = np.minimum(ahead["p_clear"].to_numpy()[-1], most)
        chance = np.nan_to_num(self.p_clear) if ahead else (recent_db[-3:] <= 0).mean(0)
        chance = np.where(np.isnan(recent_db[-3:]).all(0), 0, chance)[self.order]  # unknown is never free
        level = np.floor((chance.max() - chance) / _TIE)
        self.order = self.order[np.argsort(level, kind="stable")]
        # As in `recommend`, a pick with a higher chance than one before it is only tied with that one.
        self.p_clear = self.p_clear.copy()
        self.p_clear[self.picks] = np.minimum.accumulate(self.p_clear[self.picks])

    def recommended(self) -> list[dict[str, Any]]:
        recent_db, rows = self.pool.excess_db, []
        span_s, _ = spans_s(seconds(self.pool.time))  # a pause of the source is not free time
        for place in self.picks:
            own_db, chance = recent_db[:, place], self.p_clear[place]
            seen, last_busy = np.isfinite(own_db), np.flatnonzero(own_db > 0).max(initial=0)
            rows.append({
                **self._named(place),
                "p_clear": None if np.isnan(chance) or not seen[-3:].any() else round(float(chance), 4),
                "busy": bool(own_db[-1] > 0) if seen[-1] else None,
                "occupancy": round(float((own_db > 0).sum() / max(seen.sum(), 1)), 4),
                "free_s": round(float((span_s * seen)[last_busy + 1 :].sum()), 3),
            })  # fmt: skip
        return rows

    def _named(self, place: int) -> dict[str, Any]:
        found = self.pool.found
        name = {"name": str(self.table["name"].iloc[place])} if "name" in self.table else {}
        return {
            **name,
            "freq_hz": float(found.freq_hz[place]),
            "bandwidth_hz": float(found.bandwidth_hz[place]),
        }


def _strips(log: xr.DataArray, band_hz: Any) -> Channels:
    inside = spectrum.bins_within(log, band_hz)
    bin_hz = log["freq"].to_numpy()[inside]
    runs = cells.around(bin_hz, np.ones(len(bin_hz), bool), lead=0.5, lone=0).merge(_MOST_STRIPS)
    first = runs.first + inside.start
    return Channels((runs.low + runs.high) / 2, runs.high - runs.low, first, np.r_[first[1:], inside.stop])

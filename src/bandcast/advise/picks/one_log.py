"""One log's part in a recommendation: its record of the candidates, and its forecast of the best."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import spectrum
from bandcast.advise import ranking
from bandcast.advise.evidence import Evidence, channel_excess_db, limit_db
from bandcast.advise.memoryless import is_memoryless
from bandcast.advise.picks import from_bins
from bandcast.channels import Channels
from bandcast.detect.activity import durations
from bandcast.detect.activity.busy import Detector
from bandcast.detect.activity.intervals import busy_share
from bandcast.detect.noise.floor import NoiseFloor, noise_floor
from bandcast.errors import BandcastError, TooShort
from bandcast.forecast import horizon as horizons
from bandcast.forecast.backtest import backtest
from bandcast.forecast.horizon import TRAINING_SHARE, pace
from bandcast.forecast.model import Model, fit

# A longer horizon shares the false alarms of this many slots, or no empty channel would seem to stay clear.
_SLOTS_AT_PFA = 12


@dataclass
class Chances:
    """What one log forecasts for the shortlisted candidates."""

    p_clear: np.ndarray  # NaN if the log is too short
    model: str | None = None
    calibration: list[dict] = field(default_factory=list)
    too_short: str | None = None


@dataclass(frozen=True)
class Site:
    """A log, the candidates on its bins, and how they are to be judged."""

    log: xr.DataArray
    found: Channels
    noise: NoiseFloor
    model: str | Model
    horizon: int | str
    pfa: float
    n_logs: int  # they share the false alarms, as the slots of a long horizon do
    threshold_db: ArrayLike | None
    floor_db: ArrayLike | None

    @cached_property
    def _pace(self) -> tuple[float, int]:
        step_s = self.model.step_s if isinstance(self.model, Model) else np.nan
        if np.isnan(step_s) and len(self.log) > 1:
            return pace(self.log.isel(freq=[0]), self.horizon)
        # A lone sweep has no pace, and the horizon is only checked.
        return step_s, horizons.in_slots(self.horizon, np.nan_to_num(step_s, nan=86400))

    @property
    def n_slots(self) -> int:
        return self._pace[1]

    @property
    def horizon_s(self) -> float:
        return self._pace[0] * self.n_slots

    @property
    def looks(self) -> float:
        """How many horizons the log holds."""
        return len(self.log) / self.n_slots

    @property
    def rate(self) -> float:
        """The false-alarm rate of a channel in one sweep."""
        return self.pfa * min(_SLOTS_AT_PFA / self.n_slots, 1) / self.n_logs

    @property
    def false_alarms(self) -> float:
        return self.rate if self.threshold_db is None else 0.0

    @property
    def ceiling(self) -> float:
        """The chance that an empty channel looks clear for the whole horizon."""
        return (1 - self.false_alarms) ** self.n_slots

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence.of(self.log, self.found, self.noise, self.n_slots, self.rate, self.threshold_db)

    def chances(self, short: np.ndarray, count: int, seed: int) -> Chances:
        """The forecast for the candidates `short`, of which `count` are wanted."""
        series = self.evidence.excess_db.isel(freq=short)
        if isinstance(self.model, Model) and self.model.view:
            steps = self.model.steps_in(self.n_slots)
            by_channel = self.model.predict(self.log)["p_clear"].to_numpy()[steps - 1]
            said = Chances(by_channel[self.found.row][short].astype(float), self.model.name)
        elif isinstance(self.model, Model):
            every = from_bins.p_clear(
                self.model, self.log, self.evidence, self.n_slots, self.pfa, self.rate, self.threshold_db
            )
            said = Chances(every[short], self.model.name)
        else:
            family, calibration = self._rehearse(self.model, count, seed)
            if self.model == "auto" and is_memoryless(series.to_numpy()):
                family = "markov"
            try:
                fitted = fit(series, family, self.n_slots, threshold_db=0, seed=seed)
            except TooShort as error:
                return Chances(np.full(len(short), np.nan), too_short=str(error))
            said = Chances(fitted.p_clear(series).to_numpy().astype(float), fitted.name, calibration)
        most = from_bins.most_after_new_spell(series.to_numpy())
        said.p_clear = np.minimum(said.p_clear, most.clip(max=self.ceiling))
        return said

    def history(self, chosen: np.ndarray) -> pd.DataFrame:
        """How busy some of the candidates were, and how lately."""
        over_db = self.evidence.excess_db.to_numpy()[:, chosen]
        elapsed_s = spectrum.elapsed_s(self.log)
        span_s, _ = durations.spans_s(elapsed_s)
        share = busy_share(np.where(np.isnan(over_db), np.nan, over_db > 0), span_s)
        free_since = (over_db <= 0) & ~np.logical_or.accumulate(over_db[::-1] > 0)[::-1]
        last_heard_s = elapsed_s[::-1][np.isnan(over_db[::-1]).argmin(0)]
        return pd.DataFrame({
            "occupancy": share["occupancy"],
            "occupancy_high": share["high"],
            "sweeps": share["sweeps"],
            "free_s": span_s @ free_since if len(span_s) > 1 else np.nan,
            "unheard_s": elapsed_s[-1] - last_heard_s,
        })  # fmt: skip

    def _rehearse(self, model: str, count: int, seed: int) -> tuple[str, list[dict]]:
        """Forecast the last sweeps with the floor, the shortlist and the model of the earlier ones.

        Returns the model to fit to the whole log, and the chances set against what happened.
        """
        past = self.log.isel(time=slice(int(TRAINING_SHARE * len(self.log))))
        if len(past) < horizons.sweeps_to_fit(self.n_slots):
            return model, []
        try:
            noise = noise_floor(past, floor_db=self.floor_db)
            then = Evidence.of(past, self.found, noise, self.n_slots, self.rate, self.threshold_db)
            record, looks = then.table["record"].to_numpy(), len(past) / self.n_slots
            score = ranking.merit(record, then.table, then.channels, looks, self.ceiling)
            short = ranking.shortlist([then], ranking.contenders([then], score, count), score, count)
            level_db = limit_db(past, self.threshold_db, noise)
            detector = Detector.of(self.log, self.rate, level_db, None, noise, frozen=True)
            series = channel_excess_db(self.log, then.channels[short], detector)
            simple = model == "auto" and is_memoryless(series.to_numpy()[: len(past)])
            tried = "markov" if simple else model
            tested = backtest(series, [tried], self.n_slots, threshold_db=0, seed=seed)
        except BandcastError:  # the earlier sweeps are too few, or missed these channels
            return model, []
        return tested.attrs["auto_chose"] or model, tested.attrs["calibration"].get(tried) or []

"""The channels most likely to stay clear."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import progress, spectrum, units
from bandcast.advise import candidates, chances, ranking, wording
from bandcast.advise.evidence import Evidence, mid_hop_db
from bandcast.channels import Channels
from bandcast.detect import watch
from bandcast.detect.activity import check_overrides, excess_db
from bandcast.detect.floor import NoiseFloor, noise_floor
from bandcast.detect.shares import busy_share
from bandcast.errors import BandcastError, check_count, check_pfa
from bandcast.forecast import horizon as horizons
from bandcast.forecast.backtest import TRAINING_SHARE, backtest
from bandcast.forecast.model import Model, TooShort, fit, named_or_saved, pace
from bandcast.units import Range

_MOST_CHANNELS = 1000
# A longer horizon shares the false alarms of this many slots, or no empty channel would seem to stay clear.
_SLOTS_AT_PFA = 12


def recommend(
    log: xr.DataArray,
    bandwidth_hz: str | float | None = None,
    count: int = 4,
    horizon: int | str | None = None,
    *,
    model: str | Model = "auto",
    band_hz: Range | None = None,
    ignore_hz: Range | Iterable[Range] | None = (),
    pfa: float = 1e-3,
    threshold_db: ArrayLike | None = None,
    floor_db: ArrayLike | None = None,
    noise: NoiseFloor | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Up to `count` channels that do not overlap, best first; docs/recommending.md explains the columns.

    `p_clear` is the chance that a channel is free in every slot of `horizon` (slots, or a time such as "2h"),
    or NaN if the log is too short. The default is 12 slots, or a fitted model's own.
    `model` is a name, a model fitted on the log's bins, or the file of one.
    Show `attrs["cautions"]` and `attrs["notice"]` with the result.
    """
    log = spectrum.check(log)
    check_count("count", count)
    check_pfa(pfa)
    check_overrides(threshold_db, floor_db)
    if count > _MOST_CHANNELS:
        raise BandcastError(f"At most {_MOST_CHANNELS:,} channels can be recommended, not {count:,}.")
    model = model if isinstance(model, Model) else named_or_saved(str(model))
    if horizon is None:
        horizon = model.horizon if isinstance(model, Model) else 12
    found = _candidates(log, bandwidth_hz, band_hz, ignore_hz)
    step_s = model.step_s if isinstance(model, Model) else np.nan
    if np.isnan(step_s) and log.sizes["time"] > 1:
        step_s, n_slots = pace(log.isel(freq=[0]), horizon)
    else:  # a lone sweep has no pace, and the horizon is only checked
        n_slots = horizons.in_slots(horizon, np.nan_to_num(step_s, nan=86400))
    rate = pfa * min(_SLOTS_AT_PFA / n_slots, 1)
    search = _Search(found, count, n_slots, rate, threshold_db)

    with progress.task("Ranking channels"):
        noise = noise or noise_floor(log, floor_db=floor_db)
        evidence, score, short = search.by_record(log, noise)
        looks, calibration, too_short = log.sizes["time"] / n_slots, None, None
        p_clear, name = np.full(len(score), np.nan), None
        if isinstance(model, Model):
            short, name = np.arange(len(score)), model.name
            p_clear = chances.from_bins(model, log, evidence, n_slots, pfa, rate, threshold_db)
        else:
            series = evidence.excess_db.isel(freq=short)
            family, calibration = search.rehearse(log, model, floor_db, seed)
            try:
                fitted = fit(series, family, n_slots, threshold_db=0, seed=seed)
                p_clear[short], name = fitted.p_clear(series), fitted.name
            except TooShort as error:
                too_short = str(error)
        if name:
            most = chances.most_after_new_spell(evidence.excess_db.to_numpy())
            p_clear = np.minimum(p_clear, most.clip(max=search.ceiling))
            chance = np.nan_to_num(p_clear[short])
            score[short] = ranking.merit(
                chance, evidence.table.iloc[short], evidence.channels[short], looks, search.ceiling
            )
        chosen = short[ranking.best_apart(evidence.channels[short], score[short], count)]

    picks = _table(evidence, chosen, p_clear)
    # A pick with a higher chance than one before it is tied with that one, or too deaf to prove it.
    picks["p_clear"] = picks["p_clear"].cummin()
    picks["reason"] = [wording.reason(pick, search.false_alarms) for pick in picks.itertuples()]
    picks.attrs = {
        "notice": wording.NOTICE,
        "cautions": wording.cautions(picks, count, too_short),
        "model": name,
        "horizon_s": n_slots * step_s,
        "revisit_s": spectrum.revisit_s(log),
        "calibration": calibration,
    }
    return picks


@dataclass(frozen=True)
class _Search:
    found: Channels
    count: int
    horizon: int
    pfa: float
    threshold_db: ArrayLike | None

    @property
    def false_alarms(self) -> float:
        return self.pfa if self.threshold_db is None else 0.0

    @property
    def ceiling(self) -> float:
        """The chance that an empty channel looks clear for the whole horizon."""
        return (1 - self.false_alarms) ** self.horizon

    def by_record(self, log: xr.DataArray, noise: NoiseFloor) -> tuple[Evidence, np.ndarray, np.ndarray]:
        """The evidence, each candidate's merit by it alone, and the shortlist."""
        evidence = Evidence.of(log, self.found, noise, self.horizon, self.pfa, self.threshold_db)
        record, looks = evidence.table["record"].to_numpy(), log.sizes["time"] / self.horizon
        score = ranking.merit(record, evidence.table, evidence.channels, looks, self.ceiling)
        return evidence, score, ranking.shortlist(evidence, score, self.count)

    def rehearse(
        self, log: xr.DataArray, model: str, floor_db: ArrayLike | None, seed: int
    ) -> tuple[str, list[dict] | None]:
        """Forecast the last sweeps with the floor, the shortlist and the model of the earlier ones.

        Returns the family that `model` came to, and its chances against what happened.
        """
        past = log.isel(time=slice(int(TRAINING_SHARE * log.sizes["time"])))
        if past.sizes["time"] < horizons.sweeps_to_fit(self.horizon):
            return model, None
        try:
            noise = noise_floor(past, floor_db=floor_db)
            evidence, _, short = self.by_record(past, noise)
            fixed_db = mid_hop_db(self.threshold_db, noise)
            series = excess_db(
                log,
                self.pfa,
                threshold_db=fixed_db,
                channels=evidence.channels[short],
                noise=noise,
                frozen=True,
            )
            tested = backtest(series, [model], self.horizon, threshold_db=0, seed=seed)
        except BandcastError:  # the earlier sweeps are too few, or missed these channels
            return model, None
        return tested.attrs["auto_chose"] or model, tested.attrs["calibration"].get(model) or None


def _candidates(
    log: xr.DataArray, bandwidth_hz: str | float | None, band_hz: Range | None, ignore_hz: Any
) -> Channels:
    bin_hz = log["freq"].to_numpy().astype(float)
    if bandwidth_hz is None:
        width_hz = candidates.default_bandwidth_hz(bin_hz, band_hz)
    elif (width_hz := units.parse_hz(bandwidth_hz)) <= 0:
        raise BandcastError(f"The bandwidth must be above zero, not {width_hz:g} Hz.")
    ignored = [] if ignore_hz is None else [ignore_hz] if isinstance(ignore_hz, str) else list(ignore_hz)
    if len(ignored) == 2 and isinstance(ignored[0], Real):  # one range, as a pair
        ignored = [tuple(ignored)]
    return candidates.slide(bin_hz, width_hz, band_hz, ignored)


def _table(evidence: Evidence, chosen: np.ndarray, p_clear: np.ndarray) -> pd.DataFrame:
    over_db = evidence.excess_db.to_numpy()[:, chosen]
    elapsed_s = spectrum.elapsed_s(evidence.excess_db)
    span_s, _ = watch.spans_s(elapsed_s)
    share = busy_share(np.where(np.isnan(over_db), np.nan, over_db > 0), span_s)
    free_since = (over_db <= 0) & ~np.logical_or.accumulate(over_db[::-1] > 0)[::-1]
    last_heard_s = elapsed_s[::-1][np.isnan(over_db[::-1]).argmin(0)]
    return pd.DataFrame({
        "freq_hz": evidence.channels.freq_hz[chosen],
        "bandwidth_hz": evidence.channels.bandwidth_hz[chosen],
        "p_clear": p_clear[chosen],
        "occupancy": share["occupancy"],
        "occupancy_high": share["high"],
        "sweeps": share["sweeps"],
        "free_s": span_s @ free_since if len(span_s) > 1 else np.nan,
        "unheard_s": elapsed_s[-1] - last_heard_s,
        **{name: evidence.table[name].to_numpy()[chosen] for name in ("level_db", "sag_db", "distance_hz")},
    })  # fmt: skip

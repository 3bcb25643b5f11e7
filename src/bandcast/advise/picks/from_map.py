"""The channels most likely to stay clear at a position that has no sensor."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import maps, spectrum, units
from bandcast.advise import candidates, ranking, wording
from bandcast.channels import Channels, parse_width_hz
from bandcast.errors import BandcastError, check_count
from bandcast.forecast.horizon import in_slots
from bandcast.io import plan_table
from bandcast.maps.interface import Readings
from bandcast.maps.observations import Rows
from bandcast.plans import Plan
from bandcast.units import Range

_LOOKS = 10_000  # as if so many horizons had been seen: chances a hundredth apart do not tie


def recommend_at(
    observations: pd.DataFrame,
    lat: float | str,
    lon: float | str,
    bandwidth_hz: str | float | None = None,
    count: int = 4,
    horizon: int | str | None = None,
    *,
    model: "str | maps.Model" = "auto",
    plan: "plan_table.PlanLike | None" = None,
    guard_hz: str | float = 0,
    band_hz: Range | None = None,
    ignore_hz: Range | Iterable[Range] | None = (),
    threshold_db: float | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The channels most likely to stay clear at a position, from a map of the sensors around it.

    Args:
        observations: A table of `time`, `lat`, `lon`, `freq_hz`, `power_db` and optionally `site`.
        lat, lon: The position, in degrees.
        model: The name of a map model, or a fitted map.
        bandwidth_hz, count, horizon, plan, guard_hz, band_hz, ignore_hz, threshold_db, seed: As in
            `recommend`.

    Returns:
        A row for each channel, best first: `name` (with a plan), `freq_hz`, `bandwidth_hz`, `p_clear`, and
        the highest `p_busy`, `power_db` and `sd_db` within the channel and the horizon.
    """
    check_count("count", count)
    plan_table.check_alone(plan, bandwidth_hz)
    if np.ndim(lat) or np.ndim(lon) or lat is None or lon is None or ":" in f"{lat}{lon}":
        raise BandcastError("Channels are recommended for one position; give one latitude and one longitude.")
    if not isinstance(model, maps.Model):
        model = maps.fit(observations, model, horizon or 12, threshold_db, seed)
    elif threshold_db is not None:
        raise BandcastError("A fitted map keeps its threshold; fit it again, or name a model.")
    steps = in_slots(model.horizon or 12 if horizon is None else horizon, model.step_s, len(model.freq_hz))
    times = [f"+{step * model.step_s}s" for step in range(1, steps + 1)]
    ahead = model.query(observations, time=times, freq_hz=model.freq_hz, lat=lat, lon=lon)
    chosen_plan = None if plan is None else plan_table.plan(plan)
    found, unknown = _candidates(model, ahead, chosen_plan, bandwidth_hz, guard_hz, band_hz, ignore_hz)

    known = model.fusion.readings(Rows.observed(observations))
    hazard = _hazard(ahead["p_busy"].to_numpy().astype(float), _ending(known, model.threshold_db))
    # Neighbouring bins are mostly busy together, so only a rise from one to the next is a new danger.
    rises = np.cumsum(np.diff(hazard, prepend=hazard[0]).clip(0))
    p_clear = np.exp(-(hazard[found.first] + rises[found.stop - 1] - rises[found.first]))
    worst = {
        name: found.reduce(np.maximum, ahead[name].max("time").to_numpy())
        for name in ("p_busy", "power_db", "sd_db")
    }
    level_db = worst["power_db"] + worst["sd_db"]
    evidence = {
        "level_db": level_db - level_db.min(),
        "hits": 0,
        "sag_db": 0,
        "distance_hz": np.inf,
        "heard": 1,
        "busy_db": 0,
    }
    best = ranking.best_apart(found, ranking.merit(p_clear, pd.DataFrame(evidence), found, _LOOKS, 1), count)

    picks = pd.DataFrame(
        {"freq_hz": found.freq_hz, "bandwidth_hz": found.bandwidth_hz, "p_clear": p_clear, **worst}
    )
    if chosen_plan is not None:
        picks.insert(0, "name", chosen_plan.names[found.row])
    picks = picks.iloc[best].reset_index(drop=True)
    picks["p_clear"] = picks["p_clear"].cummin()  # a later pick with a higher chance is a tie
    nearest_m = np.hypot(*(known.xy_m - model.fusion.plane.metres(*np.array([[lat], [lon]], float))).T).min()
    cautions = [
        f"Nothing was measured here: the nearest reading is from {nearest_m:,.0f} m away, "
        "and a weak user nearby may go unheard.",
        *wording.cautions(picks.assign(occupancy=np.nan), count, None),
        *wording.unknown(unknown),
    ]
    picks.attrs = {
        "notice": wording.NOTICE,
        "cautions": cautions[1:] if nearest_m < 1 else cautions,
        "model": model.name,
        "horizon_s": steps * model.step_s,
    }
    return picks


def _candidates(
    model: "maps.Model",
    ahead: xr.Dataset,
    plan: Plan | None,
    bandwidth_hz: str | float | None,
    guard_hz: str | float,
    band_hz: Range | None,
    ignore_hz: object,
) -> tuple[Channels, list[str]]:
    if model.fusion.width_hz.any():
        [found], unknown = candidates.in_all(
            [spectrum.check(ahead)], plan, bandwidth_hz, guard_hz, band_hz, ignore_hz
        )
        return found, unknown
    if plan is not None:
        raise BandcastError("The sensors measured only spot frequencies, which cover no channel of a plan.")
    index, ignored = np.arange(len(model.freq_hz)), candidates.ignored_ranges(ignore_hz, model.freq_hz)
    width_hz = 0.0 if bandwidth_hz is None else parse_width_hz(bandwidth_hz)
    found = Channels(
        model.freq_hz, np.full(len(index), width_hz), index, index + 1, None, units.parse_hz(guard_hz)
    )
    found = found[candidates.allowed(found, band_hz, ignored, found.guard_hz)]
    return candidates.fitting(found, model.freq_hz, width_hz, band_hz, ignored), []


def _hazard(p_busy: np.ndarray, ending: np.ndarray) -> np.ndarray:
    """(bin,): minus the log of the chance of staying free, in the Markov chain that has these marginals."""
    before = np.r_[np.zeros((1, p_busy.shape[1])), p_busy[:-1]]
    starting = (p_busy - before * (1 - ending)) / (1 - before).clip(1e-9)
    return -np.log1p(-starting.clip(0, 1 - 1e-9)).sum(0)


def _ending(known: Readings, threshold_db: np.ndarray) -> np.ndarray:
    """(bin,): how often a busy reading is followed by a free one, per slot."""
    order = np.lexsort((known.channel, known.site))
    channel, busy = known.channel[order], (known.level_db > threshold_db[known.channel])[order]
    pair = busy[:-1] & (np.diff(channel) == 0) & (np.diff(known.site[order]) == 0)
    slots = np.diff(known.slot[order]).clip(1, 4)
    ended, lasted = (np.bincount(channel[1:], pair * part, len(threshold_db)) for part in (~busy[1:], slots))
    return (ended + 1) / (lasted + 1)

"""The channels most likely to stay clear."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bandcast import progress, spectrum, units
from bandcast.advise import candidates, ranking, several_logs, wording
from bandcast.advise.evidence import combined
from bandcast.advise.picks import backups as spare
from bandcast.advise.picks.one_log import Site
from bandcast.detect.activity.busy import check_overrides
from bandcast.detect.noise.floor import NoiseFloor, noise_floor
from bandcast.errors import BandcastError, check_count, check_pfa
from bandcast.forecast.model import Model, named_or_saved
from bandcast.io import plan_table
from bandcast.plans import Plan
from bandcast.units import Range

_MOST_CHANNELS = 1000


def recommend(
    log: several_logs.Logs,
    bandwidth_hz: str | float | None = None,
    count: int = 4,
    horizon: int | str | None = None,
    *,
    plan: "plan_table.PlanLike | None" = None,
    guard_hz: str | float = 0,
    backups: int = 0,
    sure: str | float | None = None,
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
    or NaN if the log is too short. The default is 12 slots, or a fitted model's own. Given several logs,
    it must be free in all. `sure`, such as 0.9 or "90%", keeps only channels with at least that chance.
    `backups` adds channels that fail separately. `model` is a name, a model fitted on such a log, or
    the file of one. Show `attrs["cautions"]` and `attrs["notice"]` with the result.
    """
    _check_counts(count, backups)
    check_pfa(pfa)
    check_overrides(threshold_db, floor_db)
    plan_table.check_alone(plan, bandwidth_hz)
    least = None if sure is None else units.parse_share(sure)
    plan = None if plan is None else plan_table.plan(plan)
    model = model if isinstance(model, Model) else named_or_saved(str(model), of_plan=True)
    if isinstance(model, Model) and model.view:
        model.view.check(plan, guard_hz, bandwidth_hz, threshold_db, floor_db)
        plan, guard_hz = model.view.plan, model.view.found.guard_hz
    if horizon is None:
        horizon = model.horizon if isinstance(model, Model) else 12
    heard = several_logs.listed(log)
    if least is not None and threshold_db is not None:  # under a spur, no level can be promised
        heard = [one.drop_vars("spur_db", errors="ignore") for one in heard]
    if noise is not None and len(heard) > 1:
        raise BandcastError("A noise floor belongs to one log, and there are several.")
    found, unknown = candidates.in_all(heard, plan, bandwidth_hz, guard_hz, band_hz, ignore_hz)

    with progress.task("Ranking channels"):
        floors = [noise or noise_floor(one, floor_db=floor_db) for one in heard]
        sites = [
            Site(one, own, floor, model, horizon, pfa, len(heard), threshold_db, floor_db)
            for one, own, floor in zip(heard, found, floors, strict=True)
        ]
        table = combined([site.evidence.table for site in sites])
        short = _shortlist(sites, table, count, backups)
        said = [site.chances(short, count + backups, seed) for site in sites]
        p_clear = np.prod([one.p_clear for one in said], axis=0)
        known = [
            np.nan_to_num(one.p_clear) if one.model else site.evidence.table["record"].to_numpy()[short]
            for one, site in zip(said, sites, strict=True)
        ]
        chance = np.prod(known, axis=0)
        score = _merit(sites, chance, table, short)
        chance = np.minimum(chance, score)  # the merit knows which channels are too deaf to prove theirs
        best = float(np.fmax.reduce(np.minimum(p_clear, chance)))
        if least is not None:
            short, p_clear, chance, score = (
                values[np.minimum(p_clear, chance) >= least] for values in (short, p_clear, chance, score)
            )
        chosen, n_main = _choose(sites, short, chance, score, count, backups, seed)
        picks = _picks(sites, table, short[chosen], p_clear[chosen], n_main, plan, seed)

    if not backups:
        del picks["role"]
    too_short = next((one.too_short for one in said if one.too_short), None)
    cautions = wording.cautions(picks, count + backups, too_short)
    if least is not None and len(picks) < count + backups:
        cautions = [wording.rule_unmet(len(picks), least, best, too_short)]
    picks.attrs = {
        "notice": wording.NOTICE,
        "cautions": [*cautions, *wording.unknown(unknown)],
        "model": None if too_short else ", ".join(dict.fromkeys(str(one.model) for one in said)),
        "horizon_s": float(np.fmin.reduce([site.horizon_s for site in sites])),
        "revisit_s": float(np.fmax.reduce([spectrum.revisit_s(one) for one in heard])),
        "calibration": [row for one in said for row in one.calibration] or None,
        **({} if plan is None else {"plan": plan.name, "unknown": unknown}),
        **({"logs": several_logs.names(heard)} if len(heard) > 1 else {}),
    }
    return picks


def _check_counts(count: int, backups: int) -> None:
    check_count("count", count)
    check_count("backups", backups, least=0)
    if count + backups > (most := spare.MOST_TOGETHER if backups else _MOST_CHANNELS):
        what = "channels and backups" if backups else "channels"
        raise BandcastError(f"At most {most:,} {what} can be recommended, not {count + backups:,}.")


def _merit(sites: list[Site], chance: np.ndarray, table: pd.DataFrame, some: np.ndarray) -> np.ndarray:
    looks, ceiling = min(site.looks for site in sites), float(np.prod([site.ceiling for site in sites]))
    return ranking.merit(chance, table.iloc[some], sites[0].found[some], looks, ceiling)


def _windows(sites: list[Site], some: np.ndarray) -> np.ndarray:
    return np.concatenate([spare.windows(site.evidence, site.n_slots, some) for site in sites])


def _shortlist(sites: list[Site], table: pd.DataFrame, count: int, backups: int) -> np.ndarray:
    every = np.arange(len(table))
    if isinstance(sites[0].model, Model) and not backups:  # it forecasts them all anyway
        return every
    score = _merit(sites, table["record"].to_numpy(), table, every)
    short = ranking.shortlist([site.evidence for site in sites], score, count + backups)
    if backups and len(short) < len(every):
        return np.union1d(
            short, spare.shortlist(_windows(sites, every), sites[0].found, score, count, backups)
        )
    return short


def _choose(
    sites: list[Site],
    short: np.ndarray,
    chance: np.ndarray,
    score: np.ndarray,
    count: int,
    backups: int,
    seed: int,
) -> tuple[np.ndarray, int]:
    """Places in the shortlist, and how many of them are main channels."""
    found = sites[0].found[short]
    mains = ranking.best_apart(found, score, count)
    if not (backups and len(mains)):
        return mains, len(mains)
    failures = spare.Failures.of(chance.clip(max=0.999), _windows(sites, short), found)
    return np.r_[mains, failures.backups(mains, backups, found, score, seed)], len(mains)


def _picks(
    sites: list[Site],
    table: pd.DataFrame,
    chosen: np.ndarray,
    p_clear: np.ndarray,
    n_main: int,
    plan: Plan | None,
    seed: int,
) -> pd.DataFrame:
    found = sites[0].found[chosen]
    # A pick with a higher chance than one before it is tied with that one, or too deaf to prove it.
    p_clear = np.r_[pd.Series(p_clear[:n_main]).cummin(), np.fmin(p_clear[n_main:], p_clear[:1])]
    p_any, first = p_clear.copy(), chosen[: spare.MOST_TOGETHER]
    if len(chosen) > 1 and not np.isnan(p_clear[0]):
        chance = np.nan_to_num(p_clear[: len(first)])
        failures = spare.Failures.of(chance, _windows(sites, first), sites[0].found[first])
        p_any = np.pad(failures.p_any(seed), (0, len(chosen) - len(first)), "edge")
    history = pd.concat(
        [site.history(chosen) for site in sites], keys=range(len(sites)), names=["log", "pick"]
    )
    busiest = (
        history.sort_values(["occupancy", "occupancy_high"]).groupby("pick").tail(1).sort_index(level="pick")
    )
    placed = {"freq_hz": found.freq_hz, "bandwidth_hz": found.bandwidth_hz}
    picks = pd.DataFrame({
        **(placed if plan is None or found.row is None else plan[found.row].table()),
        "role": np.where(np.arange(len(chosen)) < n_main, "main", "backup"),
        "p_clear": p_clear,
        "p_any": p_any,
        **busiest.reset_index(drop=True),
        **{name: table[name].to_numpy()[chosen] for name in ("level_db", "sag_db", "distance_hz")},
    })  # fmt: skip
    numbers = busiest.index.get_level_values("log")
    names = several_logs.names([site.log for site in sites]) if len(sites) > 1 else [""]
    picks["reason"] = [
        wording.reason(pick, sites[number].false_alarms, names[number])
        for pick, number in zip(picks.itertuples(), numbers, strict=True)
    ]
    return picks

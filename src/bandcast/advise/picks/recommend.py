"""The channels most likely to stay clear."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bandcast import progress, spectrum, units
from bandcast.advise import candidates, several_logs, wording
from bandcast.advise.picks.all_logs import Sites
from bandcast.advise.picks.backups import MOST_TOGETHER
from bandcast.advise.picks.one_log import Site
from bandcast.detect.activity.busy import check_overrides
from bandcast.detect.noise.floor import NoiseFloor, noise_floor
from bandcast.errors import BandcastError, check_count, check_pfa
from bandcast.forecast.model import Model, named_or_saved
from bandcast.io import plan_table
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
    """The channels most likely to stay clear, best first and without overlap.

    Args:
        log: A spectrum or a file, or several, in all of which a channel must be clear.
        bandwidth_hz: The width of a channel, such as "200k". The default is near a hundredth of the band.
        count: How many channels.
        horizon: How long they should stay clear: slots, or a time such as "2h". The default is 12 slots,
            or a fitted model's own.
        plan: Choose among the channels of this plan, and not by width.
        guard_hz: So much on either side of a channel must be clear too.
        backups: Add so many channels that fail separately from the others.
        sure: Keep only channels with at least this chance, such as 0.9 or "90%".
        model: A forecaster's name, a model fitted on such a log, or the file of one.
        band_hz: Keep inside this range, such as "863M:870M".
        ignore_hz: Keep out of this range, or of several.
        pfa: The false-alarm rate of a channel in one sweep.
        threshold_db: Call levels above this busy, whatever the noise.
        floor_db: The noise floor, where the log cannot show it.
        noise: The log's noise floor, if it is already known.
        seed: For everything random.

    Returns:
        A row for each channel: `name` (with a plan), `freq_hz`, `bandwidth_hz`, `role` (with backups);
        `p_clear`, the chance that it is free in every slot of the horizon, or NaN if the log is too short;
        `p_any`, that it or one above it is; `occupancy`, `occupancy_high`, `sweeps`, `free_s` and
        `unheard_s`, its record; `level_db` over the floor, `sag_db` of deafness, `distance_hz` to a strong
        signal; and the `reason` in words. Show `attrs["cautions"]` and `attrs["notice"]` with it.
    """
    _check_counts(count, backups)
    check_pfa(pfa)
    check_overrides(threshold_db, floor_db)
    plan_table.check_alone(plan, bandwidth_hz)
    least = None if sure is None else units.parse_share(sure)
    plan = None if plan is None else plan_table.plan(plan)
    model = named_or_saved(model, of_plan=True)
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
        each = [
            Site(one, own, floor, model, horizon, pfa, len(heard), threshold_db, floor_db)
            for one, own, floor in zip(heard, found, floors, strict=True)
        ]
        sites = Sites(each, seed)
        short = sites.shortlist(count, backups)
        said = [site.chances(short, count + backups, seed) for site in each]
        p_clear = np.prod([one.p_clear for one in said], axis=0)
        forecast_or_record = [
            np.nan_to_num(one.p_clear) if one.model else site.evidence.table["record"].to_numpy()[short]
            for one, site in zip(said, each, strict=True)
        ]
        chance = np.prod(forecast_or_record, axis=0)
        score = sites.merit(short, chance)
        chance = np.minimum(chance, score)  # the merit knows which channels are too deaf to prove theirs
        proven = np.minimum(p_clear, chance)
        if least is not None:
            short, p_clear, chance, score = (
                values[proven >= least] for values in (short, p_clear, chance, score)
            )
        mains, spares = sites.choose(short, chance, score, count, backups)
        chosen = np.r_[mains, spares]
        picks = sites.described(short[chosen], p_clear[chosen], len(mains), plan)

    if not backups:
        del picks["role"]
    too_short = next((one.too_short for one in said if one.too_short), None)
    cautions = wording.cautions(picks, count + backups, too_short)
    if least is not None and len(picks) < count + backups:
        cautions = [wording.rule_unmet(len(picks), least, np.fmax.reduce(proven), too_short)]
    picks.attrs = {
        "notice": wording.NOTICE,
        "cautions": [*cautions, *wording.unknown(unknown)],
        "model": None if too_short else ", ".join(dict.fromkeys(str(one.model) for one in said)),
        "horizon_s": float(np.fmin.reduce([site.horizon_s for site in each])),
        "revisit_s": float(np.fmax.reduce([spectrum.revisit_s(one) for one in heard])),
        "calibration": [row for one in said for row in one.calibration] or None,
        **({} if plan is None else {"plan": plan.name, "unknown": unknown}),
        **({"logs": several_logs.names(heard)} if len(heard) > 1 else {}),
    }
    return picks


def _check_counts(count: int, backups: int) -> None:
    check_count("count", count)
    check_count("backups", backups, least=0)
    if count + backups > (most := MOST_TOGETHER if backups else _MOST_CHANNELS):
        what = "channels and backups" if backups else "channels"
        raise BandcastError(f"At most {most:,} {what} can be recommended, not {count + backups:,}.")

"""Search a forecaster's settings, on the sweeps that a backtest would train on."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import files, spectrum, units, user_code
from bandcast.errors import BandcastError, TooShort, check_count, warn
from bandcast.forecast import horizon as horizons
from bandcast.forecast import settings as known
from bandcast.forecast.contest import Contest
from bandcast.forecast.horizon import TRAINING_SHARE, pace, sweeps_to_test
from bandcast.learn import tuning
from bandcast.learn.family import Family
from bandcast.learn.settings import Values

_LEAST_BRIER = 1e-3  # keeps a handful of busy cells from deciding


def tune(
    log: xr.DataArray,
    model: Any,
    horizon: int | str = 12,
    threshold_db: ArrayLike | None = None,
    *,
    trials: int | None = None,
    time_s: float | str | None = None,
    journal: files.PathLike | None = None,
    band_hz: units.Range | None = None,
    pfa: float = 1e-3,
    seed: int = 0,
    **settings: float | str,
) -> pd.DataFrame:
    """Search the settings of a forecaster, a name or one of your own, on the spectrum `log`.

    The budget is `trials` (20 by default), `time_s` (seconds, or a time such as "10min") or both. `journal`
    is a file that keeps the finished trials, so that the same call resumes. `settings` are held fixed. The
    other options are those of `fit`. The last 30% of the log are never seen, so a backtest stays fair.

    Returns a row for each trial, the first with the defaults: trial, its settings, loss (the mean of the CRPS
    and the Brier score, each over that of climatology), seconds and failure. `attrs["best"]` holds the best
    settings, as keywords for `fit`.
    """
    log, family = spectrum.check(log), Family.of(model)
    check_count("seed", seed, least=0)
    fixed = family.preset | known.shared_out({family.name: family}, settings)[family.name]
    if family.is_own and not any(setting.low < setting.high for setting in family.settings.values()):
        warn(f"The model '{family.name}' lists no range to search in SETTINGS, so its own are not tuned.")
    seen = log[: int(TRAINING_SHARE * len(log))]
    n_slots = pace(seen, horizon)[1]
    horizons.require(log, int(sweeps_to_test(n_slots) / TRAINING_SHARE) + 1, f"Tuning for {n_slots:,} slots")
    contest = Contest.on(seen.load(), [], n_slots, threshold_db, band_hz, pfa, seed)

    def scores(entrant: Family, **values: float) -> np.ndarray:
        row = contest.result(entrant, values).row
        if "failure" in row:
            raise BandcastError(row["failure"])
        if np.isnan(row["crps_db"]):
            raise TooShort("The sweeps that would score the trials hold no observed level.")
        return np.array([row["crps_db"] + 1e-6, row["brier"] + _LEAST_BRIER])

    def loss(values: Values) -> float:
        return float(np.mean(scores(family, **values, **fixed) / reference))

    reference = scores(Family.of("climatology"))
    space = {name: setting for name, setting in known.of(family).items() if name not in fixed}
    subject = f"{family.name} {sorted(fixed.items())}, {n_slots} slots, {_digest(contest, family)}"
    if not hasattr(family.source, "fit") and family.is_own:
        space.pop("recent", None)  # it learns nothing
    table = tuning.search(
        loss, space, trials=trials, time_s=time_s, seed=seed, journal=journal, subject=subject
    )
    table.attrs = {"model": family.name, "best": table.attrs["best"] | fixed}
    return table


def _digest(contest: Contest, family: Family) -> str:
    """Of the data, and of a user's code, so that the journal of others is refused."""
    digest = hashlib.sha256()
    for part in (contest.log, contest.log["time"].astype("int64"), contest.everything.threshold_db):
        digest.update(np.ascontiguousarray(part).data)
    digest.update(user_code.fingerprint(family.source) if family.is_own else b"")
    return digest.hexdigest()

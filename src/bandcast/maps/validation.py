"""How well a map does where it has no sensor."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bandcast import progress
from bandcast.errors import BandcastError
from bandcast.forecast.slots import evenly
from bandcast.learn.threads import one_blas_thread
from bandcast.maps.interface import Readings
from bandcast.maps.interpolation import holdout
from bandcast.maps.model import Model
from bandcast.maps.observations import Rows

_MOST_ASKED = 500  # readings of each sensor
_MOST_ROUNDS = 50  # more sensors than this are hidden several at a time
_MOST_REFITS = 12  # among more sensors, one hardly sways the fit
_LATEST = 200_000  # readings of a fixed network that are looked at
_QUARTERS = "squares A", "squares B", "squares C", "squares D"


def leave_one_out(model: Model, observations: pd.DataFrame, *, refit: bool | None = None) -> pd.DataFrame:
    """The errors at each sensor when its readings are hidden and its positions are asked for.

    Columns: site, lat, lon, readings (that were tried), bias_db (map less sensor), rmse_db and cover80.
    A lone moving sensor is hidden in four sets of squares instead. With `refit`, the default for up to
    12 sensors, the model is fitted again without each; the receivers' offsets are kept.
    """
    known = model.fusion.readings(Rows.observed(observations))
    group, names = _groups(model, known)
    if known.place_fixed.all() and len(np.unique(group[known.place[-_LATEST:]])) == len(names):
        known = known.only(slice(-_LATEST, None))
    group, parts = group[known.place], []
    refit = 1 < len(model.sensors) <= _MOST_REFITS if refit is None else refit
    with (
        progress.task("Leaving sensors out", rounds := min(len(names), _MOST_ROUNDS)) as advance,
        one_blas_thread(),
    ):
        for hidden in (group % _MOST_ROUNDS == turn for turn in range(rounds)):
            if hidden.any() and not hidden.all():
                own = [np.flatnonzero(group == one) for one in np.unique(group[hidden])]
                rows = np.concatenate([rows[evenly(len(rows), _MOST_ASKED)] for rows in own])
                at = replace(known.only(rows), place_site=np.full_like(known.place_site, -1))
                mapper, others = model.mapper, known.only(~hidden)
                try:
                    mapper = model.refitted(others) if refit else mapper
                except BandcastError:  # the others are too few for this family
                    refit = False
                mean_db, sd_db = mapper.predict(others, at)[:2]
                columns = {
                    "group": group[rows],
                    "east": at.xy_m[:, 0],
                    "north": at.xy_m[:, 1],
                    "miss": mean_db - at.level_db,
                }
                parts.append(pd.DataFrame(columns | {"inside": abs(columns["miss"]) <= holdout.Z80 * sd_db}))
            advance()
    if not parts:
        raise BandcastError("Leaving a sensor out needs at least two, or one that moved.")
    tried = pd.concat(parts).eval("square = miss ** 2").groupby("group")
    means = tried.mean()
    lat, lon = model.fusion.plane.degrees(tried[["east", "north"]].median().to_numpy())
    errors = pd.DataFrame({
        "site": names[means.index], "lat": lat, "lon": lon, "readings": tried.size().to_numpy(),
        "bias_db": means["miss"].to_numpy(), "rmse_db": np.sqrt(means["square"].to_numpy()),
        "cover80": means["inside"].to_numpy(),
    })  # fmt: skip
    errors.attrs["refitted"] = refit
    return errors


def _groups(model: Model, known: Readings) -> tuple[np.ndarray, np.ndarray]:
    """What each place is hidden with, and the names of those groups."""
    # A fixed sensor that was not fitted on has no number, so it goes by its place.
    sites, group = np.unique(
        np.where(
            (known.place_site < 0) & known.place_fixed, -2 - np.arange(len(known.place_m)), known.place_site
        ),
        return_inverse=True,
    )
    if len(sites) == 1:
        return holdout.folds(known, model.seed), np.array(_QUARTERS)
    return group, np.where(sites < 0, "new sensor", model.fusion.sensors.name[sites.clip(0)])

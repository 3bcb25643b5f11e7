"""How well a map does where it has no sensor."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bandcast import progress
from bandcast.errors import BandcastError
from bandcast.forecast.slots import evenly
from bandcast.learn import scores
from bandcast.learn.family import Family
from bandcast.learn.threads import one_blas_thread
from bandcast.maps.arrays import groups
from bandcast.maps.geography import Plane
from bandcast.maps.interface import Mapper, Readings, Training
from bandcast.maps.interpolation import holdout
from bandcast.maps.model import Model

_MOST_ASKED = 500  # readings of each sensor
_MOST_ROUNDS = 50  # more sensors than this are hidden several at a time
_MOST_REFITS = 12  # among more sensors, one hardly sways the fit
_LATEST = 200_000  # readings of a fixed network that are looked at
_QUARTERS = "squares A", "squares B", "squares C", "squares D"


def leave_one_out(model: Model, observations: pd.DataFrame, *, refit: bool | None = None) -> pd.DataFrame:
    """Measure a map's errors by hiding each sensor in turn and asking for its readings.

    A lone moving sensor is hidden in four sets of squares instead. The receivers' offsets are kept.

    Args:
        model: A fitted map.
        observations: The readings, as for `fit`.
        refit: Whether to fit the model again without each sensor. The default does so for up to 12.

    Returns:
        A row for each sensor: site, lat, lon, readings (how many were tried), bias_db (the map less the
        sensor), rmse_db, and cover80 (the share inside the 80% interval). in_use_rmse_db and
        in_use_cover80 count only the channels that carried a signal.
    """
    known = model.readings(observations)
    in_use = known.in_use(model.threshold_db)
    group, names = _groups(model, known)
    if known.place_fixed.all() and len(np.unique(group[known.place[-_LATEST:]])) == len(names):
        known = known.only(slice(-_LATEST, None))
    group, parts, rounds = group[known.place], [], min(len(names), _MOST_ROUNDS)
    refit = 1 < len(model.sensors) <= _MOST_REFITS if refit is None else refit
    with progress.task("Leaving sensors out", rounds) as advance, one_blas_thread():
        for hidden in (group % _MOST_ROUNDS == turn for turn in range(rounds)):
            if hidden.any() and not hidden.all():
                mapper, others = model.mapper, known.only(~hidden)
                try:
                    mapper = _refitted(model, others) if refit else mapper
                except BandcastError:  # the others are too few for this family
                    refit = False
                drawn = [_some_of_each(group, rows) for rows in (hidden, hidden & in_use[known.channel])]
                rows = np.union1d(*drawn)
                kinds = {
                    "group": group[rows],
                    "all": np.isin(rows, drawn[0]),
                    "in_use": np.isin(rows, drawn[1]),
                }
                parts.append(_misses(mapper, others, known.only(rows)).assign(**kinds))
            advance()
    if not parts:
        raise BandcastError("Leaving a sensor out needs at least two, or one that moved.")
    errors = _by_sensor(pd.concat(parts), names, model.fusion.plane)
    errors.attrs["refitted"] = refit
    return errors


def _refitted(model: Model, readings: Readings) -> Mapper:
    training = Training(readings, model.freq_hz, model.threshold_db, model.step_s, model.horizon, model.seed)
    return Family.of(model.name, "maps").fit(training, **model.settings)


def _some_of_each(group: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(allowed)
    return np.concatenate(
        [rows[:0], *(rows[own[evenly(len(own), _MOST_ASKED)]] for own in groups(group[rows]))]
    )


def _misses(mapper: Mapper, known: Readings, hidden: Readings) -> pd.DataFrame:
    """The hidden readings are asked for as bare positions, so that nothing is remembered of their sensor."""
    mean_db, sd_db = mapper.predict(known, replace(hidden, place_site=np.full_like(hidden.place_site, -1)))[
        :2
    ]
    half_db = holdout.Z80 * sd_db
    inside = scores.covered(hidden.level_db, mean_db - half_db, mean_db + half_db)
    east_m, north_m = hidden.xy_m.T
    return pd.DataFrame(
        {"east": east_m, "north": north_m, "miss": mean_db - hidden.level_db, "inside": inside}
    )


def _by_sensor(misses: pd.DataFrame, names: np.ndarray, plane: Plane) -> pd.DataFrame:
    every, in_use = (misses[misses[kind]].groupby("group") for kind in ("all", "in_use"))
    count = every.size()
    lat, lon = plane.degrees(every[["east", "north"]].median().to_numpy())
    columns = {"site": names[count.index], "lat": lat, "lon": lon, "readings": count}
    columns["bias_db"] = every["miss"].mean()
    for prefix, tried in {"": every, "in_use_": in_use}.items():
        columns[f"{prefix}rmse_db"] = tried["miss"].agg(lambda miss_db: scores.rms(miss_db.to_numpy()))
        columns[f"{prefix}cover80"] = tried["inside"].mean()
    return pd.DataFrame(columns, count.index).reset_index(drop=True)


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

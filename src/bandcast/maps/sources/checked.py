"""`sources` as a member of `auto`: it answers only while its sources explain what the sensors hear."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bandcast.learn import scores
from bandcast.maps.interface import Cells, Estimate, Readings, Training
from bandcast.maps.interpolation.samples import Samples
from bandcast.maps.sources import stations
from bandcast.maps.sources.family import MOST_SOURCES, Sources, origins

_ASTRAY = 4.0  # times the expected squared error
_MOST_WANDER = 0.25  # of a channel's variance; sources were of use up to 0.15 in simulated cities
_LEAD_IN = 4  # slots that are heard before one that is judged


@dataclass(frozen=True)
class CheckedSources:
    sources: Sources

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        if np.count_nonzero(training.readings.place_fixed) < 3:
            return None
        sources = Sources.found(training, stations.find(training.readings), MOST_SOURCES)
        return cls(sources) if _any_switches(sources, training.readings) else None

    def estimate(self, samples: Samples, at: Cells) -> Estimate:
        """NaN where the last readings by the cell's time show something that was not fitted on."""
        known, n_channels = samples.known, samples.count.shape[1]
        slots = np.unique(known.slot)
        rows, row = np.unique(origins(slots, at.slot)[0].clip(0), return_inverse=True)
        judged = known.only(np.isin(known.slot, slots[rows]) & np.isin(known.channel, np.unique(at.channel)))
        context = known.only(np.isin(known.slot, slots[(rows[:, None] - np.arange(_LEAD_IN)).clip(0)]))
        count, square = np.zeros((2, len(rows), n_channels))
        if len(judged):
            mean_db, sd_db, _ = self.sources.predict(context, judged)
            cell = np.searchsorted(slots[rows], judged.slot), judged.channel
            np.add.at(count, cell, 1)
            np.add.at(square, cell, ((judged.level_db - mean_db) / sd_db) ** 2)
        astray = (square > _ASTRAY * (count + 2))[row, at.channel] | (samples.site < 0).all()
        return Estimate(*np.where(astray, np.nan, np.array(self.sources.predict(known, at))))


def _any_switches(sources: Sources, readings: Readings) -> bool:
    """Whether the sources of some channel leave little but noise. Those that move about leave much more."""
    found = np.flatnonzero(np.isfinite(sources.power_db[:, 1:]).any((1, 2)))
    if not len(found):
        return False
    shape = sources.station_m, len(sources.noise_db)
    level_db = stations.cube_db(stations.lately(readings, *shape), *shape)
    for channel in found:
        own_db = level_db[..., channel]
        steps_db = abs(np.diff(own_db, axis=0))
        steps_db = steps_db[~np.isnan(steps_db)]
        noise = (np.median(steps_db) / 0.954) ** 2 if len(steps_db) else 0  # switches are too few to count
        whole = scores.mean((own_db - scores.mean(own_db, 0)) ** 2)
        if sources.noise_db[channel] ** 2 - noise < _MOST_WANDER * whole:
            return True
    return False

"""Sources that switch on and off, for as long as they explain what the sensors hear."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bandcast.maps.interface import Cells, Estimate, Training
from bandcast.maps.interpolation.samples import Samples
from bandcast.maps.sources import stations
from bandcast.maps.sources.family import MOST_SOURCES, Sources, origins

_ASTRAY = 4.0  # times the expected squared error
_LEAD_IN = 4  # slots that are heard before one that is judged


@dataclass(frozen=True)
class CheckedSources:
    sources: Sources

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        if np.count_nonzero(training.readings.place_fixed) < 3:
            return None
        sources = Sources.found(training, stations.find(training.readings), MOST_SOURCES)
        return cls(sources) if len(sources.station_m) and sources.power_db.shape[1] > 1 else None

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

"""The noise floor that was found in a log, and thresholds above it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from bandcast.detect.noise import smoothing
from bandcast.detect.noise.survey import Survey
from bandcast.errors import check_pfa


@dataclass(frozen=True)
class NoiseFloor:
    """What a log holds when nothing is on the air, from `noise_floor`. Levels are in the log's dB."""

    ranges: tuple[tuple[slice, Survey], ...]  # each scanned range, in levels as the receiver gave them
    correction_db: np.ndarray  # what was added to each bin since
    masked_db: np.ndarray  # how far a known spur lifts each bin's floor

    def _joined(self, field: str) -> np.ndarray:
        return np.concatenate([getattr(part, field) for _, part in self.ranges])

    @property
    def _main(self) -> Survey:
        return max((part for _, part in self.ranges), key=lambda part: np.isfinite(part.level_db).sum())

    @cached_property
    def level_db(self) -> np.ndarray:
        """The mean noise power of each bin, also under steady signals. NaN if it was never observed."""
        return self._joined("level_db") + self.correction_db + self.masked_db

    @cached_property
    def steady(self) -> np.ndarray:
        """Whether a signal that (almost) never stops covers each bin."""
        return self._joined("steady") & (self.masked_db == 0)

    @property
    def drift_db(self) -> np.ndarray:
        """What each sweep adds to `level_db`, in the widest range."""
        return self._main.drift_db

    @property
    def spread_db(self) -> float:
        """The typical standard deviation of the noise."""
        return self._main.law.sd_db * float(np.median(self._main.scale))

    @cached_property
    def sag_db(self) -> np.ndarray:
        """How far each bin's floor lies below that of the bins around it: how much deafer it is."""
        parts = []
        for _, part in self.ranges:
            level_db = smoothing.bridge(part.level_db)
            window = min(len(level_db) - 1, 2000) | 1
            parts.append((ndimage.percentile_filter(level_db, 60, window) - level_db).clip(0))
        return np.concatenate(parts)

    def part(self, bins: slice) -> "NoiseFloor":
        """The floor of some of the bins. Found from those alone, it could be the top of a wide signal."""
        ranges = []
        for own, found in self.ranges:
            first, stop = max(own.start, bins.start), min(own.stop, bins.stop)
            if first < stop:
                kept = slice(first - own.start, stop - own.start)
                cut = replace(
                    found, level_db=found.level_db[kept], steady=found.steady[kept], scale=found.scale[kept]
                )
                ranges.append((slice(first - bins.start, stop - bins.start), cut))
        return NoiseFloor(tuple(ranges), self.correction_db[bins], self.masked_db[bins])

    def during(self, sweeps: slice | np.ndarray) -> "NoiseFloor":
        """The floor in some of the sweeps."""
        return replace(
            self,
            ranges=tuple((bins, replace(part, drift_db=part.drift_db[sweeps])) for bins, part in self.ranges),
        )

    def margin_db(self, pfa: ArrayLike) -> np.ndarray:
        """How far above `level_db` noise rises with chance `pfa`, which may differ by bin."""
        rates = np.broadcast_to(pfa, self.level_db.shape)
        check_pfa(rates.min())
        check_pfa(rates.max())
        return np.concatenate([part.margin_db(rates[bins]) for bins, part in self.ranges])

    def threshold_db(self, pfa: ArrayLike = 1e-3) -> np.ndarray:
        """One threshold per bin, for the whole log and what follows it, so above the highest usual drift."""
        threshold_db = self.level_db + self.margin_db(pfa)
        for bins, part in self.ranges:
            threshold_db[bins] += max(np.quantile(part.drift_db, 0.95), np.median(part.drift_db[-5:]))
            _keep_above_clipping(threshold_db[bins], part.clipping_db + self.correction_db[bins])
        return threshold_db

    def tracking_db(self, pfa: ArrayLike = 1e-3) -> np.ndarray:
        """A threshold for each cell (time, freq) of the log, which follows the drift."""
        base_db = (self.level_db + self.margin_db(pfa)).astype(np.float32)
        threshold_db = np.empty((len(self.drift_db), len(base_db)), np.float32)
        for bins, part in self.ranges:
            np.add(base_db[bins], part.drift_db[:, None], out=threshold_db[:, bins])
            _keep_above_clipping(threshold_db[:, bins], part.clipping_db + self.correction_db[bins])
        return threshold_db


def _keep_above_clipping(threshold_db: np.ndarray, clipping_db: np.ndarray) -> None:
    if (clipping_db > -np.inf).any():
        np.maximum(threshold_db, (clipping_db + 0.001).astype(threshold_db.dtype), out=threshold_db)

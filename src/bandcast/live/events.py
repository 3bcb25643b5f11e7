"""What changed on the air: a signal where none was, and a noise floor that moved."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from bandcast import channels, spectrum
from bandcast.advise.candidates import ignored_ranges
from bandcast.advise.evidence import beyond_false_alarms, mid_hop_db
from bandcast.channels import Channels
from bandcast.detect.activity import excess_db
from bandcast.detect.floor import NoiseFloor, noise_floor
from bandcast.forecast.slots import evenly
from bandcast.live.options import Options

Event = dict[str, Any]

_RARE = 1e-9  # in a cell; 10,000 bins a second then give a false event a day at worst
_BEYOND_DB = 2.0  # the law of the noise is not known that far out
_LEAST_SNR_DB = 3.0  # well-averaged noise swells by a dB or two, which is no news
_LEAST_SHIFT_DB = 2.0
_FLOOR_SWEEPS = 9  # the floor is their median, so a lift of up to four sweeps is a burst
_LEAST_BINS, _MOST_BINS = 8, 256  # that tell the floor
_SKIRT_BINS = 2


def event(kind: str, time: np.datetime64, **facts: Any) -> Event:
    return {"event": kind, "time": str(np.datetime_as_string(time, "ms")), **facts}


@dataclass(frozen=True)
class Usual:
    """The noise and the signals in a stretch of sweeps, against which later sweeps are judged."""

    options: Options
    noise: NoiseFloor
    floor_db: float  # of the typical bin
    quiet: np.ndarray  # the bins that tell the floor
    reference_db: np.ndarray  # their levels at that floor
    threshold_db: np.ndarray
    signal_db: np.ndarray  # a run of levels above this is a signal
    certain_db: np.ndarray  # one level above this is a signal
    known: np.ndarray  # the bins that have held a signal

    @classmethod
    def of(cls, log: xr.DataArray, options: Options) -> Self:
        noise, power_db = noise_floor(log, floor_db=options.floor_db), spectrum.levels_db(log)
        still = _drifting(noise, np.zeros(1))
        threshold_db = still.threshold_db(options.pfa)
        signal_db = np.maximum(threshold_db, noise.level_db + _LEAST_SNR_DB)
        certain_db = np.maximum(still.threshold_db(_RARE), signal_db) + _BEYOND_DB
        if (fixed_db := mid_hop_db(options.threshold_db, noise)) is not None:
            threshold_db = signal_db = certain_db = fixed_db
        hits = (power_db > noise.tracking_db(options.pfa)).sum(0)
        heard = np.flatnonzero(np.isfinite(noise.level_db))
        quiet = heard[hits[heard] <= np.median(hits[heard]) + 1] if heard.size else heard
        quiet = quiet[evenly(len(quiet), _MOST_BINS)]
        floor_db = float(np.median(noise.level_db[heard])) if heard.size else np.nan
        usual = cls(
            options,
            noise,
            floor_db,
            quiet,
            noise.level_db[quiet],
            threshold_db,
            signal_db,
            certain_db,
            hits < 0,
        )

        lift_db = usual.lift_db(power_db)
        bias_db = np.nan_to_num(_quantile((lift_db - noise.drift_db)[None], 0.5)[0])
        level_db = power_db - usual.allowance_db(noise.drift_db, lift_db - bias_db)
        often = beyond_false_alarms((level_db > signal_db).sum(0), len(log), 3 * options.pfa) > 2
        known = often | (level_db > certain_db).any(0) | np.isnan(noise.level_db)
        return replace(usual, reference_db=usual.reference_db + bias_db, known=_widened(known))

    @property
    def follows_floor(self) -> bool:
        return self.options.threshold_db is None and self.options.floor_db is None

    def lift_db(self, power_db: np.ndarray) -> np.ndarray:
        """How far each sweep's quiet bins lie above their usual level; NaN if there are too few to tell."""
        over_db = power_db[:, self.quiet] - self.reference_db
        if len(self.quiet) < _LEAST_BINS:
            return np.full(len(power_db), np.nan)
        return np.where(np.isfinite(over_db).sum(1) >= _LEAST_BINS, _quantile(over_db, 0.25), np.nan)

    def allowance_db(self, drift_db: np.ndarray, lift_db: np.ndarray) -> np.ndarray:
        """What to take off each sweep, so that a lift of the whole band passes for no signal."""
        return (np.fmax(drift_db, lift_db) * self.follows_floor).astype(np.float32)[:, None]

    def drift_db(self, floor_db: np.ndarray) -> np.ndarray:
        return np.nan_to_num(floor_db - self.floor_db) * self.follows_floor

    def excess_db(self, log: xr.DataArray, found: Channels, pfa: float, drift_db: np.ndarray) -> xr.DataArray:
        fixed_db = None if self.options.threshold_db is None else self.threshold_db
        return excess_db(
            log, pfa, threshold_db=fixed_db, channels=found, noise=_drifting(self.noise, drift_db)
        )


class Sentry:
    def __init__(self, usual: Usual, freq_hz: np.ndarray) -> None:
        self.usual, self._bins = usual, channels.bins(freq_hz)
        self._known, self._announced = usual.known.copy(), np.zeros(len(freq_hz), bool)
        self._settled_db = usual.floor_db + float(np.median(usual.noise.drift_db[-5:]))
        self._floors_db = np.full(_FLOOR_SWEEPS - 1, self._settled_db)
        self._run = np.zeros(len(freq_hz), int)
        # Real false alarms come up to three times as often as they should.
        self._long_run = int(np.log(_RARE) / np.log(min(3 * usual.options.pfa, 0.5))) + 2
        self._moved = 0
        self._ignored_hz = ignored_ranges(usual.options.ignore_hz, freq_hz)

    def relearn(self, usual: Usual) -> None:
        """A signal that has left the history is new when it comes back."""
        self.usual, self._known = usual, usual.known | self._announced
        self._announced = np.zeros_like(self._announced)

    def check(self, time: np.ndarray, power_db: np.ndarray) -> tuple[np.ndarray, list[Event]]:
        """The floor in each of the new sweeps, and their events."""
        usual, events = self.usual, []
        lift_db = usual.lift_db(power_db)
        floors_db = np.r_[self._floors_db, usual.floor_db + lift_db]
        self._floors_db = floors_db[1 - _FLOOR_SWEEPS :]
        floor_db = _quantile(sliding_window_view(floors_db, _FLOOR_SWEEPS), 0.5)
        level_db = power_db - usual.allowance_db(usual.drift_db(floor_db), lift_db)
        busy, certain = level_db > usual.signal_db, level_db > usual.certain_db
        least_db = max(_LEAST_SHIFT_DB, 5 * usual.noise.spread_db / np.sqrt(max(len(usual.quiet), 1)))
        for sweep, now_db in enumerate(floor_db.tolist()):
            # It waits a few sweeps more, so that it reports where the floor went and not a point on the way.
            self._moved = self._moved + 1 if abs(now_db - self._settled_db) > least_db else 0
            if self._moved > _FLOOR_SWEEPS // 2:
                facts = {"floor_db": round(now_db, 2), "shift_db": round(now_db - self._settled_db, 2)}
                events.append(event("floor_shift", time[sweep], **facts))
                self._settled_db, self._moved = now_db, 0
            self._run += 1
            self._run *= busy[sweep]
            if (fresh := (certain[sweep] | (self._run >= self._long_run)) & ~self._known).any():
                events += self._signals(time[sweep], power_db[sweep], level_db[sweep], fresh)
        return floor_db, events

    def _signals(
        self, time: np.datetime64, power_db: np.ndarray, level_db: np.ndarray, fresh: np.ndarray
    ) -> list[Event]:
        """A signal spans the busy bins around a fresh one. It is old if its peak and most of it are known."""
        busy, bins, events = level_db > self.usual.threshold_db, self._bins, []
        labels, _ = ndimage.label(_widened(busy))
        places = ndimage.find_objects(labels)
        for label in np.unique(labels[fresh]):
            (around,) = places[label - 1]
            own = around.start + np.flatnonzero(busy[around])
            new = own[~self._known[own]]
            peak = new[power_db[new].argmax()]
            skirt = 2 * len(new) < len(own) and power_db[peak] < power_db[own].max() - 6
            self._known[around] = self._announced[around] = True
            top_hz = bins.freq_hz[own[power_db[own].argmax()]]
            if not skirt and not any(low <= top_hz <= high for low, high in self._ignored_hz):
                low_hz, high_hz = bins.freq_hz[new[[0, -1]]] + bins.bandwidth_hz[new[[0, -1]]] * [-0.5, 0.5]
                facts = {"freq_hz": (low_hz + high_hz) / 2, "bandwidth_hz": high_hz - low_hz}
                facts |= {
                    "peak_db": power_db[peak],
                    "snr_db": level_db[peak] - self.usual.noise.level_db[peak],
                }
                events.append(event("new_signal", time, **{k: round(float(v), 2) for k, v in facts.items()}))
        return events


def _drifting(noise: NoiseFloor, drift_db: np.ndarray) -> NoiseFloor:
    drift_db = drift_db.astype(np.float32)
    return replace(
        noise, ranges=tuple((bins, replace(part, drift_db=drift_db)) for bins, part in noise.ranges)
    )


def _widened(marked: np.ndarray) -> np.ndarray:
    return ndimage.maximum_filter1d(marked, 2 * _SKIRT_BINS + 1)


def _quantile(rows: np.ndarray, share: float) -> np.ndarray:
    """Of each row's observed values. `np.nanquantile` is slow, and warns of rows without any."""
    place = (np.isfinite(rows).sum(1) * share).astype(int)
    return np.sort(rows, axis=1)[np.arange(len(rows)), place]

"""What changed on the air: a signal where none was, and a noise floor that moved."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from bandcast import channels
from bandcast.advise.candidates import ignored_ranges
from bandcast.live.usual import RARE, Usual, row_quantile, widened

Event = dict[str, Any]


_LEAST_SHIFT_DB = 2.0
_FLOOR_SWEEPS = 9  # the floor is their median, so a lift of up to four sweeps is a burst


def event(kind: str, time: np.datetime64, **facts: Any) -> Event:
    return {"event": kind, "time": str(np.datetime_as_string(time, "ms")), **facts}


class Sentry:
    def __init__(self, usual: Usual, freq_hz: np.ndarray) -> None:
        self.usual, self._bins = usual, channels.bins(freq_hz)
        self._known, self._announced = usual.known.copy(), np.zeros(len(freq_hz), bool)
        self._settled_db = usual.floor_db + float(np.median(usual.noise.drift_db[-5:]))
        self._floors_db = np.full(_FLOOR_SWEEPS - 1, self._settled_db)
        self._run = np.zeros(len(freq_hz), int)
        # Real false alarms come up to three times as often as they should.
        self._long_run = int(np.log(RARE) / np.log(min(3 * usual.options.pfa, 0.5))) + 2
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
        floor_db = row_quantile(sliding_window_view(floors_db, _FLOOR_SWEEPS), 0.5)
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
        labels, _ = ndimage.label(widened(busy))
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

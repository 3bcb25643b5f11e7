"""What a watch knows, and how a sweep changes it. No thread, clock or socket is in here."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bandcast import spectrum, units
from bandcast.detect.receiver.correction import correct
from bandcast.errors import BandcastError, warn
from bandcast.live.events import Event, Sentry
from bandcast.live.history import History
from bandcast.live.options import Options
from bandcast.live.outlook import Outlook
from bandcast.live.score import Score
from bandcast.live.usual import Usual

LEARNING_SWEEPS = 32  # before the first event
_FIRST_FIT_SWEEPS = 4
_GROWTH = 1.5
_FITS_PER_HISTORY = 8


class Refit(NamedTuple):
    """Long work on a copy of the history, which another thread can do."""

    history: History
    n_sweeps: int
    run: Callable[[], Outlook]


class Engine:
    def __init__(
        self,
        options: Options,
        capacity: int | None = None,
        correct: Callable[[xr.DataArray], xr.DataArray] = correct,
    ) -> None:
        self.options, self._capacity, self._correct = options, capacity, correct
        self.n_sweeps, self.n_fits, self.score = 0, 0, Score()
        self._start(None)

    def _start(self, history: History | None) -> None:
        self.history = history
        self.sentry: Sentry | None = None
        self.outlook: Outlook | None = None
        self._fit_at, self._stale, self._fresh = _FIRST_FIT_SWEEPS, False, False
        self.score.forget_open()

    def take(self, log: xr.DataArray, *, one_stamp: bool = False, backlog: bool = False) -> list[Event]:
        power_db = self.history.on_axis(log) if self.history is not None else None
        if power_db is None or self.history is None:
            spectrum.bins_within(log, self.options.band_hz)
            if not (heard := np.isfinite(log.to_numpy()).any(1)).any():  # as while a receiver warms up
                warn("Sweeps came that hold no level.")
                return []
            if self.history is not None:
                low, high = map(units.format_hz, log["freq"].to_numpy()[[0, -1]])
                warn(f"The scan changed to {log.shape[1]:,} bins from {low} to {high}; learning it afresh.")
            log = self._correct(log[heard.argmax() :])
            self._start(History(log, self._capacity))
            power_db = spectrum.levels_db(log)
        assert self.history is not None
        history, events = self.history, []
        time = history.in_order(log["time"].to_numpy(), one_stamp=one_stamp)
        self.n_sweeps += len(time)
        done = 0
        if self.sentry is None:
            done = len(time) if backlog else min(max(LEARNING_SWEEPS - history.count, 1), len(time))
            self._learn(history, time[:done], power_db[:done])
        for start in range(done, len(time), history.capacity // 2):
            part = slice(start, start + history.capacity // 2)
            events += self._judge(history, time[part], power_db[part])
        self._fresh = True
        return sorted(filter(self._in_band, events), key=lambda event: event["time"])

    def _learn(self, history: History, time: np.ndarray, power_db: np.ndarray) -> None:
        history.add(time, power_db)
        if self.outlook:
            self.outlook.extend(history.latest(len(time)), history.floor_db(len(time)))
        if history.count >= LEARNING_SWEEPS:
            usual = Usual.of(history.latest(), self.options)
            history.note_floor(usual.floor_db + usual.noise.drift_db)
            self.sentry = Sentry(usual, history.freq_hz)

    def _judge(self, history: History, time: np.ndarray, power_db: np.ndarray) -> list[Event]:
        assert self.sentry
        history.add(time, power_db)
        floor_db, events = self.sentry.check(time, power_db)
        history.note_floor(floor_db)
        self._stale |= any(event["event"] == "floor_shift" for event in events)
        if self.outlook:
            log = history.latest(len(time))
            self.score.settle(log, floor_db)
            events += self.outlook.extend(log, floor_db)
        return events

    def _in_band(self, event: Event) -> bool:
        if self.options.band_hz is None or "freq_hz" not in event:
            return True
        low_hz, high_hz = units.parse_range_hz(self.options.band_hz)
        return bool(
            low_hz - event["bandwidth_hz"] / 2 <= event["freq_hz"] <= high_hz + event["bandwidth_hz"] / 2
        )

    def forecast(self) -> None:
        """Bring the forecast and the picks up to the last sweep."""
        if not (self.outlook and self._fresh):
            return
        self._fresh = False
        try:
            self.outlook.forecast()
        except BandcastError:  # the receiver changed its pace
            self.outlook.ahead, self._stale = None, True
            return
        self._stale |= self.outlook.worn_out
        if self.sentry:
            self.score.expect(self.outlook)

    def refit(self) -> Refit | None:
        """The next fit, if one is due: often while the history is short, and after a change."""
        history = self.history
        if history is None or not (self._stale or history.count >= self._fit_at):
            return None
        count, log, options = history.count, history.latest(), self.options
        self._stale = False
        self._fit_at = min(int(np.ceil(_GROWTH * count)), count + history.capacity // _FITS_PER_HISTORY)
        return Refit(history, count, lambda: Outlook.fitted(log, Usual.of(log, options)))

    def adopt(self, refit: Refit, outlook: Outlook) -> None:
        """Let a finished fit catch up with the sweeps that came meanwhile."""
        if (history := self.history) is not refit.history:
            return
        if missed := min(history.count - refit.n_sweeps, len(history)):
            outlook.extend(history.latest(missed), history.floor_db(missed))
        if self.sentry and refit.n_sweeps > LEARNING_SWEEPS:
            self.sentry.relearn(outlook.usual)
        self.outlook, self._fresh = outlook, True
        self.n_fits += 1
        self.forecast()

    def facts(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        facts: dict[str, Any] = dict.fromkeys(_UNKNOWN)
        facts |= {"sweeps": self.n_sweeps, "fits": self.n_fits, "score": self.score.figures()}
        facts |= {"recommended": [], "cautions": []}
        if (history := self.history) is not None:
            last = history.latest(1)
            facts |= {
                "time": str(np.datetime_as_string(last["time"].to_numpy()[0], "ms")),
                "timezone": last.attrs.get("timezone", "local"),
                "bins": len(history.freq_hz),
                "band_hz": history.freq_hz[[0, -1]].tolist(),
                "revisit_s": _finite(history.step_s, 6),
                "floor_db": _finite(history.floor_db(1)[0], 2),
            }
        if outlook := self.outlook:
            now_db, model = outlook.band.excess_db[-1], outlook.band.model
            facts |= {
                "occupancy": _finite((now_db > 0).sum() / (np.isfinite(now_db).sum() or np.nan), 4),
                "recommended": outlook.recommended(),
                "cautions": list(outlook.table.attrs["cautions"]),
                "model": model and model.name,
                "horizon_s": model and model.horizon * model.step_s,
            }
        return facts


_UNKNOWN = "time", "timezone", "bins", "band_hz", "revisit_s", "floor_db", "occupancy", "model", "horizon_s"


def _finite(value: float, decimals: int) -> float | None:
    return round(float(value), decimals) if np.isfinite(value) else None

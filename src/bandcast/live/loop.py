"""The follow loop. One thread reads, one judges and one refits, so that none waits for another."""

import re
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, Self
from zoneinfo import ZoneInfo

from bandcast import errors, units
from bandcast.errors import BandcastError
from bandcast.live import lines
from bandcast.live.engine import Engine
from bandcast.live.events import Event
from bandcast.live.feeds import Break, Feed
from bandcast.live.intake import Arrival, End, Intake
from bandcast.live.keeper import Keeper
from bandcast.live.lines import Sweeps
from bandcast.live.refits import Refits

_TICK_S = 0.1
_LEAST_STALL_S, _FIRST_STALL_S, _STALL_SWEEPS = 3.0, 30.0, 3
_SHOWN, _UNREAD = 50, 10_000  # events


class Loop:
    """`changed` guards the engine and everything else here, and wakes whoever waits for a new `version`."""

    def __init__(
        self,
        feed: Feed,
        engine: Engine,
        keeper: Keeper | None,
        zone: ZoneInfo | None,
        note: Callable[[str], None],
    ) -> None:
        self.feed, self.engine, self._zone, self._tell = feed, engine, zone, note
        self.changed, self.stop = threading.Condition(), threading.Event()
        self.version, self.status = 0, "waiting"
        self.failure: Exception | None = None
        self._intake = Intake(feed, keeper, self.stop, self._note)
        self._refits, self._heard_s = Refits(engine, self._note), time.monotonic()
        self._events: deque[Event] = deque(maxlen=_SHOWN)
        self._unread: deque[Event] = deque(maxlen=_UNREAD)
        self._notes: deque[dict[str, Any]] = deque(maxlen=_SHOWN)
        self._counts = Counter(new_signal=0, floor_shift=0, channel_busy=0)
        self._n_notes = 0
        self._judge = threading.Thread(target=self._run, name="bandcast judge", daemon=True)

    def start(self) -> Self:
        threading.Thread(target=self._intake.run, name="bandcast reader", daemon=True).start()
        self._judge.start()
        return self

    def close(self) -> None:
        self.stop.set()
        self._judge.join()

    def state(self) -> dict[str, Any]:
        with self.changed:
            return {
                "source": self.feed.name,
                "status": self.status,
                "silent_s": round(time.monotonic() - self._heard_s, 3),
                "half_written": bool(self._intake.assembler.partial),
                "fitting": self._refits.running,
                **self.engine.facts(),
                "events": list(self._events),
                "event_counts": dict(self._counts),
                "notes": [dict(note) for note in self._notes],
                "note_count": self._n_notes,
            }

    def events(self) -> Iterator[Event]:
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self._unread or self.status == "ended", 1)
                event, ended = self._unread.popleft() if self._unread else None, self.status == "ended"
            if event:
                yield event
            elif ended:
                break
        if self.failure:
            raise self.failure

    def _run(self) -> None:
        try:
            with errors.noted(self._note):
                while not self.stop.is_set() and self._step():
                    self._adopt_fit()
                    with self.changed:
                        self._refits.start()
                self._await_fit()
                if not self.stop.is_set():  # the source ended, perhaps before its last sweeps were fitted
                    with self.changed:
                        self._refits.start(at_once=True)
                    self._await_fit()
            if not (self.engine.n_sweeps or self.stop.is_set()):
                raise BandcastError(
                    f"{self.feed.name}: it ended without a sweep; {self._intake.assembler.hint}."
                )
        except Exception as error:
            self.failure = error
            self.stop.set()
        self._become("ended")

    def _step(self) -> bool:
        """Handle what has come, and say whether more can."""
        item = self._intake.next(_TICK_S)
        if isinstance(item, Arrival):
            self._take(item.parts, backlog=item.backlog)
        elif isinstance(item, Break):
            self._note(item.message)
            self._become("lost" if item.lost else self.status)
        elif item is None:
            self._check_silence()
        return not isinstance(item, End)

    def _take(self, parts: list[Sweeps], *, backlog: bool) -> None:
        for part in lines.joined(parts):
            try:
                log = lines.parse(self.feed.name, part, self._zone)
            except BandcastError as error:
                if not self.engine.n_sweeps and part.rows.count(b"\n") > lines.OPENING_LINES:
                    raise
                self._note(f"{str(error).removesuffix('.')}; skipped it.")
                continue
            with self.changed:
                try:
                    events = self.engine.take(log, one_stamp=part.stamp is not None, backlog=backlog)
                except BandcastError as error:
                    if not self.engine.n_sweeps:  # the options do not suit this scan
                        raise
                    self._note(f"{str(error).removesuffix('.')}; these sweeps are not watched.")
                    continue
                self.engine.forecast()
                self._events += events
                self._unread += events
                self._counts.update(event["event"] for event in events)
                if self.status in ("stalled", "lost"):
                    self._note(f"Sweeps came again after {units.format_s(time.monotonic() - self._heard_s)}.")
                self._heard_s = time.monotonic()
                self._become("live")

    def _check_silence(self) -> None:
        history = self.engine.history
        limit_s = _FIRST_STALL_S
        if history is not None and history.count > 1:
            limit_s = max(_STALL_SWEEPS * history.step_s, _LEAST_STALL_S)
        if self.status in ("live", "waiting") and time.monotonic() - self._heard_s > limit_s:
            cut = ", and its last line is half written" if self._intake.assembler.partial else ""
            unknown = "" if self._intake.assembler.started else f"; {self._intake.assembler.hint}"
            self._note(f"The source has sent no sweep for {units.format_s(limit_s)}{cut}{unknown}.")
            self._become("stalled")

    def _adopt_fit(self) -> None:
        with self.changed:
            if self._refits.finish():
                self._become(self.status)

    def _await_fit(self) -> None:
        while self._refits.running and not self.stop.wait(_TICK_S):
            self._adopt_fit()

    def _become(self, status: str) -> None:
        with self.changed:
            self.status = status
            self.version += 1
            self.changed.notify_all()

    def _note(self, message: str) -> None:
        # The readers count lines from the start of a batch, which would mislead.
        message = re.sub(r"\bline [\d,]*\d", "a line", message.removeprefix(f"{self.feed.name}: "))
        message, now = message[0].upper() + message[1:], datetime.now().isoformat(timespec="seconds")
        with self.changed:
            self._n_notes += 1
            if self._notes and self._notes[-1]["message"] == message:
                self._notes[-1].update(time=now, count=self._notes[-1]["count"] + 1)
            else:
                self._notes.append({"time": now, "message": message, "count": 1})
                self._tell(message)
            self._become(self.status)

"""The reading side of a watch: a feed's text is kept, and then queued as whole sweeps."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from bandcast import errors
from bandcast.live.feeds import Backlog, Break, Feed
from bandcast.live.keeper import Keeper
from bandcast.live.lines import Assembler, Sweeps

_QUEUED = 64  # arrivals of about a megabyte at most; past that, the source is made to wait
_BATCH_BYTES = 2**20
_POLL_S = 0.1


class Arrival(NamedTuple):
    parts: list[Sweeps]
    backlog: bool = False


class End(NamedTuple):
    failure: Exception | None = None


class Intake:
    def __init__(
        self, feed: Feed, keeper: Keeper | None, stop: threading.Event, note: Callable[[str], None]
    ) -> None:
        self.assembler = Assembler(feed.name, keeper.add) if keeper else Assembler(feed.name)
        self._feed, self._stop, self._note = feed, stop, note
        self._queue: queue.Queue[Arrival | Break | End] = queue.Queue(_QUEUED)
        self._held: Break | End | None = None

    def run(self) -> None:
        """Read until the feed ends. This is the whole work of one thread."""
        try:
            with errors.noted(self._note):
                for chunk in self._feed.chunks(self._stop):
                    if isinstance(chunk, Break):
                        self._pass_on(self.assembler.flush())
                        self._put(chunk)
                    else:
                        self._pass_on(self.assembler.add(chunk), backlog=isinstance(chunk, Backlog))
                self._pass_on(self.assembler.flush())
            self._put(End())
        except Exception as error:
            self._put(End(error))

    def next(self, timeout_s: float) -> Arrival | Break | End | None:
        """All the sweeps that wait come as one, so that a fast source costs no more calls than a slow one."""
        item, self._held = self._held, None
        try:
            first = item or self._queue.get(timeout=timeout_s)
        except queue.Empty:
            return None
        if isinstance(first, End) and first.failure:
            raise first.failure
        if isinstance(first, Arrival) and not first.backlog:
            while not self._queue.empty() and sum(len(part.rows) for part in first.parts) < _BATCH_BYTES:
                if not isinstance(more := self._queue.get(), Arrival):
                    self._held = more
                    break
                first.parts.extend(more.parts)
        return first

    def _pass_on(self, parts: list[Sweeps], *, backlog: bool = False) -> None:
        if parts:
            self._put(Arrival(parts, backlog))

    def _put(self, item: Arrival | Break | End) -> None:
        while not self._stop.is_set():
            with suppress(queue.Full):
                self._queue.put(item, timeout=_POLL_S)
                return

"""Fits in a thread of their own, one at a time, with rests between them."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from bandcast import errors
from bandcast.errors import BandcastError
from bandcast.live import process
from bandcast.live.engine import Engine, Refit
from bandcast.live.outlook import Outlook

_REST = 3  # times as long as a fit took, before the next


class Refits:
    """Call it only while holding the lock that guards the engine."""

    def __init__(self, engine: Engine, note: Callable[[str], None]) -> None:
        self._engine, self._note = engine, note
        self._running: tuple[Refit, Future[Outlook], float] | None = None
        self._rested_s = 0.0

    @property
    def running(self) -> bool:
        return self._running is not None

    def start(self, *, at_once: bool = False) -> None:
        """Start a fit if one is due. There is no rest until there is a forecast."""
        outlook = self._engine.outlook
        rested = at_once or time.monotonic() >= self._rested_s or not (outlook and outlook.ahead)
        if not self._running and rested and (due := self._engine.refit()):
            self._running = due, Future(), time.monotonic()
            threading.Thread(
                target=self._fit, args=self._running[:2], name="bandcast refit", daemon=True
            ).start()

    def finish(self) -> bool:
        """Hand a finished fit to the engine, and say whether there was one."""
        if not (self._running and self._running[1].done()):
            return False
        (refit, result, started_s), self._running = self._running, None
        self._rested_s = time.monotonic() + _REST * (time.monotonic() - started_s)
        try:
            self._engine.adopt(refit, result.result())
        except Exception as error:  # no failure of a later fit is worth ending a recording
            if not self._engine.n_fits:  # the options do not suit this scan
                raise
            self._note(f"Could not fit again: {error if isinstance(error, BandcastError) else repr(error)}")
        return True

    def _fit(self, refit: Refit, result: Future[Outlook]) -> None:
        try:
            with errors.noted(self._note):
                outlook = refit.run()
            process.give_back_memory()
            result.set_result(outlook)
        except Exception as error:
            result.set_exception(error)

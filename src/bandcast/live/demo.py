"""A simulated band in real time, with something for each kind of event to find."""

import time
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from threading import Event

import numpy as np

from bandcast import simulate
from bandcast.live import lines
from bandcast.live.feeds import Backlog, Break

_STEP_S = 0.5
_PAST, _SWEEPS, _HOPS, _AVERAGES = 600, 6000, 2, 30
_ROUND = 1440  # sweeps, after which the incidents come again
_VISITS = range(20, 50), range(400, 460)  # when a newcomer is on
_LOUDER = range(110, 700)  # when the floor is up


class Demo:
    name = "a simulated band"

    def __init__(self, seed: int = 0) -> None:
        self._scene = simulate.band(
            seed, sweeps=_SWEEPS, revisit_s=_STEP_S, hops=_HOPS, daily=0, gaps=0, averages=_AVERAGES
        )
        self._rng = np.random.default_rng(seed)

    def chunks(self, stop: Event) -> Iterator[bytes | Break]:
        power_db, freq_hz = self._scene["power_db"].to_numpy(), self._scene["freq"].to_numpy()
        empty = np.flatnonzero(np.convolve(self._scene["busy"].mean("time") > 0.01, np.ones(13), "same") == 0)
        start, start_s = np.datetime64(datetime.now(), "ms"), time.monotonic()

        def sweep(number: int, added_db: np.ndarray | float = 0) -> bytes:
            when = start + np.timedelta64(round(1e3 * _STEP_S * number), "ms")
            return lines.as_rows(when, freq_hz, power_db[number % _SWEEPS] + added_db, _AVERAGES, _HOPS)

        yield Backlog(b"".join(map(sweep, range(-_PAST, 0))))
        newcomer = np.zeros(len(freq_hz))
        for number in count():
            if stop.wait(start_s + number * _STEP_S - time.monotonic()):
                return
            phase = number % _ROUND
            if empty.size and any(phase == visit.start for visit in _VISITS):
                newcomer = 22.0 * (abs(np.arange(len(freq_hz)) - self._rng.choice(empty)) <= 2)
            yield sweep(number, newcomer * any(phase in visit for visit in _VISITS) + 4 * (phase in _LOUDER))

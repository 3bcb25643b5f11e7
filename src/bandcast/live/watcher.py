"""`bandcast.watch`: start following a source, and hold what comes of it."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Self

import xarray as xr

from bandcast.detect.receiver.correction import Baseline, correct
from bandcast.errors import BandcastError, check_count
from bandcast.files import PathLike
from bandcast.io.assembly import clock
from bandcast.io.corrections import Correction
from bandcast.io.reader import read
from bandcast.live import feeds, rtl_tcp
from bandcast.live.demo import Demo
from bandcast.live.engine import LEARNING_SWEEPS, Engine
from bandcast.live.events import Event
from bandcast.live.keeper import Keeper
from bandcast.live.loop import Loop
from bandcast.live.options import Options
from bandcast.live.server import Server

_RECEIVER = "center_hz", "rate_hz", "gain_db", "ppm", "bins", "interval_s"


class Watch:
    """A watch that runs in the background. Iterate over it for its events, and close it when done."""

    def __init__(self, loop: Loop, server: Server | None) -> None:
        self._loop, self._server = loop, server
        self.url = server.url if server else None

    def __iter__(self) -> Iterator[Event]:
        """Each event as it happens, until the source ends or the watch is closed. Raises what stopped it."""
        return self._loop.events()

    def state(self) -> dict[str, Any]:
        """The status, the picks, the score and the latest events, as /state.json serves them."""
        return self._loop.state()

    def log(self) -> xr.DataArray | None:
        """A copy of the sweeps in memory; None before the first."""
        with self._loop.changed:
            history = self._loop.engine.history
            return None if history is None else history.latest()

    def stop(self) -> None:
        """Stop following, but go on serving. It returns at once, and any thread may call it."""
        self._loop.stop.set()

    def close(self) -> None:
        """Stop following and serving."""
        self._loop.close()
        if self._server:
            self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def watch(
    source: PathLike | BinaryIO | None = None,
    *,
    demo: bool = False,
    host: str = "127.0.0.1",
    port: int | None = 0,
    allow_hosts: list[str] | None = None,
    output: PathLike | None = None,
    history: int | None = None,
    correction: "Correction | None" = None,
    baseline: "Baseline | None" = None,
    timezone: str | None = None,
    on_note: Callable[[str], None] | None = None,
    **options: Any,
) -> Watch:
    """Follow a growing log, a binary stream ("-" is stdin) or "rtl_tcp://HOST:PORT" in the background.

    The page is at `.url`, on a free port unless `port` names one; None serves nothing. `output` keeps what
    is heard, `history` is the number of sweeps in memory, and `on_note` hears of trouble with the source.
    `correction` and `baseline` are those of `bandcast.correct`, and leave what is kept as it was heard.
    rtl_tcp takes `center_hz`, `rate_hz`, `gain_db`, `ppm`, `bins` and `interval_s`. The other options are
    `bandwidth_hz`, `count`, `horizon`, `plan`, `guard_hz`, `band_hz`, `ignore_hz`, `model` (a name), `pfa`,
    `threshold_db`, `floor_db` and `seed`, as in `bandcast.recommend`.
    """
    if demo == (source is not None):
        raise BandcastError(
            f"Name one thing to watch: a log, - for a pipe, {rtl_tcp.SCHEME}HOST:PORT or --demo."
        )
    if history is not None:
        check_count("history", history, least=LEARNING_SWEEPS)
    tuning = {name: value for name in _RECEIVER if (value := options.pop(name, None)) is not None}
    named = source, options.get("plan"), correction, baseline
    inputs = [given for given in named if isinstance(given, str | os.PathLike)]
    if demo and output is not None and Path(output).is_file() and Path(output).stat().st_size:
        raise BandcastError(
            f"{output}: it exists, and simulated sweeps are added to no log; name a new file."
        )
    wanted, zone = Options(**options), clock.zone(timezone)
    feed = Demo(wanted.seed) if source is None else _feed(source, tuning)
    if tuning and not isinstance(feed, rtl_tcp.Receiver):
        raise BandcastError(
            "--center, --rate, --gain, --ppm, --bins and --interval are for an rtl_tcp server."
        )
    if output is not None and _reads_from(sys.stdin if source == "-" else source, output):
        inputs.append(output)
    quiet = baseline if baseline is None or isinstance(baseline, xr.DataArray) else read(baseline)
    engine = Engine(wanted, history, partial(correct, correction=correction, baseline=quiet))
    loop = Loop(
        feed, engine, None if output is None else Keeper(output, inputs), zone, on_note or (lambda _: None)
    )
    server = None if port is None else Server(loop, host, port, allow_hosts or [])
    return Watch(loop.start(), server)


def _feed(source: PathLike | BinaryIO, tuning: dict[str, Any]) -> feeds.Feed:
    if source == "-":
        # Unbuffered, since Python aborts at exit if a thread still waits in the buffer of stdin.
        return feeds.Pipe(open(0, "rb", buffering=0, closefd=False), "standard input")
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "read") or isinstance(source.read(0), str):
            raise BandcastError("Watch a path, or a stream that was opened in binary mode.")
        return feeds.Pipe(source, "the stream")
    name, path = os.fspath(source), Path(source)
    if name.startswith(rtl_tcp.SCHEME) or (re.fullmatch(r"[^/\\]+:\d+", name) and not path.exists()):
        return rtl_tcp.Receiver(name, **tuning)
    return feeds.Pipe(path, name) if path.is_fifo() else feeds.GrowingFile(path)


def _reads_from(stream: Any, path: PathLike) -> bool:
    """Whether a stream is the file itself, as in `watch - -o scan.csv < scan.csv`."""
    try:
        return os.path.samestat(os.fstat(stream.fileno()), Path(path).stat())
    except (AttributeError, OSError, ValueError):
        return False

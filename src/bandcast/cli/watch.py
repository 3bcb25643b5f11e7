import json
import signal
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import bandcast
from bandcast import units
from bandcast.cli import _options as opt

if TYPE_CHECKING:
    from bandcast.live.watcher import Watch


def watch(
    source: Annotated[
        str | None,
        Argument(
            metavar="[SOURCE]",
            help="A growing log, - for a pipe, or rtl_tcp://HOST:PORT.",
            show_default=False,
        ),
    ] = None,
    demo: Annotated[bool, Option("--demo", help="Watch a simulated band. Needs no receiver.")] = False,
    port: Annotated[int, Option(help="The page's port; 0 takes a free one.")] = 8433,
    host: Annotated[str, Option(help="The address to serve on. The page has no password.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Another name that the page may be asked for by.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Add every sweep heard to this log.")
    ] = None,
    duration: Annotated[str | None, Option(metavar="TIME", help="Stop after this long, such as 2h.")] = None,
    stay: Annotated[bool, Option("--stay", help="Go on serving the page after a pipe has ended.")] = False,
    history: Annotated[
        int | None, Option(metavar="N", help="Sweeps to hold in memory and learn from.")
    ] = None,
    center: Annotated[str | None, Option(metavar="HZ", help="rtl_tcp: the centre, such as 433.92M.")] = None,
    rate: Annotated[
        str | None, Option(metavar="HZ", help="rtl_tcp: the sample rate. Default: 2.048M.")
    ] = None,
    gain: Annotated[float | None, Option(metavar="DB", help="rtl_tcp: the fixed gain. Default: 30.")] = None,
    ppm: Annotated[int | None, Option(help="rtl_tcp: the crystal's error.")] = None,
    bins: Annotated[int | None, Option(help="rtl_tcp: bins in a sweep. Default: 1024.")] = None,
    interval: Annotated[
        str | None, Option(metavar="TIME", help="rtl_tcp: a sweep's length. Default: 0.5s.")
    ] = None,
    plan: opt.Plan = None,
    guard: opt.Guard = "0",
    bandwidth: opt.Bandwidth = None,
    count: opt.Count = 4,
    horizon: opt.Horizon = "12",
    band: opt.Band = None,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="LOW:HIGH", help="No picks or new signals in this range. Repeat for more."),
    ] = None,
    model: Annotated[str, Option(metavar="NAME", help="The forecaster to fit.")] = "auto",
    pfa: opt.Pfa = 1e-3,
    threshold: opt.Threshold = None,
    floor: opt.Floor = None,
    correction: opt.Correction = None,
    baseline: opt.Baseline = None,
    timezone: opt.Timezone = None,
    seed: opt.Seed = 0,
    as_json: Annotated[bool, Option("--json", hidden=True)] = False,  # events are always JSON
) -> None:
    """Follow a receiver: serve a live page, and print events as JSON lines."""
    from bandcast.live import process

    limit_s = None if duration is None else min(units.parse_s(duration), threading.TIMEOUT_MAX)
    start = partial(
        bandcast.watch,
        source,
        demo=demo,
        host=host,
        port=port,
        allow_hosts=allow_host,
        output=output,
        history=history,
        correction=correction,
        baseline=baseline,
        timezone=timezone,
        on_note=lambda message: print(f"warning: {message}", file=sys.stderr),
        center_hz=center,
        rate_hz=rate,
        gain_db=gain,
        ppm=ppm,
        bins=bins,
        interval_s=interval,
        plan=plan,
        guard_hz=guard,
        bandwidth_hz=bandwidth,
        count=count,
        horizon=horizon,
        band_hz=band,
        ignore_hz=ignore,
        model=model,
        pfa=pfa,
        threshold_db=threshold,
        floor_db=floor,
        seed=seed,
    )
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), process.tuned(), start() as watching:
            _print_events(watching, limit_s, stay=stay)
    finally:
        signal.signal(signal.SIGTERM, before)


def _print_events(watching: "Watch", limit_s: float | None, *, stay: bool) -> None:
    print(f"The live page is at {watching.url} (Ctrl-C stops).", file=sys.stderr)
    timer = threading.Timer(limit_s, watching.stop)  # type: ignore[arg-type]  # None waits for ever
    timer.start()
    try:
        for event in watching:
            print(json.dumps(event), flush=True)
        if stay:
            timer.join()
    finally:
        timer.cancel()

"""Progress on stderr: bars on a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING

from bandcast.progress import Advance, Listener

if TYPE_CHECKING:
    from rich.progress import Progress

_LINE_EVERY_S = 2.0  # quick commands stay silent


def listener() -> Listener:
    return _bar if sys.stderr.isatty() else _lines()


@cache
def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def _bar(description: str, total: int | None) -> Iterator[Advance]:
    bars = _bars()
    with nullcontext() if bars.tasks else bars:
        task = bars.add_task(description, total=total)
        try:
            yield lambda: bars.advance(task)
        finally:
            bars.remove_task(task)


def _lines() -> Listener:
    last_line_s = time.monotonic()

    def say(text: str) -> None:
        nonlocal last_line_s
        if time.monotonic() - last_line_s >= _LINE_EVERY_S:
            print(text, file=sys.stderr)
            last_line_s = time.monotonic()

    @contextmanager
    def task(description: str, total: int | None) -> Iterator[Advance]:
        done = 0

        def advance() -> None:
            nonlocal done
            done += 1
            say(f"{description}: {done} of {total}" if total else f"{description}...")

        say(f"{description}...")
        yield advance

    return task

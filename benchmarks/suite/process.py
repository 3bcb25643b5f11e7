"""Time a process of its own.

Its peak memory starts from its parent's, so the caller must stay small: no NumPy here, or in the runner.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile
from time import monotonic
from typing import IO, NamedTuple

MB_PER_MAXRSS = (1 if sys.platform == "darwin" else 1024) / 1e6


class Finished(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    stdout: str
    failure: str | None  # the last line of stderr
    stopped: bool  # by `stop_after`


def stop_after(seconds: float, cpu: bool) -> None:
    """Have the system end this process, even inside compiled code. Zero cancels."""
    signal.setitimer(signal.ITIMER_PROF if cpu else signal.ITIMER_REAL, seconds)


def python(
    *args: object,
    env: dict[str, str] | None = None,
    folder: Path | None = None,
    stdin: IO | int = subprocess.DEVNULL,
    limit_s: float = 0,
    cpu: bool = False,
) -> Finished:
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        start_s = monotonic()
        child = subprocess.Popen(
            [sys.executable, *map(str, args)],
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (env or {}),
            cwd=folder,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            preexec_fn=lambda: stop_after(limit_s, cpu),
        )
        _, status, used = os.wait4(child.pid, 0)
        wall_s, child.returncode = monotonic() - start_s, os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        said = stderr.read().strip().rpartition("\n")[2]
        stopped = -child.returncode in (signal.SIGPROF, signal.SIGALRM)
        failure = (said or f"exit status {child.returncode}") if status and not stopped else None
        cpu_s, peak_mb = used.ru_utime + used.ru_stime, used.ru_maxrss * MB_PER_MAXRSS
        return Finished(wall_s, cpu_s, peak_mb, stdout.read(), failure, stopped)

"""Timing within one process, for the scripts beside everything.py."""

import resource
from collections.abc import Callable
from time import perf_counter
from typing import Any

from suite.process import MB_PER_MAXRSS


def timed(job: Callable, *args: Any, **options: Any) -> tuple[Any, float]:
    """What the job returns, and its seconds."""
    start_s = perf_counter()
    return job(*args, **options), perf_counter() - start_s


def best_s(job: Callable[[], object], repeats: int = 3) -> float:
    """The least time, so that neither compilation nor warming up counts."""
    return min(timed(job)[1] for _ in range(repeats))


def peak_mb() -> float:
    """Of this process so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MB_PER_MAXRSS

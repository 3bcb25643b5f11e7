"""Independent jobs on several cores. NumPy and compiled code let go of the interpreter, so threads do."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
_NAME = "bandcast-parallel"


def slices(count: int, size: int) -> list[slice]:
    """`count` things as jobs of `size`; the last may be smaller."""
    return [slice(start, start + size) for start in range(0, count, size)]


def side_by_side(
    work: Callable[[Job], Result], jobs: Iterable[Job], most_threads: int = 4
) -> Iterator[Result]:
    """Like `map`. Only a few jobs are drawn ahead, since each may hold much memory."""
    lone = isinstance(jobs, Sized) and len(jobs) < 2
    if lone or threading.current_thread().name.startswith(_NAME):  # or the cores are taken already
        yield from map(work, jobs)
        return
    n_threads = min(os.cpu_count() or 1, most_threads)
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(n_threads, _NAME) as pool:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > 2 * n_threads:
                yield running.popleft().result()
        yield from (job.result() for job in running)

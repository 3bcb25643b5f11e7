"""Independent jobs on several cores. NumPy lets go of the interpreter while it solves, so threads suffice."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
_MOST_THREADS = 4
_NAME = "bandcast-maps"


def side_by_side(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Like `map`. Jobs are drawn only as threads come free, since each may hold much memory."""
    if threading.current_thread().name.startswith(_NAME):  # the cores are taken already
        yield from map(work, jobs)
        return
    n_threads = min(os.cpu_count() or 1, _MOST_THREADS)
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(n_threads, _NAME) as pool:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > n_threads:
                yield running.popleft().result()
        yield from (job.result() for job in running)

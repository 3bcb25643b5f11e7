"""A limit on the time for training. Each loop that trains looks at it, and ends with the best that it has."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter

from bandcast.errors import BandcastError

_end_s: ContextVar[float] = ContextVar("end_s", default=math.inf)


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """End the training in this block after so long, or when an outer limit does."""
    token = _end_s.set(min(_end_s.get(), perf_counter() + seconds))
    try:
        yield
    finally:
        _end_s.reset(token)


def passed() -> bool:
    return perf_counter() >= _end_s.get()


def check() -> None:
    """For work that has nothing to show until it is done."""
    if passed():
        raise BandcastError("The time for tuning ran out.")

"""What a process needs in order to answer quickly, and stay the same size, for months."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_M_ARENA_MAX = -8
_SWITCH_S = 3e-4


@contextmanager
def tuned() -> Iterator[None]:
    """For a process that does nothing but watch."""
    _glibc("mallopt", _M_ARENA_MAX, 1)  # or each thread keeps a heap of its own at that heap's peak
    before_s = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)  # or each NumPy call on a sweep waits 5 ms for the thread that refits
    try:
        yield
    finally:
        sys.setswitchinterval(before_s)


def give_back_memory() -> None:
    _glibc("malloc_trim", 0)


def _glibc(name: str, *args: int) -> None:
    with suppress(AttributeError, OSError, TypeError):  # other systems have no such call
        getattr(ctypes.CDLL(None), name)(*args)

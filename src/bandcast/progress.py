"""Progress of long work. Silent unless a listener, such as the command line, asks for it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda *_: nullcontext(lambda: None))


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Mark a stretch of work. Call what it yields after each of the `total` steps."""
    return _listener.get()(description, total)


@contextmanager
def shown_by(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)

"""Where work runs: in this process, or on the workers of a Dask cluster. The work is the same code."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar
from uuid import uuid4

from bandcast.errors import BandcastError, noted, warn

T = TypeVar("T")
_WAIT_S = 10  # for the scheduler to answer, and then for a first worker
_AHEAD = 2  # tasks for each thread of the cluster

_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def on(scheduler: Any) -> Iterator[None]:
    """Spread the work in this block over a scheduler's address or a `distributed.Client`, if given."""
    if scheduler is None:
        yield
        return
    with _connected(scheduler) as client:
        token = _client.set(client)
        try:
            yield
        finally:
            _client.reset(token)


def in_use() -> bool:
    return _client.get() is not None


def spread(
    work: Callable[..., T], tasks: Iterable[tuple], here: Callable[..., Iterable[Any]] = map
) -> Iterator[T]:
    """`work(*task)` for each task, in order, and few ahead. Without a cluster, the map `here` does it.

    A task whose worker dies runs again elsewhere, so running it twice must do no harm.
    """
    if (client := _client.get()) is None:
        yield from here(lambda task: work(*task), tasks)
        return
    ahead = _AHEAD * max(sum(client.nthreads().values()), 1)
    waiting: deque = deque()
    for task in tasks:
        waiting.append(client.submit(_Task(work, task), key=f"bandcast-{uuid4().hex}"))
        if len(waiting) > ahead:
            yield _result(waiting.popleft())
    while waiting:
        yield _result(waiting.popleft())


class _Task:
    """Holds its arguments, so that Dask does not look into them, and brings its warnings home."""

    def __init__(self, work: Callable[..., Any], arguments: tuple) -> None:
        self.work, self.arguments = work, arguments

    def __call__(self) -> tuple[Any, list[str]]:
        warnings: list[str] = []
        with noted(warnings.append):
            return self.work(*self.arguments), warnings


def _result(future: Any) -> Any:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        value, warnings = future.result()
    except KilledWorker:
        raise BandcastError("One task ended several workers in turn; they may need more memory.") from None
    except CancelledError:
        raise BandcastError("The scheduler went away before the work was done.") from None
    for message in warnings:
        warn(message)
    return value


@contextmanager
def _connected(scheduler: Any) -> Iterator[Any]:
    from warnings import catch_warnings, filterwarnings

    try:
        from distributed import Client
    except ImportError:
        raise BandcastError(
            '--scheduler needs the dask extra: run pip install ".[dask]" in your clone of bandcast.'
        ) from None
    with catch_warnings():
        filterwarnings("ignore", "Sending large graph")  # tiles that the workers cannot read themselves
        if isinstance(scheduler, Client):
            yield scheduler
            return
        try:
            # Given no address, Dask would start a cluster of its own.
            client = Client(str(scheduler) or "none://", timeout=_WAIT_S, set_as_default=False)
        except (OSError, ValueError):
            raise BandcastError(
                f"No Dask scheduler answers at '{scheduler}'; write its address like tcp://host:8786."
            ) from None
        with client:
            try:
                client.wait_for_workers(1, timeout=_WAIT_S)
            except TimeoutError:
                raise BandcastError(f"The scheduler at {scheduler} has no workers.") from None
            yield client

"""The one error and the one warning that bandcast raises."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral


class BandcastError(ValueError):
    """Input that bandcast cannot use. The message is one sentence: the file, the place and the cause."""


class TooShort(BandcastError):
    """The input is too short for what was asked, such as a forecast of this horizon."""


class BandcastWarning(UserWarning):
    """Something in the input was skipped or repaired."""


_note: ContextVar[Callable[[str], object] | None] = ContextVar("note", default=None)


def warn(message: str) -> None:
    if note := _note.get():
        note(message)
    else:
        warnings.warn(message, BandcastWarning, stacklevel=3)


@contextmanager
def noted(note: Callable[[str], object]) -> Iterator[None]:
    """Hand this thread's warnings to `note`. `warnings.catch_warnings` would take those of every thread."""
    token = _note.set(note)
    try:
        yield
    finally:
        _note.reset(token)


def check_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise BandcastError(f"{name} must be a whole number of at least {least}, not {value}.")


def check_pfa(pfa: float) -> None:
    if not 0 < pfa < 1:
        raise BandcastError(f"pfa must lie between 0 and 1, not {pfa}.")

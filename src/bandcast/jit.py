"""The one way to compile a numba kernel and keep it on disk."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` for a function that Python calls: it releases the GIL, and is cached where that can be."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # no folder can be written, so each process compiles
            dispatcher._cache = _SharedCache(function)
        return dispatcher

    return compiled


class _SharedCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba notices a change to the kernel's own file only, and would run stale code from its helpers'.
        self._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename).parent)

    def save_overload(self, sig: Any, data: Any) -> None:
        from filelock import FileLock

        # Two processes that save at once can file one signature's code under the other's.
        with suppress(OSError), FileLock(Path(self.cache_path, "kernels.lock"), timeout=10):
            super().save_overload(sig, data)


@cache
def _stamp(folder: Path) -> bytes:
    """A digest of the numba code in a kernel's folder and in this one, where its helpers are."""
    sources = (
        file.read_bytes() for file in sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    )
    return sha256(b"".join(code for code in sources if b"numba" in code or b"kernel(" in code)).digest()

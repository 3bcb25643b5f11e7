"""The one way to compile a numba kernel and keep it on disk."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from inspect import ismodule
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` for a function that Python calls: it releases the GIL, and is cached where that can be."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = njit(nogil=True, no_cfunc_wrapper=True, **options)(function)  # type: ignore[call-overload]
        with suppress(RuntimeError):  # no folder can be written, so each process compiles
            dispatcher._cache = _SharedCache(function)
        return dispatcher

    return compiled


def helper(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` for a function that only kernels call and that makes no array. It compiles sooner."""
    bare: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return njit(error_model="numpy", **bare, **options)


class _SharedCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba notices a change to the kernel's own file only, and would run stale code from its helpers'.
        self._cache_file._source_stamp = _digest(function.__module__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import its whole compiler and scipy.linalg. Compiled code needs only the runtime.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        from filelock import FileLock

        # Two processes that save at once can file one signature's code under the other's.
        with suppress(OSError), FileLock(Path(self.cache_path, "kernels.lock"), timeout=10):
            super().save_overload(sig, data)


@cache
def _digest(module: str) -> bytes:
    """Of a module's source, and that of all it takes from its own package, however indirectly."""
    package, used = module.partition(".")[0] + ".", [module]
    for name in used:  # grows as it is walked
        for value in vars(sys.modules[name]).values():
            home = value.__name__ if ismodule(value) else str(getattr(value, "__module__", ""))
            if home.startswith(package) and home not in used:
                used.append(home)
    return sha256(b"".join(Path(str(sys.modules[name].__file__)).read_bytes() for name in used)).digest()

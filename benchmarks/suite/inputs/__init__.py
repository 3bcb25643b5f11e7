"""Inputs by name. Each is a function in one of these modules, and its parameters name what it is made from.

One marked `@file` writes a file, once, and stands for its path. The others run in the process that asks.
`scale` is 1, 10 or 100, and `rng` is a generator of the input's own. Libraries other than NumPy are imported
where they are used, so that no job is charged for one that it does not need.
"""

import shutil
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from zlib import crc32

from suite.case import SIZES, parameters

_MODULES = "sweeps", "formats", "iq", "sequences", "sensors"


def file(name: str) -> Callable:
    def mark(write: Callable) -> Callable:
        write.file_name = name
        return write

    return mark


class Inputs:
    def __init__(self, folder: Path, size: str, seed: int) -> None:
        self.folder, self.seed, self.scale = folder, seed, SIZES[size]

    @cached_property
    def makers(self) -> dict[str, Callable]:
        modules = [import_module(f"{__name__}.{name}") for name in _MODULES]
        return {
            name: maker
            for module in modules
            for name, maker in vars(module).items()
            if getattr(maker, "__module__", None) == module.__name__
        }

    def path(self, name: str) -> Path | None:
        maker = self.makers.get(name)
        return self.folder / name / maker.file_name if hasattr(maker, "file_name") else None

    def get(self, name: str):
        if name in ("scale", "seed"):
            return getattr(self, name)
        if not (path := self.path(name)):
            return self.call(self.makers[name])
        if not path.parent.exists():
            draft = path.parent.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            self.call(self.makers[name], path=draft / path.name)
            draft.rename(path.parent)
        return path

    def call(self, function: Callable, **given: object):
        if "rng" in parameters(function):
            from numpy.random import default_rng

            given["rng"] = default_rng([self.seed, self.scale, crc32(function.__name__.encode())])
        return function(*(given[name] if name in given else self.get(name) for name in parameters(function)))

    def prepare(self, name: str) -> None:
        """Write the files that an input needs."""
        if self.path(name):
            self.get(name)
        elif name in self.makers:
            for source in parameters(self.makers[name]):
                self.prepare(source)

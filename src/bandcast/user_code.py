"""The code of a user's own model: finding the class that they name, and saying where it failed."""

import os
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from types import FunctionType, ModuleType
from typing import Any

from bandcast.errors import BandcastError

_FILE_AND_REST = re.compile(r"(.+?\.py)(?::(.*))?", re.IGNORECASE)
_MODULE_AND_CLASS = re.compile(r"[^\W\d][\w.]+:[^\W\d]\w*")


def split(text: str | os.PathLike) -> tuple[str, str]:
    """`mine.py:Class` or `mine.py:band.model` in two parts. The first is empty if no Python file is named."""
    found = _FILE_AND_REST.fullmatch(str(text))
    if found:
        return found[1], found[2] or ""
    module, _, rest = str(text).partition(":")
    return (f"{module}.py", rest) if rest and os.path.isfile(f"{module}.py") else ("", str(text))  # noqa: PTH113


def is_named(text: str | os.PathLike) -> bool:
    """Whether `text` is `mine.py`, `mine.py:Class` or `module:Class`."""
    file, rest = split(text)
    if file:
        return not rest or (rest.isidentifier() and not Path(rest).is_file())
    return bool(_MODULE_AND_CLASS.fullmatch(rest)) and not Path(rest).exists()


def class_of(model: Any) -> type:
    return model if isinstance(model, type) else type(model)


def is_own(model: Any) -> bool:
    """Whether a class or an instance is a user's, and not one of bandcast's."""
    return not class_of(model).__module__.startswith("bandcast.")


def model_in(given: Any) -> Any:
    """The class that a user's text names. A class or an instance is checked, and stays as it is."""
    if isinstance(given, str | os.PathLike):
        file, name = split(given)
        if file:
            return _chosen(file, name)
        with blamed(f"{given} cannot be imported"):
            given = resolve_name(name)
    if is_own(given) and not callable(getattr(given, "predict", None)):
        name = getattr(given, "__name__", None) or repr(given)[:40]
        raise BandcastError(f"{name} is not a model; give a model's name, or a class with a predict method.")
    return given


def classes_in(file: str) -> dict[str, type]:
    """The models that a Python file defines. It runs once, and again when it has changed."""
    path = Path(file).expanduser().resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise BandcastError(f"{file}: cannot read it ({error.strerror}).") from error
    with blamed(f"{file} cannot be run"):
        module = _run(path, source)
    return {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module.__name__ and hasattr(value, "predict")
    }


def fingerprint(model: Any) -> bytes:
    """Bytes that change with the code of the model's methods."""
    members = (member for kind in class_of(model).__mro__ for member in vars(kind).values())
    codes = [
        f.__code__ for member in members if isinstance(f := getattr(member, "__func__", member), FunctionType)
    ]
    numbers = [[value for value in code.co_consts if isinstance(value, int | float)] for code in codes]
    return repr(([(code.co_code, code.co_names) for code in codes], numbers)).encode()


@contextmanager
def blamed(failure: str) -> Iterator[None]:
    """Turn whatever the user's code raises into one sentence, which starts with `failure`.

    What it prints goes to stderr, or it would spoil a result such as that of `--json`.
    """
    alone = threading.current_thread() is threading.main_thread()  # all threads share one stdout
    try:
        with redirect_stdout(sys.stderr) if alone else nullcontext():
            yield
    except (Exception, SystemExit) as error:
        cause = "" if isinstance(error, BandcastError) else f"{type(error).__name__}: "
        cause += str(error).strip().partition("\n")[0]
        raise BandcastError(f"{failure}{_place(error)}: {cause.rstrip('.: ')}.") from error


def _place(error: BaseException) -> str:
    """The last line that ran in the first file which is not bandcast's or Python's."""
    ours = str(Path(__file__).parent) + os.sep, str(Path(os.__file__).parent) + os.sep, "<frozen"
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(ours[0])
        and (not frame.filename.startswith(ours) or "-packages" in frame.filename)
    ]
    lines = [frame.lineno for frame in frames if frame.filename == frames[0].filename]
    return f" ({Path(frames[0].filename).name}, line {lines[-1]})" if lines else ""


def _chosen(file: str, name: str) -> type:
    classes = classes_in(file)
    if not classes:
        raise BandcastError(f"{file}: it defines no class with a predict method.")
    found = [value for key, value in classes.items() if key.lower() == name.lower() or not name]
    if len(found) != 1:
        cause = f"it has no model {name}" if name else "it has several models"
        raise BandcastError(f"{file}: {cause}; choose from {', '.join(f'{file}:{key}' for key in classes)}.")
    return found[0]


@cache
def _run(path: Path, source: bytes) -> ModuleType:
    module = ModuleType(f"_own_{path.stem}")  # so that a file called signal.py hides no library
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the files beside it
    sys.modules[module.__name__] = module  # where dataclasses look for it
    try:
        exec(compile(source, path, "exec"), vars(module))
    finally:
        del sys.modules[module.__name__]  # so that Dask sends the code, which its workers could not import
    return module

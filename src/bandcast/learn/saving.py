"""Saved models: a zip of NumPy arrays with a JSON header. Nothing that it holds or names is ever run."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple, get_args, get_type_hints
from zipfile import BadZipFile

import numpy as np

from bandcast import files, registry, user_code
from bandcast.errors import BandcastError
from bandcast.learn import attributes

FORMAT_VERSION = 2  # added users' own models of any shape, and fields that version 1 cannot read


class Saved(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, np.ndarray]
    family: type  # the class that is registered under the header's name

    def model(self, group: str) -> Any:
        """The fitted model that `arrays_of` put under `group`."""
        return rebuilt(self.family, self.arrays, group)


def save(path: files.PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": "bandcast-model", "version": FORMAT_VERSION, "kind": kind, **header})
    with files.whole(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=np.array(text), **arrays)


def load(path: files.PathLike, kind: str | None = None) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:  # noqa: PTH123
            arrays = dict(archive)
        header = json.loads(str(arrays.pop("header")))
        newer, found = header["version"] > FORMAT_VERSION, header["kind"]
    except OSError as error:
        raise BandcastError(f"{path}: cannot read it ({error.strerror or error}).") from error
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error) as error:
        raise BandcastError(f"{path}: this is not a saved bandcast model, or it is damaged.") from error
    if newer:
        raise BandcastError(f"{path}: a newer bandcast saved this model; upgrade to open it.")
    if kind and found != kind:
        raise BandcastError(f"{path}: this is a {found} model, not a {kind} model.")
    return header, arrays


@contextmanager
def opened(path: files.PathLike, kind: str) -> Iterator[Saved]:
    """A saved model's contents, for a block that builds it. `mine.py:band.model` names its code too."""
    code, path = user_code.split(path)
    header, arrays = load(path or code, kind)
    for own in user_code.classes_in(code).values() if code else ():
        registry.check(own, kind=kind)
    try:
        yield Saved(header, arrays, _family(path, str(header["name"]), kind))
    except BandcastError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise BandcastError(f"{path}: this saved model is incomplete.") from error


def _family(path: str, name: str, kind: str) -> type:
    try:
        return user_code.class_of(registry.get(name, kind=kind))
    except BandcastError as error:
        raise BandcastError(
            f"{path}: its model '{name}' is not registered here, and a saved model holds no code; "
            f"name the file that defines it too, as in FILE.py:{path}."
        ) from error


def arrays_of(name: str, group: str, part: Any) -> dict[str, np.ndarray]:
    """One part of the model `name`, under keys that start with `group`."""
    if not user_code.is_own(part):
        return _fields(group, part)
    try:
        return attributes.packed(name, group, part)
    except attributes.NotPlain:
        if not _is_nest_of_arrays(part):
            raise
        return _fields(group, part)


def _fields(group: str, part: Any) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for item in fields(part):
        key, value = f"{group}.{item.name}", getattr(part, item.name)
        if value is not None:
            arrays |= _fields(key, value) if is_dataclass(value) else {key: np.asarray(value)}
    return arrays


def _is_nest_of_arrays(part: Any) -> bool:
    """Whether it is a dataclass that holds only its fields, and those only arrays, numbers or the like."""
    if not is_dataclass(part):
        return part is None or np.isscalar(part) or (hasattr(part, "dtype") and part.dtype != object)
    values = {item.name: getattr(part, item.name) for item in fields(part) if item.init}
    return set(getattr(part, "__dict__", ())) <= set(values) and all(map(_is_nest_of_arrays, values.values()))


def fields_of(arrays: Mapping[str, np.ndarray], group: str) -> dict[str, Any]:
    return {key.partition(".")[2]: value for key, value in arrays.items() if key.startswith(f"{group}.")}


def rebuilt(kind: Any, arrays: Mapping[str, np.ndarray], group: str) -> Any:
    """An instance of `kind` from what `arrays_of` gave."""
    own = fields_of(arrays, group)
    if attributes.TREE in own and user_code.is_own(kind):
        return attributes.unpacked(kind, own)
    values = {}
    for name in {key.partition(".")[0] for key in own}:
        if name not in own:
            hint = get_type_hints(kind)[name]
            values[name] = rebuilt((get_args(hint) or [hint])[0], own, name)
        else:
            values[name] = own[name].item() if _is_plain(kind, name) else own[name]
    return kind(**values)


def _is_plain(kind: Any, name: str) -> bool:
    """Whether the field is declared as a Python number or text."""
    hint = next((item.type for item in fields(kind) if item.name == name), None)
    return getattr(hint, "__name__", hint) in ("bool", "int", "float", "str")

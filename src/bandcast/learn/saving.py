"""Saved models: a zip of NumPy arrays with a JSON header. Nothing in it is ever executed."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_type_hints
from zipfile import BadZipFile

import numpy as np

from bandcast import files
from bandcast.errors import BandcastError

FORMAT_VERSION = 1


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


def arrays_of(name: str, group: str, part: object) -> dict[str, np.ndarray]:
    """The fields of one part of the model `name`, under keys that start with `group`."""
    if not is_dataclass(part):
        raise BandcastError(f"The model '{name}' cannot be saved: it is not a dataclass of arrays.")
    arrays: dict[str, np.ndarray] = {}
    for item in fields(part):
        key, value = f"{group}.{item.name}", getattr(part, item.name)
        if value is not None:
            arrays |= arrays_of(name, key, value) if is_dataclass(value) else {key: np.asarray(value)}
    return arrays


def fields_of(arrays: Mapping[str, np.ndarray], group: str) -> dict[str, Any]:
    """The reverse of `arrays_of`."""
    return {key.partition(".")[2]: value for key, value in arrays.items() if key.startswith(f"{group}.")}


def rebuilt(kind: Any, arrays: Mapping[str, np.ndarray], group: str) -> Any:
    """The dataclass `kind` from what `arrays_of` gave, with those inside it and its plain numbers."""
    own, hints, values = fields_of(arrays, group), get_type_hints(kind), {}
    for name in {key.partition(".")[0] for key in own}:
        if name in own:
            values[name] = own[name].item() if hints[name] in (bool, int, float, str) else own[name]
        else:
            values[name] = rebuilt((get_args(hints[name]) or [hints[name]])[0], own, name)
    return kind(**values)

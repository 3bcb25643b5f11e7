"""The attributes of a user's own model as JSON and arrays. No class is named, so none can be made to run."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from bandcast.errors import BandcastError

TREE = "(attributes)"  # the key of the JSON, which no field can have
_SEQUENCES = {"list": list, "tuple": tuple}


class NotPlain(BandcastError):
    """The model holds something that only a pickle could keep."""


def packed(name: str, group: str, model: object) -> dict[str, np.ndarray]:
    """Arrays, numbers and text, and lists, tuples and dicts of those. `__getstate__` may choose them."""
    arrays: dict[str, np.ndarray] = {}

    def node(value: Any) -> Any:
        if type(value) in (type(None), bool, int, float, str):
            return value
        if (type(value) is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            arrays[key := str(len(arrays))] = np.asarray(value)
            return ["array" if isinstance(value, np.ndarray) else "scalar", key]
        if type(value) is dict:
            return ["dict", [[node(key), node(item)] for key, item in value.items()]]
        if type(value) in _SEQUENCES.values():
            return [type(value).__name__, [node(item) for item in value]]
        raise NotPlain(
            f"The model '{name}' cannot be saved: it holds a {type(value).__name__}, "
            "and a file keeps only arrays, numbers, text, lists and dicts."
        )

    tree = json.dumps(node(model.__getstate__()))
    return {f"{group}.{key}": array for key, array in {TREE: np.array(tree), **arrays}.items()}


def unpacked(kind: type, arrays: Mapping[str, np.ndarray]) -> Any:
    """An instance of `kind` from what `packed` gave, less the group in its keys."""

    def value(node: Any) -> Any:
        if not isinstance(node, list):
            return node
        tag, content = node
        if tag in ("array", "scalar"):
            return arrays[content] if tag == "array" else arrays[content][()]
        if tag == "dict":
            return {value(key): value(item) for key, item in content}
        return _SEQUENCES[tag](map(value, content))

    model: Any = object.__new__(kind)
    state = value(json.loads(str(arrays[TREE])))
    if hasattr(model, "__setstate__"):
        model.__setstate__(state)
    else:
        for part in state if isinstance(state, tuple) else [state]:  # a tuple has the __slots__ too
            for key, item in dict(part or {}).items():
                object.__setattr__(model, key, item)
    return model

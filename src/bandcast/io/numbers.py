"""A bare sequence of numbers, typed as a list or kept in a file."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from bandcast.errors import BandcastError
from bandcast.io.source import reading


def is_list(typed: str) -> bool:
    return bool(re.fullmatch(r"[-+\d.,\s]+", typed))


def read(typed: str) -> np.ndarray:
    """A list such as `3,1,,4`, whose blanks are NaN, or a file of one number a line under any headings."""
    if is_list(typed):
        name, place, items = "--sequence", "item", [item.strip() or "nan" for item in typed.split(",")]
    else:
        with reading(typed):
            name, place, items = typed, "line", Path(typed).read_text("utf-8-sig", "replace").splitlines()
    values: list[float] = []
    for number, item in enumerate(items, 1):
        if not (item := item.rstrip(",; ").strip(' \t"')):
            continue
        with suppress(ValueError):
            values.append(float(item))
            continue
        if values or place == "item" or re.fullmatch(r"[-+\d.,;\s]+", item):
            raise BandcastError(f"{name}: {place} {number}, {item[:40]!r}, is not one number.")
    if not values:
        raise BandcastError(f"{name}: it holds no line with one number (text as UTF-8).")
    return np.array(values)

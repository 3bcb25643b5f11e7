"""Channels that have names, such as A or ch12, and no numbers. The families see their places in order."""

import numpy as np

from bandcast.errors import BandcastError
from bandcast.io.parsing import text


def names_in(column: np.ndarray) -> np.ndarray | None:
    """The names in order, ch2 before ch10. None unless all are words: one among numbers is a slip."""
    if column.dtype.kind not in "UO":
        return None
    heard = {each if isinstance(each, str) else "0" for each in column.tolist() if not _missed(each)}
    if not heard or any(text.number(each) is not None for each in heard):
        return None
    return np.array(sorted(heard, key=lambda name: (len(name), name)))


def places(column: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Each name's place in `names`: -1 if it has none, and NaN for a missed hop."""
    if column.dtype.kind not in "UO":
        raise BandcastError("The model's channels have names, and these hops have numbers.")
    place = {name: number for number, name in enumerate(names.tolist())}
    return np.array([place.get(each, np.nan if _missed(each) else -1) for each in column.tolist()], float)


def _missed(label: object) -> bool:
    return text.is_missing(label) if isinstance(label, str) else label is None or label != label

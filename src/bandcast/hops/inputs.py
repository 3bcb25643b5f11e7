"""A sequence as a user gives it, checked and turned into `Hops`."""

from dataclasses import replace
from typing import Any

import numpy as np

from bandcast.errors import BandcastError, TooShort
from bandcast.hops import channel_names
from bandcast.hops.interface import Hops

MOST_HOPS = 10_000_000
_LARGEST = 2**53  # beyond it, float64 skips whole numbers


def require(count: int, needed: int, job: str, advice: str = "") -> None:
    if count < needed:
        advice = advice and f"; {advice}"
        raise TooShort(f"{job} needs at least {needed:,} hops, and the sequence has {count:,}{advice}.")


def check_kind(kind: str | None) -> None:
    if kind not in (None, "labels", "values"):
        raise BandcastError(f"kind must be 'labels' or 'values', not {kind!r}.")


def whole(sequence: Any, slots: Any = None, kind: str | None = None) -> Hops:
    """A sequence to learn from. Integers are labels and floats are values, unless `kind` says otherwise."""
    check_kind(kind)
    kind = kind or (getattr(sequence, "kind", None) if hasattr(sequence, "slots") else None)
    values, slots = _columns(sequence, slots)
    if len(values) > MOST_HOPS:
        raise BandcastError(f"The sequence has {len(values):,} hops; give the latest {MOST_HOPS:,} at most.")
    names = None if kind == "values" else channel_names.names_in(values)
    hops = _heard(values, slots, names)
    if kind == "labels" or names is not None or (kind is None and _integers(values)):
        channels = np.unique(hops.values) if names is None else np.arange(len(names), dtype=float)
        return replace(hops, channels=channels, names=names)
    return hops


def latest(past: Any, slots: Any, count: int, names: np.ndarray | None) -> tuple[Hops, int]:
    """The last hops of `past`, and its last slot, which may be a missed one. No work grows with the past."""
    values, slots = _columns(past, slots)
    if slots is None:
        slots = np.arange(max(len(values) - count, 0), len(values))
    elif (slots[-count:][1:] < slots[-count:][:-1]).any():
        count = len(values)
    hops = _heard(values[-count:], slots[-count:], names)
    return hops, int(slots[-count:].max())


def _columns(sequence: Any, slots: Any) -> tuple[np.ndarray, np.ndarray | None]:
    if hasattr(sequence, "slots") and hasattr(sequence, "channels"):  # a Hopper or a Log
        sequence, slots = sequence.channels, sequence.slots if slots is None else slots
    if getattr(getattr(sequence, "dtype", None), "na_value", None) is not None:  # pandas' nullable types
        sequence = sequence.to_numpy(object, na_value=None)
    elif isinstance(sequence, np.ma.MaskedArray):
        sequence = sequence.tolist()
    values = _column("sequence", sequence)
    if slots is None:
        return values, None
    slots = _column("slots", slots)
    if len(slots) != len(values):
        raise BandcastError(f"There are {len(slots):,} slots for {len(values):,} hops; give one for each.")
    if slots.dtype.kind in "OU" or (slots.dtype.kind == "f" and (slots != np.floor(slots)).any()):
        raise BandcastError("Slots must be whole numbers; bandcast.hops.read finds them from times.")
    return values, slots


def _column(name: str, given: Any) -> np.ndarray:
    try:
        array = np.asarray(given)
    except ValueError:
        array = np.array("ragged")
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.dtype.kind not in "biufOU":
        raise BandcastError(f"The {name} must be one column of numbers; bandcast.hops.read opens a file.")
    return array


def _integers(values: np.ndarray) -> bool:
    if values.dtype.kind == "U":
        return not np.strings.count(values, ".").any()
    if values.dtype.kind == "O":
        return all(isinstance(value, int | np.integer) or value is None or value != value for value in values)
    return values.dtype.kind in "biu"


def _heard(values: np.ndarray, slots: np.ndarray | None, names: np.ndarray | None) -> Hops:
    """In the order of the slots, without None and NaN. Of two hops in one slot, the first counts."""
    values = values if names is None else channel_names.places(values, names)
    try:
        values = values.astype(float)
    except (TypeError, ValueError, OverflowError):
        raise BandcastError("The sequence must be all numbers, or for labels all names.") from None
    heard = ~np.isnan(values)
    if not heard.any():
        raise BandcastError("The sequence holds no hop that was heard.")
    values, slots = values[heard], np.flatnonzero(heard) if slots is None else slots[heard]
    if max(np.abs(values).max(), slots.max(), -float(slots.min())) > _LARGEST:
        raise BandcastError("The sequence and its slots must be finite, and no larger than 2**53.")
    slots = slots.astype(np.int64)
    if (slots[1:] <= slots[:-1]).any():
        slots, first = np.unique(slots, return_index=True)
        values = values[first]
    return Hops(values, slots)

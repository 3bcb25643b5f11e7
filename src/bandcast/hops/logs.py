"""The one opener of hop sequences: a recording, a burst table, a log or a bare column."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

import bandcast
from bandcast import units
from bandcast.errors import BandcastError, check_count, warn
from bandcast.hops import slotting
from bandcast.io import tables
from bandcast.io.recordings import Reading, is_recording
from bandcast.io.tables import Column, Table

_COLUMNS = {
    key: Column(kind, aliases, required=False, blanks=True, **more)  # type: ignore[arg-type]
    for key, kind, aliases, more in [
        ("slot", "number", "slot number, time slot, asn, event counter, event", {}),
        (
            "start_s",
            "seconds",
            "time, timestamp, start time, datetime, date, seconds, t, ts, epoch, unix time, elapsed",
            {},
        ),
        ("stop_s", "seconds", "end, stop time, end time", {}),
        ("channel", "number", "channel index, channel number, chan, ch, label", {}),
        ("freq_hz", "hz", "frequency, centre, center, centre frequency, center frequency", {}),
        ("bandwidth_hz", "hz", "width, bw", {"bare_from_hz": 0}),
        ("value", "number", "values, x, sequence, hop, hops", {}),
        ("hopper", "number", "", {}),
    ]
}
_BURSTS = "start_s", "stop_s", "freq_hz", "bandwidth_hz"


@dataclass(frozen=True, eq=False)
class Log:
    """The hops that were heard. `fit`, `predict`, `backtest` and `audit` all take it as it is."""

    name: str
    channels: np.ndarray = field(repr=False)  # labels or values; frequencies in Hz, if the log has only those
    slots: np.ndarray = field(repr=False)
    kind: str
    slot_s: float | None = None
    last_s: float | None = None  # the time of the last hop
    channels_hz: dict[float, float] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.channels)


def read(
    source: Any,
    *,
    hopper: int | None = None,
    slot_s: float | str | None = None,
    kind: str | None = None,
    **reading: Unpack[Reading],
) -> Log:
    """The hop sequence in a file, a recording or a burst table.

    `hopper` picks one of several, from 1. `slot_s` is the slots' length, for a log of times: it is found if
    not given, and 0 counts the hops instead. The other options are those of `open_recording`.
    """
    if hopper is not None:
        check_count("hopper", hopper)
    if kind not in (None, "labels", "values"):
        raise BandcastError(f"kind must be 'labels' or 'values', not {kind!r}.")
    seconds = 0.0 if slot_s == "0" else units.parse_s(slot_s) if isinstance(slot_s, str) else slot_s
    if seconds is not None and not (seconds == 0 or 1e-9 <= seconds < np.inf):
        raise BandcastError(f"A slot must last a nanosecond or more, not {slot_s}.")
    named = isinstance(source, str | os.PathLike)
    source, name = (Path(source).expanduser(), str(source)) if named else (source, "The input")
    if not named or is_recording(source) or reading.get("datatype"):
        log = _of_hopper(name, bandcast.hops.find(source, **reading), hopper)
    elif any(value for key, value in reading.items() if key != "timezone"):
        raise BandcastError(f"{name}: if this is raw IQ, give --datatype too; a log takes no IQ options.")
    else:
        table = tables.read(
            source, _COLUMNS, headerless=[["value"], ["start_s", "value"]], timezone=reading.get("timezone")
        )
        if all(key in table for key in _BURSTS) and not ("slot" in table and "channel" in table):
            bursts = np.array([table[key] for key in _BURSTS])
            good = np.isfinite(bursts).all(axis=0) & (bursts[1] > bursts[0]) & (bursts[3] > 0)
            table.check(good, "the burst lacks a value, a length or a bandwidth")
            log = _of_hopper(name, bandcast.hops.find(table.frame()), hopper)
        else:
            log = _of_table(table, hopper, seconds)
    return replace(log, kind=kind or log.kind)


def _chosen(name: str, numbers: list[int], hopper: int | None) -> int:
    if not numbers:
        raise BandcastError(f"{name}: nothing was seen to hop.")
    if hopper is not None and hopper not in numbers:
        raise BandcastError(
            f"{name}: there is no hopper {hopper}; choose from {', '.join(map(str, numbers))}."
        )
    if hopper is None and len(numbers) > 1:
        warn(f"{name}: of its {len(numbers)} hoppers, this is number {numbers[0]}; --hopper picks another.")
    return hopper or numbers[0]


def _of_hopper(name: str, hoppers: list, number: int | None) -> Log:
    one = hoppers[_chosen(name, list(range(1, len(hoppers) + 1)), number) - 1]
    last_s = float(one.hops["start_s"].iloc[-1])
    return Log(name, one.channels, one.slots, "labels", one.slot_s, last_s, dict(enumerate(one.channels_hz)))


def _of_table(table: Table, hopper: int | None, slot_s: float | None) -> Log:
    key = next((key for key in ("channel", "freq_hz", "value") if key in table), None)
    if key is None:
        raise BandcastError(f"{table.name}: no column is headed channel, frequency or value.")
    heard = ~np.isnan(table[key])
    if not heard.any():
        raise BandcastError(f"{table.name}: the log holds no hop.")
    owner = np.nan_to_num(table["hopper"]) if "hopper" in table else np.ones(len(table))
    heard &= owner == _chosen(table.name, [int(k) for k in np.unique(owner[heard]) if k], hopper)
    timing = next((each for each in ("slot", "start_s") if each in table), None)
    order = table[timing] if timing else np.arange(len(table), dtype=float)
    table.check(~heard | np.isfinite(table[key] + order), "the hop lacks its slot or time, or is not finite")
    if timing == "slot":
        table.check(~heard | (order == np.floor(order)), "the slot is not a whole number")
    rows = np.flatnonzero(heard)[np.argsort(order[heard], kind="stable")]
    values = slotting.centres_hz(table[key][rows]) if key == "freq_hz" else table[key][rows]
    # Whole numbers in an unheaded first column could be slots or seconds; they are exact as slots.
    if timing == "start_s" and (table.headings[timing] or slot_s is not None or (order[rows] % 1).any()):
        first = slotting.first_of_each_hop(order[rows], values)
        rows, values = rows[first], values[first]
        slots, slot_s = slotting.slots_of(order[rows], values, slot_s)
    else:
        slots = order[rows].astype(np.int64)
    slots, first = np.unique(slots, return_index=True)
    if (
        len(first) < 0.8 * len(rows)
        and (values != values[first].repeat(np.diff(first, append=len(rows)))).any()
    ):
        raise BandcastError(
            f"{table.name}: many slots hold different channels, so the slot count restarts, "
            "the slots are too long, or the log mixes transmitters."
        )
    rows, values = rows[first], values[first]
    time_s = (
        table["start_s"][rows] if "start_s" in table and table.headings["start_s"] else order[rows] * np.nan
    )
    if timing == "slot" and not slot_s and len(rows) > 1 and time_s[-1] > time_s[0]:
        slot_s = float((time_s[-1] - time_s[0]) / (slots[-1] - slots[0]))
    distinct, own = np.unique(values, return_inverse=True)
    whole = (distinct == np.floor(distinct)).all() and np.abs(distinct).max() < 2**53
    few = len(distinct) <= min(len(values) / 2, 1024)
    labels = key == "channel" or few or (whole and (key == "value" or len(distinct) <= 128))
    channels_hz = {}
    if "freq_hz" in table and labels:
        hz = distinct if key == "freq_hz" else np.bincount(own, table["freq_hz"][rows]) / np.bincount(own)
        channels_hz = dict(zip(distinct.tolist(), hz.tolist(), strict=True))
    values = values.astype(np.int64) if whole and labels else values
    last_s = None if np.isnan(time_s[-1]) else float(time_s[-1])
    return Log(table.name, values, slots, "labels" if labels else "values", slot_s, last_s, channels_hz)

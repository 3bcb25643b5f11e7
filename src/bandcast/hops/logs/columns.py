"""Hops from a log: a table of slots or times, and of channels, frequencies or values."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from bandcast.errors import BandcastError
from bandcast.hops import channel_names
from bandcast.hops.logs import slotting
from bandcast.hops.logs.log import Log, chosen_hopper
from bandcast.io import tables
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


def read(path: Path, timezone: str | None) -> Table:
    try:
        return tables.read(path, _COLUMNS, headerless=[["value"], ["start_s", "value"]], timezone=timezone)
    except BandcastError:
        with suppress(BandcastError):
            named = _COLUMNS | {"channel": replace(_COLUMNS["channel"], kind="text")}
            table = tables.read(path, named, timezone=timezone)
            if "channel" in table and channel_names.names_in(table["channel"]) is not None:
                if "freq_hz" in table:  # it tells the channels' order too, and the words may be mere notes
                    del table.columns["channel"]
                return table
        raise


def log_of(table: Table, hopper: int | None, slot_s: float | None) -> Log:
    key = next((key for key in ("channel", "freq_hz", "value") if key in table), None)
    if key is None:
        raise BandcastError(f"{table.name}: no column is headed channel, frequency or value.")
    names = channel_names.names_in(table[key])
    values = table[key] if names is None else channel_names.places(table[key], names)
    heard = ~np.isnan(values)
    if not heard.any():
        raise BandcastError(f"{table.name}: the log holds no hop.")
    owner = np.nan_to_num(table["hopper"]) if "hopper" in table else np.ones(len(table))
    heard &= owner == chosen_hopper(table.name, [int(k) for k in np.unique(owner[heard]) if k], hopper)
    timing = next((each for each in ("slot", "start_s") if each in table), None)
    order = table[timing].copy() if timing else np.arange(len(table), dtype=float)
    table.check(~heard | np.isfinite(values + order), "the hop lacks its slot or time, or is not finite")
    dated = "start_s" in table and bool(table.headings["start_s"])
    time_s = table["start_s"] if dated else np.full(len(table), np.nan)
    rows = np.flatnonzero(heard)
    if timing == "slot":
        table.check(~heard | (order == np.floor(order)), "the slot is not a whole number")
        order[rows] = _counted_on(table, rows, time_s)
    rows = rows[np.argsort(order[rows], kind="stable")]
    values = slotting.centres_hz(values[rows]) if key == "freq_hz" else values[rows]
    # Whole numbers in an unheaded first column could be slots or seconds; they are exact as slots.
    if timing == "start_s" and (dated or slot_s is not None or (order[rows] % 1).any()):
        first = slotting.first_of_each_hop(order[rows], values)
        rows, values = rows[first], values[first]
        slots, slot_s = slotting.slots_of(order[rows], values, slot_s)
    else:
        slots = order[rows].astype(np.int64)
    first = _first_in_each_slot(table.name, slots, values)
    rows, values, slots, time_s = rows[first], values[first], slots[first], time_s[rows[first]]
    if timing == "slot" and not slot_s and time_s[-1] > time_s[0]:
        slot_s = float((time_s[-1] - time_s[0]) / (slots[-1] - slots[0]))
    last_s = None if np.isnan(time_s[-1]) else float(time_s[-1])
    if names is not None:
        return Log(table.name, names[values.astype(int)], slots, "labels", slot_s, last_s)
    distinct, own = np.unique(values, return_inverse=True)
    whole = (distinct == np.floor(distinct)).all() and np.abs(distinct).max() < 2**53
    few = len(distinct) <= min(len(values) / 2, 1024)
    labels = key == "channel" or few or (whole and (key == "value" or len(distinct) <= 128))
    channels_hz = {}
    if "freq_hz" in table and labels:
        hz = distinct if key == "freq_hz" else np.bincount(own, table["freq_hz"][rows]) / np.bincount(own)
        channels_hz = dict(zip(distinct.tolist(), hz.tolist(), strict=True))
    values = values.astype(np.int64) if whole and labels else values
    return Log(table.name, values, slots, "labels" if labels else "values", slot_s, last_s, channels_hz)


def _counted_on(table: Table, rows: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """The slots of these rows, as if their counter never overflowed."""
    timed = np.isfinite(time_s[rows]).all()
    turn = np.argsort(time_s[rows], kind="stable") if timed else np.arange(len(rows))
    slots = slotting.unwrapped(table["slot"][rows[turn]])
    # Sorting by slot would put the hops after a restart first, and predict from the middle of the log.
    back = (np.diff(slots) < -0.25 * np.ptp(slots)) & (np.diff(time_s[rows[turn]]) > 0)
    if timed and back.any():
        cause = "the slot count restarts; keep one part, or remove the slots to go by the times"
        raise table.fault(rows[turn][back.argmax() + 1], cause)
    return slots[np.argsort(turn)]


def _first_in_each_slot(name: str, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
    first = np.unique(slots, return_index=True)[1]
    unlike = values != values[first].repeat(np.diff(first, append=len(slots)))
    if len(first) < 0.8 * len(slots) and unlike.any():
        raise BandcastError(
            f"{name}: many slots hold different channels, so the slot count restarts, "
            "the slots are too long, or the log mixes transmitters."
        )
    return first

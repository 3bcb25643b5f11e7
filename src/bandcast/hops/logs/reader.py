"""The one opener of hop sequences: a recording, a burst table, a log or a bare column."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

import bandcast
from bandcast import units
from bandcast.errors import BandcastError, check_count
from bandcast.hops import inputs
from bandcast.hops.logs import columns, slotting
from bandcast.hops.logs.log import Log, chosen_hopper
from bandcast.io.recordings import Reading, is_recording

if TYPE_CHECKING:
    from bandcast.hops.finding.hopper import Hopper

_BURSTS = "start_s", "stop_s", "freq_hz", "bandwidth_hz"
_RAW = ".bin", ".iq"  # as rtl_sdr and hackrf_transfer are told to name theirs


def read(
    source: Any,
    *,
    hopper: int | None = None,
    slot_s: float | str | None = None,
    kind: str | None = None,
    **reading: Unpack[Reading],
) -> Log:
    """Open the hop sequence in an IQ recording, a burst table, a log or a file of one column.

    `source` is a path, or a recording or burst table in memory. `hopper` picks one of several, from 1.
    `slot_s` is the length of a slot, such as "10ms": it is found if not given, and 0 counts the hops instead.
    `kind` is "labels" or "values", and is otherwise told from the numbers. The other options are those of
    `open_recording`. Returns a `Log`, which `fit`, `predict`, `backtest` and `audit` take.
    """
    if hopper is not None:
        check_count("hopper", hopper)
    inputs.check_kind(kind)
    seconds = 0.0 if slot_s == "0" else units.parse_s(slot_s) if isinstance(slot_s, str) else slot_s
    if seconds is not None and not (seconds == 0 or 1e-9 <= seconds < np.inf):
        raise BandcastError(f"A slot must last a nanosecond or more, not {slot_s}.")
    named = isinstance(source, str | os.PathLike)
    source, name = (Path(source).expanduser(), str(source)) if named else (source, "The input")
    if not named or is_recording(source) or source.suffix.lower() in _RAW or reading.get("datatype"):
        log = _of_hopper(name, bandcast.hops.find(source, **reading), hopper, seconds)
    elif any(value for key, value in reading.items() if key != "timezone"):
        raise BandcastError(f"{name}: if this is raw IQ, give --datatype too; a log takes no IQ options.")
    else:
        table = columns.read(source, reading.get("timezone"))
        if all(key in table for key in _BURSTS) and not ("slot" in table and "channel" in table):
            bursts = np.array([table[key] for key in _BURSTS])
            good = np.isfinite(bursts).all(axis=0) & (bursts[1] > bursts[0]) & (bursts[3] > 0)
            table.check(good, "the burst lacks a value, a length or a bandwidth")
            log = _of_hopper(name, bandcast.hops.find(table.frame()), hopper, seconds)
        else:
            log = columns.log_of(table, hopper, seconds)
    return replace(log, kind=kind or log.kind)


def _of_hopper(name: str, hoppers: "list[Hopper]", number: int | None, slot_s: float | None) -> Log:
    one = hoppers[chosen_hopper(name, list(range(1, len(hoppers) + 1)), number) - 1]
    start_s, slots, found_s = one.hops["start_s"].to_numpy(), one.slots, one.slot_s
    if slot_s is not None:
        slots, found_s = slotting.slots_of(start_s, one.channels, slot_s)
    return Log(
        name, one.channels, slots, "labels", found_s, float(start_s[-1]), dict(enumerate(one.channels_hz))
    )

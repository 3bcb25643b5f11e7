"""From bursts to hoppers, and the sequence of each."""

from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
import pandas as pd

import bandcast
from bandcast.errors import BandcastError
from bandcast.hops.finding import grid, separate
from bandcast.hops.finding.members import Bursts, Members
from bandcast.hops.interface import missed_after
from bandcast.io.recordings import Reading, Samples

_NEEDED = ["start_s", "stop_s", "freq_hz", "bandwidth_hz"]
_COLUMNS = ["slot", "start_s", "stop_s", "channel", "freq_hz", "snr_db", "burst", "missed"]


@dataclass(frozen=True, eq=False)
class Hopper:
    """One frequency-hopping transmitter.

    `hops` has a row for each slot in which it was heard; `burst` is the row number in the burst table.
    Channel k lies at `channels_hz[k]`. Without a grid, `spacing_hz` is None and channels are numbered in
    rising order. `bandwidth_hz` and `dwell_s` are those of a typical hop.
    Without a slot clock, `slot_s` is None, slots count the hops, and none is marked missed.
    """

    hops: pd.DataFrame = field(repr=False)
    channels_hz: np.ndarray = field(repr=False)
    spacing_hz: float | None
    bandwidth_hz: float
    dwell_s: float
    slot_s: float | None

    @property
    def channels(self) -> np.ndarray:
        """The channel of each hop that was heard."""
        return self.hops["channel"].to_numpy()

    @property
    def slots(self) -> np.ndarray:
        """The slot of each hop that was heard, from 0."""
        return self.hops["slot"].to_numpy()

    @property
    def missed(self) -> int:
        """How many slots were silent."""
        return int(missed_after(self.slots).sum())

    @property
    def sequence(self) -> pd.DataFrame:
        """`hops` with a row, marked `missed`, for each silent slot. Pauses of over 1,000 slots get none."""
        rows = 1 + missed_after(self.slots)
        since = np.arange(rows.sum()) - np.repeat(np.cumsum(rows) - rows, rows)
        own = {name: column.to_numpy().repeat(rows) for name, column in self.hops.items()}
        missed, start_s = since > 0, own["start_s"] + since * (self.slot_s or 0)
        return pd.DataFrame(
            {
                "slot": own["slot"] + since,
                "start_s": start_s,
                "stop_s": np.where(missed, start_s + self.dwell_s, own["stop_s"]),
                "channel": pd.arrays.IntegerArray(own["channel"], missed),
                "freq_hz": np.where(missed, np.nan, own["freq_hz"]),
                "snr_db": np.where(missed, np.nan, own["snr_db"]),
                "burst": pd.arrays.IntegerArray(own["burst"], missed),
                "missed": missed,
            }
        )

    def summary(self) -> dict[str, Any]:
        """Its counts, lowest and highest channel, spacing, bandwidth and timing, in Hz and seconds."""
        return {
            "hops": len(self.hops),
            "missed": self.missed,
            "channels_used": len(np.unique(self.channels)),
            "channels": len(self.channels_hz),
            "low_hz": float(self.channels_hz[0]),
            "high_hz": float(self.channels_hz[-1]),
            "spacing_hz": self.spacing_hz,
            "bandwidth_hz": self.bandwidth_hz,
            "dwell_s": self.dwell_s,
            "slot_s": self.slot_s,
            "start_s": float(self.hops["start_s"].iloc[0]),
            "stop_s": float(self.hops["stop_s"].iloc[-1]),
        }


def find(source: pd.DataFrame | Samples, **reading: Unpack[Reading]) -> list[Hopper]:
    """Find the frequency hoppers in a recording, or in the table that `bandcast.bursts` gave.

    The options are those of `open_recording`. Returns a `Hopper` for each, the one with most hops first, or
    an empty list if nothing hops.
    """
    if not isinstance(source, pd.DataFrame):
        source = bandcast.bursts(bandcast.open_recording(source, **reading))
    try:
        start_s, stop_s, freq_hz, bandwidth_hz = values = source[_NEEDED].to_numpy(float).T
    except (KeyError, TypeError, ValueError):
        raise BandcastError(f"A burst table needs numbers in the columns {', '.join(_NEEDED)}.") from None
    if (bad := ~(np.isfinite(values).all(axis=0) & (stop_s > start_s) & (bandwidth_hz > 0))).any():
        raise BandcastError(f"Row {bad.argmax()} of the burst table lacks a value, a length or a bandwidth.")
    bursts = Bursts(np.arange(len(source)), start_s, stop_s, freq_hz, bandwidth_hz)
    snr_db = source["snr_db"].to_numpy(float) if "snr_db" in source else np.full(len(source), np.nan)
    found = separate.hoppers(bursts.take(np.argsort(start_s, kind="stable")))
    return sorted((_hopper(members, snr_db) for members in found), key=lambda hopper: -len(hopper.hops))


def table(hoppers: list[Hopper]) -> pd.DataFrame:
    """The sequences of these `hoppers` in one table, with a row for each slot.

    The columns are `hopper` (from 1), `slot`, `start_s`, `stop_s`, `channel`, `freq_hz`, `snr_db`, `burst`
    (the row in the burst table) and `missed`.
    """
    parts = [hopper.sequence.assign(hopper=number) for number, hopper in enumerate(hoppers, 1)]
    return (pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()).reindex(
        columns=["hopper", *_COLUMNS]
    )


def labelled(bursts: pd.DataFrame, hoppers: list[Hopper]) -> pd.DataFrame:
    """A copy of `bursts` with the `hopper`, `slot` and `channel` of each that `hoppers` holds as a hop."""
    labels = np.full((3, len(bursts)), -1)
    for number, hopper in enumerate(hoppers, 1):
        rows, first = np.unique(hopper.hops["burst"].to_numpy(), return_index=True)
        labels[:, rows] = np.full(len(rows), number), hopper.slots[first], hopper.channels[first]
    columns = (pd.arrays.IntegerArray(column, column < 0) for column in labels)
    return bursts.assign(**dict(zip(["hopper", "slot", "channel"], columns, strict=True)))


def _hopper(members: Members, snr_db: np.ndarray) -> Hopper:
    bursts, slot, stay, lattice, slot_s = members
    bandwidth_hz = float(np.median(bursts.bandwidth_hz))
    dwell_s = float(np.median(bursts.length_s - (stay - 1) * (slot_s or 0)))
    if lattice:
        channel = lattice.channel(bursts.freq_hz)
        channels_hz = lattice.first_hz + lattice.spacing_hz * np.arange(channel.min(), channel.max() + 1)
        channel -= channel.min()
    else:
        channel = grid.groups(bursts.freq_hz, bandwidth_hz)
        channels_hz = np.bincount(channel, bursts.freq_hz) / np.bincount(channel)
    own = np.repeat(np.arange(len(stay)), stay)
    since = np.arange(len(own)) - np.repeat(np.cumsum(stay) - stay, stay)
    start_s = bursts.start_s[own] + since * (slot_s or 0)
    hops = {
        "slot": slot[own] + since,
        "start_s": start_s,
        "stop_s": np.where(since == stay[own] - 1, bursts.stop_s[own], start_s + dwell_s),
        "channel": channel[own],
        "freq_hz": bursts.freq_hz[own],
        "snr_db": snr_db[bursts.row[own]],
        "burst": bursts.row[own],
    }
    spacing_hz = lattice.spacing_hz if lattice else None
    return Hopper(pd.DataFrame(hops), channels_hz, spacing_hz, bandwidth_hz, dwell_s, slot_s)

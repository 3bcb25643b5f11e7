"""The faults that begin and end within a log: overload and gain steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import xarray as xr

from bandcast import cluster, progress, spectrum, tiles
from bandcast.detect import masks
from bandcast.detect.noise.floor import NoiseFloor
from bandcast.detect.receiver import floor_jumps
from bandcast.detect.receiver.floor_jumps import Event

_LEAST_BINS = 16  # fewer cannot tell the floor from a signal
_MOST_BINS, _MOST_HOP_BINS = 512, 96  # that are watched
_LEAST_HOP_BINS = 32  # a narrower tuning cannot show its own floor
_HOP_LIFT_DB = 6.0
_SHARED_SWEEPS = 16  # of neighbouring stretches, so that a step between them shows


@dataclass
class Flag:
    """A row of `bandcast.flags`."""

    kind: str
    evidence: str
    sweep: int
    sweeps: int
    size_db: float
    freq_hz: float = np.nan
    spacing_hz: float = np.nan

    @property
    def stop(self) -> int:
        return self.sweep + self.sweeps


def find(log: xr.DataArray, noise: NoiseFloor, stretches: list[slice], middle_db: np.ndarray) -> list[Flag]:
    """The episodes, a stretch of sweeps at a time. `middle_db` is each bin's median level."""
    spans = [slice(max(own.start - _SHARED_SWEEPS, 0), own.stop + _SHARED_SWEEPS) for own in stretches]
    tasks = ((tiles.portable(log[own]), noise.during(own), middle_db) for own in spans)
    found: list[Flag] = []
    with progress.task("Looking for receiver faults", len(spans)) as advance:
        for own, span, flags in zip(stretches, spans, cluster.spread(_in_stretch, tasks), strict=True):
            for flag in flags:
                flag.sweep += span.start
            for earlier in found:
                if earlier.stop > own.start:
                    _prolong(earlier, flags, own.start, min(span.stop, len(log)))
            found += [flag for flag in flags if own.start <= flag.sweep < own.stop]
            advance()
    return found


def _prolong(earlier: Flag, flags: list[Flag], start: int, stop: int) -> None:
    """Carry an episode on into the sweeps from `start` to `stop`, in which `flags` were found."""
    if earlier.kind == "overload":
        for flag in flags:
            if flag.sweep < start and (flag.evidence, flag.freq_hz) == (earlier.evidence, earlier.freq_hz):
                earlier.sweeps = flag.stop - earlier.sweep
    elif earlier.stop >= start + _SHARED_SWEEPS:  # a gain holds until the next step
        steps = (flag.sweep for flag in flags if flag.kind == "gain step" and flag.sweep >= start)
        earlier.sweeps = min(steps, default=stop) - earlier.sweep


def _in_stretch(log: xr.DataArray, noise: NoiseFloor, middle_db: np.ndarray) -> list[Flag]:
    power_db, freq_hz = tiles.levels(log), log["freq"].to_numpy()
    over_db = power_db - noise.level_db.astype(np.float32)
    free = ~noise.steady & np.isfinite(noise.level_db) & (noise.masked_db == 0)
    edges = [0, *np.flatnonzero(np.diff(spectrum.per_bin(log, "hop"))) + 1, len(freq_hz)]
    hops = [slice(a, b) for a, b in pairwise(edges) if b - a >= _LEAST_HOP_BINS and len(edges) > 2]

    def overload(evidence: str, event: Event, bins: slice = slice(None)) -> Flag:
        peak_db = np.fmax.reduce(over_db[event.first : event.first + event.sweeps, bins])
        return Flag("overload", evidence, *event, freq_hz[bins][np.nanargmax(peak_db)])

    flags, explained = [], np.zeros(len(log), bool)
    free_db = _watched_db(over_db, free, _MOST_BINS)
    for event, bins in _moved_floors(over_db, free_db, free, hops):
        flags.append(overload("floor", event, bins))
        explained[event.first : event.first + event.sweeps] |= event.sweeps < len(log)
    flags += [
        overload("floor", Event(0, len(log), lift_db), bins) for lift_db, bins in _lifted(middle_db, hops)
    ]
    if np.isfinite(noise.level_db).any():
        raw_db = (power_db - noise.correction_db).round(3) if noise.correction_db.any() else power_db
        at_ceiling = floor_jumps.at_ceiling(raw_db, noise.level_db - noise.correction_db)
        flags += [overload("ceiling", Event(a, b - a, np.nan)) for a, b in masks.runs(at_ceiling)]
    for event in floor_jumps.gain_steps(free_db, explained) if free_db is not None else ():
        if not floor_jumps.leaves_a_gap(over_db, free, event):
            flags.append(Flag("gain step", "floor", *event))
    return flags


def _watched_db(over_db: np.ndarray, free: np.ndarray, most: int) -> np.ndarray | None:
    """Some of the `free` columns, spread over all of them. None if they are too few."""
    places = np.flatnonzero(free)
    if len(places) < _LEAST_BINS:
        return None
    return over_db.take(places[np.linspace(0, len(places) - 1, min(most, len(places))).astype(int)], axis=1)


def _moved_floors(
    over_db: np.ndarray, free_db: np.ndarray | None, free: np.ndarray, hops: list[slice]
) -> Iterator[tuple[Event, slice]]:
    """When the floor of the whole band, or else of one hop, moves with a strong signal."""
    if free_db is None:
        return
    (floor_db,) = floor_jumps.quantiles_db(free_db, floor_jumps.FLOOR_SHARE)
    told = np.zeros(len(over_db), bool)
    for event in floor_jumps.overloads(floor_db, np.fmax.reduce(over_db, axis=1)):
        told[event.first : event.first + event.sweeps] = True
        yield event, slice(None)
    common_db = np.nan_to_num(floor_db - spectrum.median_db(floor_db[:, None]))  # no fault of one hop
    for bins in hops:
        peak_db = np.fmax.reduce(over_db[:, bins], axis=1) - common_db
        if (own_db := _watched_db(over_db[:, bins], free[bins], _MOST_HOP_BINS)) is not None:
            (floor_db,) = floor_jumps.quantiles_db(own_db, floor_jumps.FLOOR_SHARE)
            events = floor_jumps.overloads(floor_db - common_db, peak_db)
            yield from ((event, bins) for event in events if not told[event.first :][: event.sweeps].all())


def _lifted(middle_db: np.ndarray, hops: list[slice]) -> Iterator[tuple[float, slice]]:
    """The hops whose floor a strong signal that never stops lifts above those on both sides."""
    floors_db = [floor_jumps.quantiles_db(middle_db[None, bins], 0.1)[0][0] for bins in hops]
    for before_db, own_db, after_db, bins in zip(
        floors_db, floors_db[1:], floors_db[2:], hops[1:], strict=False
    ):
        lift_db = own_db - np.maximum(before_db, after_db)
        if lift_db >= _HOP_LIFT_DB and np.nanmax(middle_db[bins]) - own_db >= floor_jumps.STRONG_DB:
            yield lift_db, bins

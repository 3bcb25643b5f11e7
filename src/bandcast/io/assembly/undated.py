"""Times for files that have none in their rows: from options, from their names and notes, or nominal."""

import re
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr

from bandcast import units
from bandcast.errors import BandcastError, warn
from bandcast.io.assembly import clock
from bandcast.io.parsing import stamps

_NOTE = "_stamp"
_IN_NOTES = re.compile(
    r"(?<![\d.])\d{1,4}[-/.]\d\d?[-/.]\d{2,4}[ ,;T]+\d\d?:\d\d(?::\d\d)?(?: ?[AP]M| ?UTC|Z)?"
)
_IN_NAME = re.compile(
    r"(?<!\d)((?:20)?\d\d)[-_.]?([01]\d)[-_.]?([0-3]\d)[-_ T]?"
    r"([0-2]\d)[-_.:h]?([0-5]\d)[-_.:m]?([0-5]\d)(Z?)(?!\d)"
)


def nominal(n_sweeps: int) -> np.ndarray:
    return np.arange(n_sweeps).astype("M8[s]").astype("M8[ns]")


def in_name(name: str) -> str:
    """The time in a file's name, such as SA_250314_220000.csv, as ISO 8601; or an empty string."""
    match = _IN_NAME.search(re.split(r"[/\\]", name)[-1])
    return "20{}-{}-{}T{}:{}:{}{}".format(match[1][-2:], *match.groups()[1:]) if match else ""


def noted(log: xr.DataArray, names: list[str], notes: str) -> xr.DataArray:
    """Remember the time of each file that holds one sweep.

    It is read later, with the others, which may tell day from month.
    """
    match = _IN_NOTES.search(notes)
    if len(log) == len(names):
        log.attrs[_NOTE] = [(name, in_name(name) or (match[0] if match else "")) for name in names]
    return log


def timed(
    parts: list[xr.DataArray], recorded: object, sweep_s: str | float | None, zone: ZoneInfo | None
) -> list[xr.DataArray]:
    """Give times to the parts that lack them. Without stamps of their own they follow one another."""
    bare = [part for part in parts if part.attrs.get("nominal_time")]
    stamped = [one for part in bare for one in part.attrs.pop(_NOTE, [(part.attrs["source"], "")])]
    names, notes = [name for name, _ in stamped], [note for _, note in stamped]
    dated = [part for part in parts if not part.attrs.get("nominal_time")]
    given = recorded is not None or sweep_s is not None
    if given and not bare:
        raise BandcastError(f"{parts[0].source}: it has its own times; drop --recorded and --sweep-time.")
    if not bare or (len(parts) == 1 and not given and not any(notes)):
        return parts
    if not given and (found := _noted_times(bare, names, notes, zone)):
        return dated + found
    if dated and recorded is None:
        raise BandcastError(
            f"{bare[0].source} has no times and {dated[0].source} has; give it --recorded and --sweep-time."
        )
    counts = [len(part) for part in bare]
    step_s = 1.0 if sweep_s is None else units.parse_s(sweep_s) if isinstance(sweep_s, str) else sweep_s
    if not (step_s >= 1e-9 and step_s * sum(counts) < 1e9):
        raise BandcastError(f"{bare[0].source}: the sweep time cannot be {sweep_s}.")
    first, utc = (np.datetime64(0, "ns"), False) if recorded is None else stamps.parse_iso(recorded)
    if zone and recorded is not None and not utc:
        first, utc = clock.to_utc(np.array([first]).view(np.int64), zone).view("M8[ns]")[0], True
    time = first + np.round(np.arange(sum(counts)) * (step_s * 1e9)).astype("m8[ns]")
    made_up = sweep_s is None and (recorded is None or time.size > 1)
    times = np.split(time, np.cumsum(counts)[:-1])
    return dated + [_at(part, own, utc, made_up) for part, own in zip(bare, times, strict=True)]


def _noted_times(
    parts: list[xr.DataArray], names: list[str], notes: list[str], zone: ZoneInfo | None
) -> list[xr.DataArray]:
    if not any(notes):
        return []
    try:
        ns, utc = stamps.parse(names[0], np.array([note.encode() for note in notes], bytes))
    except BandcastError as error:
        warn(f"{str(error).split(';')[0]}; the times are nominal unless you give --recorded.")
        return []
    if (lacking := ns == stamps.INVALID).any():
        warn(f"{names[lacking.argmax()]}: it names no time, so the sweeps are in order of name.")
        return []
    if zone:
        ns[~utc], utc[:] = clock.to_utc(ns[~utc], zone), True
    found, first = [], 0
    for part in parts:
        own = slice(first, first := first + len(part))
        if (np.diff(ns[own]) > 0).all() and np.ptp(utc[own].astype(int)) == 0:
            found.append(_at(part, ns[own].view("M8[ns]"), utc[own][0], False))
        else:  # `merge` puts single sweeps in order
            singles = (part[[at]].assign_attrs(source=name) for at, name in enumerate(names[own]))
            found += [
                _at(one, ns[[at]].view("M8[ns]"), utc[at], False) for at, one in enumerate(singles, own.start)
            ]
    return found


def _at(part: xr.DataArray, time: np.ndarray, utc: bool, made_up: bool) -> xr.DataArray:
    part = part.assign_coords(time=time)
    part.attrs["timezone"] = "UTC" if utc else "local"
    if not made_up:
        del part.attrs["nominal_time"]
    return part

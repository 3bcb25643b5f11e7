"""`plan`: a built-in channel plan, or the user's own table of channels."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from bandcast import plans
from bandcast.errors import BandcastError, warn
from bandcast.files import PathLike
from bandcast.io import tables
from bandcast.io.tables import Column, Table
from bandcast.plans import Plan

if TYPE_CHECKING:
    import pandas as pd

PlanLike: TypeAlias = "Plan | PathLike | pd.DataFrame"

_MOST_CHANNELS = 20_000
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum(?:me)?:?|gesamt:?", re.IGNORECASE)
_COLUMNS = {
    "name": Column("text", "channel, channel name, label, ch, number, id", required=False, blanks=True),
    "freq_hz": Column("hz", "frequency, centre, center, centre frequency, center frequency"),
    "bandwidth_hz": Column("hz", "width, bw, channel width", bare_from_hz=1e3),
}


def plan(source: PlanLike) -> Plan:
    """Get a channel plan.

    Args:
        source: The name of a built-in plan, such as "eu868"; or a file or DataFrame with the columns
            `freq_hz` (centre), `bandwidth_hz` and optionally `name`.

    Returns:
        A `Plan`, which every `plan=` option takes, as it takes `source` itself.
    """
    if isinstance(source, Plan):
        return source
    if not isinstance(source, str | os.PathLike):
        return _checked(_of_frame(source), "table")
    if found := plans.built_in(source):
        return found
    if not Path(source).exists():
        raise BandcastError(plans.not_found(source))
    layouts = [["freq_hz", "bandwidth_hz"], list(_COLUMNS)]
    table = tables.read(source, _COLUMNS, headerless=layouts)
    _drop_total(table)
    slip = (table["bandwidth_hz"] < 1e3) & (table["freq_hz"] > 30e6)  # kHz without a unit, or 125.000
    table.check(~slip, "the bandwidth reads as under 1 kHz; write it like 125000 or 125k")
    return _checked(table, Path(source).name)


def check_alone(source: "PlanLike | None", bandwidth_hz: str | float | None) -> None:
    if source is not None and bandwidth_hz is not None:
        raise BandcastError("A plan sets the width of its channels; give a plan or a bandwidth, not both.")


def _drop_total(table: Table) -> None:
    """A spreadsheet's last row may add up the others. A channel of that name lies among them."""
    freq_hz = table["freq_hz"]
    named = "name" in table and len(table) > 1 and _TOTAL.fullmatch(table["name"][-1])
    if named and freq_hz[-1] >= freq_hz.max():
        warn(f"{table.name}: skipped {table.place} {table.line[-1]}, which is a total and not a channel.")
        table.line, table.columns = table.line[:-1], {key: own[:-1] for key, own in table.columns.items()}


def _of_frame(frame: "pd.DataFrame") -> Table:
    import pandas as pd  # it takes longer to load than all the rest

    if not isinstance(frame, pd.DataFrame):
        raise BandcastError("A plan is a name, a file, or a DataFrame of name, freq_hz and bandwidth_hz.")
    table = Table("The plan", np.arange(len(frame)), "row")
    try:
        table.columns = {key: frame[key].to_numpy(float) for key in ("freq_hz", "bandwidth_hz")}
    except (KeyError, TypeError, ValueError):
        raise BandcastError("The plan needs the columns freq_hz and bandwidth_hz, as numbers.") from None
    if "name" in frame:
        table.columns["name"] = np.array(["" if pd.isna(name) else str(name) for name in frame["name"]])
    return table


def _checked(table: Table, name: str) -> Plan:
    if not 0 < len(table) <= _MOST_CHANNELS:
        raise BandcastError(
            f"{table.name}: a plan holds 1 to {_MOST_CHANNELS:,} channels, not {len(table):,}."
        )
    freq_hz, bandwidth_hz = table["freq_hz"], table["bandwidth_hz"]
    table.check(np.isfinite(freq_hz) & (freq_hz > 0), "the frequency is not above zero")
    table.check(bandwidth_hz > 0, "the bandwidth is not above zero")
    table.check(bandwidth_hz <= 2 * freq_hz, "the channel reaches below 0 Hz, so check the units")
    given = table.columns.get("name", [""] * len(table))
    names = [_CONTROLS.sub(" ", text).strip() or str(row + 1) for row, text in enumerate(given)]
    return Plan.of(name, set(zip(names, freq_hz, bandwidth_hz, strict=True)))

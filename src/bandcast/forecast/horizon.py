"""How far ahead a log can be forecast."""

import math

import xarray as xr

from bandcast import units
from bandcast.errors import BandcastError, check_count

MOST_SLOTS = 10_000
MOST_CELLS = 20_000_000  # slots times bins of one forecast


class TooShort(BandcastError):
    """The log has too few sweeps for the horizon."""


def in_slots(horizon: int | str, step_s: float, n_bins: int = 1) -> int:
    """`12`, `"12"` or `"2h"` as a number of slots. A time is rounded up."""
    if not isinstance(horizon, str):
        slots = horizon
    elif horizon.strip().removeprefix("-").isdecimal():
        slots = int(horizon)
    else:
        # The step is an estimate, so a hair over a whole number is that number.
        slots = math.ceil(min(units.parse_s(horizon) / step_s, 1e15) * (1 - 1e-4) - 0.01) or int(
            units.parse_s(horizon) > 0
        )
    check_count("The horizon", slots)
    if slots > (most := min(MOST_SLOTS, MOST_CELLS // n_bins)):
        raise BandcastError(
            f"A horizon of {slots:,} slots is past the limit, which for this log is {most:,} slots "
            f"({units.format_s(most * step_s)})."
        )
    return int(slots)


def sweeps_to_fit(horizon: int) -> int:
    return 2 * horizon + 8


def place(log: xr.DataArray) -> str:
    """The start of a message about a log that came from a file."""
    return f"{log.attrs['source']}: " if log.attrs.get("source") else ""


def require(log: xr.DataArray, needed: int, purpose: str) -> None:
    if (n_sweeps := log.sizes["time"]) < needed:
        raise TooShort(
            f"{place(log)}{purpose} needs at least {needed:,} sweeps, and the log has {n_sweeps:,}."
        )

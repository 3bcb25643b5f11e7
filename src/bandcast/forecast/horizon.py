"""How far ahead a log can be forecast."""

import math

import xarray as xr

from bandcast import units
from bandcast.errors import BandcastError, TooShort, check_count
from bandcast.forecast.slots import find_step_s

TRAINING_SHARE = 0.7  # of the sweeps, in a backtest
MOST_SLOTS = 10_000
MOST_CELLS = 20_000_000  # slots times bins of one forecast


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


def pace(log: xr.DataArray, horizon: int | str) -> tuple[float, int]:
    """The log's time step, and the horizon in such steps."""
    if log.sizes["time"] < 2:
        raise TooShort(f"{place(log)}One sweep is too few to forecast from.")
    step_s = find_step_s(log["time"].to_numpy())
    return step_s, in_slots(horizon, step_s, log.sizes["freq"])


def sweeps_to_fit(horizon: int) -> int:
    return 2 * horizon + 8


def sweeps_to_test(horizon: int) -> int:
    return math.ceil(max(sweeps_to_fit(horizon) / TRAINING_SHARE, horizon / (1 - TRAINING_SHARE)))


def place(log: xr.DataArray) -> str:
    """The start of a message about a log that came from a file."""
    return f"{log.attrs['source']}: " if log.attrs.get("source") else ""


def require(log: xr.DataArray, needed: int, purpose: str) -> None:
    if (n_sweeps := log.sizes["time"]) < needed:
        raise TooShort(
            f"{place(log)}{purpose} needs at least {needed:,} sweeps, and the log has {n_sweeps:,}."
        )

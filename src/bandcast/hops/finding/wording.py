"""Hoppers in plain words."""

import numpy as np

from bandcast.hops.finding.hopper import Hopper
from bandcast.units import format_hz, format_s

NOTHING = "Nothing was seen to hop."


def frequency(freq_hz: float, width_hz: float, *, offset: bool) -> str:
    """Exact to about a hundredth of `width_hz`. An offset from an unknown centre has a sign."""
    freq_hz = round(freq_hz, 2 - int(np.floor(np.log10(width_hz))))
    return ("+" if offset and freq_hz > 0 else "") + format_hz(freq_hz + 0.0, 12)


def describe(hopper: Hopper, *, offset: bool) -> str:
    facts = hopper.summary()
    low, high = (frequency(facts[end], hopper.bandwidth_hz, offset=offset) for end in ("low_hz", "high_hz"))
    where = f"{facts['channels_used']:,} channels from {low} to {high}"
    where += f", on a grid of {format_hz(hopper.spacing_hz, 4)}" if hopper.spacing_hz else ", on no even grid"
    if hopper.slot_s:
        missed = f"{hopper.missed:,}" if hopper.missed else "none"
        dwell, slot = format_s(hopper.dwell_s), format_s(hopper.slot_s)
        when = f"It dwells for {dwell} in slots of {slot}, with {missed} missed."
    else:
        short_s, long_s = (hopper.hops["stop_s"] - hopper.hops["start_s"]).quantile([0.05, 0.95])
        dwell = (
            f"{format_s(short_s)} to {format_s(long_s)}"
            if long_s > 1.3 * short_s
            else format_s(hopper.dwell_s)
        )
        when = f"It dwells for {dwell} and keeps no steady slot clock, so missed hops cannot be counted."
    return f"{facts['hops']:,} hops over {where}. {when}"

"""The command that records a plan well. It is only printed, never run."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bandcast import units
from bandcast.advise.mics.intermod import nearest_hz
from bandcast.errors import BandcastError
from bandcast.plans import Plan

if TYPE_CHECKING:
    from bandcast.io.plan_table import PlanLike

_REACH_HZ = {"rtl_power": (24e6, 1766e6), "hackrf_sweep": (1e6, 6000e6)}
_BINS_PER_CHANNEL = 8
_CROP = 0.25  # of each rtl_power hop, which sags at both ends
_RTL_RATE_HZ = 2.8e6
_RTL_LEAST_SPAN_HZ = 1e6  # under this, rtl_power decimates through a filter that aliases
_RTL_NUDGES_HZ = 1e4 * np.arange(31)
_RTL_HOPS_PER_S = 8
_HACKRF_STEP_HZ = 20e6
_HACKRF_CELLS = 20e6  # it sweeps many times a second, so the file is bounded by size and not by time


def recording_command(plan: "PlanLike", tool: str | None = None) -> str:
    """The shell command that records a plan well, at a fixed gain. It is not run.

    Args:
        plan: A plan's name, file or table.
        tool: "rtl_power" or "hackrf_sweep". The default is the first of them that tunes the whole plan.
    """
    if not isinstance(plan, Plan):
        from bandcast.io import plan_table  # slow to load

        plan = plan_table.plan(plan)
    low_hz, high_hz = plan.span_hz
    if tool is not None and tool not in _REACH_HZ:
        raise BandcastError(f"The tool is {' or '.join(_REACH_HZ)}, not '{tool}'.")
    tools = [tool] if tool else list(_REACH_HZ)
    able = [name for name in tools if _REACH_HZ[name][0] <= low_hz and high_hz <= _REACH_HZ[name][1]]
    if not able:
        spans = " to ".join(map(units.format_hz, plan.span_hz))
        raise BandcastError(f"The plan {plan.name} spans {spans}, which {' and '.join(tools)} cannot tune.")
    # The margins hold guard bands, and show the noise floor beside a band that is full.
    width_hz = plan.bandwidth_hz.min()
    margin_hz = max(width_hz / 2, min((high_hz - low_hz) / 10, 10e6))
    least_hz, most_hz = _REACH_HZ[able[0]]
    low_hz, high_hz = max(low_hz - margin_hz, least_hz), min(high_hz + margin_hz, most_hz)
    if able[0] == "rtl_power":
        return _rtl_power(plan, low_hz, high_hz, width_hz / _BINS_PER_CHANNEL)
    return _hackrf_sweep(low_hz, high_hz, width_hz / _BINS_PER_CHANNEL)


def _rtl_power(plan: Plan, low_hz: float, high_hz: float, bin_hz: float) -> str:
    def spiked(low_hz: float) -> int:
        """The channels that hold the middle of a hop, whose DC spike would pass for a user."""
        hops = _rtl_hops(high_hz - low_hz)
        middles_hz = low_hz + (high_hz - low_hz) * (np.arange(hops) + 0.5) / hops
        return int((nearest_hz(plan.freq_hz, middles_hz) < plan.bandwidth_hz / 2 + bin_hz).sum())

    low_hz, high_hz = min(low_hz, high_hz - _RTL_LEAST_SPAN_HZ) // 1e4 * 1e4, math.ceil(high_hz / 1e4) * 1e4
    low_hz = min(np.maximum(low_hz - _RTL_NUDGES_HZ, _REACH_HZ["rtl_power"][0]), key=spiked)
    band = f"{low_hz / 1e6:g}M:{high_hz / 1e6:g}M"
    bin_khz = max(math.floor(min(bin_hz, 100e3) / 100) / 10, 0.1)
    interval_s = math.ceil(_rtl_hops(high_hz - low_hz) / _RTL_HOPS_PER_S)
    return f"rtl_power -f {band}:{bin_khz:g}k -g 30 -c {_CROP:.0%} -w hamming -i {interval_s} -e 24h scan.csv"


def _rtl_hops(span_hz: float) -> int:
    return math.ceil(span_hz / (_RTL_RATE_HZ * (1 - _CROP)))


def _hackrf_sweep(low_hz: float, high_hz: float, bin_hz: float) -> str:
    low_mhz, high_mhz = math.floor(low_hz / 1e6), math.ceil(high_hz / 1e6)
    bin_hz = min(max(bin_hz, 2500), 1e6)
    bins = math.ceil((high_mhz - low_mhz) * 1e6 / _HACKRF_STEP_HZ) * _HACKRF_STEP_HZ / bin_hz
    sweeps = max(int(float(f"{_HACKRF_CELLS / bins:.1g}")), 100)
    return f"hackrf_sweep -f {low_mhz}:{high_mhz} -w {bin_hz:.0f} -a 0 -l 16 -g 20 -N {sweeps} -r scan.csv"

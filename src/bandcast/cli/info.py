"""bandcast info"""

from typing import Any

import bandcast
from bandcast import files
from bandcast.cli import _options, _output
from bandcast.units import format_hz, format_s


@_options.reads
def info(
    logs: _options.Logs,
    reading: _options.Reading,
    band: _options.Band = None,
    output: _options.Output = None,
    as_json: _options.Json = False,
) -> None:
    """Say what a log or a recording holds: its times, frequencies and levels."""
    files.check_output(output, logs)
    facts = bandcast.info(logs, band_hz=band, **reading)
    _output.emit(_text(facts), facts, as_json=as_json, output=output)


def _text(facts: dict[str, Any]) -> str:
    start, stop = ((facts[end] or "")[:19].replace("T", " ") for end in ("start", "stop"))
    sweeps, bins, levels = f"{facts['sweeps']:,}", f"{facts['bins']:,}", "none observed"
    if facts["revisit_s"] and facts["nominal_time"]:
        sweeps += ", at an unknown pace (--sweep-time sets it)"
    elif facts["revisit_s"]:
        sweeps += f" in {format_s(facts['duration_s'])}, one every {format_s(facts['revisit_s'])}"
    if facts["step_hz"]:
        bins += f" of {format_hz(facts['step_hz'], 4)}"
    if (facts["hops"] or 0) > 1:
        bins += f", from {facts['hops']:,} hops"
    if facts["max_db"] is not None:
        levels = f"{facts['min_db']:.1f} to {facts['max_db']:.1f} {facts['unit']}"
    if facts["unit"] == "busy":
        levels = "none: the table says only what was busy (1) and what was clear (0)"
    elif facts["median_db"] is not None:
        levels += f", median {facts['median_db']:.1f}"
    lines = {
        "Source": facts["source"],
        "Format": facts["format"]
        + (f", sampled at {format_hz(facts['rate_hz'])}" if facts["rate_hz"] else ""),
        "Time": f"{start} to {stop} ({facts['timezone']})" if start else "unknown (--recorded sets it)",
        "Sweeps": sweeps,
        "Gaps": f"{facts['gaps']:,}, the longest {format_s(facts['longest_gap_s'])}"
        if facts["gaps"]
        else "none",
        "Frequency": f"{format_hz(facts['low_hz'])} to {format_hz(facts['high_hz'])}"
        + " around an unknown centre (--center sets it)" * facts["baseband"],
        "Bins": bins,
        "Levels": levels,
        "Missing": f"{100 * facts['missing']:.3g}% of cells" if facts["missing"] else "none",
    }
    return "\n".join(f"{label:<11}{value}" for label, value in lines.items())

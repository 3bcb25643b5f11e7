"""bandcast bursts"""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bandcast
from bandcast import files, units
from bandcast.cli import _options, _output

_SHOWN = 40


@_options.reads
def bursts(
    recording: Annotated[Path, Argument(help="SigMF, IQ WAV or raw IQ.", show_default=False)],
    reading: _options.Reading,
    hops: Annotated[bool, Option("--hops", help="Give the hop sequences, with missed slots marked.")] = False,
    method: Annotated[str | None, Option(metavar="go|ca|so|os", help="The CFAR test. Default: go.")] = None,
    along: Annotated[
        str | None, Option(metavar="frequency|time|both", help="Where it looks for the noise.")
    ] = None,
    pfa: Annotated[float | None, Option(help="False-alarm rate of each cell.")] = None,
    scheduler: _options.Scheduler = None,
    output: _options.Output = None,
    as_json: _options.Json = False,
) -> None:
    """Find the bursts and hoppers in an IQ recording.

    -o takes CSV, JSON, or a new .sigmf-meta file with the bursts as annotations.
    """
    from bandcast.hops.finding import wording

    opened = bandcast.open_recording(recording, **reading)
    annotated = output if output and output.suffix.lower().startswith(".sigmf") else None
    if annotated:
        from bandcast.io.iq.sigmf_writer import check_new

        check_new(annotated)
    elif output:
        files.check_output(output, opened.paths)
    asked: dict[str, Any] = {"method": method, "along": along, "pfa": pfa, "scheduler": scheduler}
    found = bandcast.bursts(opened, **{name: value for name, value in asked.items() if value is not None})
    hoppers = bandcast.hops.find(found)
    found, sequences = bandcast.hops.labelled(found, hoppers), bandcast.hops.table(hoppers)
    if annotated:
        bandcast.annotate(opened, found, annotated)
        print(f"Wrote {annotated} and {annotated.with_suffix('.sigmf-data').name}.", file=sys.stderr)

    offset = opened.center_hz is None
    narrowest_hz = found["bandwidth_hz"].min()
    columns: dict[str, Any] = {
        "start_s": ("start (s)", "{:.6f}".format),
        "stop_s": ("stop (s)", "{:.6f}".format),
        "freq_hz": (
            "offset" if offset else "centre",
            lambda hz: wording.frequency(hz, narrowest_hz, offset=offset),
        ),
        "bandwidth_hz": ("width", lambda hz: units.format_hz(hz, 3)),
        "snr_db": ("SNR", "{:.1f} dB".format),
        **{name: (name, str) for name in ("hopper", "slot", "channel") if hoppers},
    }
    table = sequences if hops else found
    lines = [f"{len(found):,} burst{'s' * (len(found) != 1)} in {units.format_s(opened.duration_s)}."]
    lines += [f"Hopper {n}: {wording.describe(h, offset=offset)}" for n, h in enumerate(hoppers, 1)] or [
        wording.NOTHING
    ]
    if len(table):
        lines += ["", _output.aligned(table.head(_SHOWN), {k: v for k, v in columns.items() if k in table})]
    if len(table) > _SHOWN:
        lines += ["", f"These are the first {_SHOWN} of {len(table):,}. -o FILE or --json gives them all."]
    data = {
        "rate_hz": opened.rate_hz,
        "center_hz": opened.center_hz,
        "duration_s": opened.duration_s,
        "bursts": found,
        "hoppers": [hopper.summary() | {"sequence": hopper.sequence} for hopper in hoppers],
    }
    _output.emit("\n".join(lines), data, table=table, as_json=as_json, output=None if annotated else output)

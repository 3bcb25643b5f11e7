import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bandcast
from bandcast import files, units
from bandcast.cli import _options as opt
from bandcast.cli import _output

_KINDS = "new", "gone", "changed", "unknown"
_MOST_DOUBTFUL = 10


@opt.receives
def compare(
    a: Annotated[Path, Argument(metavar="A", help="The earlier log or trace.", show_default=False)],
    b: Annotated[Path, Argument(metavar="B", help="The later one.", show_default=False)],
    receiver: opt.Receiver,
    change: Annotated[float, Option(metavar="DB", help="The least change of level that counts.")] = 3.0,
    band: opt.Band = None,
    pfa: opt.Pfa = 1e-3,
    threshold: opt.Threshold = None,
    as_json: opt.Json = False,
    output: opt.Output = None,
) -> None:
    """Show the signals that are new in B, gone from it, or changed."""
    from bandcast.advise.wording import percent

    files.check_output(output, [a, b, *receiver.files])
    logs = [receiver.read(path) for path in (a, b)]
    table = bandcast.compare(*logs, change_db=change, band_hz=band, pfa=pfa, threshold_db=threshold)
    columns: dict = {
        "change": ("signal", str),
        "freq_hz": ("centre", units.format_hz),
        "bandwidth_hz": ("width", lambda hz: units.format_hz(hz, 3)),
        "duty_a": ("duty in A", percent),
        "duty_b": ("in B", percent),
        "level_a_db": ("level in A", "{:.1f}".format),
        "level_b_db": ("in B", "{:.1f}".format),
        "what": ("", str),
    }
    counts = ", ".join(f"{(table['change'] == kind).sum():,} {kind}" for kind in _KINDS)
    doubtful = table["rare"] | (table["change"] == "unknown")
    shown = table[~doubtful] if doubtful.sum() > _MOST_DOUBTFUL else table
    lines = [f"Signals: {counts}, {table.attrs['same']:,} the same."]
    if len(shown):
        ordered = shown.sort_values("change", key=lambda kinds: kinds.map(_KINDS.index), kind="stable")
        lines += ["", _output.aligned(ordered, columns)]
    if len(shown) < len(table):
        lines += ["", f"{doubtful.sum():,} rare or unknown signals are not shown; -o FILE or --json has all."]
    text = "\n".join([*lines, "", *table.attrs["cautions"]]).rstrip()
    _output.emit(text, {"signals": table, **table.attrs}, table=table, as_json=as_json, output=output)
    if output and table.attrs["cautions"]:  # a CSV file has no place for them
        print(*table.attrs["cautions"], sep="\n", file=sys.stderr)

from typing import Annotated

from typer import Argument, Option

import bandcast
from bandcast import files, units
from bandcast.cli import _options as opt
from bandcast.cli import _output
from bandcast.cli._advice import CHANNEL_COLUMNS


def plan(
    name: Annotated[
        str | None, Argument(metavar="[NAME|FILE]", help="Without one, list the plans.", show_default=False)
    ] = None,
    tool: Annotated[
        str | None, Option(metavar="rtl_power|hackrf_sweep", help="Default: the first that tunes the plan.")
    ] = None,
    as_json: opt.Json = False,
    output: opt.Output = None,
) -> None:
    """Show a channel plan, and the command that records it well."""
    from bandcast.plans import built_in

    if name is None:
        return _list_plans(as_json, output)
    files.check_output(output, [name])
    chosen = built_in(name) or bandcast.plan(name)  # which loads the readers of tables
    try:
        command = bandcast.recording_command(chosen, tool)
        advice = f"Record it at a fixed gain; lower -g if the report flags overload:\n{command}"
    except bandcast.BandcastError as error:
        if tool:
            raise
        command, advice = None, str(error)
    shown = {"name": chosen.names, "freq_hz": chosen.freq_hz, "bandwidth_hz": chosen.bandwidth_hz}
    text = f"{_output.aligned(shown, CHANNEL_COLUMNS)}\n\n{advice}"
    table = chosen.table() if as_json or output else None  # pandas takes longer to load than all the rest
    data = {"plan": chosen.name, "command": command, "channels": table}
    return _output.emit(text, data, table=table, as_json=as_json, output=output)


def _list_plans(as_json: bool, output: opt.Output) -> None:
    from bandcast.plans import BUILT_IN, Plan

    rows = [(name, len(own), *Plan.of(name, own).span_hz, about) for name, (about, own) in BUILT_IN.items()]
    columns: dict = {
        "plan": ("plan", str),
        "channels": ("channels", str),
        "low_hz": ("from", units.format_hz),
        "high_hz": ("to", units.format_hz),
        "about": ("", str),
    }
    shown, table = dict(zip(columns, zip(*rows, strict=True), strict=True)), None
    text = f"{_output.aligned(shown, columns)}\n\nYour own plan is a CSV file of name,freq_hz,bandwidth_hz."
    if as_json or output:
        import pandas as pd

        table = pd.DataFrame(shown)
    _output.emit(text, {"plans": table}, table=table, as_json=as_json, output=output)

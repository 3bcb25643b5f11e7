"""Input and output that the commands which give advice share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bandcast import units
from bandcast.cli import _options, _output

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Join = Annotated[
    bool | None,
    Option(
        "--join/--apart",
        help="Read the files as one log, or each as its own. Default: join those that continue each other.",
        show_default=False,
    ),
]
Budget = Annotated[
    str | None, Option(metavar="N|PERCENT", help="Channels that may be sensed in a slot: 4, or 25%.")
]
CHANNEL_COLUMNS: dict = {
    "name": ("channel", str),
    "freq_hz": ("centre", lambda hz: units.format_hz(hz, 8)),
    "bandwidth_hz": ("width", lambda hz: units.format_hz(hz, 4) if hz else "-"),
}


def heard(logs: list[Path], join: bool | None, receiver: _options.Receiver) -> "list[xr.DataArray]":
    from bandcast.advise.several_logs import listed

    return [receiver.corrected(log) for log in listed(logs, join, **receiver.reading)]


def emit(
    table: "pd.DataFrame",
    columns: dict,
    notes: list[str],
    as_json: bool,
    output: Path | None,
    shown: "pd.DataFrame | None" = None,
) -> None:
    """A table of channels, then its cautions, the notes and its notice. As text, `shown` stands in for it."""
    about, shown = table.attrs, table if shown is None else shown
    rows = [_output.aligned(shown, {name: columns[name] for name in columns if name in shown}), ""]
    text = "\n".join([*(rows if len(table) else []), *about["cautions"], *notes, about["notice"]])
    _output.emit(text, {"channels": table, **about}, table=table, as_json=as_json, output=output)
    if output:  # a CSV file has no place for them
        print(*about["cautions"], about["notice"], sep="\n", file=sys.stderr)

"""bandcast convert"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import bandcast
from bandcast.cli import _options


@_options.reads
def convert(
    logs: _options.Logs,
    reading: _options.Reading,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A table (.csv, .csv.gz, .parquet), NetCDF (.nc), or a store (.zarr) to make or add to.",
        ),
    ],
    band: _options.Band = None,
    format: Annotated[
        str | None, Option(metavar="wwb", help="Peak levels as Shure Wireless Workbench imports them.")
    ] = None,
    correction: _options.Correction = None,
    scheduler: _options.Scheduler = None,
) -> None:
    """Save logs as one wide table, NetCDF file or Zarr store, or as a scan for Wireless Workbench."""
    log = bandcast.convert(
        logs, output, band_hz=band, format=format, correction=correction, scheduler=scheduler, **reading
    )
    (sweeps, bins), what = log.shape, "the peak levels of " if format else ""
    print(f"Wrote {output}: {what}{sweeps:,} by {bins:,} (sweeps by bins).", file=sys.stderr)

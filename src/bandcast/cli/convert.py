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
        Path, Option("--output", "-o", metavar="FILE", help="A wide table (.csv, .csv.gz) or NetCDF (.nc).")
    ],
    band: _options.Band = None,
) -> None:
    """Save one or more logs as one wide table or NetCDF file."""
    sweeps, bins = bandcast.convert(logs, output, band_hz=band, **reading).shape
    print(f"Wrote {output}: {sweeps:,} by {bins:,} (sweeps by bins).", file=sys.stderr)

"""bandcast convert"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import bandcast
from bandcast.cli import _options


def convert(
    logs: _options.Logs,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A wide table (.csv, .csv.gz) or NetCDF (.nc).")
    ],
    band: _options.Band = None,
    timezone: _options.Timezone = None,
) -> None:
    """Save one or more logs as one wide table or NetCDF file."""
    sweeps, bins = bandcast.convert(logs, output, timezone=timezone, band_hz=band).shape
    print(f"Wrote {output}: {sweeps:,} by {bins:,} (sweeps by bins).", file=sys.stderr)

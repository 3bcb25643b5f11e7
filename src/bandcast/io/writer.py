"""Writing a spectrum, in the format that the file's name asks for."""

from collections.abc import Callable
from pathlib import Path
from typing import Unpack

import xarray as xr

from bandcast import files, progress, spectrum
from bandcast.errors import BandcastError
from bandcast.files import PathLike
from bandcast.io import corrections, netcdf, wide, workbench
from bandcast.io.reader import Paths, listed, read
from bandcast.io.recordings import Reading

_WRITERS = {".csv": wide.write, ".csv.gz": wide.write, ".parquet": wide.write_parquet, ".nc": netcdf.write}
_EXPORTS = {"wwb": {".csv": workbench.write, ".txt": workbench.write}}


def write(log: xr.DataArray | xr.Dataset, path: PathLike, format: str | None = None) -> None:
    """Save a spectrum as a wide table (.csv, .csv.gz or .parquet) or as NetCDF (.nc), whole or not at all.

    `format="wwb"` saves its peak levels as Shure Wireless Workbench imports them.
    """
    writer, log = _writer(path, format), spectrum.check(log)
    with progress.task("Writing"), files.whole(path) as scratch:
        writer(log, scratch)


def convert(
    paths: Paths,
    output: PathLike,
    *,
    band_hz: str | tuple[float, float] | None = None,
    format: str | None = None,
    correction: "corrections.Correction | None" = None,
    **reading: Unpack[Reading],
) -> xr.DataArray:
    """Read logs as one spectrum, write it to `output`, and return it."""
    inputs = listed(paths)
    files.check_output(output, [*inputs, correction])
    _writer(output, format)
    log = spectrum.within(read(inputs, **reading), band_hz)
    if correction is not None:
        log = corrections.applied(log, correction)
    write(log, output, format)
    return log


def _writer(path: PathLike, format: str | None) -> Callable[[xr.DataArray, Path], None]:
    if not (writers := _EXPORTS.get(format.lower()) if format else _WRITERS):
        raise BandcastError(
            f"The format is {' or '.join(_EXPORTS)}, not '{format}'; otherwise the name sets it."
        )
    for ending, writer in writers.items():
        if Path(path).name.lower().endswith(ending):
            return writer
    raise BandcastError(f"{path}: the name must end in one of {', '.join(writers)}, which sets the format.")

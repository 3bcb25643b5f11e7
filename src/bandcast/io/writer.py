"""Writing a spectrum, in the format that the file's name asks for."""

from collections.abc import Callable
from pathlib import Path
from typing import Unpack

import xarray as xr

from bandcast import files, progress, spectrum
from bandcast.errors import BandcastError
from bandcast.files import PathLike
from bandcast.io import netcdf, wide
from bandcast.io.reader import Paths, listed, read
from bandcast.io.recordings import Reading

_WRITERS = {".csv": wide.write, ".csv.gz": wide.write, ".nc": netcdf.write}


def write(log: xr.DataArray | xr.Dataset, path: PathLike) -> None:
    """Save a spectrum as a wide table (.csv or .csv.gz) or as NetCDF (.nc), whole or not at all."""
    writer, log = _writer(path), spectrum.check(log)
    with progress.task("Writing"), files.whole(path) as scratch:
        writer(log, scratch)


def convert(
    paths: Paths,
    output: PathLike,
    *,
    band_hz: str | tuple[float, float] | None = None,
    **reading: Unpack[Reading],
) -> xr.DataArray:
    """Read logs as one spectrum, write it to `output`, and return it."""
    inputs = listed(paths)
    files.check_output(output, inputs)
    _writer(output)
    log = spectrum.within(read(inputs, **reading), band_hz)
    write(log, output)
    return log


def _writer(path: PathLike) -> Callable[[xr.DataArray, Path], None]:
    for ending, writer in _WRITERS.items():
        if Path(path).name.lower().endswith(ending):
            return writer
    raise BandcastError(f"{path}: the name must end in one of {', '.join(_WRITERS)}, which sets the format.")

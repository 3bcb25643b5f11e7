"""Writing a spectrum, in the format that the file's name asks for."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import xarray as xr

from bandcast import cluster, files, progress, spectrum
from bandcast.errors import BandcastError
from bandcast.files import PathLike
from bandcast.io import corrections
from bandcast.io.formats import netcdf, wide_writer, workbench, zarr_store
from bandcast.io.reader import Paths, listed, opened
from bandcast.io.recordings import Reading

_WRITERS = {
    ".csv": wide_writer.write_csv,
    ".csv.gz": wide_writer.write_csv,
    ".parquet": wide_writer.write_parquet,
    ".nc": netcdf.write,
    ".zarr": zarr_store.write,
}
_EXPORTS = {"wwb": {".csv": workbench.write, ".txt": workbench.write}}


def write(log: xr.DataArray | xr.Dataset, path: PathLike, format: str | None = None) -> None:
    """Save a spectrum, whole or not at all.

    Args:
        log: The spectrum.
        path: Its ending sets the format: a wide table (.csv, .csv.gz, .parquet), NetCDF (.nc), or a Zarr
            store (.zarr). A store that exists is added to, and any other file is replaced.
        format: "wwb" saves the peak levels as Shure Wireless Workbench imports them (.csv or .txt).
    """
    writer, log = _writer(path, format), spectrum.check(log)
    if writer is zarr_store.write:
        zarr_store.write(log, Path(path))
        return
    with progress.task("Writing"), files.whole(path) as scratch:
        writer(log, scratch)


def convert(
    paths: Paths,
    output: PathLike,
    *,
    band_hz: str | tuple[float, float] | None = None,
    format: str | None = None,
    correction: "corrections.Correction | None" = None,
    scheduler: Any = None,
    **reading: Unpack[Reading],
) -> xr.DataArray:
    """Read logs as one spectrum and save it.

    Args:
        paths: Files, folders or stores, as for `read`.
        output: The file or store to write, as for `write`. It may not be one of the inputs.
        band_hz: The frequencies to keep, as "88M:108M" or a pair in Hz.
        format: "wwb" saves the peak levels for Shure Wireless Workbench.
        correction: dB to add by frequency: a file, a DataFrame of Hz and dB, or a dict.
        scheduler: A Dask scheduler's address or a `distributed.Client`. Its workers read the files and
            write a Zarr store's chunks, so they must see the same paths.
        reading: The options of `read`.

    Returns:
        The spectrum that was read. With a `scheduler`, it is read back from the output.
    """
    inputs, to_store = listed(paths), Path(output).suffix.lower() == ".zarr"
    files.check_output(output, [*inputs, correction], store=to_store)
    _writer(output, format)
    if scheduler is not None and not to_store:
        raise BandcastError(
            f"{output}: many workers can write only to a Zarr store; name one, such as all.zarr."
        )
    with cluster.on(scheduler), ExitStack() as stack:
        shared = None
        if cluster.in_use():
            with files.writing(output):
                folder = TemporaryDirectory(dir=Path(output).absolute().parent, prefix=".bandcast-")
            shared = Path(stack.enter_context(folder))
        log = opened(inputs, band_hz, reading, shared)
        if correction is not None:
            log = corrections.applied(log, correction)
        write(log, output, format)
        return zarr_store.read(Path(output)).sel(time=log["time"]) if shared else log


def _writer(path: PathLike, format: str | None) -> Callable[[xr.DataArray, Path], None]:
    if not (writers := _EXPORTS.get(format.lower()) if format else _WRITERS):
        raise BandcastError(
            f"The format is {' or '.join(_EXPORTS)}, not '{format}'; otherwise the name sets it."
        )
    for ending, writer in writers.items():
        if Path(path).name.lower().endswith(ending):
            return writer
    raise BandcastError(f"{path}: the name must end in one of {', '.join(writers)}, which sets the format.")

"""Writing a wide table, as text or Parquet."""

import gzip
import io
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr

from bandcast import spectrum, tiles
from bandcast.errors import BandcastError
from bandcast.io.parsing import level_units
from bandcast.io.tables.columns import BARE_FROM_HZ


def _headings(log: xr.DataArray, path: Path) -> list[str]:
    freq_hz, unit = log["freq"].to_numpy().astype(float), level_units.named(spectrum.unit(log))
    if freq_hz[0] < 0:
        raise BandcastError(
            f"{path.name}: a wide table cannot hold negative frequencies; give --center, or write .nc."
        )
    level = f" ({unit})" * (unit != "dB")
    return [
        np.format_float_positional(hz, trim="-") + (" Hz" if hz < BARE_FROM_HZ or level else "") + level
        for hz in freq_hz
    ]


def write_parquet(log: xr.DataArray, path: Path) -> None:
    import polars as pl

    time = pl.Series("time", log["time"].to_numpy().astype("M8[ns]"))
    time = time.dt.replace_time_zone("UTC" if log.attrs.get("timezone") == "UTC" else None)
    headings = _headings(log, path)

    def table(sweeps: slice) -> pl.DataFrame:
        return pl.from_numpy(tiles.levels(log, sweeps), headings, orient="row").insert_column(0, time[sweeps])

    if not tiles.is_large(log):
        table(slice(None)).write_parquet(path)
        return
    with TemporaryDirectory(dir=path.parent) as folder:  # polars cannot add to a file
        stretches = tiles.stretches(*log.shape)
        parts = [Path(folder, str(sweeps.start)) for sweeps in stretches]
        for sweeps, part in zip(stretches, parts, strict=True):
            table(sweeps).write_parquet(part, compression="lz4", statistics=False)
        pl.scan_parquet(parts, glob=False, low_memory=True).sink_parquet(
            path, row_group_size=stretches[0].stop
        )


def write_csv(log: xr.DataArray, path: Path) -> None:
    """Write every number with the fewest digits that read back as the same value."""
    import polars as pl

    freq_hz, time = log["freq"].to_numpy(), log["time"].to_numpy()
    headings = _headings(log, path)
    resolution = next(unit for unit in ("s", "ms", "us", "ns") if (time.astype(f"M8[{unit}]") == time).all())
    zone = "UTC" if log.attrs.get("timezone") == "UTC" else "naive"
    batch = max(1, 2**18 // freq_hz.size)  # it stays in the processor's cache
    # A store unpacks whole chunks, however few of their sweeps are asked for.
    fetched = batch * max(8, 2**24 // (batch * freq_hz.size))
    with gzip.open(path, "wb", compresslevel=4) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        file.write((",".join(["time", *headings]) + "\n").encode())
        for at in range(0, time.size, batch):
            if not at % fetched:
                power_db = tiles.levels(log, slice(at, at + fetched))
            block = power_db[at % fetched :][:batch]
            cells = pl.Series(block.ravel(), nan_to_null=True).cast(pl.String).fill_null("")
            columns = {
                "time": np.datetime_as_string(time[at : at + batch], resolution, zone),  # type: ignore[call-overload]
                "levels": cells.reshape(block.shape).arr.join(","),
            }
            pl.DataFrame(columns).write_csv(text := io.BytesIO(), include_header=False, quote_style="never")
            file.write(text.getbuffer())

"""The one opener."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum
from bandcast.files import PathLike


def read(paths: PathLike | Iterable[PathLike]) -> xr.DataArray:
    if not isinstance(paths, str | Path):
        return xr.concat([read(path) for path in paths], "time")  # type: ignore[union-attr]
    rows = pd.read_csv(paths, header=None, low_memory=False)
    if rows.iloc[0, 0] == "time":
        time = pd.to_datetime(rows.iloc[1:, 0]).dt.tz_localize(None)
        levels, freq_hz = rows.iloc[1:, 1:].to_numpy(np.float32), rows.iloc[0, 1:].to_numpy(float)
        return spectrum.build(levels, time=time, freq_hz=freq_hz, format="wide table", source=str(paths))
    hops = rows.drop_duplicates(2).sort_values(2)
    levels = rows.iloc[:, 6:].to_numpy(np.float32)
    repeated = np.array_equal(levels[:, -1], levels[:, -2])
    n = levels.shape[1] - repeated
    offset = np.arange(n) - n / 2 + (0 if repeated and n > 1 else 0.5)
    freq_hz = ((hops[2] + hops[3]).to_numpy()[:, None] / 2 + offset * hops[4].to_numpy()[:, None]).ravel()
    return spectrum.build(
        levels[:, :n].reshape(-1, len(hops), n)[:, hops.index].reshape(-1, freq_hz.size),
        time=pd.to_datetime((rows[0] + rows[1])[:: len(hops)]),
        freq_hz=freq_hz,
        hop=np.repeat(np.arange(len(hops)), n),
        format="rtl_power",
        source=str(paths),
    )

"""A forecast as flat tables."""

import pandas as pd
import xarray as xr


def _deciles(ahead: xr.Dataset) -> dict[str, xr.DataArray]:
    quantiles_db = ahead["quantiles_db"]
    return {
        f"q{q * 100:.0f}_db": quantiles_db.sel(quantile=q, drop=True) for q in ahead["quantile"].to_numpy()
    }


def _flat(ahead: xr.Dataset) -> xr.Dataset:
    names = ["power_db", "sd_db", "p_busy", "p_clear", "threshold_db", "inferred"]
    flat = ahead[[name for name in names if name in ahead]].reset_coords(drop=True)
    return flat.assign(_deciles(ahead) if "quantiles_db" in ahead else {}).rename(freq="freq_hz")


def by_cell(ahead: xr.Dataset) -> pd.DataFrame:
    """A row for each slot and bin."""
    return _flat(ahead).to_dataframe(["time", "freq_hz"]).reset_index()


def by_bin(ahead: xr.Dataset) -> pd.DataFrame:
    """A row for each bin: `p_clear` for the whole horizon, and the rest averaged over it."""
    flat = _flat(ahead)
    whole = flat.mean("time", skipna=False).assign(p_clear=flat["p_clear"].isel(time=-1, drop=True))
    return whole.to_dataframe().reset_index()

"""Reading and writing with pandas. Each is told the format, which bandcast finds out."""

import json
from pathlib import Path

import numpy as np
import pandas as pd


def _sweep_log(path, spare_columns):
    rows = pd.read_csv(path, header=None, skipinitialspace=True)
    levels = rows.iloc[:, 6 : rows.shape[1] - spare_columns].astype("float32")
    levels.columns = rows[4][0] * np.arange(levels.shape[1])
    levels["time"], levels["low"] = pd.to_datetime(rows[0] + " " + rows[1]), rows[2]
    wide = levels.pivot(index="time", columns="low")
    wide.columns = wide.columns.get_level_values(0).astype(float) + wide.columns.get_level_values(1)
    return wide.sort_index(axis=1)


def rtl_power(scan_csv):
    """pandas `read_csv` and `pivot`."""
    return _sweep_log(scan_csv, 1)


def coarse_rtl_power(coarse_csv):
    """pandas `read_csv` and `pivot`."""
    return _sweep_log(coarse_csv, 1)


def hackrf_sweep(hackrf_csv):
    """pandas `read_csv` and `pivot`."""
    return _sweep_log(hackrf_csv, 0)


def wide_table(wide_csv):
    """pandas `read_csv`."""
    return pd.read_csv(wide_csv, index_col="time", parse_dates=True)


def long_table(long_csv):
    """pandas `read_csv` and `pivot`."""
    return pd.read_csv(long_csv, parse_dates=["time"]).pivot(index="time", columns="freq", values="level")


def matrix(matrix_csv):
    """pandas `read_csv`."""
    return pd.read_csv(matrix_csv, header=None)


def rtl_power_fftw(fftw_txt):
    """`numpy.loadtxt`; no times."""
    return np.loadtxt(fftw_txt)


def traces(traces_folder):
    """pandas `read_csv` and `concat`."""
    paths = sorted(traces_folder.iterdir())
    return pd.concat([pd.read_csv(path, header=None, index_col=0) for path in paths], axis=1)


def info(scan_csv):
    """pandas `read_csv`, `pivot` and summaries."""
    frame = rtl_power(scan_csv)
    waits, level_db = frame.index.to_series().diff(), frame.to_numpy()
    return {
        "shape": frame.shape,
        "time": (frame.index[0], frame.index[-1], waits.median(), (waits > 3 * waits.median()).sum()),
        "freq_hz": (frame.columns[0], frame.columns[-1]),
        "level_db": (np.nanmin(level_db), np.nanmedian(level_db), np.nanmax(level_db)),
        "missing": np.isnan(level_db).mean(),
    }


def write_csv(frame):
    """pandas `to_csv`."""
    frame.to_csv("out.csv")


def write_netcdf(log):
    """xarray `to_netcdf`, compressed."""
    log.to_netcdf("out.nc", engine="h5netcdf", encoding={"power_db": {"zlib": True, "complevel": 1}})


def convert(scan_csv):
    """pandas, then xarray `to_netcdf`, compressed."""
    import xarray as xr

    write_netcdf(xr.DataArray(rtl_power(scan_csv), dims=("time", "freq"), name="power_db"))


def correct(frame, correction_csv):
    """pandas and `numpy.interp`."""
    table = pd.read_csv(correction_csv)
    return frame + np.interp(frame.columns, table["freq_hz"], table["db"]).astype("float32")


def plan(plan_csv):
    """pandas `read_csv`."""
    return pd.read_csv(plan_csv)


def plan_script(plan_csv):
    """pandas `read_csv`."""
    print(plan(plan_csv).to_string())


def hop_log(hops_csv):
    """pandas `read_csv`, sorted by slot."""
    return pd.read_csv(hops_csv).sort_values("slot").drop_duplicates("slot")


def readings(city_csv):
    """pandas `read_csv`."""
    return pd.read_csv(city_csv, parse_dates=["time"]).dropna()


def geojson(answers):
    """pandas and `json`."""
    rows = answers.assign(time=answers["time"].astype(str)).to_dict("records")
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [row.pop("lon"), row.pop("lat")]},
            "properties": row,
        }
        for row in rows
    ]
    Path("map.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))

"""Maps as NetCDF and GeoJSON."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import files
from bandcast.errors import BandcastError
from bandcast.maps import geography, observations

SUFFIXES = ".nc", ".geojson"
MOST_FEATURES = 1_000_000


def export(answer: xr.Dataset | pd.DataFrame, path: files.PathLike) -> None:
    """Write a map as NetCDF or GeoJSON.

    Args:
        answer: What `Model.query` or `Model.predict` gave.
        path: A name that ends in .nc or .geojson. In GeoJSON a grid becomes rectangles, and all else points.
    """
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise BandcastError(f"{path}: a map is exported as NetCDF (.nc) or GeoJSON (.geojson).")
    with files.whole(path) as scratch:
        if suffix == ".geojson":
            scratch.write_text(json.dumps(_features(answer, path), allow_nan=False, separators=(",", ":")))
        else:
            _with_conventions(answer).to_netcdf(scratch, engine="h5netcdf")


def table(answer: xr.Dataset | pd.DataFrame) -> pd.DataFrame:
    """One row for each cell."""
    if isinstance(answer, pd.DataFrame):
        return answer
    order = [name for name in ("time", "freq", "lat", "lon") if name in answer.dims]
    rows = (answer.to_dataframe(order) if order else answer.expand_dims("time").to_dataframe()).reset_index()
    rows = rows.assign(freq_hz=rows["freq"], lon=geography.wrapped(rows["lon"].to_numpy()).round(8))
    return rows[["time", "lat", "lon", "freq_hz", *map(str, answer.data_vars)]]


def _with_conventions(answer: xr.Dataset | pd.DataFrame) -> xr.Dataset:
    """The names by which GIS programs know the axes and the layers."""
    if isinstance(answer, pd.DataFrame):
        plain = {
            name: answer[name].to_numpy(None if answer[name].dtype.kind in "fiub" else str) for name in answer
        }
        plain |= {"time": observations.stamps(answer["time"]).to_numpy()} if "time" in answer else {}
        answer = xr.Dataset({str(name): ("cell", values) for name, values in plain.items()})
    answer, unit = answer.copy(), answer.attrs.get("unit", "dB")
    for name, attrs in {
        "lat": {"standard_name": "latitude", "units": "degrees_north"},
        "lon": {"standard_name": "longitude", "units": "degrees_east"},
        "power_db": {"long_name": "expected level", "units": unit},
        "sd_db": {"long_name": "standard deviation of the level", "units": "dB"},
        "p_busy": {"long_name": "chance of being busy", "units": "1"},
    }.items():
        if name in answer.variables:
            answer[name].attrs |= attrs
    return answer


def _features(answer: xr.Dataset | pd.DataFrame, path: files.PathLike) -> dict:
    if (n := len(answer) if isinstance(answer, pd.DataFrame) else answer["power_db"].size) > MOST_FEATURES:
        raise BandcastError(
            f"{path}: {n:,} cells are too many for GeoJSON; ask for one time and frequency, or write NetCDF."
        )
    rows = table(answer)
    lat, lon = rows["lat"].to_numpy(float), rows["lon"].to_numpy(float)
    if isinstance(answer, xr.Dataset) and min(answer.sizes.get(name, 0) for name in ("lat", "lon")) > 1:
        half = [np.diff(np.unique(answer[name])).min(initial=360) / 2 for name in ("lon", "lat")]
        ring = np.c_[lon, lat][:, None] + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) * half
        kind, coordinates = "Polygon", ring.clip([-180, -90], [180, 90])[:, None]
    else:
        kind, coordinates = "Point", np.c_[lon, lat]
    properties = json.loads(
        rows.drop(columns=["lat", "lon"]).to_json(orient="records", date_format="iso", double_precision=4)
    )
    features = [
        {"type": "Feature", "geometry": {"type": kind, "coordinates": own}, "properties": said}
        for own, said in zip(coordinates.round(7).tolist(), properties, strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}

"""Maps in words."""

import pandas as pd

from bandcast import units
from bandcast.cli._output import aligned
from bandcast.maps import Model, wording

_SHOWN = 40
_POSITION: dict = {"lat": ("lat", "{:.5f}".format), "lon": ("lon", "{:.5f}".format)}


def percent(share: float) -> str:
    from bandcast.advise import wording as advice  # slow to load, and a file needs none

    return advice.percent(min(max(share, 1e-9), 1 - 1e-9))  # a map is never certain


def levels(unit: str) -> dict:
    return {"power_db": (f"level ({unit})", "{:.1f}".format), "sd_db": ("± (dB)", "{:.1f}".format)}


def fused(model: Model, n_readings: int) -> str:
    sensors = model.sensors
    text = (
        f"{model.name} map from {n_readings:,} readings of {wording.sensors(sensors)}, on {model.fusion.band}"
    )
    if sensors["moving"].all():
        text += f". {wording.TIMELESS}"
    else:
        text += f", in slots of {units.format_s(model.step_s)}."
    if (offset_db := sensors["offset_db"].dropna()).any():
        span = f"{offset_db.min():+.1f} to {offset_db.max():+.1f} dB"
        text += f" Learnt the offsets of {len(offset_db):,} receivers, from {span}."
    return f"{text} {wording.busy(model.threshold_db, model.unit)}"


def answers(rows: pd.DataFrame, unit: str, utc: bool) -> str:
    columns = {
        "time": ("time (UTC)" if utc else "time", lambda time: f"{time:%Y-%m-%d %H:%M:%S}"),
        **_POSITION,
        "freq_hz": ("frequency", units.format_hz),
    }
    return _first(rows, columns | levels(unit) | {"p_busy": ("busy", percent)})


def area(rows: pd.DataFrame, unit: str) -> str:
    top = rows.loc[rows["power_db"].idxmax()]
    return (
        f"Strongest: {top['power_db']:.1f} {unit} on {units.format_hz(top['freq_hz'])} "
        f"near {top['lat']:.5f}, {top['lon']:.5f}. The map goes down to {rows['power_db'].min():.1f} {unit}, "
        f"is typically uncertain by {rows['sd_db'].median():.1f} dB, "
        f"and {percent(rows['p_busy'].mean())} of it should be busy.\n"
        "-o map.html draws it; .nc, .geojson and .csv hold every cell."
    )


def errors(rows: pd.DataFrame) -> str:
    columns = {
        "site": ("left out", str),
        **_POSITION,
        "bias_db": ("bias (dB)", "{:+.1f}".format),
        "rmse_db": ("RMSE (dB)", "{:.1f}".format),
        "cover80": ("in 80% interval", "{:.0%}".format),
    }
    if wording.has_quiet(rows):
        columns["in_use_rmse_db"] = "RMSE in use (dB)", "{:.1f}".format
    return f"{wording.trust(rows)}\n\n{_first(rows, columns)}"


def _first(rows: pd.DataFrame, columns: dict) -> str:
    more = f"\n\nThese are the first {_SHOWN} of {len(rows):,}. -o FILE or --json gives them all."
    return aligned(rows.head(_SHOWN), columns) + more * (len(rows) > _SHOWN)

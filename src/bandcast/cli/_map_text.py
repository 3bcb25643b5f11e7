"""Maps in words."""

from typing import TYPE_CHECKING

from bandcast import units
from bandcast.cli._output import aligned

if TYPE_CHECKING:
    import pandas as pd

    from bandcast.maps import Model

_SHOWN = 40
_POSITION: dict = {"lat": ("lat", "{:.5f}".format), "lon": ("lon", "{:.5f}".format)}


def percent(share: float) -> str:
    from bandcast.advise import wording

    return wording.percent(min(max(share, 1e-9), 1 - 1e-9))  # a map is never certain


def levels(unit: str) -> dict:
    return {"power_db": (f"level ({unit})", "{:.1f}".format), "sd_db": ("± (dB)", "{:.1f}".format)}


def fused(model: "Model", n_readings: int) -> str:
    sensors = model.sensors
    kinds = {"fixed": (~sensors["moving"]).sum(), "moving": sensors["moving"].sum()}
    counted = " and ".join(f"{n:,} {kind}" for kind, n in kinds.items() if n)
    text = (
        f"{model.name} map from {n_readings:,} readings of {counted} sensor{'s' * (len(sensors) > 1)}, "
        f"on {model.fusion.band}, in slots of {units.format_s(model.step_s)}."
    )
    if (offset_db := sensors["offset_db"].dropna()).any():
        span = f"{offset_db.min():+.1f} to {offset_db.max():+.1f} dB"
        text += f" Learnt the offsets of {len(offset_db):,} receivers, from {span}."
    return text


def answers(rows: "pd.DataFrame", unit: str, utc: bool) -> str:
    columns = {
        "time": ("time (UTC)" if utc else "time", lambda time: f"{time:%Y-%m-%d %H:%M:%S}"),
        **_POSITION,
        "freq_hz": ("frequency", units.format_hz),
    }
    return _first(rows, columns | levels(unit) | {"p_busy": ("busy", percent)})


def area(rows: "pd.DataFrame", unit: str) -> str:
    top = rows.loc[rows["power_db"].idxmax()]
    return (
        f"Strongest: {top['power_db']:.1f} {unit} on {units.format_hz(top['freq_hz'])} "
        f"near {top['lat']:.5f}, {top['lon']:.5f}. The map goes down to {rows['power_db'].min():.1f} {unit}, "
        f"is typically uncertain by {rows['sd_db'].median():.1f} dB, "
        f"and {percent(rows['p_busy'].mean())} of it should be busy.\n"
        "-o map.html draws it; .nc, .geojson and .csv hold every cell."
    )


def errors(rows: "pd.DataFrame") -> str:
    weight = rows["readings"] / rows["readings"].sum()
    columns = {
        "site": ("left out", str),
        **_POSITION,
        "bias_db": ("bias (dB)", "{:+.1f}".format),
        "rmse_db": ("RMSE (dB)", "{:.1f}".format),
        "cover80": ("in 80% interval", "{:.0%}".format),
    }
    return (
        f"Where a sensor is left out, the map errs by {(weight @ rows['rmse_db'] ** 2) ** 0.5:.1f} dB, "
        f"and its 80% intervals hold {weight @ rows['cover80']:.0%} of the readings.\n\n"
        + _first(rows, columns)
    )


def _first(rows: "pd.DataFrame", columns: dict) -> str:
    more = f"\n\nThese are the first {_SHOWN} of {len(rows):,}. -o FILE or --json gives them all."
    return aligned(rows.head(_SHOWN), columns) + more * (len(rows) > _SHOWN)

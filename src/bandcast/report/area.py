"""The report on a map: level and uncertainty over an area, and how it does where a sensor is left out."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import files, progress
from bandcast.advise.wording import percent
from bandcast.errors import BandcastError
from bandcast.maps import Model, leave_one_out, wording
from bandcast.maps.geography import wrapped
from bandcast.maps.grids import Grid
from bandcast.maps.interface import Readings
from bandcast.report import area_figures, page
from bandcast.report.tables import Row, or_dash
from bandcast.units import format_hz, format_s

_MOST_CHANNELS, _N_PAST = 32, 3  # that are shown unless the caller chooses
_MOST_FRAMES = 1000
_CELLS = 250_000  # in all frames together
_LEAST_SIDE, _MOST_SIDE = 36, 160


def write_map(
    model: Model,
    observations: pd.DataFrame,
    output: files.PathLike,
    *,
    time: Any = None,
    freq_hz: Any = None,
    lat: Any = None,
    lon: Any = None,
    cells: int | None = None,
    title: str | None = None,
    refit: bool | None = False,
) -> dict[str, Any]:
    """Write a map as one self-contained HTML page.

    Args:
        model: A fitted map.
        observations: The readings to infer from.
        output: The file to write.
        time: As for `Model.query`. By default a few times from the first reading to the horizon.
        freq_hz: As for `Model.query`. By default the 32 strongest channels.
        lat: A range of degrees such as "48.1:48.2". By default the sensors' area.
        lon: Likewise.
        cells: Steps along each side. By default 36 to 160, the more the fewer maps there are.
        title: The page's title.
        refit: As for `leave_one_out`.

    Returns:
        What the page says: output, answer (its sentences), model, and errors (from `leave_one_out`).
    """
    files.check_output(output)
    known = model.readings(observations)
    timeless = not known.place_fixed.any()
    if time is None and not timeless:
        time = _times(known, model)
    if freq_hz is None:
        freq_hz = model.freq_hz[known.loudest(_MOST_CHANNELS)]
    grid = Grid.of(model.fusion, known, time, freq_hz, lat, lon, 2)
    if min(grid.lat.size, grid.lon.size) < 2:
        raise BandcastError("A map page shows an area; give a range of latitudes and longitudes, or none.")
    if (n_frames := grid.time_s.size * grid.freq_hz.size) > _MOST_FRAMES:
        raise BandcastError(
            f"A page holds {_MOST_FRAMES:,} maps, not {n_frames:,}; ask for fewer times or channels."
        )
    cells = cells or int(np.clip(np.sqrt(_CELLS / n_frames), _LEAST_SIDE, _MOST_SIDE))
    volume = model.query(observations, time=time, freq_hz=freq_hz, lat=lat, lon=lon, cells=cells)
    volume = volume.expand_dims([name for name in ("time", "freq") if name not in volume.dims])
    volume = volume.transpose("time", "freq", "lat", "lon")
    try:
        errors, untested = leave_one_out(model, observations, refit=refit), ""
    except BandcastError as error:
        errors, untested = None, str(error)

    last = pd.Timestamp(round(known.time_s[-1] * 1e6), unit="us")
    zone = " UTC" if observations.attrs.get("utc") or getattr(observations["time"].dtype, "tz", None) else ""
    times = [_when(moment, zone, last, model.step_s) for moment in pd.DatetimeIndex(volume["time"])]
    now = int(abs(volume["time"] - last.to_datetime64()).argmin("time"))
    loudest = int(volume["power_db"][now].mean(["lat", "lon"]).argmax("freq"))
    answer = _answer(model, volume.isel(time=now), times[now], loudest, errors, untested)
    if timeless:
        first = pd.Timestamp(known.time_s[0], unit="s")
        answer["lead"] = (
            f"Measured from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}{zone}. {wording.TIMELESS}"
        )
    in_use = known.in_use(model.threshold_db)[np.ravel(grid.channel)]
    with progress.task("Drawing the report"):
        figures = area_figures.maps(volume, model, known, errors)
        if errors is not None:
            figures["left-out"] = area_figures.errors(errors)
        page.save(
            output,
            "area.html",
            figures=figures,
            title=title or "Map",
            warnings=[model.caution] if model.caution else [],
            answer=answer,
            times=times,
            frequencies=[format_hz(hz, 9) for hz in volume["freq"].to_numpy()],
            in_use=in_use.tolist(),
            timeless=timeless,
            size=_size(model, grid),
            n_channels=len(model.freq_hz),
            chosen={"time": now, "freq": loudest},
            rows=[] if errors is None else _rows(errors, model.sensors),
            refitted=errors is not None and errors.attrs["refitted"],
            model=model,
        )
    return {"output": str(output), "answer": answer, "model": model.name, "errors": errors}


def _times(known: Readings, model: Model) -> np.ndarray:
    """Times that had a reading, and some ahead."""
    time_s = known.time_s
    past_s = time_s[np.linspace(-1, -len(time_s), _N_PAST + 1, dtype=int)]
    ahead = np.ceil(model.horizon * np.array([0.25, 1]))
    return np.round(np.unique(np.r_[past_s, time_s[-1] + model.step_s * ahead]) * 1e6).astype("M8[us]")


def _size(model: Model, grid: Grid) -> str:
    sides_m = np.ptp(model.fusion.plane.metres(grid.lat[[0, -1]], grid.lon[[0, -1]]), axis=0)
    scale, unit = (1e3, "km") if sides_m.max() >= 1e3 else (1, "m")
    return " by ".join(f"{float(f'{side:.3g}'):,g}" for side in sides_m / scale) + f" {unit}"


def _when(moment: pd.Timestamp, zone: str, last: pd.Timestamp, step_s: float) -> str:
    text = moment.isoformat(" ", "seconds" if step_s >= 1 else "milliseconds") + zone
    ahead_s = (moment - last).total_seconds()
    if abs(ahead_s) < step_s / 2:
        return f"{text} (latest)"
    return f"{text} (forecast, +{format_s(ahead_s)})" if ahead_s > 0 else text


def _answer(
    model: Model, now: xr.Dataset, when: str, loudest: int, errors: pd.DataFrame | None, untested: str
) -> dict[str, str]:
    freq_hz = now["freq"].to_numpy()
    level_db, busy = now["power_db"][loudest], now["p_busy"].mean(["lat", "lon"]).to_numpy()
    peak = level_db[level_db.argmax(...)]
    low_db, high_db = (or_dash(value, "{:.0f}".format) for value in (float(level_db.min()), float(peak)))
    least, most = (percent(round(float(share), 3)) for share in (busy.min(), busy.max()))
    shares = f"About {least} of the area is busy."
    if len(busy) > 1:
        quietest = f"the quietest channel shown, {format_hz(freq_hz[busy.argmin()], 9)}"
        shares = f"About {least} of the area on {quietest}, and {most} on the busiest."
    busy_means = wording.busy(now["threshold_db"].to_numpy(), model.unit).replace("-", "\N{MINUS SIGN}")
    return {
        "headline": f"{model.fusion.band}, from {wording.sensors(model.sensors)}",
        "lead": f"The area at {when}.",
        "strongest": f"{format_hz(freq_hz[loudest], 9)} ranges from {low_db} to {high_db} {model.unit}, "
        f"and is strongest near {float(peak['lat']):.4f}, {float(wrapped(peak['lon'].to_numpy())):.4f}.",
        "busy": f"{shares} {busy_means}",
        "trust": f"It is untested. {untested}" if errors is None else wording.trust(errors),
    }


def _rows(errors: pd.DataFrame, sensors: pd.DataFrame) -> list[Row]:
    offset_db = sensors.set_index("site")["offset_db"].dropna().to_dict()
    signed, has_quiet = "{:+.1f} dB".format, wording.has_quiet(errors)
    return [
        {
            "Left out": row.site or "unnamed",
            "RMSE": f"{row.rmse_db:.1f} dB",
            **({"RMSE in use": or_dash(row.in_use_rmse_db, "{:.1f} dB".format)} if has_quiet else {}),
            "Bias": or_dash(row.bias_db, signed),
            "80% held": f"{row.cover80:.0%}",
            **({"Offset": or_dash(offset_db.get(row.site, np.nan), signed)} if offset_db else {}),
        }
        for row in errors.sort_values("rmse_db", ascending=False).itertuples()
    ]

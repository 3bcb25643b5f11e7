from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bandcast import BandcastError, files, registry
from bandcast.cli import _options as opt

if TYPE_CHECKING:
    import pandas as pd

    from bandcast.maps import Model

_PAGES, _GIS, _TEXT = (".html", ".htm"), (".nc", ".geojson"), (".csv", ".json", ".txt")
_NOT_WRITTEN = ".png", ".jpg", ".jpeg", ".svg", ".pdf", ".tif", ".tiff", ".kml", ".kmz", ".shp", ".gpkg"


def map(
    tables: Annotated[
        list[Path],
        Argument(metavar="TABLE...", help="Tables of observations, or site lists that point to logs."),
    ],
    track: Annotated[
        Path | None, Option(metavar="GPX", help="The route of the one moving sensor whose log is given.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="WHEN", help="A date, +10min, or START..STOP. Default: the last reading.")
    ] = None,
    freq: Annotated[
        str | None, Option(metavar="HZ|LOW:HIGH", help="The frequency to map. Default: every channel.")
    ] = None,
    at: Annotated[str | None, Option(metavar="LAT,LON", help="One position, such as 48.137,11.575.")] = None,
    lat: Annotated[
        str | None, Option(metavar="DEG|LOW:HIGH", help="Default: across the sensors' area.")
    ] = None,
    lon: Annotated[str | None, Option(metavar="DEG|LOW:HIGH", help="As --lat.")] = None,
    cells: Annotated[int | None, Option(help="Steps along each side of the map. Default: 100.")] = None,
    queries: Annotated[
        Path | None, Option(metavar="TABLE", help="Answer its rows of time, lat, lon and frequency.")
    ] = None,
    validate: Annotated[
        bool, Option("--validate", help="Give the errors at each sensor when it is left out.")
    ] = False,
    recommend: Annotated[bool, Option("--recommend", help="Choose channels for the position --at.")] = False,
    bandwidth: opt.Bandwidth = None,
    plan: opt.Plan = None,
    guard: opt.Guard = "0",
    count: opt.Count = 4,
    ignore: opt.Ignore = None,
    model: Annotated[
        str, Option(metavar="NAME|FILE", help="auto, kriging, idw, mlp, lstm-3d and more, or a saved map.")
    ] = "auto",
    horizon: Annotated[
        str | None, Option(metavar="SLOTS|TIME", help="How far ahead to learn, and to recommend for.")
    ] = None,
    settings: opt.Settings = None,
    band: opt.Band = None,
    threshold: opt.Threshold = None,
    pfa: opt.Pfa = 1e-3,
    calibrated: Annotated[
        bool, Option("--calibrated", help="The receivers read alike; learn no offsets.")
    ] = False,
    timezone: opt.Timezone = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Save the fitted map, for --model.")] = None,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
    output: opt.Output = None,
) -> None:
    """Map levels from many sensors or a drive test. -o takes .html, .nc, .geojson, .csv or .json."""
    from bandcast import maps
    from bandcast.cli._map_answers import Answers
    from bandcast.maps import grids
    from bandcast.maps.reading import files as reading

    lat, lon = _position(at, lat, lon)
    if sum([recommend, validate, queries is not None]) > 1:
        raise BandcastError("Choose one of --recommend, --validate and --queries.")
    if not recommend and (bandwidth or plan or ignore):
        raise BandcastError("--bandwidth, --plan and --ignore are for --recommend.")
    if recommend and (time or freq):
        raise BandcastError("--recommend looks ahead from the last reading; use --horizon and --band.")
    if queries and (time or freq or lat or lon):
        raise BandcastError(f"{queries}: its rows say what to ask; drop --time, --freq and the position.")
    if recommend and not (lat and lon):
        raise BandcastError("--recommend needs a position; give it with --at.")
    _check_kind(output, _TEXT if recommend else _TEXT + _GIS if queries else _PAGES + _GIS + _TEXT)
    seen = maps.read(tables, track=track, timezone=timezone, band_hz=band)
    inputs = [*seen.attrs["files"], *registry.files_of(model, kind="maps"), queries, plan]
    files.check_outputs([output, save], inputs)
    timezone = seen.attrs["timezone"]
    asked = reading.queries(queries, timezone) if queries else None
    axes = {"time": grids.zoned(time, timezone), "freq_hz": freq, "lat": lat, "lon": lon, "cells": cells}

    ahead = horizon or (12 if recommend or "+" in (time or "") else 0)
    fitted = _fitted(seen, model, ahead, settings or [], threshold, pfa, calibrated, seed)
    if save:
        fitted.save(save)

    answers = Answers(fitted, seen, as_json, output)
    if recommend and lat and lon:
        shape = {"bandwidth_hz": bandwidth, "plan": plan, "guard_hz": guard, "ignore_hz": ignore}
        answers.channels(lat, lon, count=count, horizon=horizon, **shape)
    elif output and output.suffix.lower() in _PAGES:
        answers.page(output, axes, refit=None if validate else False)
    elif validate:
        answers.errors()
    elif asked is not None:
        answers.rows(asked)
    else:
        answers.grid(axes)


def _position(at: str | None, lat: str | None, lon: str | None) -> tuple[str | None, str | None]:
    if at is None:
        return lat, lon
    if lat or lon or len(parts := at.strip("() ").replace(",", " ").split()) != 2:
        raise BandcastError(
            f"'{at}' is not a position; write it like 48.137,11.575, without --lat and --lon."
        )
    return parts[0], parts[1]


def _check_kind(output: Path | None, kinds: tuple[str, ...]) -> None:
    """A name that promises another format is refused. Any other, such as map.dat, gets CSV."""
    if output and output.suffix.lower() in {*_PAGES, *_GIS, *_NOT_WRITTEN} - {*kinds}:
        raise BandcastError(f"{output}: name a {', '.join(kinds[:-1])} or {kinds[-1]} file for this result.")


def _fitted(
    seen: "pd.DataFrame",
    model: str,
    horizon: int | str,
    typed: list[str],
    threshold_db: float | None,
    pfa: float,
    calibrated: bool,
    seed: int,
) -> "Model":
    from bandcast.learn import settings
    from bandcast.learn.family import shared_out
    from bandcast.maps.model import fit, load

    given = settings.parse(typed)
    if not registry.is_saved(model, kind="maps"):
        shared_out([model], given, "maps")  # so that no setting passes for a keyword of `fit`
        return fit(seen, model, horizon, threshold_db, seed, pfa=pfa, calibrated=calibrated or None, **given)
    if given or threshold_db is not None or calibrated or pfa != 1e-3:
        raise BandcastError(
            f"{model}: a saved map is fitted already; drop --set, --threshold, --pfa and --calibrated."
        )
    return load(model)

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import bandcast
from bandcast import BandcastError, files, registry, units
from bandcast.cli import _advice, _map_text, _output
from bandcast.cli import _options as opt

if TYPE_CHECKING:
    import pandas as pd

    from bandcast.maps import Model

_SUMMARY_CELLS = 40
_MOST_TEXT_CELLS = 2_000_000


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
    lon: Annotated[str | None, Option(metavar="DEG|LOW:HIGH", help="Likewise.")] = None,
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
    from bandcast.learn import settings as known
    from bandcast.maps.reading import files as reading

    if at is not None:
        if lat or lon or len(parts := at.replace(",", " ").split()) != 2:
            raise BandcastError(
                f"'{at}' is not a position; write it like 48.137,11.575, without --lat and --lon."
            )
        lat, lon = parts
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
    if output and save and output.resolve() == save.resolve():
        raise BandcastError(f"{output}: the result and the model need a file each.")
    page = output is not None and output.suffix.lower() in (".html", ".htm")
    if page and (recommend or queries):
        raise BandcastError(f"{output}: a page shows a map; write this result to a .csv or .json file.")
    seen = maps.read(tables, track=track, timezone=timezone, band_hz=band)
    for target in filter(None, [output, save]):
        files.check_output(target, [*seen.attrs["files"], model, queries, plan])
    timezone, utc = seen.attrs["timezone"], seen.attrs["utc"]
    asked = reading.queries(queries, timezone) if queries else None

    given = known.parse(settings or [])
    if model.lower() in registry.names(kind="maps") or not (Path(model).exists() or Path(model).suffix):
        known.check_names(model, getattr(registry.get(model, kind="maps"), "SETTINGS", {}), given)
        ahead = horizon or (12 if recommend or "+" in (time or "") else 0)
        fitted = maps.fit(
            seen, model, ahead, threshold, seed, pfa=pfa, calibrated=calibrated or None, **given
        )
    elif given or threshold is not None or calibrated or pfa != 1e-3:
        raise BandcastError(
            f"{model}: a saved map is fitted already; drop --set, --threshold, --pfa and --calibrated."
        )
    else:
        fitted = maps.model.load(model)
    if save:
        fitted.save(save)

    axes: dict[str, Any] = {"time": _in_utc(time, timezone), "freq_hz": freq, "lat": lat, "lon": lon}
    if recommend and lat and lon:
        picks = bandcast.recommend_at(
            seen,
            lat,
            lon,
            bandwidth,
            count,
            horizon,
            model=fitted,
            plan=plan,
            guard_hz=guard,
            ignore_hz=ignore,
        )
        columns = {
            **_advice.CHANNEL_COLUMNS,
            "p_clear": (f"clear for {units.format_s(picks.attrs['horizon_s'])}", _map_text.percent),
        }
        _advice.emit(picks, columns | _map_text.levels(fitted.unit), [], as_json, output)
    elif page:
        refit = None if validate else False
        said = bandcast.report.write_map(fitted, seen, output, cells=cells, refit=refit, **axes)  # type: ignore[arg-type]
        _output.emit(f"{said['answer']['headline']}\nWrote {output}.", said, as_json=as_json, output=None)
    elif validate:
        errors = maps.leave_one_out(fitted, seen)
        _give(errors, _map_text.errors(errors), fitted, as_json, output)
    elif asked is not None:
        answers = fitted.predict(seen, asked)
        _give(answers, _map_text.answers(answers, fitted.unit, utc), fitted, as_json, output)
    else:
        _grid(fitted, seen, axes, cells, as_json, output)


def _grid(
    fitted: "Model",
    seen: "pd.DataFrame",
    axes: dict[str, Any],
    cells: int | None,
    as_json: bool,
    output: Path | None,
) -> None:
    from bandcast.maps import exporting, grids, observations

    area = any(axes[key] is None or ":" in axes[key] for key in ("lat", "lon"))
    if area and not (output or as_json):  # only a summary is shown
        cells = cells or _SUMMARY_CELLS
        known = fitted.fusion.readings(observations.Rows.observed(seen))
        axes["freq_hz"] = axes["freq_hz"] or fitted.freq_hz[known.loudest(1)]
    answer = fitted.query(seen, cells=grids.CELLS if cells is None else cells, **axes)
    if output and output.suffix.lower() in exporting.SUFFIXES:
        exporting.export(answer, output)
        print(_map_text.fused(fitted, len(seen)), file=sys.stderr)
        return
    if (n := answer["power_db"].size) > _MOST_TEXT_CELLS:
        raise BandcastError(f"{n:,} cells are too many for text; choose a --freq, or write NetCDF (.nc).")
    rows = exporting.table(answer)
    text = (
        _map_text.area(rows, fitted.unit) if area else _map_text.answers(rows, fitted.unit, seen.attrs["utc"])
    )
    _give(rows, f"{_map_text.fused(fitted, len(seen))}\n\n{text}", fitted, as_json, output)


def _give(rows: "pd.DataFrame", text: str, fitted: "Model", as_json: bool, output: Path | None) -> None:
    if output and output.suffix.lower() in bandcast.maps.exporting.SUFFIXES:
        bandcast.maps.export(rows, output)
    else:
        about = {
            "model": fitted.name,
            "unit": fitted.unit,
            "step_s": fitted.step_s,
            "caution": fitted.caution,
        }
        _output.emit(
            text,
            {**about, "sensors": fitted.sensors, "rows": rows},
            table=rows,
            as_json=as_json,
            output=output,
        )


def _in_utc(time: str | None, timezone: str | None) -> str | None:
    """A date without a zone is on the same clock as the readings were."""
    import pandas as pd

    def zoned(typed: str) -> str:
        if not typed.strip()[:1].isdigit():
            return typed
        bandcast.maps.observations.stamps([typed.strip()])
        stamp = pd.Timestamp(typed)
        return (
            typed
            if stamp.tz
            else stamp.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward").isoformat()
        )

    return "..".join(zoned(part) for part in time.split("..")) if time and timezone else time

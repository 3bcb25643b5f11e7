"""The report on a sweep log."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import xarray as xr

from bandcast import files, progress, registry, spectrum, tiles
from bandcast.detect.receiver.correction import Baseline, correct
from bandcast.errors import BandcastError, BandcastWarning
from bandcast.files import PathLike
from bandcast.forecast.model import named_or_saved
from bandcast.io import plan_table
from bandcast.io.corrections import Correction
from bandcast.io.reader import Paths, listed, read
from bandcast.io.recordings import Reading, is_recording, open_recording
from bandcast.io.selection import Selection
from bandcast.recording import Recording
from bandcast.report import axes, figures, page, recording, tables, waterfall, wording
from bandcast.report.analysis import Findings, analyse

_MOST_WARNINGS = 20


def write(
    log: xr.DataArray | xr.Dataset | Recording | Paths,
    output: PathLike,
    *,
    bandwidth_hz: str | float | None = None,
    plan: "plan_table.PlanLike | None" = None,
    guard_hz: str | float = 0,
    count: int = 4,
    backups: int = 0,
    horizon: int | str | None = None,
    band_hz: str | tuple[float, float] | None = None,
    ignore_hz: Sequence[Any] = (),
    model: Any = "auto",
    pfa: float = 1e-3,
    threshold_db: float | None = None,
    floor_db: float | None = None,
    correction: "Correction | None" = None,
    baseline: "Baseline | None" = None,
    seed: int = 0,
    title: str | None = None,
    **reading: Unpack[Reading],
) -> dict[str, Any]:
    """Write one self-contained HTML page on a spectrum, a recording, or one or more logs.

    `band_hz` crops the whole report, `reading` goes to `bandcast.read`, and `correction` and `baseline` to
    `bandcast.correct`. The other options are those of `bandcast.recommend`. Without a `horizon`, it is 12
    sweeps or a fitted model's own, and a brief recording gets no forecast.

    Returns what the page says, as a dict: the `answer` in words; the tables `recommended`, `signals`,
    `flags` and `backtest`; the band's `occupancy`; and `model`, `horizon_s`, `cautions` and `warnings`.
    """
    paths = [] if isinstance(log, xr.DataArray | xr.Dataset | Recording) else listed(log)
    tables_read = [x for x in (plan, correction, baseline) if isinstance(x, str | os.PathLike)]
    inputs = [*paths, *registry.files_of(model), *tables_read]
    plan_table.check_alone(plan, bandwidth_hz)
    files.check_output(output, inputs)
    with _noting_warnings() as warned:
        heard, source = None, paths[0] if len(paths) == 1 else log
        if is_recording(source) or (len(paths) == 1 and reading.get("datatype")):
            opened = open_recording(source, **reading)  # type: ignore[arg-type]
            files.check_output(output, opened.paths)
            heard, paths = recording.listen(opened, band_hz), paths or [Path(opened.name)]
            log, inputs = heard.log, [*inputs, *paths]
        if heard is None and not paths:
            log = Selection.asked(reading).of(spectrum.check(log))  # type: ignore[arg-type]
        whole = spectrum.check(log if isinstance(log, xr.DataArray | xr.Dataset) else read(paths, **reading))
        whole = correct(whole, correction, baseline=baseline).assign_attrs(
            source=""
        )  # or messages would quote the path
        part = spectrum.within(whole, band_hz)
        if not any(np.isfinite(tile).any() for *_, tile in tiles.each(part)):
            raise BandcastError("The log holds no observed level, so there is nothing to report.")
        brief = heard if heard and heard.brief and horizon is None else None
        model = named_or_saved(model)
        if getattr(model, "view", None):
            raise BandcastError(
                "A report forecasts bins, and the model is one of a plan; fit one without a plan."
            )
        if horizon is None:
            # Nothing can be fitted to over half of a log.
            horizon = len(part) // 2 + 1 if brief else getattr(model, "horizon", 12)
        found = analyse(
            whole,
            band_hz=band_hz,
            bandwidth_hz=bandwidth_hz,
            plan=None if plan is None else plan_table.plan(plan),
            guard_hz=guard_hz,
            count=count,
            backups=backups,
            horizon=horizon,
            ignore_hz=ignore_hz,
            model=model,
            pfa=pfa,
            threshold_db=threshold_db,
            floor_db=floor_db,
            seed=seed,
        )
    found = brief.without_forecast(found) if brief else found
    shown = [_without_folders(text, inputs) for text in warned[:_MOST_WARNINGS]]
    if len(warned) > _MOST_WARNINGS:
        shown.append(f"And {len(warned) - _MOST_WARNINGS:,} more.")
    with progress.task("Drawing the report"):
        answer = _draw(found, output, title or _title(paths), shown, heard)
    return {
        "output": str(output),
        "answer": answer,
        "cautions": found.picks.attrs["cautions"],
        "notice": found.picks.attrs["notice"],
        "recommended": found.picks,
        "horizon_s": found.picks.attrs["horizon_s"],
        "revisit_s": spectrum.revisit_s(part),
        "occupancy": found.band.to_dict(),
        "signals": found.signals,
        "flags": found.flags,
        **({} if found.planned is None else {"channels": found.planned}),
        "model": found.model_name,
        "backtest": found.scores,
        "warnings": warned,
        **(heard.said() if heard else {}),
    }


def _draw(
    found: Findings, output: PathLike, title: str, warned: list[str], heard: recording.Heard | None
) -> dict[str, str]:
    frame = axes.of(found.log)
    drawn = {"waterfall": waterfall.build(found.log, found.excess_db, found.ahead, found.picks, frame)}
    if found.log.sizes["freq"] == 1:
        drawn["trace"] = figures.trace(found, frame)
    else:
        drawn |= {"spectra": figures.spectra(found, frame), "channels": figures.by_channel(found, frame)}
    if frame.dated and len(found.hours) > 1 and frame.span_s >= 3600:
        drawn["hours"] = figures.by_hour(found.hours)
    if found.scores is not None and found.scores["skill"].notna().any():
        drawn["skill"] = figures.skill(found.scores, found.scored_as)
    if len(found.calibration):
        drawn["calibration"] = figures.calibration(found.calibration)
    answer = wording.answer(found, frame)
    if heard:
        answer, drawn = heard.answer(answer), drawn | heard.figures()
        if found.ahead is None:
            del drawn["waterfall"]
    page.save(
        output,
        "recording.html" if heard else "sweeps.html",
        heard=heard,
        figures=drawn,
        title=title,
        warnings=warned,
        answer=answer,
        found=found,
        axes=frame,
        wording=wording,
        tables=tables,
    )
    return answer


def _title(paths: Sequence[PathLike]) -> str:
    if not paths:
        return "Sweep log"
    return Path(paths[0]).name + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")


def _without_folders(text: str, paths: Sequence[PathLike]) -> str:
    """A page gets passed around, and a folder's name can give away its owner's."""
    for path in sorted(map(Path, paths), key=lambda path: -len(str(path))):
        if path.parent != Path():
            text = text.replace(str(path), path.name)
    return text


@contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """Collect bandcast's warnings for the page, even if they are silenced, then raise them as usual."""
    noted: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", BandcastWarning)
            yield noted
    finally:
        distinct = {str(warning.message): warning for warning in caught}
        noted += [text for text, warning in distinct.items() if warning.category is BandcastWarning]
        for warning in distinct.values():
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)

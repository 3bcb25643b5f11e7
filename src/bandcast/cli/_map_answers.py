"""The results of `bandcast map`, printed or written."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import bandcast
from bandcast import BandcastError, maps, units
from bandcast.cli import _advice, _map_text, _output
from bandcast.maps import exporting, grids, wording

_SUMMARY_CELLS = 40
_MOST_TEXT_CELLS = 2_000_000


@dataclass(frozen=True)
class Answers:
    """`axes` are the keywords of `Model.query`."""

    model: maps.Model
    seen: pd.DataFrame
    as_json: bool
    output: Path | None

    def channels(self, lat: str, lon: str, **wanted: Any) -> None:
        picks = bandcast.recommend_at(self.seen, lat, lon, model=self.model, **wanted)
        clear = f"clear for {units.format_s(picks.attrs['horizon_s'])}", _map_text.percent
        columns = {**_advice.CHANNEL_COLUMNS, "p_clear": clear, **_map_text.levels(self.model.unit)}
        notes = [wording.busy(self.model.threshold_db, self.model.unit)]
        _advice.emit(picks, columns, notes, self.as_json, self.output)

    def page(self, output: Path, axes: dict[str, Any], refit: bool | None) -> None:
        said = bandcast.report.write_map(self.model, self.seen, output, refit=refit, **axes)
        text = f"{said['answer']['headline']}\n{said['answer']['trust']}\nWrote {output}."
        _output.emit(text, said, as_json=self.as_json, output=None)

    def errors(self) -> None:
        errors = maps.leave_one_out(self.model, self.seen)
        self._give(errors, _map_text.errors(errors))

    def rows(self, asked: pd.DataFrame) -> None:
        rows = self.model.predict(self.seen, asked)
        self._give(rows, _map_text.answers(rows, self.model.unit, self.seen.attrs["utc"]))

    def grid(self, axes: dict[str, Any]) -> None:
        model, about = self.model, _map_text.fused(self.model, len(self.seen))
        area = any(axes[key] is None or ":" in axes[key] for key in ("lat", "lon"))
        usual: dict[str, Any] = {"cells": grids.CELLS}
        if area and not (self.output or self.as_json):  # only a summary is shown
            usual = {"cells": _SUMMARY_CELLS, "freq_hz": model.freq_hz[model.readings(self.seen).loudest(1)]}
        answer = model.query(self.seen, **usual | {key: own for key, own in axes.items() if own is not None})
        if self._exports:
            exporting.export(answer, self._exports)
            print(about, file=sys.stderr)
            return
        if (n := answer["power_db"].size) > _MOST_TEXT_CELLS:
            raise BandcastError(f"{n:,} cells are too many for text; choose a --freq, or write NetCDF (.nc).")
        rows, utc = exporting.table(answer), self.seen.attrs["utc"]
        text = _map_text.area(rows, model.unit) if area else _map_text.answers(rows, model.unit, utc)
        self._give(rows, f"{about}\n\n{text}")

    @property
    def _exports(self) -> Path | None:
        """The output, if it is NetCDF or GeoJSON."""
        return self.output if self.output and self.output.suffix.lower() in exporting.SUFFIXES else None

    def _give(self, rows: pd.DataFrame, text: str) -> None:
        if self._exports:
            exporting.export(rows, self._exports)
            return
        model = self.model
        about = {"model": model.name, "unit": model.unit, "step_s": model.step_s, "caution": model.caution}
        data = {**about, "sensors": model.sensors, "rows": rows}
        _output.emit(text, data, table=rows, as_json=self.as_json, output=self.output)

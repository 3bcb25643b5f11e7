"""bandcast hops predict"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bandcast
from bandcast import files, registry, units
from bandcast.cli import _options, _output
from bandcast.cli.hops._shared import Hopper, Input, Kind, Slot, Tune, about, checked_settings, percent


@_options.reads
def predict(
    source: Input,
    reading: _options.Reading,
    model: Annotated[
        str, Option(metavar="NAME|FILE", help="A predictor's name, a saved model or your own mine.py.")
    ] = "auto",
    horizon: Annotated[
        int | None, Option(help="How many slots. Default: 10, or a saved model's own.")
    ] = None,
    hopper: Hopper = None,
    slot: Slot = None,
    kind: Kind = None,
    tune: Tune = None,
    settings: _options.Settings = None,
    seed: _options.Seed = 0,
    save: Annotated[Path | None, Option(metavar="FILE", help="Keep the fitted model in this file.")] = None,
    output: _options.Output = None,
    as_json: _options.Json = False,
) -> None:
    """Predict the next hops."""
    from bandcast.hops.logs import next_hops
    from bandcast.hops.model import load

    saved = registry.is_saved(model, kind="hops")
    if saved and (settings or tune):
        raise bandcast.BandcastError(f"{model}: a saved model takes neither --set nor --tune.")
    fitted, values = (load(model), {}) if saved else (None, checked_settings([model], settings))
    files.check_outputs([output, save], [source, *registry.files_of(model, kind="hops")])
    log = bandcast.hops.read(source, hopper=hopper, slot_s=slot, kind=kind, **reading)
    with about(source):
        steps = 10 if horizon is None else horizon
        fitted = fitted or bandcast.hops.fit(log, model, steps, seed, tune_s=tune, **values)
        table = next_hops.table(fitted, log, horizon)
    if save:
        fitted.save(save)
    columns: dict[str, Any] = {
        "slot": ("slot", str),
        **({"time": ("time", str)} if "time" in table else {"time_s": ("time (s)", "{:.6f}".format)}),
        "channel": ("channel", str),
        "value": ("value", "{:.10g}".format),
        "freq_hz": ("frequency", lambda hz: units.format_hz(round(hz), 7)),
        "probability": ("probability", percent),
    }
    pace = f" in slots of {units.format_s(log.slot_s)}" if log.slot_s else ""
    lines = [
        _output.aligned(table, {key: shown for key, shown in columns.items() if key in table}),
        f"\nBy {fitted.name}, from {len(log):,} hops{pace}."
        + " No pattern was found, so this is only a baseline." * (fitted.name == "commonest" != model),
    ]
    data = {"model": fitted.name, "kind": fitted.kind, "hops": len(log), "slot_s": log.slot_s, "next": table}
    _output.emit("\n".join(lines), data, table=table, as_json=as_json, output=output)

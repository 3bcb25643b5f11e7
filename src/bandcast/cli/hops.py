"""bandcast hops predict | backtest | audit"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import bandcast
from bandcast import files, registry, units
from bandcast.cli import _options, _output
from bandcast.cli.hops_experiment import experiment

app = Typer(help="Predict and audit hop sequences.", no_args_is_help=True, rich_markup_mode=None)

Input = Annotated[
    Path,
    Argument(
        metavar="INPUT",
        help="An IQ recording, a burst table, a log of time or slot and channel or frequency, or one column.",
        show_default=False,
    ),
]
Hopper = Annotated[int | None, Option(metavar="N", help="Which of several hoppers, from 1.")]
Slot = Annotated[
    str | None,
    Option(metavar="TIME", help="A log's slot length, such as 10ms, or 0 for none. Default: found."),
]
Kind = Annotated[str | None, Option(metavar="labels|values", help="Channel labels or continuous values.")]
Tune = Annotated[str | None, Option(metavar="TIME", help="Tune a network for this long, such as 5min.")]
_PERCENT, _SKILL = "{:.1%}".format, "{:+.1%}".format


@app.command()
@_options.reads
def predict(
    source: Input,
    reading: _options.Reading,
    model: Annotated[str, Option(metavar="NAME|FILE", help="A predictor's name, or a saved model.")] = "auto",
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
    fitted, values = (load(model), {}) if saved else (None, _typed([model], settings))
    for path in filter(None, [output, save]):
        files.check_output(path, [source, *[model] * saved])
    if output and save and output.resolve() == save.resolve():
        raise bandcast.BandcastError(f"{save}: -o and --save must name different files.")
    log = bandcast.hops.read(source, hopper=hopper, slot_s=slot, kind=kind, **reading)
    with _about(source):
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
        "probability": ("probability", _PERCENT),
    }
    pace = f" in slots of {units.format_s(log.slot_s)}" if log.slot_s else ""
    lines = [
        _output.aligned(table, {key: shown for key, shown in columns.items() if key in table}),
        f"\nBy {fitted.name}, from {len(log):,} hops{pace}."
        + " No pattern was found, so this is only a baseline." * (fitted.name == "commonest" != model),
    ]
    data = {"model": fitted.name, "kind": fitted.kind, "hops": len(log), "slot_s": log.slot_s, "next": table}
    _output.emit("\n".join(lines), data, table=table, as_json=as_json, output=output)


@app.command()
@_options.reads
def backtest(
    source: Input,
    reading: _options.Reading,
    models: Annotated[
        list[str] | None,
        Option(
            "--model", "--models", metavar="NAME", help="A model, or a,b,c. Default: all but the networks."
        ),
    ] = None,
    horizon: Annotated[int | None, Option(help="How many slots ahead. Default: to the next hop.")] = None,
    hopper: Hopper = None,
    slot: Slot = None,
    kind: Kind = None,
    tune: Tune = None,
    settings: _options.Settings = None,
    seed: _options.Seed = 0,
    output: _options.Output = None,
    as_json: _options.Json = False,
) -> None:
    """Score predictors on the last fifth of a sequence, beside the most used channel."""
    names = [part.strip() for item in models or [] for part in item.split(",")] or registry.usual(kind="hops")
    values = _typed(names, settings)
    if output:
        files.check_output(output, [source])
    log = bandcast.hops.read(source, hopper=hopper, slot_s=slot, kind=kind, **reading)
    with _about(source):
        table = bandcast.hops.backtest(log, names, horizon, seed, tune_s=tune, **values)
    columns: dict[str, Any] = {
        "model": ("model", str),
        "hits": ("hits", _PERCENT),
        "bits": ("bits", "{:.3f}".format),
        "rmse": ("RMSE", "{:.4g}".format),
        "nmse": ("NMSE", "{:.4g}".format),
        "skill": ("skill", _SKILL),
        "skill_low": ("from", _SKILL),
        "skill_high": ("to", _SKILL),
        "seconds": ("seconds", "{:.2f}".format),
    }
    test = table.attrs
    lines = [
        _output.aligned(table, {key: shown for key, shown in columns.items() if key in table}),
        "",
        *(f"{row.model} failed: {row.failure}" for row in table[table["failure"].notna()].itertuples()),
        f"Fitted on {test['fitted_on']:,} hops, and scored on {test['scored']:,} predictions "
        f"up to {test['horizon']:,} slot{'s' * (test['horizon'] > 1)} ahead."
        + "".join(f" auto chose {name}." for name in table["family"][table["model"] == "auto"].dropna()),
    ]
    _output.emit("\n".join(lines), {"models": table, **test}, table=table, as_json=as_json, output=output)


@app.command()
@_options.reads
def audit(
    source: Input,
    reading: _options.Reading,
    channels: Annotated[
        int | None, Option(metavar="N", help="How many channels the plan has. Default: those that were used.")
    ] = None,
    networks: Annotated[int, Option(metavar="N", help="How many neural networks to try, up to 5.")] = 1,
    hopper: Hopper = None,
    slot: Slot = None,
    kind: Kind = None,
    seed: _options.Seed = 0,
    output: _options.Output = None,
    as_json: _options.Json = False,
) -> None:
    """Tell how easy a hop sequence is to guess."""
    if output:
        files.check_output(output, [source])
    log = bandcast.hops.read(source, hopper=hopper, slot_s=slot, kind=kind, **reading)
    with _about(source):
        found = bandcast.hops.audit(log, channels=channels, networks=networks, seed=seed)
    table = None
    if output and ".csv" in output.name.lower():
        import pandas as pd

        table = pd.json_normalize(found.summary())
    _output.emit(str(found), found.summary(), table=table, as_json=as_json, output=output)


app.command()(experiment)


def _typed(names: list[str], texts: list[str] | None) -> dict[str, Any]:
    """The settings after `--set`, checked before the input is read."""
    from bandcast.hops.family import shared_out
    from bandcast.learn.settings import parse

    given = parse(texts or [])
    shared_out([registry.check(name, kind="hops") for name in names], given)
    return given


@contextmanager
def _about(source: Path) -> Iterator[None]:
    """Name the file in a complaint about its sequence."""
    try:
        yield
    except bandcast.BandcastError as error:
        text = str(error)
        raise bandcast.BandcastError(f"{source}: {text[0].lower()}{text[1:]}") from error

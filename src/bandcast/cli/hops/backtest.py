"""bandcast hops backtest"""

from typing import Annotated, Any

from typer import Option

import bandcast
from bandcast import files, registry
from bandcast.cli import _options, _output
from bandcast.cli.hops._shared import Hopper, Input, Kind, Slot, Tune, about, checked_settings, percent

_SKILL = "{:+.1%}".format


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
    values = checked_settings(names, settings)
    files.check_output(
        output, [source, *(file for name in names for file in registry.files_of(name, kind="hops"))]
    )
    log = bandcast.hops.read(source, hopper=hopper, slot_s=slot, kind=kind, **reading)
    with about(source):
        table = bandcast.hops.backtest(log, names, horizon, seed, tune_s=tune, **values)
    columns: dict[str, Any] = {
        "model": ("model", str),
        "hits": ("hits", percent),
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

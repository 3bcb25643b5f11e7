from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bandcast
from bandcast import files, units
from bandcast.cli import _options, _output

_PERCENT = "{:.1%}".format
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "model": ("model", str),
    "rmse_db": ("RMSE dB", "{:.3f}".format),
    "crps_db": ("CRPS dB", "{:.3f}".format),
    "brier": ("Brier", "{:.4f}".format),
    "false_alarms": ("false alarms", _PERCENT),
    "missed": ("missed", _PERCENT),
    "cover80": ("in 80%", _PERCENT),
    "clear_predicted": ("clear: said", _PERCENT),
    "clear_observed": ("was", _PERCENT),
    "seconds": ("seconds", "{:.2f}".format),
    "skill": ("skill", "{:+.1%}".format),
    "skill_low": ("from", "{:+.1%}".format),
    "skill_high": ("to", "{:+.1%}".format),
}


@_options.receives
def backtest(
    logs: _options.Logs,
    receiver: _options.Receiver,
    models: Annotated[
        list[str] | None,
        Option(
            "--model", "--models", metavar="NAME|FILE", help="A model, or a,b,c. Default: the quick ones."
        ),
    ] = None,
    settings: _options.Settings = None,
    horizon: _options.Horizon = "12",
    plan: _options.Plan = None,
    guard: _options.Guard = "0",
    band: _options.Band = None,
    pfa: _options.Pfa = 1e-3,
    threshold: _options.Threshold = None,
    seed: _options.Seed = 0,
    scheduler: _options.Scheduler = None,
    output: _options.Output = None,
    as_json: _options.Json = False,
) -> None:
    """Score forecasters on the last 30% of a log, beside the naive ones."""
    from bandcast import registry
    from bandcast.forecast import settings as known
    from bandcast.forecast.model import named_or_saved

    typed = [
        part.strip()
        for item in models or []
        for part in ([item] if Path(item).is_file() else item.split(","))
    ]
    chosen = [named_or_saved(item, of_plan=True) for item in typed]
    values = known.typed(chosen or registry.usual(), settings)
    if output:
        saved = [item for item, model in zip(typed, chosen, strict=True) if not isinstance(model, str)]
        files.check_output(output, [*logs, *saved, plan, *receiver.files])
    log = receiver.read(logs)
    table = bandcast.backtest(
        log,
        chosen or None,
        horizon,
        threshold,
        plan=plan,
        guard_hz=guard,
        band_hz=band,
        pfa=pfa,
        seed=seed,
        scheduler=scheduler,
        **values,
    )
    test = table.attrs
    columns = _COLUMNS
    if test["unit"] == "busy":  # a table of 0 and 1 has no dB
        columns = {name: (heading.removesuffix(" dB"), show) for name, (heading, show) in columns.items()}
    lines = [
        _output.aligned(table, columns),
        "",
        *(f"{row.model} failed: {row.failure}" for row in table[table["failure"].notna()].itertuples()),
        f"Forecasts of {test['horizon']:,} slots ({units.format_s(test['horizon'] * test['step_s'])}) "
        f"from {test['origins']:,} origins, scored on {test['cells']:,} observed cells."
        + (f" auto chose {test['auto_chose']}." if test["auto_chose"] else ""),
        test["verdict"],
    ]
    _output.emit("\n".join(lines), {"models": table, **test}, table=table, as_json=as_json, output=output)

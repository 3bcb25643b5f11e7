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
            "--model",
            "--models",
            metavar="NAME|FILE",
            help="A name, a saved model or your own mine.py; or a,b,c. Default: the quick ones.",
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
    from bandcast import registry, user_code
    from bandcast.forecast import settings as known
    from bandcast.forecast.contest import labelled

    typed = [
        part.strip()
        for item in models or []
        for part in ([item] if Path(item).is_file() else item.split(","))
    ]
    if all(map(user_code.is_named, typed)):  # none, or only the user's own
        typed += registry.usual()
    entrants = labelled(typed)
    values = known.typed(entrants, settings)
    inputs = [file for item in typed for file in registry.files_of(item)]
    files.check_output(output, [*logs, *inputs, plan, *receiver.files])
    log = receiver.read(logs)
    table = bandcast.backtest(
        log,
        entrants.values(),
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
        *(_failure(row.model, row.failure) for row in table[table["failure"].notna()].itertuples()),
        f"Forecasts of {test['horizon']:,} slots ({units.format_s(test['horizon'] * test['step_s'])}) "
        f"from {test['origins']:,} origins, scored on {test['cells']:,} observed cells."
        + (f" auto chose {test['auto_chose']}." if test["auto_chose"] else ""),
        test["verdict"],
    ]
    _output.emit("\n".join(lines), {"models": table, **test}, table=table, as_json=as_json, output=output)


def _failure(label: Any, reason: Any) -> str:
    return reason if reason.startswith(f"The model '{label}'") else f"{label} failed: {reason}"

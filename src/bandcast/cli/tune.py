from pathlib import Path
from typing import Annotated

from typer import Option

import bandcast
from bandcast import files
from bandcast.cli import _options, _output


@_options.receives
def tune(
    logs: _options.Logs,
    receiver: _options.Receiver,
    model: Annotated[
        str, Option(metavar="NAME|FILE", help="The forecaster to tune: a name, or your own mine.py.")
    ],
    trials: Annotated[
        int | None, Option(help="Stop after so many trials (20, if there is no --time).")
    ] = None,
    time: Annotated[str | None, Option(metavar="TIME", help="Stop after so long, such as 10min.")] = None,
    journal: Annotated[
        Path | None, Option(metavar="FILE", help="Keep finished trials here, and resume from them.")
    ] = None,
    settings: _options.Settings = None,
    horizon: _options.Horizon = "12",
    band: _options.Band = None,
    pfa: _options.Pfa = 1e-3,
    threshold: _options.Threshold = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Fit with the best settings, and save.")] = None,
    seed: _options.Seed = 0,
    output: _options.Output = None,
    as_json: _options.Json = False,
) -> None:
    """Search a forecaster's settings by Bayesian optimisation. Those given with --set stay fixed."""
    from bandcast import registry
    from bandcast.forecast import settings as known
    from bandcast.learn.settings import typed

    fixed = known.typed({model: registry.check(model)}, settings)
    files.check_outputs([output, save, journal], [*logs, *receiver.files, *registry.files_of(model)])
    log = receiver.read(logs)
    table = bandcast.tune(
        log,
        model,
        horizon,
        threshold,
        band_hz=band,
        trials=trials,
        time_s=time,
        journal=journal,
        pfa=pfa,
        seed=seed,
        **fixed,
    )
    best = table.attrs["best"]
    if save:
        bandcast.fit(log, model, horizon, threshold, band_hz=band, pfa=pfa, seed=seed, **best).save(save)
    columns = {name: (name, "{:.4g}".format) for name in table.columns.drop("failure")}
    lines = [
        _output.aligned(table, columns),
        "",
        *(f"Trial {row.trial} failed: {row.failure}" for row in table.dropna(subset="failure").itertuples()),
        f"The least loss is {table['loss'].min():.4g}, where climatology has 1: "
        f"--model {model}" + (f" --set {typed(best)}" if best else ""),
    ]
    _output.emit(
        "\n".join(lines), {**table.attrs, "trials": table}, table=table, as_json=as_json, output=output
    )

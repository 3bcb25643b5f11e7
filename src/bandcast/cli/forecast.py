from pathlib import Path
from typing import Annotated

from typer import Option

import bandcast
from bandcast import files, units
from bandcast.cli import _options, _output

_SHOWN = 15


@_options.reads
def forecast(
    logs: _options.Logs,
    reading: _options.Reading,
    model: _options.Model = "auto",
    horizon: Annotated[
        str | None,
        Option(metavar="SLOTS|TIME", help="How far ahead: sweeps (12, the default) or a time (2h)."),
    ] = None,
    band: _options.Band = None,
    pfa: _options.Pfa = 1e-3,
    threshold: _options.Threshold = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Save the fitted model, for --model.")] = None,
    seed: _options.Seed = 0,
    output: _options.Output = None,
    as_json: _options.Json = False,
) -> None:
    """Forecast the level of each bin, and its chance of being busy. -o takes CSV, JSON or NetCDF (.nc)."""
    from bandcast import spectrum
    from bandcast.forecast import tables
    from bandcast.forecast.model import named_or_saved

    chosen = named_or_saved(model)
    inputs = logs if isinstance(chosen, str) else [*logs, Path(model)]
    for target in filter(None, [output, save]):
        files.check_output(target, inputs)
    if output and save and output.resolve() == save.resolve():
        raise bandcast.BandcastError(f"{output}: the forecast and the model need a file each.")
    log = spectrum.within(bandcast.read(logs, **reading), band)
    if isinstance(chosen, str):
        chosen = bandcast.fit(log, chosen, horizon or 12, threshold, pfa=pfa, seed=seed)
    elif threshold is not None or pfa != 1e-3:
        raise bandcast.BandcastError(
            f"{model}: a saved model keeps its threshold; drop --threshold and --pfa."
        )
    ahead = chosen.predict(log).isel(time=slice(chosen.steps_in(horizon or chosen.horizon)))
    if save:
        chosen.save(save)
    if output and output.suffix.lower() == ".nc" and not as_json:
        with files.whole(output) as scratch:
            ahead.to_netcdf(scratch, engine="h5netcdf")
        return

    bins, n_slots, unit = tables.by_bin(ahead), ahead.sizes["time"], spectrum.unit(log)
    columns = {
        "freq_hz": ("frequency", units.format_hz),
        "p_busy": ("busy", "{:.1%}".format),
        "p_clear": ("stays clear", "{:.1%}".format),
        **{
            f"{name}_db": (f"{heading} ({unit})", "{:.1f}".format)
            for name, heading in [
                ("power", "mean"),
                ("q10", "10%"),
                ("q90", "90%"),
                ("threshold", "threshold"),
            ]
        },
    }
    lines = [
        f"{chosen.name} forecast of the next {n_slots:,} slots ({units.format_s(n_slots * chosen.step_s)}). "
        f"Of {len(bins):,} bins, {(bins['p_busy'] > 0.5).sum():,} should be mostly busy and "
        f"{(bins['p_clear'] >= 0.9).sum():,} have a 90% chance or more of staying clear.",
        "",
        _output.aligned(bins.nlargest(_SHOWN, ["p_busy", "power_db"]).sort_values("freq_hz"), columns),
    ]
    if len(bins) > _SHOWN:
        lines += ["", f"These are the {_SHOWN} busiest. -o FILE or --json gives every bin and slot."]
    table = tables.by_cell(ahead) if output or as_json else None
    _output.emit(
        "\n".join(lines), {**ahead.attrs, "forecast": table}, table=table, as_json=as_json, output=output
    )

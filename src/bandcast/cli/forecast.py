from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import bandcast
from bandcast import files, registry, units
from bandcast.cli import _options, _output

if TYPE_CHECKING:
    import xarray as xr

_SHOWN = 15


@_options.receives
def forecast(
    logs: _options.Logs,
    receiver: _options.Receiver,
    model: _options.Model = "auto",
    horizon: _options.OwnHorizon = None,
    settings: _options.Settings = None,
    fill: Annotated[
        bool, Option("--fill", help="Infer unmeasured channels too; with --horizon 0, in the log itself.")
    ] = False,
    plan: _options.Plan = None,
    guard: _options.Guard = "0",
    band: _options.Band = None,
    pfa: _options.Pfa = 1e-3,
    threshold: _options.Threshold = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Save the fitted model, for --model.")] = None,
    seed: _options.Seed = 0,
    output: _options.Output = None,
    as_json: _options.Json = False,
) -> None:
    """Forecast the level of each bin or channel, and its chance of being busy.

    -o takes CSV, JSON or NetCDF (.nc).
    """
    from bandcast import spectrum
    from bandcast.forecast import settings as known
    from bandcast.forecast import tables
    from bandcast.forecast.model import named_or_saved

    chosen = named_or_saved(model, of_plan=not fill)
    values, now = known.typed({model: chosen}, settings), fill and horizon == "0"
    if now and (save or values or not isinstance(chosen, str)):
        raise bandcast.BandcastError("--horizon 0 uses no forecaster; drop --save, --set and saved models.")
    view = None if isinstance(chosen, str) else chosen.view
    if (fill and plan) or (units.parse_hz(guard) and not (plan or view)):
        raise bandcast.BandcastError("--guard needs --plan, and --fill works on bins and not on a plan.")
    if not isinstance(chosen, str) and (threshold is not None or pfa != 1e-3):
        raise bandcast.BandcastError(
            f"{model}: a saved model keeps its threshold; drop --threshold and --pfa."
        )
    inputs = [*logs, plan, *receiver.files, *registry.files_of(model)]
    files.check_outputs([output, save], inputs)
    whole = receiver.read(logs)
    log = spectrum.within(whole, band)
    if now:
        result = bandcast.infer(whole, model, 0, threshold, band_hz=band, pfa=pfa, seed=seed)
    elif not isinstance(chosen, str) and (plan or view):
        result = bandcast.outlook(whole, plan, horizon, model=chosen, guard_hz=guard, band_hz=band)
    else:
        if isinstance(chosen, str):
            values |= {"plan": plan, "guard_hz": guard, "band_hz": band, "pfa": pfa, "seed": seed}
            chosen = bandcast.fit(whole, chosen, horizon or 12, threshold, **values)
        steps = chosen.steps_in(horizon or chosen.horizon)
        ahead = bandcast.infer(log, chosen) if fill else chosen.predict(whole if plan else log)
        result = ahead.isel(time=slice(steps))
    if save and not isinstance(chosen, str):
        chosen.save(save)
    if output and output.suffix.lower() == ".nc" and not as_json:
        with files.whole(output) as scratch:
            result.to_netcdf(scratch, engine="h5netcdf")
        return
    table = tables.by_cell(result) if output or as_json else None
    if table is not None and "name" in table:
        table.insert(1, "name", table.pop("name"))
    text = _describe_filled(result) if now else _describe(result)
    _output.emit(text, {**result.attrs, "forecast": table}, table=table, as_json=as_json, output=output)


def _describe_filled(filled: "xr.Dataset") -> str:
    from bandcast.learn import scores

    inferred = filled["inferred"].to_numpy()
    if not inferred.any():
        return "There is no unmeasured cell to infer."
    error_db = scores.rms(filled["sd_db"].to_numpy()[inferred])
    return (
        f"{filled.attrs['model']} inferred {inferred.sum():,} of {inferred.size:,} cells, in "
        f"{inferred.any(0).sum():,} bins, with an expected error of {error_db:.1f} dB. "
        "-o FILE or --json gives them all."
    )


def _describe(ahead: "xr.Dataset") -> str:
    from bandcast.advise.wording import unknown
    from bandcast.forecast import tables

    bins, n_slots, unit = tables.by_bin(ahead), ahead.sizes["time"], ahead.attrs["unit"]
    columns: dict = {
        **({"name": ("channel", str)} if "name" in ahead.coords else {}),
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
    noun, shown = "bins", bins.nlargest(_SHOWN, ["p_busy", "power_db"]).sort_values("freq_hz")
    if "name" in ahead.coords:
        noun, shown = "channels", bins
    if "inferred" in bins:
        columns["inferred"] = "inferred", lambda share: "yes" if share else ""
    lines = [
        f"{ahead.attrs['model']} forecast of the next {n_slots:,} slots "
        f"({units.format_s(n_slots * ahead.attrs['step_s'])}). "
        f"Of {len(bins):,} {noun}, {(bins['p_busy'] > 0.5).sum():,} should be mostly busy and "
        f"{(bins['p_clear'] >= 0.9).sum():,} have a 90% chance or more of staying clear.",
        "",
        _output.aligned(shown, columns),
    ]
    if "inferred" in bins:
        lines[0] += f" {bins['inferred'].sum():,.0f} were not measured lately, and are inferred."
    if "name" in shown and (names := shown["name"][shown["p_busy"].isna()].tolist()):
        lines += ["", *unknown(names)]
    if len(bins) > len(shown):
        lines += ["", f"These are the {_SHOWN} busiest. -o FILE or --json gives every bin and slot."]
    return "\n".join(lines)

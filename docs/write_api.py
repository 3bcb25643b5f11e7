"""Write api.md from the signatures and docstrings of the public names: python docs/write_api.py"""

import inspect
import textwrap
from pathlib import Path
from pkgutil import resolve_name

import typer

from bandcast.cli import app

INTRO = """# API

`import bandcast` gives every name here, and `help()` on one explains its parameters and what comes back.
Frequencies, times and ranges may be numbers in Hz and seconds, or text such as `"433.92M"`, `"2h"` and
`"88M:108M"`. A `log` is a [spectrum](architecture.md#the-spectrum). Bad input raises
`bandcast.BandcastError`, and whatever was skipped or repaired raises a `bandcast.BandcastWarning`.
`python docs/write_api.py` writes this page.
"""
# Each section's heading, the pages that explain it, and its names.
SECTIONS = {
    "Reading and writing": (
        "[formats](formats.md), [IQ recordings](recordings.md)",
        "read info write convert spectrum.build open_recording annotate stft.power",
    ),
    "Detecting": (
        "[activity](detection.md), [CFAR](cfar.md), [occupancy](occupancy.md), [surveys](surveys.md), "
        "[bursts](bursts.md)",
        "noise_floor busy cfar occupancy signals flags correct compare bursts",
    ),
    "Forecasting": (
        "[forecasts](forecasting.md), [unmeasured channels](inferring.md), [tuning](tuning.md), "
        "[your own forecaster](guides/own-forecaster.md)",
        "fit load backtest infer tune registry.register",
    ),
    "Deciding": (
        "[recommendations](recommending.md), [plans](plans.md), [microphones](microphones.md), "
        "[sensing](sensing.md)",
        "recommend blocklist microphones plan outlook recording_command sense replay",
    ),
    "Hops": (
        "[finding](hops.md), [predicting](hop-prediction.md), [audits](hop-audits.md)",
        "hops.find hops.table hops.labelled hops.read hops.fit hops.backtest hops.audit hops.experiment",
    ),
    "Maps": (
        "[sensors and queries](maps.md), [models](map-models.md)",
        "maps.read maps.fit maps.leave_one_out maps.export recommend_at",
    ),
    "Pages": (
        "[reports](report.md), [watching live](watching.md)",
        "report.write report.write_map report.write_experiment watch",
    ),
    "Simulating": (
        "[simulators](simulating.md)",
        "simulate.band simulate.hopping simulate.chaotic simulate.lyapunov simulate.city",
    ),
}
METHODS = {  # of what these functions return
    "fit": "predict p_clear save",
    "hops.fit": "predict probabilities save",
    "maps.fit": "predict query save",
    "watch": "state log stop close",
}


def public():
    for prefix in ["", "hops.", "maps.", "report.", "simulate."]:
        package = resolve_name(f"bandcast.{prefix}".rstrip("."))
        yield from (prefix + name for name in package.__all__ if inspect.isfunction(getattr(package, name)))


def summary(thing):
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def entry(name, function, indent=""):
    """The call without its types, its summary, and the methods of the model or watch that it returns."""
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    text = f"**`{name}`** `{inspect.Signature(bare)}` {summary(function)}"
    lines = textwrap.wrap(
        text, 120, initial_indent=f"{indent}- ", subsequent_indent=f"{indent}  ", break_on_hyphens=False
    )
    for method in METHODS.get(name, "").split():
        lines += entry(f".{method}", getattr(signature.return_annotation, method), "  ")
    return lines


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield f"| `{prefix}{name}` | {command.get_short_help_str(200)} |"


def page():
    lines, listed = [INTRO], set()
    for heading, (pages, names) in SECTIONS.items():
        lines += [f"## {heading}", "", f"See {pages}.", ""]
        for name in names.split():
            lines += entry(name, resolve_name(f"bandcast.{name}"))
            listed.add(name)
        lines.append("")
    if missing := set(public()) - listed:
        raise SystemExit(f"Give {', '.join(sorted(missing))} a section in {__file__}.")
    lines += ["## Commands", "", "`bandcast COMMAND --help` lists the options.", ""]
    lines += ["| command | what it does |", "|---|---|", *commands(typer.main.get_command(app)), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")

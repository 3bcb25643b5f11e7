"""bandcast hops experiment"""

import os
import textwrap
from pathlib import Path
from typing import Annotated

from typer import Option

import bandcast
from bandcast import files
from bandcast.cli import _options, _output


def experiment(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page to write.")] = Path(
        "hop-experiment.html"
    ),
    quick: Annotated[bool, Option("--quick", help="A tiny run, which only shows that all works.")] = False,
    seeds: Annotated[int | None, Option(min=1, help="Runs of each model. Default: 3.")] = None,
    trials: Annotated[int | None, Option(min=1, help="Trials in each Bayesian search. Default: 10.")] = None,
    workers: Annotated[int | None, Option(min=1, help="Processes. Default: one for each core.")] = None,
    as_json: _options.Json = False,
) -> None:
    """Rerun the experiment on NTCN-GRU, and write a page that says which of its claims hold.

    The full size takes about half an hour of processor time.
    """
    files.check_output(output)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    found = bandcast.hops.experiment(quick=quick, seeds=seeds, trials=trials, workers=workers or cores)
    said = bandcast.report.write_experiment(found, output)
    verdicts = ("\n".join(f"{v['claim']}: {v['words']}" for v in said[kind]) for kind in ("claims", "parts"))
    text = "\n\n".join([*verdicts, textwrap.fill(said["horizon"]["words"], 80), f"Report: {output}"])
    _output.emit(text, said, as_json=as_json, output=None)

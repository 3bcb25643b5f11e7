import textwrap
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bandcast
from bandcast.cli import _options, _output

Page = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="The page to write.")]
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")


@_options.reads
def report(
    logs: _options.Logs,
    reading: _options.Reading,
    output: Page = None,
    bandwidth: _options.Bandwidth = None,
    plan: _options.Plan = None,
    guard: _options.Guard = "0",
    backups: Annotated[int, Option(help="Add so many channels that fail separately.")] = 0,
    count: _options.Count = 4,
    horizon: _options.OwnHorizon = None,
    band: _options.Band = None,
    ignore: _options.Ignore = None,
    model: _options.Model = "auto",
    pfa: _options.Pfa = 1e-3,
    threshold: _options.Threshold = None,
    floor: _options.Floor = None,
    correction: _options.Correction = None,
    baseline: _options.Baseline = None,
    seed: _options.Seed = 0,
    as_json: _options.Json = False,
) -> None:
    """Write one page: what was on the air, what comes next, which channels to use.

    For an IQ recording, also its bursts and hops.
    Without -o, scan.csv gives scan-report.html in the working directory.
    """
    log = logs[0].with_suffix("") if logs[0].suffix.lower() in _PACKED else logs[0]
    said = bandcast.report.write(
        logs,
        output or f"{log.stem}-report.html",
        bandwidth_hz=bandwidth,
        plan=plan,
        guard_hz=guard,
        backups=backups,
        count=count,
        horizon=horizon,
        band_hz=band,
        ignore_hz=ignore or (),
        model=model,
        pfa=pfa,
        threshold_db=threshold,
        floor_db=floor,
        correction=correction,
        baseline=baseline,
        seed=seed,
        **reading,
    )
    show(said, as_json)


def show(said: dict[str, Any], as_json: bool) -> None:
    answer = said["answer"]
    parts = [f"{answer['headline']}. {answer['advice']}", answer["past"], answer["next"], answer["trust"]]
    parts += said["flags"].attrs["summary"]
    text = "\n\n".join(
        [*(textwrap.fill(part, 80) for part in [*parts, said["notice"]]), f"Report: {said['output']}"]
    )
    _output.emit(text, said, as_json=as_json, output=None)

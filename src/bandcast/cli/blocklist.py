from typing import Annotated

from typer import Option

import bandcast
from bandcast import files, units
from bandcast.cli import _advice
from bandcast.cli import _options as opt


@opt.reads
def blocklist(
    logs: opt.Logs,
    reading: opt.Reading,
    plan: opt.Plan = None,
    bandwidth: opt.Bandwidth = None,
    guard: opt.Guard = "0",
    max_busy: Annotated[str, Option(metavar="SHARE", help="Block channels forecast to be busier.")] = "10%",
    keep: Annotated[int, Option(help="Leave at least so many channels in use.")] = 2,
    horizon: opt.OwnHorizon = None,
    band: opt.Band = None,
    model: opt.Model = "auto",
    pfa: opt.Pfa = 1e-3,
    threshold: opt.Threshold = None,
    floor: opt.Floor = None,
    correction: opt.Correction = None,
    baseline: opt.Baseline = None,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
    output: opt.Output = None,
) -> None:
    """List the channels that an adaptive hopper should skip."""
    from bandcast.advise.wording import percent

    if output:
        files.check_output(output, [*logs, model, plan, correction, baseline])
    table = bandcast.blocklist(
        bandcast.correct(bandcast.read(logs, **reading), correction, baseline=baseline),
        plan,
        horizon,
        max_busy=max_busy,
        keep=keep,
        model=model,
        seed=seed,
        bandwidth_hz=bandwidth,
        guard_hz=guard,
        band_hz=band,
        pfa=pfa,
        threshold_db=threshold,
        floor_db=floor,
    )
    about = table.attrs
    columns: dict = {
        **_advice.CHANNEL_COLUMNS,
        "p_busy": (
            f"busy in next {units.format_s(about['horizon_s'])}" if about["model"] else "busy",
            percent,
        ),
        "blocked": ("", lambda blocked: "block" if blocked else "use"),
        "reason": ("why", str),
    }
    notes = [f"Block {len(about['blocked']):,} of {len(table):,}: {', '.join(about['blocked']) or 'none'}."]
    if about["mask"]:
        notes.append(f"Channels to use, with bit n for channel n: {about['mask']}")
    _advice.emit(table, columns, notes, as_json, output)

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bandcast
from bandcast import files, units
from bandcast.cli import _advice
from bandcast.cli import _options as opt


@opt.receives
@opt.judges
def recommend(
    logs: Annotated[
        list[Path], Argument(metavar="LOG...", help="Logs in all of which a channel must be clear.")
    ],
    receiver: opt.Receiver,
    judging: opt.Judging,
    bandwidth: opt.Bandwidth = None,
    plan: opt.Plan = None,
    count: opt.Count = 4,
    backups: Annotated[int, Option(help="Add so many channels that fail separately from those.")] = 0,
    sure: Annotated[
        str | None,
        Option(
            metavar="SHARE", help="Only channels this sure, such as 90%, to stay clear or under --threshold."
        ),
    ] = None,
    join: _advice.Join = None,
    horizon: opt.OwnHorizon = None,
    band: opt.Band = None,
    ignore: opt.Ignore = None,
    model: opt.Model = "auto",
    as_json: opt.Json = False,
    output: opt.Output = None,
) -> None:
    """Choose the channels most likely to stay clear."""
    from bandcast.advise.wording import percent

    files.check_output(output, [*logs, model, plan, *receiver.files])
    heard = _advice.heard(logs, join, receiver)
    picks = bandcast.recommend(
        heard,
        bandwidth,
        count,
        horizon,
        plan=plan,
        backups=backups,
        sure=sure,
        model=model,
        band_hz=band,
        ignore_hz=ignore,
        **judging,
    )
    about = picks.attrs
    columns: dict = {
        "role": ("role", str),
        **_advice.CHANNEL_COLUMNS,
        "p_clear": (
            f"clear for {units.format_s(about['horizon_s'])}" if about["model"] else "clear",
            percent,
        ),
        **({"p_any": ("one so far", percent)} if backups else {}),
        "reason": ("why", str),
    }
    notes = []
    if len(heard) > 1 and join is None:
        notes.append(f"A channel must be clear in all {len(heard)} logs. --join reads them as one instead.")
    if len(picks) > 1 and about["model"]:
        notes.append(
            f"The chance that at least one of these stays clear is {percent(picks['p_any'].iloc[-1])}."
        )
    if about["calibration"] and len(picks):
        tested = about["calibration"]
        top = max(tested, key=lambda row: (row["count"] >= 100, row["predicted"]))
        notes.append(
            f"On held-out sweeps, channels given the best chances ({percent(top['predicted'])} on average) "
            f"stayed clear {percent(top['observed'])} of the time."
        )
    _advice.emit(picks, columns, notes, as_json, output)

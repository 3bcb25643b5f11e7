from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import bandcast
from bandcast import files, registry, units
from bandcast.cli import _advice
from bandcast.cli import _options as opt

if TYPE_CHECKING:
    import pandas as pd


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
    from bandcast.advise.wording import drawbacks

    files.check_output(output, [*logs, *registry.files_of(model), plan, *receiver.files])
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
    notes = _notes(picks) if len(picks) and picks.attrs["model"] else []
    if len(heard) > 1 and join is None:
        notes.append(f"A channel must be clear in all {len(heard)} logs. --join reads them as one instead.")
    against = ["; ".join(drawbacks(pick)) for pick in picks.itertuples()]
    shown = picks.assign(against=against) if any(against) else picks
    _advice.emit(picks, _columns(picks, backups), notes, as_json, output, shown)


def _columns(picks: "pd.DataFrame", backups: int) -> dict:
    from bandcast.advise.wording import percent

    columns: dict = {"role": ("role", str), **_advice.CHANNEL_COLUMNS}
    if picks.attrs["model"]:
        columns["p_clear"] = (f"clear for {units.format_s(picks.attrs['horizon_s'])}", percent)
        columns |= {"p_any": ("one so far", percent)} if backups else {}
    columns["occupancy"] = ("busy", percent)
    if (picks["sweeps"] > 1).any():
        columns["occupancy_high"] = ("at most", percent)
        columns["free_s"] = ("free for", lambda s: units.format_s(s) if s else "busy now")
    return columns | {"against": ("but", str)}


def _notes(picks: "pd.DataFrame") -> list[str]:
    """The answer, and how far to trust it."""
    from bandcast.advise.wording import percent

    best, about = picks.iloc[0], picks.attrs
    centre = units.format_hz(best["freq_hz"], 8)
    named = f"channel {best['name']} ({centre})" if "name" in picks else centre
    chance = f"{percent(best['p_clear'])} that nothing is heard there in the next"
    notes = [f"Best is {named}, with a chance of {chance} {units.format_s(about['horizon_s'])}."]
    if len(picks) > 1:
        notes.append(
            f"The chance that at least one of these stays clear is {percent(picks['p_any'].iloc[-1])}."
        )
    if tested := about["calibration"]:
        top = max(tested, key=lambda row: (row["count"] >= 100, row["predicted"]))
        notes.append(
            f"On held-out sweeps, channels given the best chances ({percent(top['predicted'])} on average) "
            f"stayed clear {percent(top['observed'])} of the time."
        )
    return notes

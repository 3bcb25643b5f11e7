from typing import Annotated

from typer import Option

import bandcast
from bandcast import files, registry, units
from bandcast.cli import _advice
from bandcast.cli import _options as opt


@opt.receives
@opt.judges
def blocklist(
    logs: opt.Logs,
    receiver: opt.Receiver,
    judging: opt.Judging,
    plan: opt.Plan = None,
    bandwidth: opt.Bandwidth = None,
    max_busy: Annotated[str, Option(metavar="SHARE", help="Block channels forecast to be busier.")] = "10%",
    keep: Annotated[int, Option(help="Leave at least so many channels in use.")] = 2,
    horizon: opt.OwnHorizon = None,
    band: opt.Band = None,
    model: opt.Model = "auto",
    as_json: opt.Json = False,
    output: opt.Output = None,
) -> None:
    """List the channels that an adaptive hopper should skip."""
    from bandcast.advise.wording import percent

    files.check_output(output, [*logs, *registry.files_of(model), plan, *receiver.files])
    table = bandcast.blocklist(
        receiver.read(logs),
        plan,
        horizon,
        max_busy=max_busy,
        keep=keep,
        model=model,
        bandwidth_hz=bandwidth,
        band_hz=band,
        **judging,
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
    if shares := about.get("sub_bands"):
        ranked = ", ".join(f"{number} ({percent(share)})" for number, share in shares.items())
        notes.append(f"Sub-bands for a gateway of eight channels, least busy first: {ranked}.")
    _advice.emit(table, columns, notes, as_json, output)

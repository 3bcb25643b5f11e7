from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bandcast
from bandcast import files, units
from bandcast.cli import _advice
from bandcast.cli import _options as opt


@opt.receives
@opt.judges
def mics(
    logs: Annotated[
        list[Path], Argument(metavar="SCAN...", help="Traces or logs, in all of which to be clear.")
    ],
    receiver: opt.Receiver,
    judging: opt.Judging,
    count: Annotated[int, Option("--count", "-n", help="How many microphones.")] = 4,
    spares: Annotated[int, Option(help="More frequencies, which go with all the others.")] = 0,
    band: Annotated[
        str | None,
        Option("--band", "--range", metavar="LOW:HIGH", help="The tuning range, such as 470M:516M."),
    ] = None,
    step: Annotated[str, Option(metavar="HZ", help="The tuning step, from the range's lower end.")] = "25k",
    bandwidth: Annotated[str, Option(metavar="HZ", help="The width of a microphone's channel.")] = "200k",
    spacing: Annotated[str, Option(metavar="HZ", help="The least distance between two carriers.")] = "400k",
    in_use: Annotated[
        list[str] | None, Option(metavar="HZ,HZ", help="Transmitters that stay where they are. May repeat.")
    ] = None,
    margin2: Annotated[
        str, Option(metavar="HZ", help="From the products 2a - b of two transmitters.")
    ] = "100k",
    margin3: Annotated[str, Option(metavar="HZ", help="From the products a + b - c of three.")] = "50k",
    join: _advice.Join = None,
    ignore: opt.Ignore = None,
    as_json: opt.Json = False,
    output: opt.Output = None,
) -> None:
    """Choose frequencies for wireless microphones, clear of signals and of each other's products."""
    from bandcast.advise.wording import percent

    files.check_output(output, [*logs, *receiver.files])
    picks = bandcast.microphones(
        _advice.heard(logs, join, receiver),
        count,
        band_hz=band,
        step_hz=step,
        bandwidth_hz=bandwidth,
        spacing_hz=spacing,
        in_use_hz=in_use,
        spares=spares,
        margin2_hz=margin2,
        margin3_hz=margin3,
        ignore_hz=ignore,
        **judging,
    )
    columns: dict = {
        "role": ("role", str),
        "freq_hz": (
            "frequency",
            lambda hz: f"{hz / 1e6:.3f} MHz" if hz % 1e3 == 0 else units.format_hz(hz, 9),
        ),
        "peak_db": ("peak", f"{{:.1f}} {picks.attrs['unit']}".format),
        "occupancy": ("busy", lambda share: percent(share) if share else "none seen"),
        "spacing_hz": ("to next carrier", _distance),
        "margin2_hz": ("to 2a-b", _distance),
        "margin3_hz": ("to a+b-c", _distance),
    }
    if not picks["occupancy"].any():
        del columns["occupancy"]
    _advice.emit(picks, columns, [], as_json, output)


def _distance(hz: float) -> str:
    return units.format_hz(hz, 4) if hz < float("inf") else "-"

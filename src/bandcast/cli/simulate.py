from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bandcast
from bandcast import files, progress
from bandcast.cli import _options


class Scene(StrEnum):
    BAND = "band"


def simulate(
    scene: Annotated[Scene, Argument(help="band: a sweep log of a shared band.", show_default=False)],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The log to write: .csv, .csv.gz or .nc.")
    ],
    truth: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the truth: 1 where a signal is on, else 0.")
    ] = None,
    seed: _options.Seed = 0,
    sweeps: Annotated[int | None, Option(help="How many sweeps.")] = None,
    revisit: Annotated[str | None, Option(metavar="TIME", help="Time between sweeps, such as 10s.")] = None,
    band: Annotated[str | None, Option(metavar="LOW:HIGH", help="The range, such as 433M:435M.")] = None,
    bins: Annotated[int | None, Option(help="Bins in a sweep.")] = None,
    users: Annotated[int | None, Option(help="Transmitters that come and go.")] = None,
    daily: Annotated[float | None, Option(help="Depth of their daily cycle, 0 to 1.")] = None,
    beacons: Annotated[int | None, Option(help="Periodic transmitters.")] = None,
    carriers: Annotated[int | None, Option(help="Transmitters that never stop.")] = None,
    bursts: Annotated[int | None, Option(help="Wideband bursts, one sweep long.")] = None,
    averages: Annotated[int | None, Option(help="FFTs averaged into each value.")] = None,
    drift: Annotated[float | None, Option(metavar="DB", help="Wander of the noise floor.")] = None,
    sag: Annotated[float | None, Option(metavar="DB", help="Loss at each hop's edges.")] = None,
    gaps: Annotated[int | None, Option(help="Outages of the receiver.")] = None,
) -> None:
    """Write a seeded scene with known truth. Zero switches an ingredient off."""
    files.check_output(output)
    if truth:
        files.check_output(truth)
        if truth.resolve() == output.resolve():
            raise bandcast.BandcastError(f"{truth}: the log and the truth need a file each.")
    asked = {
        "sweeps": sweeps,
        "revisit_s": revisit,
        "band_hz": band,
        "bins": bins,
        "users": users,
        "daily": daily,
        "beacons": beacons,
        "carriers": carriers,
        "bursts": bursts,
        "averages": averages,
        "drift_db": drift,
        "sag_db": sag,
        "gaps": gaps,
    }
    with progress.task(f"Simulating a {scene}"):
        made = bandcast.simulate.band(seed, **{name: v for name, v in asked.items() if v is not None})
    bandcast.write(made["power_db"], output)
    if truth:
        bandcast.write(made["busy"], truth)
    print(f"Wrote {made.sizes['time']:,} sweeps of {made.sizes['freq']:,} bins to {output}")

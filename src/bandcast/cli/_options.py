"""Arguments and options that several commands share. The library parses the quantities."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import bandcast

if TYPE_CHECKING:
    import xarray as xr

Logs = Annotated[
    list[Path],
    Argument(
        metavar="LOG...",
        help="Sweep logs, folders of them or IQ recordings, read as one.",
        show_default=False,
    ),
]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the result to this file.")
]
Json = Annotated[bool, Option("--json", help="Give the result as JSON.")]
Band = Annotated[str | None, Option(metavar="LOW:HIGH", help="Only this range, such as 88M:108M.")]
Ignore = Annotated[
    list[str] | None, Option(metavar="LOW:HIGH", help="Recommend nothing in this range. Repeat for more.")
]
Bandwidth = Annotated[str | None, Option(metavar="HZ", help="Channel width, such as 200k.")]
Plan = Annotated[
    str | None, Option(metavar="NAME|FILE", help="A channel plan, built in (see `bandcast plan`) or as CSV.")
]
Guard = Annotated[
    str, Option("--guard", metavar="HZ", help="A guard band on each side of a channel, such as 25k.")
]
Correction = Annotated[
    Path | None, Option(metavar="FILE", help="A table of frequencies, and the dB to add to the levels there.")
]
Baseline = Annotated[
    Path | None, Option(metavar="LOG", help="A scan with the input terminated. Its lines are not signals.")
]
Count = Annotated[int, Option("--count", "-n", help="How many channels to recommend.")]
Horizon = Annotated[str, Option(metavar="SLOTS|TIME", help="How far ahead: sweeps (12) or a time (2h).")]
OwnHorizon = Annotated[
    str | None,
    Option(
        metavar="SLOTS|TIME",
        help="How far ahead: sweeps or a time (2h). Default: 12, or a saved model's own.",
    ),
]
Model = Annotated[
    str, Option(metavar="NAME|FILE", help="A forecaster's name, a saved model, or your own mine.py.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A model's setting, such as order=2.")
]
Pfa = Annotated[float, Option(help="False-alarm rate of each channel in each sweep.")]
Threshold = Annotated[
    float | None, Option("--threshold", metavar="DB", help="Call levels above this busy, whatever the noise.")
]
Floor = Annotated[
    float | None,
    Option("--floor", metavar="DB", help="The noise floor, where the log itself cannot show it."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Spread the work over this Dask cluster: tcp://host:8786.")
]
Seed = Annotated[int, Option(min=0, help="Seed for everything random.")]
Timezone = Annotated[
    str | None,
    Option(metavar="ZONE", help="The zone of the receiver's clock, such as Europe/Berlin. Times become UTC."),
]

Reading = dict[str, Any]
_READING = {
    "start": Annotated[
        str | None,
        Option(metavar="TIME", help="Only from then on: 2025-06-01T12:00, 90s in, or -2h from the end."),
    ],
    "stop": Annotated[str | None, Option(metavar="TIME", help="Only until then, written like --start.")],
    "timezone": Timezone,
    "rate_hz": Annotated[
        str | None, Option("--rate", metavar="HZ", help="IQ: the sample rate, such as 2.4M.")
    ],
    "center_hz": Annotated[str | None, Option("--center", metavar="HZ", help="IQ: the centre frequency.")],
    "recorded": Annotated[
        str | None,
        Option(metavar="TIME", help="IQ, or a log without times: when it began, such as 2025-06-01T12:00Z."),
    ],
    "sweep_s": Annotated[
        str | None,
        Option("--sweep-time", metavar="TIME", help="A log without times: from one sweep to the next."),
    ],
    "freqs_hz": Annotated[
        str | None,
        Option(
            "--freqs",
            metavar="FIRST:LAST",
            help="A bare matrix: its first and last column, such as 88M:108M.",
        ),
    ],
    "datatype": Annotated[str | None, Option(metavar="TYPE", help="Raw IQ: cu8, cs8, cs16, cf32 and so on.")],
    "channel": Annotated[
        int | None, Option(metavar="N", help="Which of several IQ channels or traces, from 0.")
    ],
}
Judging = dict[str, Any]
_JUDGING = {
    "guard_hz": (Guard, "0"),
    "pfa": (Pfa, 1e-3),
    "threshold_db": (Threshold, None),
    "floor_db": (Floor, None),
    "seed": (Seed, 0),
}


class Receiver:
    """How to read a command's logs, and what to take out of them that the receiver put in."""

    def __init__(self, correction: Path | None = None, baseline: Path | None = None, **reading: Any) -> None:
        self.correction, self.baseline, self.reading = correction, baseline, reading
        self.files = correction, baseline

    def read(self, logs: Path | list[Path]) -> "xr.DataArray":
        return self.corrected(bandcast.read(logs, **self.reading))

    def corrected(self, log: "xr.DataArray") -> "xr.DataArray":
        return bandcast.correct(log, self.correction, baseline=self.baseline)


def reads(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `bandcast.read`. Its parameter `reading` gets those that were typed."""
    return bundle("reading", **_READING)(command)


def receives(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `bandcast.read` and `bandcast.correct`, in its parameter `receiver`."""
    return bundle("receiver", Receiver, **_READING, correction=Correction, baseline=Baseline)(command)


def judges(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options by which channels are judged, as keywords in its parameter `judging`."""
    return _bundled(command, "judging", _JUDGING)


def bundle(target: str, made: type = dict, /, **hints: Any) -> Callable[..., Any]:
    """A decorator that gives a command these options. Its parameter `target` gets those that were typed."""
    options = {name: (hint, None) for name, hint in hints.items()}
    return lambda command: _bundled(command, target, options, made)


def _bundled(
    command: Callable[..., None], target: str, options: dict[str, Any], made: type = dict
) -> Callable[..., None]:
    @wraps(command)
    def run(**given: Any) -> None:
        typed = {name: value for name in options if (value := given.pop(name)) is not None}
        command(**given, **{target: made(**typed)})

    kind = inspect.Parameter.KEYWORD_ONLY
    shared = [
        inspect.Parameter(name, kind, default=default, annotation=hint)
        for name, (hint, default) in options.items()
    ]
    own = [p.replace(kind=kind) for p in inspect.signature(command).parameters.values() if p.name != target]
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
    return run

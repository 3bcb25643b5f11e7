"""Arguments and options that several commands share. The library parses the quantities."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Logs = Annotated[list[Path], Argument(metavar="LOG...", help="Sweep logs, read as one.", show_default=False)]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the result to this file.")
]
Json = Annotated[bool, Option("--json", help="Give the result as JSON.")]
Band = Annotated[str | None, Option(metavar="LOW:HIGH", help="Only this range, such as 88M:108M.")]
Ignore = Annotated[
    list[str] | None, Option(metavar="LOW:HIGH", help="Recommend nothing in this range. Repeat for more.")
]
Bandwidth = Annotated[str | None, Option(metavar="HZ", help="Channel width, such as 200k.")]
Count = Annotated[int, Option("--count", "-n", help="How many channels to recommend.")]
Horizon = Annotated[str, Option(metavar="SLOTS|TIME", help="How far ahead: sweeps (12) or a time (2h).")]
Model = Annotated[str, Option(metavar="NAME|FILE", help="A forecaster's name, or a saved model.")]
Pfa = Annotated[float, Option(help="False-alarm rate of each channel in each sweep.")]
Threshold = Annotated[
    float | None, Option("--threshold", metavar="DB", help="Call levels above this busy, whatever the noise.")
]
Floor = Annotated[
    float | None,
    Option("--floor", metavar="DB", help="The noise floor, where the log itself cannot show it."),
]
Seed = Annotated[int, Option(min=0, help="Seed for everything random.")]
Timezone = Annotated[
    str | None,
    Option(metavar="ZONE", help="The zone of the receiver's clock, such as Europe/Berlin. Times become UTC."),
]

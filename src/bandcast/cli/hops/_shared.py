"""The options and checks that the hop commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bandcast

Input = Annotated[
    Path,
    Argument(
        metavar="INPUT",
        help="An IQ recording, a burst table, a log of time or slot and channel or frequency, or one column.",
        show_default=False,
    ),
]
Hopper = Annotated[int | None, Option(metavar="N", help="Which of several hoppers, from 1.")]
Slot = Annotated[
    str | None,
    Option(metavar="TIME", help="The slot length, such as 10ms, or 0 to count the hops. Default: found."),
]
Kind = Annotated[str | None, Option(metavar="labels|values", help="Channel labels or continuous values.")]
Tune = Annotated[str | None, Option(metavar="TIME", help="Tune a network for this long, such as 5min.")]
percent = "{:.1%}".format


def checked_settings(names: list[str], texts: list[str] | None) -> dict[str, Any]:
    """The settings after `--set`, checked before the input is read."""
    from bandcast.learn.family import shared_out
    from bandcast.learn.settings import parse

    given = parse(texts or [])
    shared_out(names, given, "hops")
    return given


@contextmanager
def about(source: Path) -> Iterator[None]:
    """Name the file in a complaint about its sequence."""
    try:
        yield
    except bandcast.BandcastError as error:
        text = str(error)
        raise bandcast.BandcastError(f"{source}: {text[0].lower()}{text[1:]}") from error

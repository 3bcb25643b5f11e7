"""The command line: parse arguments, call the library, print. One file per command."""

import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

import bandcast
from bandcast import progress
from bandcast.cli import _progress

# Plain help keeps Rich out of start-up.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)

_COMMANDS = (
    "demo report info convert plan occupancy compare forecast backtest recommend "
    "blocklist mics sense replay watch map bursts tune simulate"
)

for _name in _COMMANDS.split():
    app.command()(getattr(import_module(f"bandcast.cli.{_name}"), _name))
app.add_typer(import_module("bandcast.cli.hops").app, name="hops")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bandcast {bandcast.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn what a radio receiver heard into what will be clear next."""


def main(args: list[str] | None = None) -> None:
    if args is None and not any(arg.startswith("--scheduler") for arg in sys.argv):
        # xarray loads Dask wherever it is installed, which takes longer than reading a small log.
        sys.modules.setdefault("dask", None)  # type: ignore[arg-type]
    with warnings.catch_warnings(), progress.shown_by(_progress.listener()):
        warnings.simplefilter("default", bandcast.BandcastWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        try:
            app(args, prog_name="bandcast")
        except bandcast.BandcastError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(2)

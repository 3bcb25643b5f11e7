"""The command line: parse arguments, call the library, print. One file per command."""

import atexit
import gc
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
    "blocklist mics sense replay watch map bursts tune"
)

for _name in _COMMANDS.split():
    app.command()(getattr(import_module(f"bandcast.cli.{_name}"), _name))
for _name in ["hops", "simulate"]:
    app.add_typer(import_module(f"bandcast.cli.{_name}").app, name=_name)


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


def _tune_process() -> None:
    """Savings for a process that runs one command. Together they halve the time for a small log."""
    gc.set_threshold(2000, 50, 100)  # or the collector goes through every module again and again as they load
    atexit.register(gc.freeze)  # and several times more at the end
    if not any(arg.startswith("--scheduler") for arg in sys.argv):
        sys.modules.setdefault("dask", None)  # type: ignore[arg-type]  # xarray loads it if it can


def main(args: list[str] | None = None) -> None:
    if args is None:
        _tune_process()
    with warnings.catch_warnings(), progress.shown_by(_progress.listener()):
        warnings.simplefilter("default", bandcast.BandcastWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        try:
            app(args, prog_name="bandcast")
        except bandcast.BandcastError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(2)

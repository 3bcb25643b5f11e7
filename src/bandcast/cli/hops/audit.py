"""bandcast hops audit"""

from typing import Annotated

from typer import Option

import bandcast
from bandcast import files
from bandcast.cli import _options, _output
from bandcast.cli.hops._shared import Hopper, Input, Kind, Slot, about


@_options.reads
def audit(
    source: Input,
    reading: _options.Reading,
    channels: Annotated[
        int | None, Option(metavar="N", help="How many channels the plan has. Default: those that were used.")
    ] = None,
    networks: Annotated[
        int | None,
        Option(
            metavar="N", help="How many neural networks to try, up to 5. Default: one, where it could help."
        ),
    ] = None,
    hopper: Hopper = None,
    slot: Slot = None,
    kind: Kind = None,
    seed: _options.Seed = 0,
    output: _options.Output = None,
    as_json: _options.Json = False,
) -> None:
    """Tell how easy a hop sequence is to guess."""
    files.check_output(output, [source])
    log = bandcast.hops.read(source, hopper=hopper, slot_s=slot, kind=kind, **reading)
    with about(source):
        found = bandcast.hops.audit(log, channels=channels, networks=networks, seed=seed)
    table = None
    if output and ".csv" in output.name.lower():
        import pandas as pd

        table = pd.json_normalize(found.summary())
    _output.emit(str(found), found.summary(), table=table, as_json=as_json, output=output)

import inspect
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bandcast
from bandcast import files
from bandcast.cli import _options as opt
from bandcast.cli import _output
from bandcast.cli._advice import Budget
from bandcast.errors import BandcastError


@opt.receives
def replay(
    logs: opt.Logs,
    receiver: opt.Receiver,
    budget: Budget = None,
    policies: Annotated[
        list[str] | None,
        Option("--policy", metavar="MODULE:CLASS", help="Run a policy of your own too. Repeat for more."),
    ] = None,
    plan: opt.Plan = None,
    guard: opt.Guard = "0",
    bandwidth: opt.Bandwidth = None,
    band: opt.Band = None,
    risk: Annotated[float, Option(help="bandcast stays silent if a collision is likelier than this.")] = 1.0,
    sense_cost: Annotated[float, Option(help="The share of a slot that sensing one channel takes.")] = 0.0,
    switch_cost: Annotated[float, Option(help="The share of a slot that a change of channel takes.")] = 0.0,
    pfa: opt.Pfa = 1e-3,
    threshold: opt.Threshold = None,
    floor: opt.Floor = None,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
    output: opt.Output = None,
) -> None:
    """Run channel access policies over a log, and count their collisions."""
    from bandcast.advise.wording import percent, unknown

    own = {name: _imported(name) for name in policies or []}
    code = [getattr(inspect.getmodule(policy), "__file__", None) for policy in own.values()]
    files.check_output(output, [*logs, plan, *receiver.files, *code])
    table = bandcast.replay(
        receiver.read(logs),
        budget,
        policies=own,
        plan=plan,
        guard_hz=guard,
        bandwidth_hz=bandwidth,
        band_hz=band,
        most_risk=risk,
        sense_cost=sense_cost,
        switch_cost=switch_cost,
        pfa=pfa,
        threshold_db=threshold,
        floor_db=floor,
        seed=seed,
    )
    about = table.attrs
    columns: dict[str, Any] = {
        "policy": ("policy", str),
        "throughput": ("throughput", "{:.1%}".format),
        "collisions": ("collisions", "{:.2%}".format),
        "false_alarms": ("false alarms", "{:.1%}".format),
        "missed": ("missed", "{:.1%}".format),
        "switches": ("switches", "{:,}".format),
        "sensing_saved": ("sensing saved", percent),
    }
    if table["unscored"].any():
        columns["unscored"] = ("unobserved slots", "{:,}".format)
    lines = [
        _output.aligned(table, columns),
        "",
        f"Scored on the last {about['slots']:,} slots, sensing {about['budget']:,} of "
        f"{about['channels']:,} channels in each.",
        *unknown(about["unknown"]),
        about["verdict"],
    ]
    _output.emit("\n".join(lines), {"policies": table, **about}, table=table, as_json=as_json, output=output)


def _imported(name: str) -> Any:
    from pkgutil import resolve_name

    sys.path.append(str(Path.cwd()))  # last, so that no file here can stand in for a library
    try:
        found = resolve_name(name)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise BandcastError(
            f"Cannot load the policy '{name}' ({error}); write it like mine:Policy."
        ) from error
    finally:
        sys.path.pop()
    if not callable(found):
        raise BandcastError(f"The policy '{name}' is not a class; write it like mine:Policy.")
    return found

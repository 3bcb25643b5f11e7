import math
from typing import Any

import bandcast
from bandcast import files, units
from bandcast.cli import _options as opt
from bandcast.cli import _output
from bandcast.cli._advice import CHANNEL_COLUMNS, Budget


@opt.receives
def sense(
    logs: opt.Logs,
    receiver: opt.Receiver,
    budget: Budget = "25%",
    plan: opt.Plan = None,
    guard: opt.Guard = "0",
    bandwidth: opt.Bandwidth = None,
    band: opt.Band = None,
    pfa: opt.Pfa = 1e-3,
    threshold: opt.Threshold = None,
    floor: opt.Floor = None,
    as_json: opt.Json = False,
    output: opt.Output = None,
) -> None:
    """Say which channels are most worth measuring next."""
    from bandcast.advise.wording import percent, unknown

    files.check_output(output, [*logs, plan, *receiver.files])
    table = bandcast.sense(
        receiver.read(logs),
        budget or "25%",
        plan=plan,
        guard_hz=guard,
        bandwidth_hz=bandwidth,
        band_hz=band,
        pfa=pfa,
        threshold_db=threshold,
        floor_db=floor,
    )
    about = table.attrs
    columns: dict[str, Any] = {
        **{name: shown for name, shown in CHANNEL_COLUMNS.items() if name in table},
        "p_free": ("free", percent),
        "doubt": ("doubt", "{:.2f}".format),
        "unheard_s": ("last heard", lambda s: f"{units.format_s(s)} ago" if s else "in the last sweep"),
    }
    note = f"Measure these {len(table):,} of {about['channels']:,} channels next, the most valuable first."
    if not math.isnan(about["use_hz"]):
        note += (
            f" The likeliest to be free in the next slot is {units.format_hz(about['use_hz'])}"
            f" ({percent(about['use_p_free'])})."
        )
    text = "\n".join([_output.aligned(table, columns), "", note, *unknown(about["unknown"])])
    _output.emit(text, {"measure": table, **about}, table=table, as_json=as_json, output=output)

import math
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import bandcast
from bandcast import files, units
from bandcast.cli import _options as opt
from bandcast.cli import _output
from bandcast.cli._advice import CHANNEL_COLUMNS
from bandcast.errors import BandcastError

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 24
_MOST_NAMED = 80
By = Annotated[
    str | None,
    Option(metavar="channel|band|hour|signal|flag", help="Give only this table, with all its rows."),
]


@opt.receives
def occupancy(
    logs: opt.Logs,
    receiver: opt.Receiver,
    by: By = None,
    bandwidth: opt.Bandwidth = None,
    plan: opt.Plan = None,
    guard: opt.Guard = "0",
    band: opt.Band = None,
    pfa: opt.Pfa = 1e-3,
    threshold: opt.Threshold = None,
    floor: opt.Floor = None,
    scheduler: opt.Scheduler = None,
    as_json: opt.Json = False,
    output: opt.Output = None,
) -> None:
    """Show how busy the channels are, list the signals, and flag what the receiver may have made."""
    from bandcast import cluster, spectrum
    from bandcast.detect.activity.busy import Detector
    from bandcast.detect.activity.occupancy import Counts

    if by not in (None, "band", "channel", "hour", "signal", "flag"):
        raise BandcastError(f"--by is channel, band, hour, signal or flag, not '{by}'.")
    files.check_output(output, [*logs, plan, *receiver.files])
    chosen = None if plan is None else bandcast.plan(plan)
    kinds, tables = [by] if by else ["band", "signal", "channel", "hour", "flag"], {}
    with cluster.on(scheduler):
        log = spectrum.check_observed(receiver.read(logs))
        noise, counts = bandcast.noise_floor(log, floor_db=floor), None
        for kind in kinds:
            if kind == "flag":
                tables[kind] = bandcast.flags(log, band_hz=band, noise=noise)
            elif kind == "signal":
                tables[kind] = bandcast.signals(
                    log, band_hz=band, pfa=pfa, threshold_db=threshold, floor_db=floor, noise=noise
                )
            else:
                detector = Detector.of(log, pfa, threshold, floor, noise)
                counts = counts or Counts.of(log, detector, chosen, bandwidth, guard, band)
                tables[kind] = counts.table(kind)
    revisit_s = spectrum.revisit_s(log)
    parts = [
        "This is a single sweep: it shows one moment and no more."
        if math.isnan(revisit_s)
        else f"Channels were revisited every {units.format_s(revisit_s)}; anything shorter can pass unseen.",
        *(_section(kind, table, spectrum.unit(log), whole=bool(by)) for kind, table in tables.items()),
    ]
    data = {
        "revisit_s": revisit_s,
        **{"band" if k == "band" else f"{k}s": table for k, table in tables.items()},
    }
    text = "\n\n".join(filter(None, parts))
    _output.emit(text, data, table=tables[by or "channel"], as_json=as_json, output=output)


def _section(kind: str, table: "pd.DataFrame", unit: str, *, whole: bool) -> str:
    from bandcast.advise.wording import percent

    if kind == "flag":
        return _flags(table, whole=whole)
    if table.empty:
        return "No signal stands out from the noise." if kind == "signal" else "The log has no times of day."
    title = {"band": "Whole band", "signal": "Signals", "channel": "Channels", "hour": "By hour of day"}[kind]
    if not whole and len(table) > (_MOST_NAMED if "name" in table else _MOST_ROWS):
        key, which = ("snr_db", "strongest") if kind == "signal" else ("occupancy", "busiest")
        most = _MOST_ROWS if kind == "signal" else _MOST_ROWS // 3
        title += f": the {most} {which} of {len(table):,} (--by {kind} lists all)"
        table = table.nlargest(most, key).sort_index()
    columns: dict[str, Any] = {
        "hour": ("hour", "{:02d}:00".format),
        "name": ("channel", str),
        "freq_hz": CHANNEL_COLUMNS["freq_hz"] if "name" in table else ("centre", units.format_hz),
        "bandwidth_hz": ("width", lambda hz: units.format_hz(hz, 3) if hz else "-"),
        "occupancy": (
            "busy",
            lambda share: "unknown" if share < 0 else percent(share) if share else "none seen",
        ),
        "low": ("95% from", percent),
        "high": ("to", percent),
        "sweeps": ("sweeps", "{:,}".format),
        "duty": ("duty", percent),
        "on_s": ("on", units.format_s),
        "off_s": ("off", units.format_s),
        "peak_db": ("peak", f"{{:.1f}} {unit}".format),
        "snr_db": ("over noise", "{:.0f} dB".format),
        "first_seen": ("first seen", "{:%Y-%m-%d %H:%M:%S}".format),
        "last_seen": ("last seen", "{:%Y-%m-%d %H:%M:%S}".format),
    }
    if unit == "busy":  # a table of 0 and 1 has no levels
        del columns["peak_db"], columns["snr_db"]
    if kind == "channel":
        table = table.fillna({"occupancy": -1})
    return f"{title}\n" + _output.aligned(table, {name: columns[name] for name in columns if name in table})


def _flags(table: "pd.DataFrame", *, whole: bool) -> str:
    summary = "\n".join(table.attrs["summary"])
    if not whole:
        return summary and f"Flags (--by flag lists all)\n{summary}"
    columns: dict[str, Any] = {
        "kind": ("flag", str),
        "evidence": ("evidence", str),
        "freq_hz": ("frequency", units.format_hz),
        "size_db": ("size", "{:+.1f} dB".format),
        "sweep": ("from sweep", str),
        "sweeps": ("sweeps", str),
        "time": ("time", "{:%Y-%m-%d %H:%M:%S}".format),
    }
    return f"{_output.aligned(table, columns)}\n\n{summary}" if summary else "Nothing is flagged."

import sys

import bandcast
from bandcast import files, units
from bandcast.cli import _options as opt
from bandcast.cli import _output


@opt.reads
def recommend(
    logs: opt.Logs,
    reading: opt.Reading,
    bandwidth: opt.Bandwidth = None,
    count: opt.Count = 4,
    horizon: opt.OwnHorizon = None,
    band: opt.Band = None,
    ignore: opt.Ignore = None,
    model: opt.Model = "auto",
    pfa: opt.Pfa = 1e-3,
    threshold: opt.Threshold = None,
    floor: opt.Floor = None,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
    output: opt.Output = None,
) -> None:
    """Choose the channels most likely to stay clear."""
    from bandcast.advise.wording import percent

    if output:
        files.check_output(output, [*logs, model])
    picks = bandcast.recommend(
        bandcast.read(logs, **reading),
        bandwidth,
        count,
        horizon,
        model=model,
        band_hz=band,
        ignore_hz=ignore,
        pfa=pfa,
        threshold_db=threshold,
        floor_db=floor,
        seed=seed,
    )
    about = picks.attrs
    columns = {
        "freq_hz": ("centre", units.format_hz),
        "bandwidth_hz": ("width", lambda hz: units.format_hz(hz, 4) if hz else "-"),
        "p_clear": (
            f"clear for {units.format_s(about['horizon_s'])}" if about["model"] else "clear",
            percent,
        ),
        "reason": ("why", str),
    }
    notes = list(about["cautions"])
    if about["calibration"]:
        tested = about["calibration"]
        top = max(tested, key=lambda row: (row["count"] >= 100, row["predicted"]))
        notes.append(
            f"On held-out sweeps, channels given the best chances ({percent(top['predicted'])} on average) "
            f"stayed clear {percent(top['observed'])} of the time."
        )
    text = "\n".join([_output.aligned(picks, columns), "", *notes, about["notice"]])
    _output.emit(text, {"channels": picks, **about}, table=picks, as_json=as_json, output=output)
    if output:  # a CSV file has no place for them
        print(*about["cautions"], about["notice"], sep="\n", file=sys.stderr)

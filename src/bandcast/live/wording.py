"""The state of a watch in plain words. The page puts them in place as text, never as HTML."""

from types import SimpleNamespace
from typing import Any

from bandcast.advise.wording import percent
from bandcast.live.engine import LEARNING_SWEEPS
from bandcast.report.wording import chance, channel_name, counted, frequency
from bandcast.units import format_hz, format_s

_LIKELY = 0.5
_MOST_LINES = 8


def of(state: dict[str, Any]) -> dict[str, Any]:
    return {
        "status": state["status"],
        "text": {
            **_advice(state),
            "status": state["status"],
            "alarm": _alarm(state),
            "now": _now(state),
            "promises": _promises(state["score"]),
            "skill": _skill(state),
            "cautions": " ".join(state["cautions"]),
            "calm": "" if state["events"] else _calm(state),
            "sound": "" if state["notes"] else "No trouble so far.",
        },
        "lists": {
            "picks": [_pick(rank, pick) for rank, pick in enumerate(state["recommended"], 1)],
            "events": [_event(event) for event in state["events"][::-1][:_MOST_LINES]],
            "notes": [_note(note) for note in state["notes"][::-1][:_MOST_LINES]],
        },
    }


def _name(pick: dict[str, Any]) -> str:
    centre = channel_name(SimpleNamespace(freq_hz=pick["freq_hz"], bandwidth_hz=pick["bandwidth_hz"]))
    return f"{pick['name']} ({centre})" if "name" in pick else centre


def _advice(state: dict[str, Any]) -> dict[str, str]:
    if not state["recommended"]:
        heard = f"{counted(state['sweeps'], 'sweep')} so far."
        return {
            "headline": "Learning the band" if state["sweeps"] else "Waiting for the first sweep",
            "advice": heard,
        }
    best = state["recommended"][0]
    name = f"{'channel ' * ('name' in best)}{_name(best)}"
    if state["status"] != "live":
        return {"headline": f"Last pick: {name}", "advice": "No sweeps are coming, so it may be busy by now."}
    if best["p_clear"] is None:
        return {
            "headline": f"Quietest so far: {name}",
            "advice": "A chance comes when more sweeps have been heard.",
        }
    span = format_s(state["horizon_s"])
    odds = f"Its chance of staying clear for the next {span} is {chance(best['p_clear'])}."
    return {
        "headline": f"{'Best now' if best['p_clear'] > _LIKELY else 'Least busy'}: {name}",
        "advice": odds,
    }


def _alarm(state: dict[str, Any]) -> str:
    silent = format_s(round(state["silent_s"]))
    cut = " Its last line is half written." * state["half_written"]
    return {
        "stalled": f"The source has stalled: no sweep for {silent}.{cut}",
        "lost": f"The source is gone: no sweep for {silent}. bandcast keeps trying.",
        "ended": "The source has ended. This is the last that was heard.",
    }.get(state["status"], "")


def _now(state: dict[str, Any]) -> str:
    if not state["sweeps"]:
        return "Nothing yet."
    pace = f", one every {format_s(state['revisit_s'])}" if state["revisit_s"] else ""
    parts = [f"{counted(state['sweeps'], 'sweep')} of {counted(state['bins'], 'bin')}{pace}."]
    if state["occupancy"] is not None:
        parts.append(f"{percent(state['occupancy'])} of the band is busy.")
    if state["floor_db"] is not None:
        parts.append(f"The noise floor is at {_db(state['floor_db'])}.")
    return " ".join(parts)


def _promises(score: dict[str, Any]) -> str:
    if not score["picks"]:
        return "Each pick is scored when its horizon has passed."
    return (
        f"Of {counted(score['picks'], 'pick')} so far, {percent(score['clear_observed'])} stayed clear, "
        f"against a stated chance of {percent(score['clear_predicted'])}."
    )


def _skill(state: dict[str, Any]) -> str:
    score = state["score"]
    if not score["cells"]:
        return "Each forecast is scored by the sweep after it."
    return (
        f"Brier score {score['brier']:.3f} on the next sweep, against {score['brier_persistence']:.3f} "
        f"for “nothing changes” and {score['brier_average']:.3f} for “as usual”. Lower is better."
    )


def _calm(state: dict[str, Any]) -> str:
    return (
        "None so far."
        if state["sweeps"] >= LEARNING_SWEEPS
        else f"They start after {LEARNING_SWEEPS} sweeps."
    )


def _pick(rank: int, pick: dict[str, Any]) -> list[str]:
    free = format_s(pick["free_s"])
    now = {True: "Busy now", False: f"Free for {free}", None: "Not heard in the last sweep"}[pick["busy"]]
    reason = f"{now}; lately busy {percent(pick['occupancy'])} of the time."
    if pick["busy"] is not None and not pick["occupancy"]:
        reason = f"Nothing seen in the last {free}."
    return [
        str(rank),
        _name(pick),
        f"{format_hz(pick['bandwidth_hz'], 3)} wide" if pick["bandwidth_hz"] else "one bin",
        "not known yet" if pick["p_clear"] is None else chance(pick["p_clear"]),
        reason,
    ]


def _event(event: dict[str, Any]) -> list[str]:
    if event["event"] == "new_signal":
        where, width = (
            frequency(event["freq_hz"], event["bandwidth_hz"], 5),
            format_hz(event["bandwidth_hz"], 3),
        )
        text = f"New signal at {where}, {width} wide, {event['snr_db']:.0f} dB over the noise."
    elif event["event"] == "floor_shift":
        way = "rose" if event["shift_db"] > 0 else "fell"
        text = f"The noise floor {way} by {_db(abs(event['shift_db']))}, to {_db(event['floor_db'])}."
    else:
        text = f"The recommended {_name(event)} turned busy."
    return [event["time"][11:19], text]


def _note(note: dict[str, Any]) -> list[str]:
    return [
        note["time"][11:19],
        note["message"] + (f" ({note['count']:,} times)" if note["count"] > 1 else ""),
    ]


def _db(level_db: float) -> str:
    return f"{level_db:.1f} dB".replace("-", "−")

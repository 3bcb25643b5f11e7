"""The state of a watch in Prometheus's text format."""

from typing import Any

from bandcast.live.score import BRIERS

_STATUSES = "waiting", "live", "stalled", "lost", "ended"


def text(state: dict[str, Any]) -> str:
    """What is not known yet has no sample. No label holds a user's text."""
    score = state["score"]
    statuses = {f'status="{name}"': name == state["status"] for name in _STATUSES}
    events = {f'event="{name}"': count for name, count in state["event_counts"].items()}
    briers = {f'model="{model}"': score[name] for model, name in BRIERS.items()}

    def by_rank(key: str) -> dict[str, Any]:
        return {f'rank="{rank}"': pick[key] for rank, pick in enumerate(state["recommended"], 1)}

    families: list[tuple[str, str, Any]] = [
        ("status", "1 for the state that the source is in", statuses),
        ("sweeps_total", "Sweeps heard", state["sweeps"]),
        ("silent_seconds", "Time since the last sweep", state["silent_s"]),
        ("fits_total", "Models fitted", state["fits"]),
        ("notes_total", "Troubles with the source or the output", state["note_count"]),
        ("events_total", "Events raised", events),
        ("noise_floor_db", "The noise floor of the typical bin", state["floor_db"]),
        ("occupancy_ratio", "The share of the band that is busy now", state["occupancy"]),
        ("pick_frequency_hertz", "A recommended centre", by_rank("freq_hz")),
        ("pick_clear_probability", "A pick's chance of staying clear", by_rank("p_clear")),
        ("pick_busy", "1 if a pick is busy now", by_rank("busy")),
        ("picks_scored_total", "Picks whose horizon has passed", score["picks"]),
        ("clear_predicted_ratio", "The scored picks' mean chance of staying clear", score["clear_predicted"]),
        ("clear_observed_ratio", "The share of scored picks that stayed clear", score["clear_observed"]),
        ("brier_score", "Of the chances of being busy in the next sweep", briers),
    ]
    out = []
    for name, meaning, values in families:
        kind = "counter" if name.endswith("_total") else "gauge"
        out += [f"# HELP bandcast_{name} {meaning}.", f"# TYPE bandcast_{name} {kind}"]
        for label, value in values.items() if isinstance(values, dict) else [("", values)]:
            if value is not None:
                out.append(f"bandcast_{name}{'{' + label + '}' if label else ''} {float(value)!r}")
    return "\n".join(out) + "\n"

"""Recommendations in words."""

from typing import Any

import numpy as np
import pandas as pd

from bandcast import units
from bandcast.advise.evidence import beyond_false_alarms
from bandcast.advise.ranking import DEAF_DB

NOTICE = (
    "Quiet does not mean permitted: check the rules where you are before you transmit. "
    "Users too weak, too brief or too far away for this receiver may still be there."
)
_NAMED = 12
_RAISED_DB = 0.5
_NEAR_WIDTHS = 2


def percent(share: float) -> str:
    """`37%` or `0.42%`, never rounded to 0% or 100%."""
    if share in (0, 1) or 0.1 <= share < 0.9895:
        return f"{share:.0%}"
    if share < 0.1:
        return f"{100 * share:.2g}%" if share >= 1e-4 else "<0.01%"
    return f"{share:.1%}" if share <= 0.999 else ">99.9%"


def reason(pick: Any, pfa: float, log: str = "") -> str:
    """Why a pick stands where it does. `pfa` is 0 under a fixed threshold; `log` names the busiest log."""
    if pick.sweeps == 1:
        parts = [f"{'Busy' if pick.occupancy else 'Free'} in the only sweep that covers it"]
    elif pick.occupancy == 0:
        most = percent(pick.occupancy_high)
        parts = [f"Nothing seen in {pick.sweeps:,} sweeps (busy at most {most} of the time)"]
    elif not beyond_false_alarms(pick.occupancy * pick.sweeps, pick.sweeps, pfa):
        parts = [f"Busy {percent(pick.occupancy)} of the time, no more than false alarms explain"]
    else:
        now = f"free for the last {units.format_s(pick.free_s)}" if pick.free_s else "busy when last heard"
        parts = [f"Busy {percent(pick.occupancy)} of the time, {now}"]
    if log:
        parts[0] = f"At worst ({log}): {parts[0][0].lower()}{parts[0][1:]}"
    if pick.level_db < _RAISED_DB:
        parts.append("at the noise floor")
    return "; ".join([*parts, *drawbacks(pick)]) + "."


def drawbacks(pick: Any) -> list[str]:
    """What speaks against a pick, besides its busy share."""
    said = []
    if pick.level_db >= _RAISED_DB:
        said.append(f"{pick.level_db:.1f} dB above the floor")
    if pick.unheard_s:
        said.append(f"not observed in the last {units.format_s(pick.unheard_s)} of the log")
    if 0 < pick.distance_hz < _NEAR_WIDTHS * pick.bandwidth_hz:
        said.append(f"{units.format_hz(pick.distance_hz, 2)} from a strong signal")
    if pick.sag_db >= DEAF_DB:
        said.append(f"the receiver is {pick.sag_db:.1f} dB deafer here")
    return said


def cautions(picks: pd.DataFrame, count: int, too_short: str | None) -> list[str]:
    """What a reader must know before taking the picks as good."""
    said = [f"No chances are given, and the order follows the record alone. {too_short}"] if too_short else []
    if len(picks) < count:
        said.append(f"Only {len(picks)} of the {count:,} channels asked for could be placed without overlap.")
    poor = int((picks["p_clear"].fillna(1 - picks["occupancy"]) <= 0.5).sum())
    if poor and poor == len(picks):
        said.append("No channel is likely to stay clear; these are only the least busy.")
    elif poor:
        said.append(f"{poor} of these {len(picks)} channels will more likely than not be busy at some point.")
    return said


def rule_unmet(n_found: int, least: float, best: float, too_short: str | None) -> str:
    if too_short:
        return f"No channel can be shown to meet the rule. {too_short}"
    sure = f"{100 * least:g}% sure to stay clear"
    if not n_found:
        return f"No channel is {sure}; the best has a chance of {percent(np.nan_to_num(best))}."
    return f"Only {n_found:,} without overlap {'is' if n_found == 1 else 'are'} {sure}."


def unknown(names: list[str]) -> list[str]:
    """A sentence on a plan's channels that were not heard, if there are any."""
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return (
        [f"Unknown, since the log does not cover them: {', '.join(names[:_NAMED])}{more}."] if names else []
    )

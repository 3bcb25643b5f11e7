"""Access policies run over a log, slot by slot."""

import operator
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import progress, spectrum, units
from bandcast.advise.access.slot_levels import SlotLevels, budget_in_channels, channels_of
from bandcast.advise.policies import RULES, Choice, Maker, Oracle, Policy
from bandcast.advise.scheduler import Scheduler
from bandcast.advise.wording import percent
from bandcast.errors import BandcastError
from bandcast.forecast import horizon
from bandcast.forecast.backtest import TRAINING_SHARE
from bandcast.forecast.model import checked
from bandcast.io import plan_table
from bandcast.learn import scores

SILENT = -1
_LEAST_SWEEPS = 10
_BLOCKS = 20  # stretches of the test that count as independent
_ALL_SENSED = "{}, sensing all"


class Trace(NamedTuple):
    """What a policy did in each slot."""

    channel: np.ndarray
    sensed: np.ndarray  # (slot, channel)
    said_busy: np.ndarray | None  # (slot, channel)


def replay(
    log: xr.DataArray,
    budget: int | str | None = None,
    *,
    policies: Mapping[str, Maker] | None = None,
    plan: "plan_table.PlanLike | None" = None,
    guard_hz: str | float = 0,
    bandwidth_hz: str | float | None = None,
    band_hz: units.Range | None = None,
    most_risk: float = 1.0,
    sense_cost: float = 0.0,
    switch_cost: float = 0.0,
    pfa: float = 1e-3,
    threshold_db: ArrayLike | None = None,
    floor_db: ArrayLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for bandcast's policy, each of `policies`, the simple rules and an oracle; see docs/sensing.md.

    Each runs from the first sweep, senses at most `budget` channels a slot (a number, or a share such as
    "25%"), and is scored on the last 30%. bandcast stays silent where its risk would pass `most_risk`.
    The costs are the shares of a slot that sensing one channel and a switch take from the throughput.
    """
    log = spectrum.check_observed(log)
    horizon.require(log, _LEAST_SWEEPS, "A replay")
    for name, share in {"risk": most_risk, "sensing cost": sense_cost, "switching cost": switch_cost}.items():
        if not 0 <= share <= 1:
            raise BandcastError(f"The {name} must lie from 0 to 1, not {share}.")
    n_known = int(TRAINING_SHARE * len(log))
    found, names, unknown = channels_of(log, plan, guard_hz, bandwidth_hz, band_hz)
    series = SlotLevels.of(log, found, n_known, pfa, threshold_db, floor_db)
    heard = ~np.isnan(series.excess_db[: series.slot[n_known]]).all(0)
    excess_db, tested = series.excess_db[:, heard], series.slot[n_known:]
    if np.isnan(excess_db[tested]).all():
        raise BandcastError(f"{horizon.place(log)}No channel was observed both early and late in the log.")
    n_channels = excess_db.shape[1]
    count = budget_in_channels(budget, n_channels)

    rules = {name: (make, count) for name, make in RULES.items()}
    if count < n_channels:
        rules |= {_ALL_SENSED.format(name): (RULES[name], n_channels) for name in RULES if name != "random"}
    own = {name: (make, count) for name, make in (policies or {}).items()}
    if taken := own.keys() & {"bandcast", "oracle", *rules}:
        raise BandcastError(f"'{taken.pop()}' is a built-in policy; give yours another name.")
    ours: Maker = partial(Scheduler, most_risk=most_risk)
    entrants = {"bandcast": (ours, count), **own, **rules}
    entrants["oracle"] = (lambda *_: Oracle(excess_db), n_channels)
    rows, collided, silent = [], {}, {}
    with progress.task("Replaying", len(entrants)) as advance:
        for name, (make, allowed) in entrants.items():
            policy = make(n_channels, allowed, np.random.default_rng(checked(seed)))
            trace = run(policy, excess_db, allowed, name)
            row, collided[name] = _score(trace, excess_db, tested, sense_cost, switch_cost)
            silent[name] = float((trace.channel[tested] == SILENT).mean())
            rows.append({"policy": name, **row})
            advance()
    table = pd.DataFrame(rows)
    best = table.set_index("policy")["collisions"][list(RULES)].fillna(1).idxmin()
    table.attrs = {
        "channels": n_channels,
        "freq_hz": found.freq_hz[heard].round(2).tolist(),
        "unknown": [*unknown, *([] if names is None else names[~heard].tolist())],
        "budget": count,
        "slots": len(tested),
        "step_s": series.step_s,
        "best_rule": best,
        **_compared(collided["bandcast"], collided[best], best, silent["bandcast"]),
    }
    return table


def run(policy: Policy, excess_db: np.ndarray, budget: int, name: str = "policy") -> Trace:
    """The only door between a policy and the log: it chooses first, then hears the cells that it sensed."""
    n_slots, n_channels = excess_db.shape
    channel, sensed, said_busy = np.full(n_slots, SILENT), np.zeros(excess_db.shape, bool), None
    for slot, (truth_db, asked) in enumerate(zip(excess_db, sensed, strict=True)):
        choice = policy.choose()
        try:
            use, sense, busy = Choice(*choice)
            if use is not None:
                channel[slot] = range(n_channels).index(operator.index(use))
            if (sense := np.asarray(sense)).size:
                asked[sense] = True
                if sense.min() < 0:
                    raise IndexError("it senses a negative one")
            if busy is not None:
                said_busy = np.zeros(excess_db.shape, bool) if said_busy is None else said_busy
                said_busy[slot] = busy
        except (IndexError, TypeError, ValueError) as error:
            raise BandcastError(
                f"In slot {slot}, '{name}' gave no Choice among channels 0 to {n_channels - 1} ({error})."
            ) from error
        if (n_asked := np.count_nonzero(asked)) > budget:
            raise BandcastError(
                f"In slot {slot}, '{name}' senses {n_asked} channels; the budget is {budget}."
            )
        policy.hear(np.where(asked, truth_db, np.nan))
    return Trace(channel, sensed, said_busy)


def _score(
    trace: Trace, excess_db: np.ndarray, tested: np.ndarray, sense_cost: float, switch_cost: float
) -> tuple[dict[str, float], np.ndarray]:
    """The policy's figures, and its collisions by slot: NaN where the log did not observe its channel."""
    truth_db, channel, sensed = excess_db[tested], trace.channel[tested], trace.sensed[tested]
    sends = channel != SILENT
    met_db = np.where(sends, truth_db[np.arange(len(tested)), channel], 0)
    collided = np.where(np.isnan(met_db), np.nan, met_db > 0)
    switched = np.zeros(len(tested), bool)
    switched[np.flatnonzero(sends)[1:]] = np.diff(channel[sends]) != 0
    airtime = (sends * (1 - sense_cost * sensed.sum(1) - switch_cost * switched)).clip(0)
    false_alarms = missed = np.nan
    if trace.said_busy is not None:
        said = trace.said_busy[tested]
        false_alarms, missed = (
            float(scores.mean(said[truth_db <= 0])),
            float(scores.mean(~said[truth_db > 0])),
        )
    return {
        "throughput": float(scores.mean(airtime * (1 - collided))),
        "collisions": float(scores.mean(collided)),
        "false_alarms": false_alarms,
        "missed": missed,
        "switches": int(switched.sum()),
        "sensing_saved": float(1 - sensed.mean()),
        "unscored": int(np.isnan(collided).sum()),
    }, collided


def _compared(ours: np.ndarray, theirs: np.ndarray, rule: str, silent: float) -> dict[str, float | str]:
    """bandcast's collisions less the rule's, with a 95% interval."""
    block = np.arange(len(ours)) * _BLOCKS // len(ours)
    # Against a reference of ones, the skill of a loss of 1 + d is the mean of -d.
    extra, high, low = (0 - part for part in scores.skill(1 + ours - theirs, np.ones(len(ours)), block))
    figures = f"{percent(float(scores.mean(ours)))} of slots against {percent(float(scores.mean(theirs)))}"
    if np.isnan(extra):
        verdict = "The log observed too little of the chosen channels for a comparison."
    elif high < 0 or low > 0:
        verdict = f"bandcast collided {'less' if high < 0 else 'more'} than the best rule, {rule}: {figures}."
    else:
        verdict = f"bandcast and the best rule, {rule}, cannot be told apart here: {figures} collided."
    if silent:  # which is the easy way not to collide
        verdict += f" bandcast stayed silent in {percent(silent)} of the slots, and the rule in none."
    return {"extra": float(extra), "extra_low": float(low), "extra_high": float(high), "verdict": verdict}

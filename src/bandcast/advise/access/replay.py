"""Access policies run over a log, slot by slot."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import progress, spectrum, units
from bandcast.advise.access.rules import RULES, Rule, oracle
from bandcast.advise.access.slot_levels import SlotLevels, budget_in_channels, channels_of
from bandcast.advise.access.trace import SILENT, blamed_on, run, score
from bandcast.advise.policies import Maker
from bandcast.advise.scheduler import Scheduler
from bandcast.advise.wording import percent
from bandcast.errors import BandcastError, check_count
from bandcast.forecast import horizon
from bandcast.forecast.horizon import TRAINING_SHARE
from bandcast.io import plan_table
from bandcast.learn import scores

_LEAST_SWEEPS = 10
_BLOCKS = 20  # stretches of the test that count as independent
_ALL_SENSED = "{}, sensing all"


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
    """Run channel access policies over a log, and score them on its last 30%.

    Args:
        log: A spectrum.
        budget: The channels that may be sensed in a slot: a number, or a share such as "25%". None is all.
        policies: Your own by name, each a class that takes `(n_channels, budget, rng)`.
        plan, guard_hz, bandwidth_hz, band_hz, pfa, threshold_db, floor_db, seed: As in `recommend`, but
            channels of a width lie side by side.
        most_risk: bandcast's policy stays silent where a collision is likelier than this.
        sense_cost, switch_cost: The shares of a slot that sensing one channel and a switch take.

    Returns:
        A row for bandcast's `policy`, each of yours, the simple rules and an oracle: the shares
        `throughput`, `collisions`, `false_alarms`, `missed` and `sensing_saved`, and the counts `switches`
        and `unscored`. `attrs["verdict"]` compares bandcast with the best rule.
    """
    log = spectrum.check_observed(log)
    if not isinstance(policies, Mapping | None):
        raise BandcastError('Give your policies by name, as in policies={"mine": Mine}.')
    check_count("seed", seed, least=0)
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

    rules = {name: (rule, count) for name, rule in RULES.items()}
    if count < n_channels:
        rules |= {_ALL_SENSED.format(name): (RULES[name], n_channels) for name in RULES if name != "random"}
    own = {name: (_slot_by_slot(make, name), count) for name, make in (policies or {}).items()}
    if taken := own.keys() & {"bandcast", "oracle", *rules}:
        raise BandcastError(f"'{taken.pop()}' is a built-in policy; give yours another name.")
    ours = _slot_by_slot(partial(Scheduler, most_risk=most_risk), "bandcast")
    entrants = {"bandcast": (ours, count), **own, **rules, "oracle": (oracle, n_channels)}
    rows, collided, silent = [], {}, {}
    with progress.task("Replaying", len(entrants)) as advance:
        for name, (rule, allowed) in entrants.items():
            with blamed_on(name) if name in own else nullcontext():
                trace = rule(excess_db, allowed, np.random.default_rng(seed))
            row, collided[name] = score(trace, excess_db, tested, sense_cost, switch_cost)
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


def _slot_by_slot(make: Maker, name: str) -> Rule:
    return lambda excess_db, budget, rng: run(make(excess_db.shape[1], budget, rng), excess_db, budget, name)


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

"""One policy run over a log: what it did in each slot, and how well."""

import operator
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bandcast.advise.policies import Choice, Policy
from bandcast.errors import BandcastError
from bandcast.learn import scores

SILENT = -1


class Trace(NamedTuple):
    """What a policy did in each slot."""

    channel: np.ndarray
    sensed: np.ndarray  # (slot, channel)
    said_busy: np.ndarray | None  # (slot, channel)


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


def score(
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


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Whatever a user's policy raises becomes one sentence that names it and the line."""
    try:
        yield
    except (BandcastError, MemoryError):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).parent != Path(__file__).parent]
        cause = f"{type(error).__name__}: {error}"
        if own:
            place = f"{Path(own[0].filename).name}, line {own[0].lineno}"
            raise BandcastError(f"The policy '{name}' failed in {place} ({cause}).") from error
        raise BandcastError(
            f"The policy '{name}' needs __init__(n_channels, budget, rng), choose() and hear(excess_db) "
            f"({cause})."
        ) from error

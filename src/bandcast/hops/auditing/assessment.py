"""How easy a hop sequence is to guess."""

from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from bandcast import progress
from bandcast.errors import BandcastError, check_count
from bandcast.hops import auto, family, inputs
from bandcast.hops.auditing import significance, verdict
from bandcast.hops.auditing.guessing import Listener
from bandcast.hops.interface import Hops, Training
from bandcast.hops.patterns.periodic import Periodic
from bandcast.learn.threads import one_blas_thread

LEAST_HOPS = 100
LEVEL = 0.01  # the chance that a random sequence is called predictable
_LEAST_GUESSES = 20
_MOST_HOPS = 200_000
_SOLVED = 0.995


@dataclass(frozen=True)
class Audit:
    """The intervals hold at 95% for all the predictors at once. `str` gives the report in words."""

    predictable: bool
    p_value: float  # of doing so well with independent hops, allowing for the predictors tried
    best: str
    hits: float
    hits_low: float
    hits_high: float
    chance: float
    commonest: float  # the hit rate of always naming the channel that the guessed hops use most
    min_entropy_bits: float
    min_entropy_low_bits: float
    most_entropy_bits: float
    uniform: bool
    uniformity_p: float
    least_share: float
    most_share: float
    period: int | None  # in slots
    hops_needed: int | None
    hops: int
    guesses: int
    channels: int
    channels_used: int
    predictors: dict[str, float] = field(repr=False)  # the hit rate of each that was tried

    def summary(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)} | {"verdict": verdict.of(self)}

    def __str__(self) -> str:
        return verdict.report(self)


def audit(
    sequence: Any,
    *,
    slots: Any = None,
    kind: str | None = None,
    channels: int | None = None,
    networks: int = 1,
    seed: int = 0,
) -> Audit:
    """Fit every predictor to the first 60% of the hops, and let each guess the rest, one hop at a time.

    `channels` is the number in the plan, if some were never used; continuous values are rounded to so many
    (64 unless given). `networks` is how many of the neural networks to try.
    """
    check_count("seed", seed, least=0)
    networks = int(auto.Auto.SETTINGS["networks"].check("networks", networks))
    if channels is not None:
        check_count("channels", channels, least=2)
    exact = inputs.whole(sequence, slots, kind)[-_MOST_HOPS:]
    inputs.require(len(exact), LEAST_HOPS, "An audit")
    levels = None
    if exact.channels is None:
        levels = family.levels_of(exact.values, channels and min(channels, family.MOST_CHANNELS))
    hops = exact if levels is None else family.rounded(exact, levels)
    counts = np.unique(hops.values, return_counts=True)[1]
    if (channels := channels or len(counts if levels is None else levels)) < len(counts):
        raise BandcastError(f"The sequence uses {len(counts):,} channels, more than the {channels:,} given.")

    listener = Listener(hops, hops.values, None, seed)
    inputs.require(guesses := len(listener.rows), _LEAST_GUESSES, "Among hops near enough to guess, an audit")
    names = auto.candidates(Training(hops, 1), networks)
    tries = {name: (listener, name) for name in ["commonest", *names]}
    if levels is not None and len(names) > 1:
        keen = Listener(exact, hops.values, levels, seed)
        tries = {f"{name} on values": (keen, name) for name in auto.MAPS} | tries
    with one_blas_thread():
        results = _tried(tries)
        best = max(results, key=lambda name: results[name].sum())
        right = int(results[best].sum())
        commonest = np.unique(hops.values[listener.rows], return_counts=True)[1].max() / guesses
        # With independent hops, no predictor's chance exceeds the largest share.
        p_value = min(len(tries) * significance.at_least(right, guesses, commonest), 1.0)
        beaten = p_value < LEVEL
        needed = tries[best][0].hops_needed(tries[best][1], results[best], commonest) if beaten else None
        period, repeated = _period(hops, counts)
    low, high = significance.interval(results[best], 0.05 / len(tries))
    surest = max(counts.max() / len(hops), 1 / channels, repeated)
    uniformity_p = significance.uniformity(counts, channels, seed)
    return Audit(
        predictable=bool(beaten or period),
        p_value=p_value,
        best=best,
        hits=right / guesses,
        hits_low=low,
        hits_high=high,
        chance=1 / channels,
        commonest=float(commonest),
        min_entropy_bits=float(np.log2(1 / max(right / guesses, surest))),
        min_entropy_low_bits=float(np.log2(1 / max(high, surest))),
        most_entropy_bits=float(np.log2(channels)),
        uniform=uniformity_p >= LEVEL,
        uniformity_p=uniformity_p,
        least_share=float(counts.min() / len(hops)) * (len(counts) == channels),
        most_share=float(counts.max() / len(hops)),
        period=period,
        hops_needed=needed,
        hops=len(hops),
        guesses=guesses,
        channels=int(channels),
        channels_used=len(counts),
        predictors={name: float(hits.mean()) for name, hits in results.items()},
    )


def _tried(tries: dict[str, tuple[Listener, str]]) -> dict[str, np.ndarray]:
    results = {}
    with progress.task("Trying predictors", len(tries)) as advance:
        for title, (listener, name) in tries.items():
            with suppress(BandcastError):
                results[title] = listener.hits(name)
                if results[title].mean() >= _SOLVED:
                    break
            advance()
    return results


def _period(hops: Hops, counts: np.ndarray) -> tuple[int | None, float]:
    """The period and the share of hops that keep to it. All hops count, so that a long period still shows."""
    if len(counts) == 1:
        return 1, 1.0
    if len(counts) > family.MOST_CHANNELS or (period := Periodic.fit(Training(hops, 1)).period) == 1:
        return None, 0.0
    order = np.argsort(hops.slots % period, kind="stable")
    again = (np.diff(hops.values[order]) == 0)[np.diff(hops.slots[order] % period) == 0]
    luck = ((counts / len(hops)) ** 2).sum()
    chance = np.ptp(hops.slots) * significance.at_least(
        int(again.sum()), len(again), counts.max() / len(hops)
    )
    sure = chance < 0.1 * LEVEL and again.mean() > luck + 0.6 * (1 - luck)
    return (period, float(again.mean())) if sure else (None, 0.0)

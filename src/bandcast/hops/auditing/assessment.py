"""Let every predictor guess held-out hops, and judge whether any did better than luck."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from bandcast import progress
from bandcast.errors import BandcastError, check_count
from bandcast.hops import inputs, levels
from bandcast.hops.auditing import significance, verdict
from bandcast.hops.auditing.guessing import Guesser, Guesses
from bandcast.hops.auditing.result import Audit
from bandcast.hops.auto import Auto
from bandcast.hops.interface import MOST_CHANNELS, Hops, Training, missed_after
from bandcast.hops.patterns.periodic import Periodic
from bandcast.hops.shortlist import MAPS, Shortlist
from bandcast.learn.threads import one_blas_thread

_LEAST_HOPS, _MOST_HOPS, _LEAST_GUESSES = 100, 200_000, 20
_LEVEL = 0.01  # the chance that random hops are called predictable for their hits
_SIDE_LEVEL = 0.001  # the same for a period, and for a leak
_LEAST_LEAK_BITS = 0.2  # merely never staying on a channel leaks less
_SOLVED = 0.995
_REGISTER_BITS, _LEAST_STRETCHES = 32, 200


class _Leak(NamedTuple):
    found_by: str | None = None
    bits: float = 0.0  # a hop
    p_value: float = 1.0  # weighted, so that it too is judged at `_LEVEL`


def audit(
    sequence: Any,
    *,
    slots: Any = None,
    kind: str | None = None,
    channels: int | None = None,
    networks: int | None = None,
    seed: int = 0,
) -> Audit:
    """Tell how easy a hop sequence is to guess.

    Every predictor learns from the first 60% of the hops, and guesses each of the rest from those before it.
    `sequence`, `slots`, `kind` and `seed` are as in `fit`; it takes 100 hops or more. `channels` is the
    number in the plan, if some were never used; continuous values are rounded to so many (64 unless given).
    `networks` is how many neural networks to try, from 0 to 5; by default one, where it could help.
    Returns an `Audit`, which prints as a verdict with advice.
    """
    check_count("seed", seed, least=0)
    if networks is not None:
        networks = int(Auto.SETTINGS["networks"].check("networks", networks))
    if channels is not None:
        check_count("channels", channels, least=2)
    exact, slot_s = inputs.whole(sequence, slots, kind)[-_MOST_HOPS:], getattr(sequence, "slot_s", None)
    inputs.require(len(exact), _LEAST_HOPS, "An audit", verdict.longer(10 * _LEAST_HOPS, slot_s))
    steps = None
    if exact.channels is None:
        steps = levels.of(exact.values, channels and min(channels, MOST_CHANNELS))
    hops = exact if steps is None else levels.rounded(exact, steps)
    counts = np.unique(hops.values, return_counts=True)[1]
    if (channels := channels or len(counts if steps is None else steps)) < len(counts):
        raise BandcastError(f"The sequence uses {len(counts):,} channels, more than the {channels:,} given.")

    guesser, shortlist = Guesser(hops, hops.values, None, seed), Shortlist(hops, networks)
    inputs.require(guesses := len(guesser.rows), _LEAST_GUESSES, "Among hops near enough to guess, an audit")
    tries = {name: (guesser, name) for name in ["commonest", *shortlist.names]}
    if steps is not None and len(shortlist.names) > 1:
        tries = {
            f"{name} on values": (Guesser(exact, hops.values, steps, seed), name) for name in MAPS
        } | tries
    guessed = np.unique(hops.values[guesser.rows], return_counts=True)[1]
    with one_blas_thread():
        results = _tried(tries, shortlist)
        best = max(results, key=lambda title: results[title].hit.sum())
        hit, commonest = results[best].hit, float(guessed.max() / guesses)
        # With independent hops, no predictor's chance exceeds the largest share.
        hits_p = min(len(tries) * significance.at_least(int(hit.sum()), guesses, commonest), 1.0)
        beaten = hits_p < _LEVEL
        needed = tries[best][0].hops_needed(tries[best][1], hit, commonest) if beaten else None
        period, repeated = _period(hops, counts)
    leak = _leak(results, guessed, len(counts), len(tries))
    found_by = best if beaten else "periodic" if period else leak.found_by
    low, high = significance.interval(hit, 0.05 / len(tries))
    surest = max(counts.max() / len(hops), 1 / channels, repeated)
    uniformity_p = significance.uniformity(counts, channels, seed)
    return Audit(
        predictable=bool(found_by),
        conclusive=bool(found_by) or _enough(hops[: guesser.learns_from], len(counts)),
        found_by=found_by,
        p_value=hits_p if beaten else min(hits_p, leak.p_value),
        hits_p=hits_p,
        best=best,
        hits=float(hit.mean()),
        hits_low=low,
        hits_high=high,
        chance=1 / channels,
        commonest=commonest,
        leak_bits=leak.bits,
        min_entropy_bits=float(np.log2(1 / max(hit.mean(), surest))),
        min_entropy_low_bits=float(np.log2(1 / max(high, surest))),
        most_entropy_bits=float(np.log2(channels)),
        uniform=uniformity_p >= _LEVEL,
        uniformity_p=uniformity_p,
        least_share=float(counts.min() / len(hops)) * (len(counts) == channels),
        most_share=float(counts.max() / len(hops)),
        period=period,
        hops_needed=needed,
        hops=len(hops),
        missed=int(missed_after(hops.slots).sum()),
        guesses=guesses,
        channels=int(channels),
        channels_used=len(counts),
        slot_s=slot_s,
        predictors={title: float(result.hit.mean()) for title, result in results.items()},
    )


def _tried(tries: dict[str, tuple[Guesser, str]], shortlist: Shortlist) -> dict[str, Guesses]:
    results: dict[str, Guesses] = {}
    with progress.task("Trying predictors", len(tries)) as advance:
        for title, (guesser, name) in tries.items():
            if any(result.hit.mean() >= _SOLVED for result in results.values()):
                break
            tried = [result.predictor for result in results.values()]
            if guesser.levels is not None or shortlist.worth(name, tried):
                with suppress(BandcastError):
                    results[title] = guesser.guesses(name)
            advance()
    return results


def _leak(results: dict[str, Guesses], guessed: np.ndarray, channels: int, tries: int) -> _Leak:
    """The predictor whose probabilities beat independent hops, and by how many bits a hop.

    Ruling out half of the channels gives few more hits, but this shows it.
    """
    bits = {title: result.bits(channels) for title, result in results.items() if result.chance is not None}
    if "commonest" not in bits:  # a map on exact values solved the sequence first
        return _Leak()
    title = min(bits, key=bits.__getitem__)
    leak_bits = bits["commonest"] - bits[title]
    p_value = tries * significance.as_sharp(bits[title], guessed) * _LEVEL / _SIDE_LEVEL
    return _Leak(title, leak_bits, p_value) if leak_bits >= _LEAST_LEAK_BITS and p_value < _LEVEL else _Leak()


def _period(hops: Hops, counts: np.ndarray) -> tuple[int | None, float]:
    """The period and the share of hops that keep to it. All hops count, so that a long period still shows."""
    if len(counts) == 1:
        return 1, 1.0
    if len(counts) > MOST_CHANNELS or (period := Periodic.fit(Training(hops, 1)).period) == 1:
        return None, 0.0
    order = np.argsort(hops.slots % period, kind="stable")
    again = (np.diff(hops.values[order]) == 0)[np.diff(hops.slots[order] % period) == 0]
    shares = counts / len(hops)
    chance = np.ptp(hops.slots) * significance.at_least(int(again.sum()), len(again), shares.max())
    luck = shares @ shares
    sure = chance < _SIDE_LEVEL and again.mean() > luck + 0.6 * (1 - luck)
    return (period, float(again.mean())) if sure else (None, 0.0)


def _enough(hops: Hops, channels: int) -> bool:
    """Whether these would do to solve for a 32-bit register, which takes unbroken stretches that long."""
    unbroken = hops.slots[_REGISTER_BITS:] - hops.slots[:-_REGISTER_BITS] == _REGISTER_BITS
    return bool(unbroken.sum() >= np.clip(4 * channels, _LEAST_STRETCHES, 5 * _LEAST_STRETCHES))

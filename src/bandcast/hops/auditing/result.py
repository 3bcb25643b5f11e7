"""What an audit found."""

from dataclasses import asdict, dataclass, field
from typing import Any

from bandcast.hops.auditing import verdict


@dataclass(frozen=True)
class Audit:
    """What `audit` found. `print` gives it in words, and `summary` as a dict. Rates run from 0 to 1.

    - `predictable`: a pattern was found, by the predictor `found_by`.
    - `conclusive`: false if none was found, but the hops were too few or too broken for a generator to show.
    - `best`, `hits`, `hits_low`, `hits_high`: the predictor with the best hit rate, that rate, and a 95%
      interval that holds for all the predictors at once. `predictors` has the rate of each that was tried.
    - `chance`, `commonest`: the rate of a blind guess, and of naming the most used of the guessed channels.
    - `hits_p`: the chance of so many hits, if no guess were better than `commonest`.
    - `p_value`: the same, or that of the leak where only a leak shows. Under 0.01 makes it `predictable`.
    - `leak_bits`: how much less a hop surprises the best predictor than one that knows only the channel use;
      0 unless that is beyond luck.
    - `min_entropy_bits`, `min_entropy_low_bits`, `most_entropy_bits`: -log2 of the best rate of guessing,
      of the top of its interval, and of `chance`.
    - `uniform`, `uniformity_p`, `least_share`, `most_share`: whether the channels are used evenly.
    - `period`: in slots, or None. `hops_needed`: how many the best predictor must learn from, or None.
    - `hops`, `missed`, `guesses`: how many slots were heard, were silent, and were held out and guessed.
    - `channels`, `channels_used`: how many the plan has, and how many were heard.
    - `slot_s`: the length of a slot, if the input tells it.
    """

    predictable: bool
    conclusive: bool
    found_by: str | None
    p_value: float
    hits_p: float
    best: str
    hits: float
    hits_low: float
    hits_high: float
    chance: float
    commonest: float
    leak_bits: float
    min_entropy_bits: float
    min_entropy_low_bits: float
    most_entropy_bits: float
    uniform: bool
    uniformity_p: float
    least_share: float
    most_share: float
    period: int | None
    hops_needed: int | None
    hops: int
    missed: int
    guesses: int
    channels: int
    channels_used: int
    slot_s: float | None
    predictors: dict[str, float] = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """Every field, with the `verdict` and the `advice` in words."""
        return asdict(self) | {"verdict": verdict.of(self), "advice": verdict.advice(self)}

    def __str__(self) -> str:
        return verdict.report(self)

"""Which of the published claims hold, what each part adds, and how far ahead chaos lets anything be seen."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from bandcast import simulate
from bandcast.hops.study.running import Experiment

MARGIN = 1.05  # a smaller ratio counts as no difference
LOST = 0.5  # an RMSE, in standard deviations of the sequence
_FULL = "ntcn-gru", "tuned"


class Claim(NamedTuple):
    """That `measure` is less for the model and variant `lower` than for `higher`."""

    text: str
    measure: str
    lower: tuple[str, str]
    higher: tuple[str, str]


PUBLISHED = (
    Claim("ntcn-gru is more accurate than tuned tcn", "rmse", _FULL, ("tcn", "tuned")),
    Claim("Tuned tcn is more accurate than tcn-gru", "rmse", ("tcn", "tuned"), ("tcn-gru", "untuned")),
    Claim("Tuning raises the run time", "seconds", ("ntcn-gru", "untuned"), _FULL),
    Claim("The GRU lowers the run time, tuning included", "seconds", _FULL, ("tcn", "tuned")),
    Claim("The GRU lowers the time of one training", "seconds", ("tcn-gru", "untuned"), ("tcn", "untuned")),
)
OF_PARTS = (
    Claim("Error feedback lowers the error", "rmse", _FULL, ("ntcn-gru", "no feedback")),
    Claim("The GRU lowers the error", "rmse", _FULL, ("ntcn-gru", "no gru")),
    Claim("Attention lowers the error", "rmse", _FULL, ("ntcn-gru", "no attention")),
    Claim("Tuning lowers the error", "rmse", _FULL, ("ntcn-gru", "untuned")),
)


class Verdict(NamedTuple):
    """`ratio` is the geometric mean over seeds, by block: under 1 where the claim has it right."""

    claim: str
    words: str
    ratio: dict[int, float]


def judge(found: Experiment, claim: Claim) -> Verdict:
    """A claim holds at a T if every seed agrees and the mean ratio clears the margin."""
    ratios = np.log(found.select(*claim.lower)[claim.measure] / found.select(*claim.higher)[claim.measure])
    by_block = ratios.groupby("block").agg(["mean", "min", "max"])
    clear = by_block["mean"].abs() > math.log(MARGIN)
    holds, reversed_ = clear & (by_block["max"] < 0), clear & (by_block["min"] > 0)
    if found.plan.seeds < 2:
        words = "One seed cannot tell."
    elif holds.all():
        words = "Holds."
    elif reversed_.all():
        words = "Does not hold: the reverse is true."
    else:
        words = f"Holds only at {_blocks(holds)}" if holds.any() else "Not confirmed"
        words += f"; the reverse is true at {_blocks(reversed_)}." if reversed_.any() else "."
    return Verdict(claim.text, words, np.exp(by_block["mean"]).to_dict())


class Horizon(NamedTuple):
    """For tuned `ntcn-gru` in the longest blocks. `lost_at` is the first step whose RMSE exceeds `LOST`."""

    lyapunov: float
    first_rmse: float
    expected_steps: float
    lost_at: int | None
    block: int

    def words(self) -> str:
        seen = (
            f"The RMSE, which the worst cases lead, does at step {self.lost_at}. Later steps are "
            f"unpredictable, and they dominate the RMSE of T = {self.block}."
            if self.lost_at
            else f"Blocks of {self.block} end before that."
        )
        return (
            f"On the logistic map an error grows {math.exp(self.lyapunov):.2f} times a step. From ntcn-gru's "
            f"first-step RMSE of {self.first_rmse:.2g}, a typical error should pass {LOST} of the sequence's "
            f"spread near step {self.expected_steps:.0f}. {seen} A model ten times as precise sees only "
            f"{math.log(10) / self.lyapunov:.1f} steps further."
        )


def horizon(found: Experiment) -> Horizon:
    rmse, exponent = by_step(found, *_FULL), simulate.lyapunov("logistic")
    lost_at = int(np.argmax(rmse > LOST)) + 1 if (rmse > LOST).any() else None
    return Horizon(exponent, float(rmse[0]), 1 + math.log(LOST / rmse[0]) / exponent, lost_at, len(rmse))


def by_step(found: Experiment, model: str, variant: str) -> np.ndarray:
    """The RMSE at each step of the longest blocks: the geometric mean over seeds."""
    rows = found.select(model, variant).loc[max(found.plan.blocks), "rmse_by_step"]
    return np.exp(np.log(np.array(list(rows))).mean(axis=0))


def _blocks(chosen: pd.Series) -> str:
    return "T = " + ", ".join(map(str, chosen.index[chosen]))

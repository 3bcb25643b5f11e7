"""What maps on a delay embedding share: x[n] = f(x[n-1], ..., x[n-d]), applied again for each step."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from bandcast.hops.interface import Past, Training
from bandcast.learn import scores

_MOST_HOPS = 20_000
_REACH = 1.1  # the training values are scaled to ±1, and nothing may stray much further
_LEAST_ROWS = 4


@dataclass(frozen=True, eq=False)
class DelayMap:
    """A family adds `search`, `learn` and `step`. They see rows of scaled values, the latest first."""

    MOST_DIMS: ClassVar[int]

    dims: int
    middle: float
    half: float
    mean: float  # scaled
    trust: np.ndarray  # (step,): how far to go from the mean towards the map's value, as chaos takes over
    spread: np.ndarray  # (step,): the scaled error

    @classmethod
    def search(cls, x: np.ndarray, y: np.ndarray, **fixed: float) -> dict[str, Any]:
        """The settings that predict `y` best, `dims` among them."""
        raise NotImplementedError

    @classmethod
    def learn(cls, x: np.ndarray, y: np.ndarray, **settings: Any) -> dict[str, Any]:
        """The family's own fields."""
        raise NotImplementedError

    def step(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @classmethod
    def fit(cls, training: Training, **fixed: float) -> Self:
        training = training.last(_MOST_HOPS)
        hops = training.hops
        middle, half = (hops.values.max() + hops.values.min()) / 2, np.ptp(hops.values) / 2 or 1.0
        y = (hops.values - middle) / half
        most = int(fixed.pop("dims", 0)) or None
        x = (hops.lagged(most or cls.MOST_DIMS) - middle) / half
        whole = ~np.isnan(x.cumsum(axis=1))
        # As many lags as leave most rows whole, or in a long sequence a quarter of them.
        width = most or max(int((whole.mean(axis=0) > (0.25 if len(y) > 500 else 0.75)).sum()), 1)
        if whole[:, width - 1].sum() < _LEAST_ROWS:  # too gappy: all that can be learnt is the mean
            x, whole = np.zeros_like(x), np.ones_like(whole)
        rows = whole[:, width - 1]
        settings = cls.search(x[rows, :width], y[rows], **fixed, **({"dims": most} if most else {}))
        dims = settings.pop("dims")

        def learnt(rows: np.ndarray) -> Any:
            own = cls.learn(x[rows, :dims], y[rows], **settings)
            return cls(dims, middle, half, y.mean(), np.ones(1), np.ones(1), **own)

        rows = np.flatnonzero(whole[:, dims - 1])
        model = learnt(rows)
        if training.horizon == 1 and hops.channels is None:
            return model
        early = rows[: max(int(0.85 * len(rows)), 2)]
        later = training.spread(max(20_000 // training.horizon, 50), start=min(early[-1], len(y) - 2))
        return replace(model, **learnt(early)._judged(later))

    def predict(self, past: Past) -> np.ndarray:
        step = np.minimum(np.arange(past.horizon), len(self.trust) - 1)
        guess = self.mean + self.trust[step] * (self._orbit(past) - self.mean)
        if past.hops.channels is None:
            return self.middle + self.half * guess
        channels = (past.hops.channels - self.middle) / self.half
        off = (channels - guess[..., None]) / np.maximum(self.spread[step, None], 0.1 / len(channels))
        weight = (1 + off**2 / 8) ** -4.5  # Student's t: some guesses are far out
        return weight / weight.sum(axis=-1, keepdims=True)

    def _orbit(self, past: Past) -> np.ndarray:
        """(example, step), scaled. The map also fills the missed slots of the past."""
        dims = int(self.dims)
        line = np.full((len(past), 2 * dims + 4 + past.horizon), np.nan)
        line[:, : -past.horizon] = (past.window(2 * dims + 4) - self.middle) / self.half
        line = line.clip(-_REACH, _REACH)
        missed = np.isnan(line)
        wanted = missed.copy()  # the horizon, and the past too where the latest state has a hole
        wanted[~missed[:, dims + 4 : -past.horizon].any(axis=1), : -past.horizon] = False
        wanted[:, :dims] = False
        wanted &= np.maximum.accumulate(~missed, axis=1)  # before the first value there is nothing to go on
        line[missed] = self.mean
        for at in np.flatnonzero(wanted.any(axis=0)):
            rows = wanted[:, at]
            line[rows, at] = self.step(line[rows, at - dims : at][:, ::-1]).clip(-_REACH, _REACH)
        return line[:, -past.horizon :]

    def _judged(self, later: Past) -> dict[str, Any]:
        truth = (later.truth() - self.middle) / self.half - self.mean
        guess = np.where(np.isnan(truth), np.nan, self._orbit(later) - self.mean)
        trust = np.nan_to_num(scores.mean(guess * truth, 0) / (scores.mean(guess**2, 0) + 1e-300)).clip(0, 1)
        spread = scores.rms(trust * guess - truth, 0)
        # A slight pull to the mean gains little where a few orbits stray, and would spoil the exact ones.
        return {"trust": np.where(trust > 0.9, 1, trust), "spread": np.nan_to_num(spread, nan=1)}

"""One bit of the channel that is the XOR of that bit in earlier hops.

A shift register keeps its lowest bit through `% channels`, if they are even, and its highest through scaling.
That rules out half of the channels, even where the rest of the register stays hidden.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bandcast.hops.generators import modular
from bandcast.hops.interface import CONTEXT, Hops, Past, Training

_MOST_HOPS, _MOST_CHECKS = 2500, 8
_LEAST_SIGMAS = 6  # for a pair of lags, which is the best of 130,000
_LEAST_AGREEMENT = 0.6  # how much more often a check must hold than fail


@dataclass(frozen=True, eq=False)
class Parity:
    """Bits are signs here, so XOR is a product, and 0 stands for a bit that is not known."""

    LABELS_ONLY: ClassVar = True

    shares: np.ndarray
    sign: np.ndarray  # (channel,): its bit
    taps: np.ndarray  # (check, lag - 1): which earlier bits each check multiplies; empty if none was found
    factor: np.ndarray  # (check,): the sign that the product is multiplied by
    agreement: float = 0.0

    @classmethod
    def fit(cls, training: Training) -> Self:
        training = replace(training.last(_MOST_HOPS), horizon=1)
        hops, shares, place = training.hops, training.hops.shares(), training.hops.places(8)
        blank = cls(shares, np.zeros(len(shares)), np.zeros((0, 0), bool), np.zeros(0))
        if place is None or not hops.even():
            return blank
        for sign in (1.0 - 2 * (place % 2), np.sign(2.0 * place - place[-1])):
            bits = _bits(hops, sign)
            if checks := _dense(bits, training.seed) or _sparse(bits):
                model, examples = cls(shares, sign, *checks), training.spread(500)
                agrees = model._signs(examples) * np.r_[sign, 0][hops.index(examples.truth())]
                return replace(model, agreement=agrees.sum() / (np.abs(agrees).sum() + 2))
        return blank

    def predict(self, past: Past) -> np.ndarray:
        chances = self.shares * (1 + self.agreement * self._signs(past)[..., None] * self.sign)
        return chances / chances.sum(axis=-1, keepdims=True)

    def _signs(self, past: Past) -> np.ndarray:
        """(example, step), by the vote of the checks whose bits are all known."""
        reach = self.taps.shape[1]
        line = np.zeros((len(past), reach + past.horizon))
        if reach:
            line[:, :reach] = np.r_[self.sign, 0][past.hops.index(past.window(reach))]
            lags = [1 + np.flatnonzero(taps) for taps in self.taps]
            for at in range(reach, reach + past.horizon):
                line[:, at] = np.sign(self.factor @ [line[:, at - own].prod(axis=1) for own in lags])
        return line[:, reach:]


def _bits(hops: Hops, sign: np.ndarray) -> Hops:
    signs = sign[hops.index(hops.values)]
    return Hops(signs[signs != 0], hops.slots[signs != 0])


def _dense(bits: Hops, seed: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The register's own rule. It may be long, but takes unbroken stretches to find."""
    rule = modular.find(replace(bits, values=(1 - bits.values) / 2), seed, only_xor=True)[0]
    return rule and (rule.taps[None] > 0, np.array([1.0 - 2 * rule.constant]))


def _sparse(bits: Hops) -> tuple[np.ndarray, np.ndarray] | None:
    """Pairs of lags. Most registers of up to 17 bits have one within reach, and no gap hides it."""
    earlier = np.nan_to_num(bits.lagged(CONTEXT)).astype(np.float32)
    signed = earlier * bits.values[:, None].astype(np.float32)
    sums, counts = np.triu(signed.T @ earlier, 1), np.abs(earlier).T @ np.abs(earlier)
    sure = (sums**2 > _LEAST_SIGMAS**2 * counts) & (np.abs(sums) > _LEAST_AGREEMENT * counts)
    far, near = np.argwhere(sure.T)[:_MOST_CHECKS].T
    if not len(far):
        return None
    lags = np.arange(far.max() + 1)
    return (lags == near[:, None]) | (lags == far[:, None]), np.sign(sums[near, far]).astype(float)

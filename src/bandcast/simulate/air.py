"""The samples of a scene, made when they are asked for, so that its length costs no memory."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from bandcast.recording import Recording
from bandcast.simulate import waveforms
from bandcast.simulate.clutter import Clutter, gaussian

NOISE_RMS = 0.01
_BLOCK = 2**17
_NOISE, _CLUTTER, _BURST = range(3)


@dataclass(eq=False)
class Air:
    """Every block and burst has a seed of its own, so samples do not depend on how they are sliced.

    `bursts` has first, count, cycles (per sample), width (likewise), power (over the noise's) and waveform.
    """

    seed: int
    bursts: pd.DataFrame
    carriers: list[tuple[float, float]]  # cycles and power
    clutter: Clutter | None
    under: Recording | None  # takes the place of the noise

    def __post_init__(self) -> None:
        self._rows = list(self.bursts.itertuples(index=False, name=None))
        self._first = self.bursts["first"].to_numpy()
        self._stop = self._first + self.bursts["count"].to_numpy()
        self._block, self._clutter = lru_cache(8)(self._make_block), lru_cache(4)(self._make_clutter)
        self._burst = lru_cache(8)(self._make_burst)

    def fetch(self, first: int, count: int) -> np.ndarray:
        samples = np.empty(count, np.complex64)
        for number in range(first // _BLOCK, -(-(first + count) // _BLOCK)):
            target, source = _overlap(first, count, number * _BLOCK, _BLOCK)
            samples[target] = self._block(number)[source]
        return samples.view(np.float32).reshape(-1, 2)

    def _rng(self, stream: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, number])

    def _make_block(self, number: int) -> np.ndarray:
        first = number * _BLOCK
        samples = (
            np.zeros(_BLOCK, np.complex64) if self.under else gaussian(self._rng(_NOISE, number), _BLOCK)
        )
        if self.clutter:
            samples += self._clutter(number)[:_BLOCK]
            if number:
                tail = self._clutter(number - 1)[_BLOCK:]
                samples[: len(tail)] += tail
        for cycles, power in self.carriers:
            samples += power**0.5 * waveforms.turned(cycles * np.arange(first, first + _BLOCK))
        for index in np.flatnonzero((self._first < first + _BLOCK) & (self._stop > first)):
            target, source = _overlap(first, _BLOCK, *self._rows[index][:2])
            samples[target] += self._burst(index)[source]
        samples *= NOISE_RMS
        if self.under:
            under = self.under.samples(first, _BLOCK)
            samples[: len(under)] += under
        return samples

    def _make_clutter(self, number: int) -> np.ndarray:
        assert self.clutter
        return self.clutter.block(self._rng(_CLUTTER, number), number * _BLOCK, _BLOCK)

    def _make_burst(self, index: int) -> np.ndarray:
        _, count, cycles, width, power, waveform = self._rows[index]
        rng = self._rng(_BURST, index)
        sent = waveforms.WAVEFORMS[waveform](rng, count, width)
        return power**0.5 * sent * waveforms.turned(rng.random() + cycles * np.arange(count))


def _overlap(first: int, count: int, other_first: int, other_count: int) -> tuple[slice, slice]:
    """What two runs of samples share, as a slice of each."""
    start, stop = max(first, other_first), min(first + count, other_first + other_count)
    return slice(start - first, stop - first), slice(start - other_first, stop - other_first)

"""Where the bins of each tuning lie, for rtl_power and the tools that copy its columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bandcast.io import limits
from bandcast.io.parsing.rows import Rows

_STEP_ROUNDING_HZ = 0.005
_HACKRF_ROW_HZ = 5e6


@dataclass
class Tunings:
    """One entry for each distinct way in which a row begins."""

    low_hz: np.ndarray
    high_hz: np.ndarray
    step_hz: np.ndarray
    count: np.ndarray  # values in the row
    samples: np.ndarray
    n_rows: np.ndarray

    @property
    def width_hz(self) -> np.ndarray:
        return self.high_hz - self.low_hz

    @cached_property
    def hackrf(self) -> np.ndarray:
        """hackrf_sweep gives a quarter of an FFT in each row, and the FFT's size in place of the samples."""
        kind, says_so = self._kind, (self.width_hz == _HACKRF_ROW_HZ) & (self.samples == 4 * self.count)
        # Rows of one kind vote, or a damaged count of samples would move a row by half a bin.
        return says_so | (np.bincount(kind, self.n_rows * says_so) > np.bincount(kind, self.n_rows) / 2)[kind]

    @cached_property
    def _shape(self) -> np.ndarray:
        """A label that is the same for tunings of one width and step. Their rows are equally long."""
        return _labels(self.width_hz.round(), self.step_hz)

    def whole(self) -> np.ndarray:
        """Whether rows like this are as long as their edges and their fellows say."""
        with np.errstate(all="ignore"):
            span = self.width_hz / self.step_hz
            slack = 0.5 + span * _STEP_ROUNDING_HZ / self.step_hz
            # Early versions cut the step to a whole number.
            short = np.where(self.step_hz % 1 == 0, span / (self.step_hz + 1), 0)
            fits = (self.count > span - slack - short) & (self.count < span + 3 + slack) & (span > 0.6)
        fits &= (self.count > 0) & (self.width_hz > 0) & (self.step_hz > 0) & (self.high_hz < 1e13)
        # The edges leave up to three values in doubt, so the rows of one shape vote.
        shape, kind = self._shape, self._kind
        votes = np.bincount(kind, self.n_rows * fits)[kind]
        score, best = votes + self.count / (self.count.max() + 1), np.zeros(shape.size)
        np.maximum.at(best, shape, score)
        fits &= (score == best[shape]) | (votes >= np.maximum(3, best[shape] / 100))
        return fits & ~self._fused(fits)

    def _fused(self, fits: np.ndarray) -> np.ndarray:
        """Whether it is what lost bytes left of two rows, and fits its edges by chance.

        Such a row starts as a recurring one does, has a shape of its own, and is not quite what a receiver
        writes. A single sweep that was appended with other settings is.
        """
        fused, recurring = np.zeros(fits.size, bool), fits & (self.n_rows >= 2)
        lone = fits & (np.bincount(self._shape, self.n_rows)[self._shape] == 1)
        usual_step_hz = dict(zip(self.low_hz[recurring], self.step_hz[recurring], strict=True))
        for one in np.flatnonzero(lone & np.isin(self.low_hz, self.low_hz[recurring])):
            step_hz, samples = self.step_hz[one], self.samples[one]
            span = self.width_hz[one] / step_hz
            exact = abs(span - round(span)) < 0.01 + span / step_hz and self.count[one] <= round(span) + 1
            nearly_usual = 0 < abs(step_hz / usual_step_hz[self.low_hz[one]] - 1) < 0.01
            fused[one] = nearly_usual or not (exact and samples >= 0 and samples % 1 == 0)
        return fused

    def repeat_last(self, n_rows_ending_alike: np.ndarray) -> np.ndarray:
        """Whether the last value is a copy: there is one to spare, and most rows end in two alike."""
        kind = self._kind
        alike = np.bincount(kind, n_rows_ending_alike)[kind] > np.bincount(kind, self.n_rows)[kind] / 2
        excess_hz = self.count * self.step_hz - self.width_hz
        too_fine_to_tell = (self.count * _STEP_ROUNDING_HZ > self.step_hz / 2) & (self.count % 2 == 1)
        spare = (excess_hz > self.step_hz / 2) | (too_fine_to_tell & (excess_hz != 0))
        return alike & spare & (self.count > 1)

    def grid(self, n_bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centre of each tuning's first bin, and its step without the rounding of the file."""
        spans = self._spanned_by(n_bins) | (np.abs(self.width_hz - n_bins * self.step_hz) < self.step_hz / 2)
        spans |= (self.step_hz % 1 == 0) & (self.width_hz // n_bins == self.step_hz)
        step_hz = np.where(spans, self.width_hz / n_bins, self.step_hz)
        # A cropped row has up to two bins more than its edges span, around the same centre.
        for spanned in (n_bins - 2, n_bins - 1):
            finer = ~spans & (spanned * _STEP_ROUNDING_HZ > 2) & self._spanned_by(spanned)
            step_hz = np.where(finer, self.width_hz / np.maximum(spanned, 1), step_hz)
        first_hz = np.where(spans, self.low_hz, self.low_hz + self.width_hz / 2 - n_bins // 2 * step_hz)
        first_hz = np.where(self.hackrf, self.low_hz + step_hz / 2, first_hz)
        return np.where(n_bins == 1, self.low_hz + self.width_hz / 2, first_hz), step_hz

    def _spanned_by(self, n_bins: np.ndarray) -> np.ndarray:
        return np.abs(self.width_hz - n_bins * self.step_hz) <= n_bins * _STEP_ROUNDING_HZ + 2

    @cached_property
    def _kind(self) -> np.ndarray:
        """A label that is the same for tunings of one shape and length."""
        return _labels(self._shape, self.count)


def _labels(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A number for each distinct pair, in the order of their first appearance."""
    first, second = (pd.factorize(values, use_na_sentinel=False)[0] for values in (one, other))
    return pd.factorize(first * first.size + second)[0]


def distinct(name: str, table: Rows, which: np.ndarray | slice) -> tuple[Tunings, np.ndarray]:
    """The tunings of some of the rows, numbered as they first appear, and the tuning of each row."""
    low_hz, high_hz, step_hz, samples = table.heads[:, which]
    count = table.filled[which]

    def firsts(label: np.ndarray) -> np.ndarray:
        highest = np.maximum.accumulate(label)
        return np.searchsorted(highest, np.arange(highest[-1] + 1))

    # A log without losses repeats its first sweep, and then only that needs sorting out.
    keys, period = [low_hz, high_hz, step_hz, count], int(np.argmax(np.r_[low_hz[1:] == low_hz[0], True])) + 1
    if all((values[period:] == values[:-period]).all() for values in keys):
        keys = [values[:period] for values in keys]
    tuning = pd.factorize(keys[0], use_na_sentinel=False)[0]
    first = firsts(tuning)
    for values in keys[1:]:
        if (values[first][tuning] != values).any():
            tuning = _labels(tuning, values)
            first = firsts(tuning)
    tuning = np.resize(tuning, count.size) if tuning.size < count.size else tuning
    limits.check(name, "different hops", first.size, limits.TUNINGS)
    columns = low_hz[first], high_hz[first], step_hz[first], count[first], samples[first]
    return Tunings(*columns, n_rows=np.bincount(tuning)), tuning

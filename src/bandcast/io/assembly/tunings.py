"""Where the bins of each tuning lie, for rtl_power and the tools that copy its columns."""

from dataclasses import dataclass

import numpy as np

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

    @property
    def hackrf(self) -> np.ndarray:
        """hackrf_sweep gives a quarter of an FFT in each row, and the FFT's size in place of the samples."""
        kind, says_so = self._kind(), (self.width_hz == _HACKRF_ROW_HZ) & (self.samples == 4 * self.count)
        # Rows of one kind vote, or a damaged count of samples would move a row by half a bin.
        return says_so | (np.bincount(kind, self.n_rows * says_so) > np.bincount(kind, self.n_rows) / 2)[kind]

    def shape(self) -> np.ndarray:
        """A label that is the same for tunings of one width and step. Their rows are equally long."""
        return np.unique(np.c_[self.width_hz.round(), self.step_hz], axis=0, return_inverse=True)[1].ravel()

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
        shape, kind = self.shape(), self._kind()
        votes = np.bincount(kind, self.n_rows * fits)[kind]
        score, best = votes + self.count / (self.count.max() + 1), np.zeros(shape.size)
        np.maximum.at(best, shape, score)
        return fits & ((score == best[shape]) | (votes >= np.maximum(3, best[shape] / 100)))

    def repeat_last(self, n_rows_ending_alike: np.ndarray) -> np.ndarray:
        """Whether the last value is a copy: there is one to spare, and most rows end in two alike."""
        kind = self._kind()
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

    def _kind(self) -> np.ndarray:
        return np.unique(np.c_[self.shape(), self.count], axis=0, return_inverse=True)[1].ravel()

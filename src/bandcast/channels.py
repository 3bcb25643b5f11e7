"""Channels, and the bins of a spectrum that each one covers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bandcast import spectrum, units
from bandcast.errors import BandcastError

# Logs round their bin steps, so edges that should meet miss by a sliver of a bin.
_SLACK_BINS = 0.02
# Reducing one channel on its own costs about as much as sliding a window over this many bins.
_BINS_PER_CALL = 32
_CACHED_CELLS = 2**16


@dataclass(frozen=True)
class Channels:
    """Channels in rising order. Channel i, with its guards, covers bins `first[i]` to before `stop[i]`."""

    freq_hz: np.ndarray
    bandwidth_hz: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    row: np.ndarray | None = None  # each one's place in the plan that it came from
    guard_hz: float = 0.0  # on either side

    def __len__(self) -> int:
        return len(self.freq_hz)

    def __getitem__(self, keep: np.ndarray | slice) -> "Channels":
        parts = self.freq_hz[keep], self.bandwidth_hz[keep], self.first[keep], self.stop[keep]
        return Channels(*parts, None if self.row is None else self.row[keep], self.guard_hz)

    @property
    def n_bins(self) -> np.ndarray:
        return self.stop - self.first

    def cover(self, heard: np.ndarray) -> np.ndarray:
        """Which channels have nearly all their bins `heard`. A blanked DC bin rules no wide one out."""
        return self.reduce(np.add, heard.astype(np.int32)) >= 0.9 * self.n_bins

    def reduce(self, combine: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Combine each channel's bins along the last axis, as in `reduce(np.fmax, power_db)`."""
        widths = np.unique(self.n_bins)
        if not len(self):
            return values[..., :0]
        if len(self) * _BINS_PER_CALL <= len(widths) * values.shape[-1] or values.dtype == bool:
            padded = np.concatenate([values, values[..., :1]], axis=-1)  # lets `stop` be one past the end
            edges = np.column_stack([self.first, self.stop]).ravel()
            return combine.reduceat(padded, edges, axis=-1)[..., ::2]
        rows = values.reshape(-1, values.shape[-1])
        combined = np.empty((len(rows), len(self)), values.dtype)
        batch = max(_CACHED_CELLS // rows.shape[1], 1)
        # Each channel's place among the windows of every width, laid end to end.
        counts = rows.shape[1] - widths + 1
        place = (np.cumsum(counts) - counts)[np.searchsorted(widths, self.n_bins)] + self.first
        for start in range(0, len(rows), batch):
            windows = np.hstack([runs(combine, rows[start : start + batch], n) for n in widths.tolist()])
            windows.take(place, axis=1, out=combined[start : start + batch], mode="clip")
        return combined.reshape(*values.shape[:-1], len(self))


def runs(combine: np.ufunc, rows: np.ndarray, n_bins: int) -> np.ndarray:
    """Every run of `n_bins` neighbours in each row combined, from runs of half that length."""
    if n_bins == 1:
        return rows
    half = n_bins // 2
    halves = runs(combine, rows, half)
    pairs = combine(halves[:, :-half], halves[:, half:])
    return combine(pairs[:, :-1], rows[:, n_bins - 1 :]) if n_bins % 2 else pairs


def bins(bin_hz: ArrayLike) -> Channels:
    """Every bin as a channel of its own."""
    bin_hz = np.asarray(bin_hz, float)
    index = np.arange(len(bin_hz))
    return Channels(bin_hz, spectrum.bin_width_hz(bin_hz), index, index + 1)


def parse_guard_hz(guard_hz: str | float) -> float:
    if (parsed_hz := units.parse_hz(guard_hz)) < 0:
        raise BandcastError(f"A guard band cannot be negative, as {parsed_hz:g} Hz is.")
    return parsed_hz


def parse_width_hz(bandwidth_hz: str | float, bin_hz: np.ndarray | None = None) -> float:
    """A channel's width. Given a log's bins, one that must have been meant in kHz or MHz is refused."""
    if (width_hz := units.parse_hz(bandwidth_hz)) <= 0:
        raise BandcastError(f"The bandwidth must be above zero, not {width_hz:g} Hz.")
    suspect = bin_hz is not None and bin_hz[0] > 30e6 and width_hz < 1e3
    if suspect and 10 * width_hz < spectrum.bin_width_hz(np.asarray(bin_hz)).min():
        raise BandcastError(f"The bandwidth {width_hz:g} needs a unit, as in {width_hz:g}k.")
    return width_hz


def at(
    bin_hz: ArrayLike,
    freq_hz: ArrayLike,
    bandwidth_hz: ArrayLike,
    *,
    guard_hz: str | float = 0,
    spare_hz: np.ndarray | float = 0,
) -> Channels:
    """Channels at the given centres, each with every bin that it or its guards overlap.

    One that the bins do not cover, up to `spare_hz` from each end, is left out: nobody listened there.
    """
    own, guard_hz = bins(bin_hz), parse_guard_hz(guard_hz)
    freq_hz, bandwidth_hz = np.broadcast_arrays(np.atleast_1d(freq_hz).astype(float), bandwidth_hz)
    if 0 < guard_hz < 1e3 and own.freq_hz[0] > 30e6 and (bandwidth_hz > 10e3).all():
        raise BandcastError(f"The guard band {guard_hz:g} needs a unit, as in {guard_hz:g}k.")
    if len(own) == 1:  # a lone bin has no known width, so it stands for the channel that holds it
        zeros = np.zeros(len(freq_hz), int)
        holds = abs(freq_hz - own.freq_hz) <= bandwidth_hz / 2
        return Channels(freq_hz, bandwidth_hz, zeros, zeros + 1, None, guard_hz)[holds]
    bin_low_hz, bin_high_hz = own.freq_hz - own.bandwidth_hz / 2, own.freq_hz + own.bandwidth_hz / 2
    slack_hz = _SLACK_BINS * np.minimum(own.bandwidth_hz.min(), bandwidth_hz)
    reach_hz = bandwidth_hz / 2 + guard_hz - slack_hz
    low_hz, high_hz = freq_hz - reach_hz, freq_hz + reach_hz
    # Spacing under two bins is an uneven axis; more is a hole between scanned ranges.
    hole = bin_low_hz[1:] - bin_high_hz[:-1] > 0.9 * np.maximum(own.bandwidth_hz[1:], own.bandwidth_hz[:-1])
    middle_hz = (bin_low_hz[1:] + bin_high_hz[:-1]) / 2
    bin_low_hz[1:][~hole] = bin_high_hz[:-1][~hole] = middle_hz[~hole]
    first, stop = np.searchsorted(bin_high_hz, low_hz, "right"), np.searchsorted(bin_low_hz, high_hz)
    head, tail = np.minimum(first, len(own) - 1), np.maximum(stop - 1, 0)
    stretch = np.r_[0, np.cumsum(hole)]
    covered = (bin_low_hz[head] <= low_hz + spare_hz) & (high_hz - spare_hz <= bin_high_hz[tail])
    covered &= (stretch[head] == stretch[tail]) & (first < stop)
    return Channels(freq_hz, bandwidth_hz, first, stop, None, guard_hz)[covered]


def tile(bin_hz: ArrayLike, bandwidth_hz: str | float, *, step_hz: float | None = None) -> Channels:
    """Channels of one width from the lowest bin up: side by side, or one every `step_hz`."""
    own = bins(bin_hz)
    bandwidth_hz = parse_width_hz(bandwidth_hz, own.freq_hz)
    if len(own) == 1 or bandwidth_hz <= own.bandwidth_hz.min():  # none can be told apart inside one bin
        return at(own.freq_hz, own.freq_hz, bandwidth_hz)
    low_hz, high_hz = own.freq_hz[0] - own.bandwidth_hz[0] / 2, own.freq_hz[-1] + own.bandwidth_hz[-1] / 2
    step_hz = step_hz or bandwidth_hz
    # Only steps near a bin can be covered, which keeps a wide hole in the axis free of cost.
    reach = int(np.ceil(own.bandwidth_hz.max() / step_hz))
    nearest = np.round((own.freq_hz - low_hz - bandwidth_hz / 2) / step_hz)
    steps = np.unique(nearest[:, None] + np.arange(-reach, reach + 1))
    found = at(own.freq_hz, low_hz + bandwidth_hz / 2 + step_hz * steps, bandwidth_hz)
    if not len(found):
        raise BandcastError(
            f"No channel of {units.format_hz(bandwidth_hz)} fits in what the log covers, "
            f"{units.format_hz(low_hz)} to {units.format_hz(high_hz)}."
        )
    return found

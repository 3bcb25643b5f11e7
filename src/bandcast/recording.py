"""The recording: IQ samples that stay where they are stored, and what is known about them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Segment(NamedTuple):
    """An unbroken run of samples at one tuning. `start_s` counts from the first sample of the file."""

    first: int
    count: int  # type: ignore[assignment]
    center_hz: float | None
    start_s: float


@dataclass(frozen=True, eq=False)
class Recording:
    """IQ samples that are read when they are asked for. `bandcast.open_recording` makes one.

    Attributes:
        rate_hz: Samples a second.
        segments: The unbroken runs at one tuning, which cover every sample in order. Time may jump forward
            between them, but never back.
        scale, zero: A sample is `(raw - zero) * scale`, so full scale is 1.
        rails: The lowest and highest raw values, at which the receiver clipped; None for floats.
        start: When the first sample was taken, if that is known.
        timezone: "UTC", or "local" for the recorder's wall clock.
        paths: The files that it is read from.
    """

    fetch: Callable[[int, int], np.ndarray] = field(repr=False)
    rate_hz: float
    segments: tuple[Segment, ...]
    scale: float = 1.0
    zero: float = 0.0
    rails: tuple[int, int] | None = None
    real: bool = False  # Q is zero, so negative frequencies mirror the positive ones
    start: np.datetime64 | None = None
    timezone: str = "local"
    name: str = "the samples"
    format: str = "array"
    paths: tuple[Path, ...] = ()
    stored: Any = field(default=None, repr=False)  # what the file's reader found, for writers to carry over

    @property
    def n_samples(self) -> int:
        return self.segments[-1].first + self.segments[-1].count

    @property
    def duration_s(self) -> float:
        """From the first sample to the end, with any gaps."""
        return self.segments[-1].start_s + self.segments[-1].count / self.rate_hz - self.segments[0].start_s

    @property
    def center_hz(self) -> float | None:
        """The first tuning, if it is known."""
        return self.segments[0].center_hz

    def raw(self, first: int = 0, count: int | None = None) -> np.ndarray:
        """I and Q as stored, (count, 2), contiguous and in native byte order. Do not write to them.

        Like a slice, it stops at the end. Each call reads afresh, so threads may share a recording.
        """
        if first < 0:
            raise IndexError(f"first must not be negative, not {first}")
        first = min(int(first), self.n_samples)
        left = self.n_samples - first
        return self.fetch(first, left if count is None else max(0, min(int(count), left)))

    def samples(self, first: int = 0, count: int | None = None) -> np.ndarray:
        """`count` samples from number `first` (by default, all) as complex64, in an array of their own."""
        pairs = self.raw(first, count).astype(np.float32)
        if self.zero:
            pairs -= np.float32(self.zero)
        if self.scale != 1:
            pairs *= np.float32(self.scale)
        return pairs.view(np.complex64)[:, 0]

    def sample_at(self, time_s: ArrayLike) -> np.ndarray:
        """The number of the sample nearest each time. A time in a gap gives the first sample after it."""
        first, count, start_s = np.array([(s.first, s.count, s.start_s) for s in self.segments]).T
        own = np.maximum(np.searchsorted(start_s, time_s, side="right") - 1, 0)
        into = np.clip(np.rint((time_s - start_s[own]) * self.rate_hz), 0, count[own])
        return (first[own] + into).astype(np.int64)


def of_array(samples: ArrayLike, *, rate_hz: float, center_hz: float | None = None) -> Recording:
    """Complex samples in memory, or mapped into it, as a recording. They are not copied."""
    values = np.asarray(samples)

    def fetch(first: int, count: int) -> np.ndarray:
        part = np.ascontiguousarray(values[first : first + count], np.complex64)
        return part.view(np.float32).reshape(-1, 2)

    return Recording(fetch, rate_hz, (Segment(0, values.size, center_hz, 0.0),))

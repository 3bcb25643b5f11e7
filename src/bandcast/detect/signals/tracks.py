"""When one signal was on and how strong it was, gathered a stretch of the log at a time."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from bandcast import channels, spectrum
from bandcast.detect.activity import durations
from bandcast.detect.noise.floor import NoiseFloor

_WIDTH_DB = 26.0
COLUMNS = {
    **dict.fromkeys(["freq_hz", "bandwidth_hz", "duty", "on_s", "off_s"], "float64"),
    **dict.fromkeys(["first_seen", "last_seen"], "datetime64[ns]"),
    **dict.fromkeys(["peak_db", "snr_db"], "float64"),
}


@dataclass
class Track:
    """A `whole` band's burst is as wide as its bins, whatever stands above it."""

    core: np.ndarray  # its main bins
    whole: bool
    stretches: list[tuple[int, np.ndarray]]  # how many sweeps; when it was on and when heard, as packed bits
    sum_db: np.ndarray  # these three are for each main bin, while it was on
    count: np.ndarray
    peak_db: np.ndarray

    @classmethod
    def of(
        cls,
        power_db: np.ndarray,
        noise: NoiseFloor,
        core: np.ndarray,
        on: np.ndarray,
        heard: np.ndarray,
        *,
        whole: bool = False,
    ) -> "Track":
        level_db = power_db[np.ix_(on, core)]
        over_db = level_db - noise.drift_db[on, None] - noise.level_db[core]
        sums = np.nansum(over_db, axis=0), np.isfinite(over_db).sum(0)
        return cls(
            core,
            whole,
            [(len(on), np.packbits([on, heard], 1))],
            *sums,
            np.fmax.reduce(level_db, initial=np.nan),
        )

    def extend(self, later: "Track") -> None:
        self.stretches += later.stretches
        self.sum_db, self.count = self.sum_db + later.sum_db, self.count + later.count
        self.peak_db = np.fmax(self.peak_db, later.peak_db)

    def states(self) -> np.ndarray:
        """For each sweep, whether it was on and whether that could be told."""
        return np.hstack([np.unpackbits(bits, 1, count) for count, bits in self.stretches]).view(bool)

    def continues(self, below: "Track") -> bool:
        """Whether it is the upper part of a signal that the edge of a strip cut in two."""
        if self.core[0] != below.core[-1] + 1:
            return False
        on, other = self.states()[0], below.states()[0]
        return bool((on & other).sum() >= 0.85 * (on | other).sum())

    def widen(self, above: "Track") -> None:
        for name in ("core", "sum_db", "count", "peak_db"):
            setattr(self, name, np.r_[getattr(self, name), getattr(above, name)])


class Describer:
    def __init__(self, log: xr.DataArray) -> None:
        self.bins, self.time = channels.bins(log["freq"]), log["time"].to_numpy()
        self.elapsed_s = spectrum.elapsed_s(log)
        self.spans = durations.spans_s(self.elapsed_s)

    def __call__(self, track: Track) -> tuple:
        """A row of the table."""
        (on, heard), core, peak_db = track.states(), track.core, track.peak_db
        with np.errstate(invalid="ignore"):
            snr_db = track.sum_db / track.count
        if track.whole:
            usual = snr_db <= np.nanmedian(snr_db)
            peak_db, snr_db = peak_db[usual], snr_db[usual]
        else:
            core = core[~(snr_db < np.fmax.reduce(snr_db) - _WIDTH_DB)]
        low_hz = self.bins.freq_hz[core[0]] - self.bins.bandwidth_hz[core[0]] / 2
        high_hz = self.bins.freq_hz[core[-1]] + self.bins.bandwidth_hz[core[-1]] / 2
        span_s, gap = self.spans if heard.all() else durations.spans_s(self.elapsed_s[heard])
        return (
            (low_hz + high_hz) / 2,
            high_hz - low_hz,
            span_s[on[heard]].sum() / span_s.sum(),
            *durations.holding_s(on[heard], span_s, gap),
            *self.time[[on.argmax(), -1 - on[::-1].argmax()]],
            np.nanmax(peak_db),
            np.fmax.reduce(snr_db),
        )

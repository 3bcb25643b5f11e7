"""The time and frequency axes of one log, as every figure and sentence about it shows them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum, tiles, units
from bandcast.report import cells
from bandcast.report.cells import Cells

_LONE_BIN_HZ = 1e3
_YEAR_S = 365 * 86400


@dataclass(frozen=True)
class Axes:
    """Sweeps in seconds from `start`, and bins in Hz. Those that hold no observation are left out."""

    sweeps: Cells
    bins: Cells
    start: pd.Timestamp
    dated: bool  # whether the log has times of day to show

    @property
    def span_s(self) -> float:
        """How long the log lasts, not counting the way to a stray stamp."""
        return sum(self.sweeps.high[part][-1] - self.sweeps.low[part][0] for part in self.sweeps.stretches())

    @property
    def freq_unit(self) -> tuple[float, str]:
        return (1e6, "MHz") if self.bins.high[-1] >= 1e6 else (1e3, "kHz")

    def x(self, hz: Any) -> Any:
        return hz / self.freq_unit[0]

    def spans(self, channels: pd.DataFrame) -> list[list[float]]:
        """Each channel's edges on the frequency axis."""
        half_hz = channels["bandwidth_hz"] / 2
        return self.x(
            np.column_stack([channels["freq_hz"] - half_hz, channels["freq_hz"] + half_hz])
        ).tolist()

    def freq_axis(self) -> dict[str, Any]:
        return {
            "range": [self.x(hz) for hz in main_range(self.bins)],
            "title": {"text": f"Frequency ({self.freq_unit[1]})"},
            "hoverformat": ".8~g",
        }

    def y(self, elapsed_s: Any) -> Any:
        """Times as Plotly counts them: milliseconds since 1970 on a date axis, else seconds."""
        return self.start.value / 1e6 + elapsed_s * 1e3 if self.dated else elapsed_s

    def when(self, elapsed_s: float) -> str:
        if not self.dated:
            return units.format_s(elapsed_s)
        moment = self.start + pd.Timedelta(seconds=elapsed_s)
        return f"{moment:%Y-%m-%d %H:%M}" + (f":{moment:%S}" if self.span_s < 3600 else "")


def of(log: xr.DataArray) -> Axes:
    swept, heard = (np.zeros(size, bool) for size in log.shape)
    for sweeps, bins, tile in tiles.each(log):
        seen = np.isfinite(tile)
        swept[sweeps] |= seen.any(axis=1)
        heard[bins] |= seen.any(axis=0)
    start = pd.Timestamp(log["time"].to_numpy()[0])
    elapsed_s = spectrum.elapsed_s(log)
    # Times that count from the very epoch are no dates, and a date axis stops at a millisecond.
    from_epoch = spectrum.is_undated(log) and np.median(elapsed_s) < _YEAR_S
    dated = not (log.attrs.get("nominal_time") or from_epoch or spectrum.revisit_s(log) < 1e-3)
    return Axes(
        cells.around(elapsed_s, swept, lead=0, lone=1),
        cells.around(log["freq"].to_numpy().astype(float), heard, lead=0.5, lone=_LONE_BIN_HZ),
        start,
        dated,
    )


def main_range(axis: Cells) -> tuple[float, float]:
    """The ends of the stretch that holds the most cells; the later one if there is a tie."""
    part = max(reversed(axis.stretches()), key=lambda part: part.stop - part.start)
    return axis.low[part][0], axis.high[part][-1]

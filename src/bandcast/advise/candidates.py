"""Where a channel of a given width may go."""

from collections.abc import Iterable

import numpy as np

from bandcast import channels, spectrum, units
from bandcast.channels import Channels
from bandcast.errors import BandcastError
from bandcast.units import Range

SLACK = 1e-6  # of a channel's width: edges this close together meet


def default_bandwidth_hz(bin_hz: np.ndarray, band_hz: Range | None) -> float:
    """A round width near a hundredth of the band, or one bin where that would be under two."""
    width_hz = spectrum.bin_width_hz(bin_hz)
    low_hz, high_hz = (-np.inf, np.inf) if band_hz is None else units.parse_range_hz(band_hz)
    span_hz = width_hz[(low_hz <= bin_hz) & (bin_hz <= high_hz)].sum()
    if span_hz < 200 * np.median(width_hz) or not span_hz:
        return float(np.median(width_hz))
    return _round_down_hz(span_hz / 60)


def raster_hz(bandwidth_hz: float) -> float:
    """The round step of centres that are easy to tune to: 100 kHz for 200 kHz channels."""
    return _round_down_hz(bandwidth_hz / 2) if bandwidth_hz else 1.0


def slide(
    bin_hz: np.ndarray, bandwidth_hz: float, band_hz: Range | None, ignore_hz: Iterable[Range]
) -> Channels:
    """Overlapping channels that the log covers, wholly inside the band and outside every ignored range."""
    band = (-np.inf, np.inf) if band_hz is None else units.parse_range_hz(band_hz)
    ignored = np.reshape([units.parse_range_hz(part) for part in ignore_hz], (-1, 2))
    for start_hz, stop_hz in ignored:
        if stop_hz * 1e3 < bin_hz[0] < stop_hz * 1e6 and start_hz * 1e6 < bin_hz[-1]:
            raise BandcastError(
                f"The ignored range {start_hz:g} Hz to {stop_hz:g} Hz lies far below the log; "
                f"give it a unit, as in {start_hz:g}M:{stop_hz:g}M."
            )
    own = channels.bins(bin_hz)
    centres_hz = bin_hz
    if len(own) > 1 and bandwidth_hz > own.bandwidth_hz.min() * 1.02:  # logs round their bin steps
        bin_width_hz = float(np.median(own.bandwidth_hz))
        step_hz = bin_width_hz * max(bandwidth_hz // (8 * bin_width_hz), 1)
        on_bins_hz = channels.tile(bin_hz, bandwidth_hz, step_hz=step_hz).freq_hz
        round_hz = np.round(on_bins_hz / raster_hz(bandwidth_hz)) * raster_hz(bandwidth_hz)
        # Side by side from each lower limit, so that as many as fit can be had.
        lowest_hz = bin_hz[0] - own.bandwidth_hz[0] / 2
        limits_hz = np.unique(np.maximum(np.r_[band[0], ignored[:, 1]], lowest_hz)) + bandwidth_hz / 2
        below_hz = limits_hz[(np.searchsorted(limits_hz, on_bins_hz + step_hz) - 1).clip(0)]
        packed_hz = below_hz + np.round((on_bins_hz - below_hz) / bandwidth_hz) * bandwidth_hz
        centres_hz = np.unique(np.r_[on_bins_hz, round_hz, packed_hz])
    found = channels.at(bin_hz, centres_hz, bandwidth_hz)
    half_hz = bandwidth_hz * (0.5 - SLACK)
    low_hz, high_hz = found.freq_hz - half_hz, found.freq_hz + half_hz
    allowed = (band[0] <= low_hz) & (high_hz <= band[1])
    for start_hz, stop_hz in ignored:
        allowed &= (high_hz <= start_hz) | (stop_hz <= low_hz)
    if not allowed.any():
        limits = [("inside the band", band_hz is not None), ("outside the ignored ranges", ignored.size)]
        where = " and ".join(text for text, given in limits if given)
        raise BandcastError(
            f"No channel of {units.format_hz(bandwidth_hz)} fits{' ' + where if where else ''}; "
            f"the log covers {units.format_hz(bin_hz[0])} to {units.format_hz(bin_hz[-1])}."
        )
    return found[allowed]


def _round_down_hz(hz: float) -> float:
    decade_hz = 10.0 ** np.floor(np.log10(hz * (1 + SLACK)))
    return float(max(step for step in (1, 2, 5) if step * decade_hz <= hz * (1 + 2 * SLACK)) * decade_hz)

"""What the user knows of the receiver: how its levels err, and which lines it makes itself."""

from typing import TypeAlias

import numpy as np
import xarray as xr

from bandcast import channels, spectrum
from bandcast.detect.noise.floor import noise_floor
from bandcast.errors import BandcastError, warn
from bandcast.io import corrections
from bandcast.io.reader import Paths, read

Baseline: TypeAlias = "xr.DataArray | Paths"

_RARE = 1e-4  # the chance that a bin of noise is taken for a spur
_OTHER_GAIN_DB = 3.0
_WIDEST_SPUR_BINS = 16
_MOST_SPURS = 0.3  # of the bins


def correct(
    log: xr.DataArray,
    correction: "corrections.Correction | None" = None,
    *,
    baseline: "Baseline | None" = None,
) -> xr.DataArray:
    """Return `log` with a table of corrections added, and with the spurs of a `baseline` marked.

    `correction` gives the dB to add at each frequency, and is interpolated: a file, a dict or a two-column
    DataFrame. `baseline` is a spectrum or a file, scanned with the input terminated and the same settings.
    Its lines are no signals to any later step, unless the log rises above them.
    """
    log = spectrum.check(log)
    if baseline is not None:
        quiet = baseline if isinstance(baseline, xr.DataArray) else read(baseline)
        log = log.assign_coords(spur_db=("freq", _spurs_db(log, spectrum.check_observed(quiet))))
    return log if correction is None else corrections.applied(log, correction)


def _spurs_db(log: xr.DataArray, quiet: xr.DataArray) -> np.ndarray:
    """The uncorrected level of the baseline's line in each of the log's bins; NaN where it has none."""
    name = quiet.attrs.get("source") or "The baseline"
    bin_hz, quiet_hz, noise = log["freq"].to_numpy(), quiet["freq"].to_numpy(), noise_floor(quiet)
    level_db = spectrum.levels_db(quiet)
    middle_db = spectrum.median_db(level_db)
    # The median of many sweeps scatters less than one does, so it shows weaker lines.
    margin_db = noise.margin_db(_RARE) * min(2 / np.sqrt(len(quiet)), 1)
    line = middle_db > noise.level_db + np.maximum(margin_db, 0.5)
    if line.mean() > _MOST_SPURS and line.sum() > _WIDEST_SPUR_BINS:
        raise BandcastError(f"{name}: signals fill {line.mean():.0%} of it, so its input was not terminated.")
    own = channels.bins(bin_hz)
    covered = channels.at(quiet_hz, bin_hz, np.maximum(own.bandwidth_hz, 1) / 2)  # slivers say nothing
    if not len(covered):
        raise BandcastError(f"{name}: it covers none of the log's frequencies.")
    inside = np.searchsorted(bin_hz, covered.freq_hz)
    if len(covered) < 0.98 * len(bin_hz):
        warn(f"{name}: it covers only {len(covered):,} of the log's {len(bin_hz):,} bins.")
    heard = noise_floor(log[:: 1 + len(log) // 256])
    raw_db = (heard.level_db - heard.correction_db)[inside]
    rise_db = np.nanmedian(raw_db - covered.reduce(np.fmax, noise.level_db))
    if rise_db < -_OTHER_GAIN_DB:  # its lines would then hide real signals
        raise BandcastError(
            f"{name}: its noise is {-rise_db:.0f} dB above the log's; scan both with the same gain and bins."
        )
    spur_db = np.full(len(bin_hz), np.nan, np.float32)
    spur_db[inside] = covered.reduce(np.fmax, np.where(line, middle_db, np.nan))
    return spur_db

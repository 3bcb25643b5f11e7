"""The signals in a log: where each one sits, and when it is on."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from bandcast import channels, spectrum
from bandcast.detect import activity, grouping, watch
from bandcast.detect.floor import NoiseFloor, noise_floor
from bandcast.detect.grouping import Cells, Group

_FALSE_SIGNALS = 0.01  # expected in a whole log of noise, from each test
_PFA_SLACK = 3  # how far a bin's real false-alarm rate may lie above the nominal one
_WIDTH_DB = 26.0
_COLUMNS = {
    **dict.fromkeys(["freq_hz", "bandwidth_hz", "duty", "on_s", "off_s"], "float64"),
    **dict.fromkeys(["first_seen", "last_seen"], "datetime64[ns]"),
    **dict.fromkeys(["peak_db", "snr_db"], "float64"),
}


def signals(
    log: xr.DataArray,
    *,
    band_hz: str | tuple[float, float] | None = None,
    pfa: float = 1e-3,
    threshold_db: ArrayLike | None = None,
    floor_db: ArrayLike | None = None,
    noise: NoiseFloor | None = None,
) -> pd.DataFrame:
    """One row for each signal that reaches into `band_hz`, by frequency.

    `freq_hz` and `bandwidth_hz` span the bins usually busy with it and within 26 dB of the strongest.
    `duty` is its share of the time watched; `on_s` and `off_s` are medians, NaN if no whole spell was seen.
    `peak_db` is its highest level, and `snr_db` its strongest bin's usual height over the noise while on.
    """
    log = spectrum.check_observed(log)
    activity.check_overrides(threshold_db, floor_db)
    noise = noise or noise_floor(log, floor_db=floor_db)
    excess_db = activity.excess_db(log, pfa, threshold_db=threshold_db, noise=noise).to_numpy()
    clear_db = max(3.0, 1.5 * noise.spread_db)
    cells = Cells(
        excess_db.T,
        *(np.ascontiguousarray(x.T) for x in (~np.isnan(excess_db), excess_db > 0, excess_db > clear_db)),
    )
    if threshold_db is None:
        rate = min(_PFA_SLACK * pfa, (1 + pfa) / 2)
        rare = min(_FALSE_SIGNALS / log.size, pfa)
        beyond_db = noise.threshold_db(rare) - noise.threshold_db(pfa) + 1
        certain = (excess_db > beyond_db).T | grouping.in_runs(cells.on, int(np.log(rare) / np.log(rate)) + 3)
    else:  # whatever passes the user's own threshold is a signal
        rate, certain = 0.0, cells.on.copy()
    describe = _Describer(log, noise)

    rows = []
    if wide := grouping.band_wide(cells):
        usual, widest, lit = wide
        if certain[:, lit].any():
            heard = cells.seen[usual].sum(0) > 0
            rows.append(describe(np.arange(usual.start, usual.stop), lit, heard, whole=True))
            for mask in (cells.seen, cells.on, cells.clearly_on, certain):
                mask[widest, lit] = False

    often = _beyond_chance(cells.on.sum(1), cells.seen.sum(1), rate, _FALSE_SIGNALS / len(cells.on))
    cells.on[~often] &= certain[~often]
    cells.clearly_on &= cells.on
    count = cells.on.sum(1)
    level_db = np.sum(excess_db.T, axis=1, where=cells.on) / np.maximum(count, 1)
    own = describe.bins
    touching = np.diff(own.freq_hz) < 1.9 * np.maximum(own.bandwidth_hz[1:], own.bandwidth_hz[:-1])
    for group in grouping.split(cells, count > 0, touching, level_db, noise.spread_db):
        core, on, heard = _follow(group, cells, certain, rate)
        if on.any():
            rows.append(describe(core, on, heard))
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    low_hz, high_hz = spectrum.within(log, band_hz)["freq"].to_numpy()[[0, -1]]
    half_hz = table["bandwidth_hz"] / 2
    table = table[(low_hz <= table["freq_hz"] + half_hz) & (table["freq_hz"] - half_hz <= high_hz)]
    table = table.sort_values("freq_hz", ignore_index=True)
    table.attrs["revisit_s"] = spectrum.revisit_s(log)
    return table


def _beyond_chance(count: ArrayLike, trials: ArrayLike, rate: float, level: float) -> np.ndarray:
    """Whether false alarms at `rate` would reach `count` with a probability under `level`."""
    return np.greater(count, 0) & (special.bdtrc(np.subtract(count, 1), trials, rate) < level)


def _follow(
    group: Group, cells: Cells, certain: np.ndarray, rate: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A group's main bins, the sweeps in which it is on, and those in which that could be told."""
    core = grouping.core(group, cells.on)
    n_seen, sure = cells.seen[core].sum(0), certain[core].any(0)
    heard = n_seen > 0 if group.hidden is None else (n_seen > 0) & ~group.hidden
    on = heard & (sure | (cells.on[core].sum(0) >= 0.3 * n_seen))
    # Lone faint hits, no more of them than false alarms explain, would falsify first_seen and off_s.
    lone = on & ~sure & ~np.r_[False, on[:-1]] & ~np.r_[on[1:], False]
    if sure.any() and not _beyond_chance(lone.sum(), heard.sum(), min(rate * min(len(core), 3), 1), 1e-3):
        on &= ~lone
    return core, on, heard


class _Describer:
    def __init__(self, log: xr.DataArray, noise: NoiseFloor) -> None:
        self.bins, self.noise = channels.bins(log["freq"]), noise
        self.power_db, self.time = spectrum.levels_db(log), log["time"].to_numpy()
        self.elapsed_s = spectrum.elapsed_s(log)
        self.spans = watch.spans_s(self.elapsed_s)

    def __call__(self, core: np.ndarray, on: np.ndarray, heard: np.ndarray, *, whole: bool = False) -> tuple:
        """A row of the table. A `whole` band's burst is as wide as its bins, whatever stands above it."""
        power_db = self.power_db[np.ix_(on, core)]
        over_db = power_db - self.noise.drift_db[on, None] - self.noise.level_db[core]
        with np.errstate(invalid="ignore"):
            snr_db = np.nansum(over_db, axis=0) / np.isfinite(over_db).sum(0)
        if whole:
            usual = snr_db <= np.nanmedian(snr_db)
            power_db, snr_db = power_db[:, usual], snr_db[usual]
        else:
            core = core[~(snr_db < np.fmax.reduce(snr_db) - _WIDTH_DB)]
        low_hz = self.bins.freq_hz[core[0]] - self.bins.bandwidth_hz[core[0]] / 2
        high_hz = self.bins.freq_hz[core[-1]] + self.bins.bandwidth_hz[core[-1]] / 2
        span_s, gap = self.spans if heard.all() else watch.spans_s(self.elapsed_s[heard])
        return (
            (low_hz + high_hz) / 2,
            high_hz - low_hz,
            span_s[on[heard]].sum() / span_s.sum(),
            *watch.holding_s(on[heard], span_s, gap),
            *self.time[on][[0, -1]],
            np.nanmax(power_db),
            np.fmax.reduce(snr_db),
        )

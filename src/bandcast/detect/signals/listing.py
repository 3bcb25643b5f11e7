"""The signals in a log: where each one sits, and when it is on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import cluster, progress, spectrum, tiles
from bandcast.detect.activity.busy import Detector, check_overrides
from bandcast.detect.noise.floor import NoiseFloor, noise_floor
from bandcast.detect.signals.finding import beyond_noise_db, tracks_in
from bandcast.detect.signals.tracks import COLUMNS, Describer, Track
from bandcast.detect.thinning import thinned


def signals(
    log: xr.DataArray,
    *,
    band_hz: str | tuple[float, float] | None = None,
    pfa: float = 1e-3,
    threshold_db: ArrayLike | None = None,
    floor_db: ArrayLike | None = None,
    noise: NoiseFloor | None = None,
) -> pd.DataFrame:
    """List the signals in `log`, one a row, by frequency.

    `band_hz`, such as `"433M:435M"`, keeps those that reach into it. `pfa`, `threshold_db`, `floor_db` and
    `noise` are those of `busy`.

    `freq_hz` and `bandwidth_hz` span the bins usually busy with it and within 26 dB of the strongest.
    `duty` is its share of the time watched; `on_s` and `off_s` are medians, NaN if no whole spell was seen.
    `first_seen` and `last_seen` are times of sweeps. `peak_db` is its highest level, and `snr_db` its
    strongest bin's mean height over the noise while on. `attrs["revisit_s"]` is the time between sweeps.
    """
    log = spectrum.check_observed(log)
    check_overrides(threshold_db, floor_db)
    noise = noise or noise_floor(log, floor_db=floor_db)
    detector, describe = Detector.of(log, pfa, threshold_db, floor_db, noise), Describer(log)
    if tiles.is_large(log):
        rows = [describe(track) for track in _in_strips(log, detector, spectrum.bins_within(log, band_hz))]
    else:
        rows = [describe(track) for track in tracks_in(log, detector, log.size)[1] if track.count.any()]
    table = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
    low_hz, high_hz = spectrum.within(log, band_hz)["freq"].to_numpy()[[0, -1]]
    half_hz = table["bandwidth_hz"] / 2
    table = table[(low_hz <= table["freq_hz"] + half_hz) & (table["freq_hz"] - half_hz <= high_hz)]
    table = table.sort_values("freq_hz", ignore_index=True)
    table.attrs["revisit_s"] = spectrum.revisit_s(log)
    return table


def _in_strips(log: xr.DataArray, detector: Detector, inside: slice) -> Iterator[Track]:
    """The signals of a large log, a strip of bins at a time, in the strips that reach `inside`."""
    width = max(2 * tiles.TILE_CELLS // len(log), int(tiles.TILE_CELLS**0.5))
    strips = [
        own for own in tiles.cut(log.shape[1], width) if own.start < inside.stop and inside.start < own.stop
    ]
    before: list[Track] = []
    with progress.task("Finding the signals", len(strips)) as advance:
        for bins in strips:
            tracks, kept = _in_strip(log[:, bins], detector.on(slice(None), bins), log.size), []
            for track in (track for track in tracks if track.count.any()):
                track.core = track.core + bins.start
                if below := next((other for other in before if track.continues(other)), None):
                    below.widen(track)
                    before = [other for other in before if other is not below]
                kept.append(below or track)
            yield from before
            before = kept
            advance()
    yield from before


def _in_strip(log: xr.DataArray, detector: Detector, n_cells: int) -> list[Track]:
    """Group its bins on evenly spread sweeps and on each bin's peak, so that no rare burst is left out."""
    every = slice(0, log.shape[1])
    if log.size <= 2.5 * tiles.TILE_CELLS:
        return tracks_in(log.compute(), detector, n_cells)[1]
    stretches = tiles.stretches(*log.shape)

    def tasks(*rest: object) -> Iterator[tuple]:
        return ((tiles.portable(log[own]), detector.on(own, every), *rest) for own in stretches)

    peak_db, peak_sweep = np.zeros(every.stop), np.zeros(every.stop, int)
    for own, (highest_db, sweep) in zip(stretches, cluster.spread(_peaks, tasks()), strict=True):
        higher = highest_db > peak_db
        peak_db[higher], peak_sweep[higher] = highest_db[higher], own.start + sweep[higher]
    spread = thinned(len(log), stretches[0].stop)
    sweeps = np.union1d(spread, peak_sweep[peak_db > beyond_noise_db(detector, n_cells)])
    known, _ = tracks_in(log[sweeps].compute(), detector.on(sweeps, every), n_cells)

    followed = (tracks for _, tracks in cluster.spread(tracks_in, tasks(n_cells, known)))
    tracks = next(followed)
    for later in followed:
        for track, more in zip(tracks, later, strict=True):
            track.extend(more)
    return tracks


def _peaks(tile: xr.DataArray, detector: Detector) -> tuple[np.ndarray, np.ndarray]:
    excess_db = detector.excess_db(tile)
    highest_db = np.fmax.reduce(excess_db)
    sweep, column = np.divmod(np.flatnonzero(excess_db == highest_db), len(highest_db))
    at = np.zeros(len(highest_db), int)
    at[column] = sweep
    return highest_db, at

"""What a log holds, in brief."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from bandcast import spectrum, tiles, units
from bandcast.io.reader import Paths, opened
from bandcast.io.recordings import Reading
from bandcast.io.selection import Selection

_GAP_REVISITS = 3
_MEDIAN_CELLS = 4_000_000


def info(
    log: Paths | xr.DataArray | xr.Dataset, *, band_hz: units.Range | None = None, **reading: Unpack[Reading]
) -> dict[str, Any]:
    """Say what a log or a recording holds: its times, frequencies and levels.

    Args:
        log: A spectrum, or whatever `read` takes.
        band_hz: The frequencies to describe, as "88M:108M" or a pair in Hz.
        reading: The options of `read`.

    Returns:
        Plain values, with None for what is unknown:

        - `source` and `format`; for IQ also `rate_hz`, and `baseband` if frequencies are only offsets;
        - `sweeps`, `start` and `stop` (ISO 8601), `timezone`, `nominal_time` if the times were made up,
          `duration_s`, and `revisit_s`, the median time between sweeps;
        - `gaps`, the number of waits of over three revisit times, and `longest_gap_s`;
        - `bins`, `low_hz` and `high_hz` (the outermost centres), `step_hz` and `hops`;
        - `unit`, `min_db`, `median_db` (in a large log, of evenly spaced sweeps) and `max_db`;
        - `missing`, the share of cells that were not observed.
    """
    if isinstance(log, xr.DataArray | xr.Dataset):
        log = Selection.asked(reading, band_hz).of(spectrum.check(log))
    else:
        log = opened(log, band_hz, reading, quick_start=True)
    freq_hz, elapsed_s = log["freq"].to_numpy(), spectrum.elapsed_s(log)
    revisit_s, waits_s = spectrum.revisit_s(log), np.diff(elapsed_s)
    gaps_s = waits_s[waits_s > _GAP_REVISITS * revisit_s]
    least_db, most_db, n_missing, some = _levels(log)
    zone = log.attrs.get("timezone", "local")
    undated = spectrum.is_undated(log)
    start, stop = (
        None if undated else pd.Timestamp(time).isoformat() + "Z" * (zone == "UTC")
        for time in log["time"].values[[0, -1]]
    )
    return {
        "source": log.attrs.get("source"),
        "format": log.attrs.get("format"),
        "rate_hz": log.attrs.get("rate_hz"),
        "baseband": bool(log.attrs.get("baseband")),
        "sweeps": log.sizes["time"],
        "start": start,
        "stop": stop,
        "timezone": zone,
        "nominal_time": bool(log.attrs.get("nominal_time")),
        "duration_s": float(elapsed_s[-1]),
        "revisit_s": _known(revisit_s),
        "gaps": gaps_s.size,
        "longest_gap_s": float(gaps_s.max()) if gaps_s.size else None,
        "bins": freq_hz.size,
        "low_hz": float(freq_hz[0]),
        "high_hz": float(freq_hz[-1]),
        "step_hz": float(np.median(spectrum.bin_width_hz(freq_hz))) or None,
        "hops": np.unique(log["hop"]).size if "hop" in log.coords else None,
        "unit": spectrum.unit(log),
        "min_db": _known(least_db),
        "median_db": _known(np.median(some)) if some.size else None,
        "max_db": _known(most_db),
        "missing": n_missing / log.size,
    }


def _levels(log: xr.DataArray) -> tuple[float, float, int, np.ndarray]:
    """The least and the greatest level, how many are missing, and those of evenly spaced sweeps."""
    every, least_db, most_db, n_missing, some = -(-log.size // _MEDIAN_CELLS), [], [], 0, []
    for sweeps, _, tile in tiles.each(log):
        least_db.append(np.fmin.reduce(tile, axis=None))
        most_db.append(np.fmax.reduce(tile, axis=None))
        n_missing += int(np.count_nonzero(np.isnan(tile)))
        spaced = tile[-sweeps.start % every :: every]
        some.append(spaced[~np.isnan(spaced)])
    return np.fmin.reduce(least_db), np.fmax.reduce(most_db), n_missing, np.concatenate(some)


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(str(value))  # str keeps float32 short

"""`rtl_power_fftw -m`: a .bin file of float32 sweeps, and a .met file with their extent."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import xarray as xr

from bandcast.errors import BandcastError, warn
from bandcast.io import limits
from bandcast.io.assembly import hop_rows
from bandcast.io.parsing import binary, rows, stamps, text
from bandcast.io.source import Source, sources

_NUMBERS = "frequency bins", "scans", "startfreq", "endfreq", "stepfreq"


def read(source: Source, timezone: ZoneInfo | None) -> xr.DataArray | None:
    path = source.path
    if not path or path.suffix not in (".bin", ".met") or not path.with_suffix(".met").is_file():
        return None
    with closing(sources(path.with_suffix(".bin"))) as found:
        for data in found:
            data.selection, data.scratch = source.selection, source.scratch
            tables = rows.batches(data.name, _blocks(data, path.with_suffix(".met")))
            return hop_rows.assemble(data, tables, _in_utc, None, "rtl_power_fftw matrix", place="hop")
    return None


def _in_utc(ns: np.ndarray) -> stamps.Times:
    return stamps.Times(ns, np.ones(ns.size, bool))


def _blocks(source: Source, met: Path) -> Iterator[rows.Rows]:
    """The file has no time for each sweep, so they are spaced evenly from the first stamp to the last."""
    (n_bins, n_sweeps, first_hz, last_hz, step_hz), (first_ns, last_ns) = _extent(met)
    limits.check(source.name, "bins", n_bins, limits.BINS)
    sweeps, done = binary.even(source, np.dtype("<f4"), n_bins), 0
    if (first := next(sweeps, None)) is None:
        return
    low_hz, width_hz = _hops(source.name, first, first_hz, last_hz, step_hz)
    for block in chain([first], sweeps):
        elapsed_ns = (done + np.arange(len(block))) * ((last_ns - first_ns) / n_sweeps)
        ns = np.repeat(first_ns + elapsed_ns.clip(max=1e18).astype(np.int64), low_hz.size)
        lows_hz = np.tile(low_hz, len(block))
        yield rows.of_hops(ns, lows_hz, lows_hz + width_hz, block.reshape(ns.size, -1))
        done += len(block)
    if done != n_sweeps:
        warn(f"{source.name}: it holds {done:,} sweeps, but {met.name} says {n_sweeps:,}.")


def _extent(met: Path) -> tuple[list[int], list[int]]:
    lines = [line.partition("#") for source in sources(met) for line in text.opening(source)]

    def value(key: str) -> str:
        return next((value.strip() for value, _, note in lines if note.strip().lower().startswith(key)), "")

    numbers = [text.number(value(key)) or 0 for key in _NUMBERS]
    # Some versions write yymmddHHMMSS.
    ends = [re.sub(r"^(\d{6})(\d{6})$", r"20\1T\2", value(key)) for key in ("firstacq", "lastacq")]
    ns = stamps.parse(str(met), np.array([end.encode()[:48] for end in ends], bytes)).ns
    faults = [key for key, number in zip(_NUMBERS, numbers, strict=True) if not 1 <= number < 1e13]
    if faults := faults + ["time stamps"] * bool(stamps.INVALID in ns or ns[1] < ns[0]):
        raise BandcastError(f"{met}: the line for the {faults[0]} is missing or damaged.")
    return list(map(int, numbers)), ns.tolist()


def _hops(
    name: str, sweeps: np.ndarray, first_hz: int, last_hz: int, step_hz: int
) -> tuple[np.ndarray, float]:
    """The first bin of each hop, and the width of one. Hops may overlap, and the .met file does not say."""
    n_bins = sweeps.shape[1]
    size = _hop_size(sweeps[:8]) or n_bins
    if size == n_bins:
        if n_bins > 1 and -2 <= last_hz - first_hz - (n_bins - 1) * step_hz <= n_bins + 2:
            return np.array([float(first_hz)]), (last_hz - first_hz) * n_bins / (n_bins - 1)
    else:
        # The step was cut to a whole number. Sample rates are round, so take the roundest that fits.
        rates_hz = (-(-size * step_hz // 10**power) * 10**power for power in range(7, -1, -1))
        rate_hz = next(rate for rate in rates_hz if rate < size * (step_hz + 1))
        low_hz = np.linspace(first_hz, last_hz - rate_hz * (size - 1) / size, n_bins // size)
        if 0 < low_hz[1] - low_hz[0] <= rate_hz + size:
            return low_hz, rate_hz
    raise BandcastError(
        f"{name}: its bins do not fit the range in the .met file, and its hops cannot be told."
    )


def _hop_size(sweeps: np.ndarray) -> int | None:
    """Each hop's centre bin is the mean power of its neighbours, which gives the hops away."""
    n_bins = sweeps.shape[1]
    values = sweeps.astype(float)
    power = values if (values > 0).all() else 10 ** (values.clip(-300, 300) / 10)
    smoothed = np.abs(power[:, :-2] + power[:, 2:] - 2 * power[:, 1:-1]) <= 5e-5 * power[:, 1:-1]
    smoothed = np.r_[False, smoothed.all(axis=0), False]
    sizes = np.arange(4, n_bins + 1, 2)
    return next(
        (size for size in sizes[n_bins % sizes == 0].tolist() if smoothed[size // 2 :: size].all()), None
    )

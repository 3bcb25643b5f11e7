"""A sweep log of a shared band, with the truth behind it."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from bandcast import spectrum, units
from bandcast.errors import BandcastError, check_count
from bandcast.simulate import receiver, traffic

MAX_CELLS = 200_000_000
_START = np.datetime64("2025-03-03T00:00", "ns")
_START_S = 12 * 3600.0
_MAX_SPAN_S = 100 * 365 * traffic.DAY_S
_LEAST_LANES = 24


def band(
    seed: int = 0,
    *,
    sweeps: int = 1440,
    revisit_s: str | float = 180.0,
    band_hz: str | tuple[float, float] = (863e6, 870e6),
    bins: int = 280,
    users: int = 14,
    tail: float = 2.5,
    daily: float = 0.9,
    beacons: int = 2,
    carriers: int = 2,
    bursts: int = 3,
    snr_db: float | tuple[float, float] = (10.0, 32.0),
    floor_db: float = -60.0,
    averages: float = 30,
    drift_db: float = 0.4,
    hops: int = 3,
    sag_db: float = 2.0,
    gaps: int = 1,
    lost: float = 0.0,
) -> xr.Dataset:
    """Simulate a sweep log of a shared band, together with the truth behind it.

    There are `sweeps` sweeps, `revisit_s` apart, of `bins` bins over `band_hz`, heard in `hops` tunings.
    On the air, `snr_db` over a floor of `floor_db`, are on/off `users` (with Lomax times of shape `tail`
    and a `daily` cycle), periodic `beacons`, steady `carriers` and wideband `bursts`. The receiver averages
    `averages` FFTs, drifts by `drift_db`, sags by `sag_db` at each tuning's edges, has `gaps` outages and
    loses the share `lost` of its rows. Zero switches an ingredient off; docs/simulating.md has each law.

    Returns a Dataset over (time, freq) of the measured `power_db` and the true `busy`, `snr_db` and
    `floor_db`. Every function takes it as a log.
    """
    counts = {"seed": seed, "users": users, "beacons": beacons, "carriers": carriers}
    for name, count in {**counts, "bursts": bursts, "gaps": gaps}.items():
        check_count(name, count, least=0)
    for name, count in {"sweeps": sweeps, "bins": bins, "hops": hops}.items():
        check_count(name, count)
    step_s = units.parse_s(revisit_s) if isinstance(revisit_s, str) else revisit_s
    low_hz, high_hz = units.parse_range_hz(band_hz)
    weak_db, strong_db = np.broadcast_to(snr_db, 2)
    for holds, rule in [
        (sweeps * bins <= MAX_CELLS, f"sweeps × bins must be at most {MAX_CELLS:,}"),
        (users + beacons + carriers <= bins, "users, beacons and carriers need a bin each; ask for fewer"),
        (1e-6 <= step_s < _MAX_SPAN_S, "the revisit time must be at least 1 µs and under 100 years"),
        (tail >= 1.1 and np.isfinite(tail), "tail must be finite and at least 1.1"),
        (0 <= daily <= 1 and 0 <= lost < 1, "daily must lie from 0 to 1, and lost from 0 to under 1"),
        (1 <= averages < np.inf, "averages must be finite and at least 1"),
        (-200 <= weak_db <= strong_db <= 200, "snr_db must be a level or a rising pair within ±200 dB"),
        (np.isfinite([floor_db, drift_db, sag_db]).all(), "floor_db, drift_db and sag_db must be finite"),
    ]:
        if not holds:
            raise BandcastError(f"Cannot simulate this band: {rule}.")

    # A stream each, so that switching one ingredient off does not redraw the noise.
    clock, air, flash, wander, noise, loss = np.random.default_rng(seed).spawn(6)
    slot = receiver.slots(clock, sweeps, gaps)
    if slot[-1] * step_s > _MAX_SPAN_S:
        raise BandcastError("Cannot simulate this band: it would last over 100 years.")

    signal = np.zeros((sweeps, bins), np.float32)  # power over the noise's
    emitters = _emitters(air, slot, step_s, users, beacons, carriers, tail, daily)
    for part, (on, strength) in zip(_lanes(air, bins, users + beacons + carriers), emitters, strict=True):
        across = np.linspace(-1, 1, part.stop - part.start + 2)[1:-1]
        level_db = weak_db + (strong_db - weak_db) * strength[on, None] * (1 - across**4)
        signal[on, part] = 10 ** (level_db / 10)
    for sweep in flash.choice(sweeps, min(bursts, sweeps), replace=False):
        width = flash.integers((bins + 1) // 2, bins + 1)
        first = flash.integers(bins - width + 1)
        signal[sweep, first : first + width] += 10 ** (flash.uniform(weak_db, (weak_db + strong_db) / 2) / 10)

    hop, sag = receiver.tunings(bins, hops)
    level_db = np.subtract.outer(
        (floor_db + drift_db * receiver.drift(wander, slot)).astype(np.float32),
        (sag_db * sag).astype(np.float32),
    )
    power_db = level_db + 10 * np.log10(1 + signal) + receiver.scatter_db(noise, (sweeps, bins), averages)
    power_db[(loss.random((sweeps, hop[-1] + 1)) < lost)[:, hop]] = np.nan
    log = spectrum.build(
        power_db,
        time=_START + np.timedelta64(int(_START_S), "s") + slot * np.timedelta64(round(step_s * 1e9), "ns"),
        freq_hz=low_hz + (high_hz - low_hz) * (np.arange(bins) + 0.5) / bins,
        hop=hop,
        unit="dB",
        format="simulated",
    )
    busy = signal > 0
    true_snr_db = 10 * np.log10(signal, out=np.full_like(signal, np.nan), where=busy)
    truth = {"busy": busy, "snr_db": true_snr_db, "floor_db": level_db}
    return xr.Dataset({"power_db": log, **{name: (log.dims, cells) for name, cells in truth.items()}})


def _lanes(rng: np.random.Generator, bins: int, count: int) -> list[slice]:
    """Bins for each emitter, so that none overlaps another and some of the band stays free."""
    edges = np.linspace(0, bins, min(bins, max(_LEAST_LANES, count + count // 3)) + 1).astype(int)
    parts = []
    for lane in rng.permutation(len(edges) - 1)[:count]:
        room = edges[lane + 1] - edges[lane]
        width = max(1, round(room * rng.uniform(0.15, 0.8)))
        first = edges[lane] + (room - width) // 2
        parts.append(slice(first, first + width))
    return parts


def _emitters(
    rng: np.random.Generator,
    slot: np.ndarray,
    step_s: float,
    users: int,
    beacons: int,
    carriers: int,
    tail: float,
    daily: float,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each emitter, whether it is on in each sweep, and its strength there from 0 to 1."""
    for _ in range(users):
        transmission = traffic.on_off(
            rng,
            _START_S + slot * step_s,
            on_s=step_s * np.exp(rng.uniform(np.log(2), np.log(30))),
            duty=rng.uniform(0.15, 0.9),
            tail=tail,
            daily=daily,
            peak_hour=rng.normal(14, 2),
        )
        # Each transmission comes from somewhere else, so each has a level of its own.
        strength = rng.uniform(0.3, 1) * rng.uniform(0.6, 1, transmission.max() + 1)
        yield transmission > 0, strength[transmission]
    for _ in range(beacons):
        period, length = rng.integers(5, 31), rng.integers(1, 3)
        on = (slot - rng.integers(period)) % period < length
        yield on, np.full(len(slot), rng.uniform(0.3, 1))
    for _ in range(carriers):
        yield np.ones(len(slot), bool), np.full(len(slot), rng.uniform(0.3, 1))

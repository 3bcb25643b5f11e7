"""A recording as a spectrum: each sweep is the mean power of consecutive FFTs."""

from typing import Any

import numpy as np
import xarray as xr

from bandcast import progress, spectrum, stft
from bandcast.errors import BandcastError
from bandcast.io.assembly.merge import merge
from bandcast.recording import Recording

_BINS, _MOST_SWEEPS = 1024, 4096
_COMPILED_FROM_SAMPLES = 2**23  # NumPy transforms fewer in the time that the kernel takes to load
_MOST_BINS = 16_384  # of all tunings together
_LEAST_BINS, _LEAST_SWEEPS, _LEAST_AVERAGES = 64, 100, 8


def of(recording: Recording, *, quick_start: bool = False) -> xr.DataArray:
    """A short or much retuned recording gets fewer bins, and a long one more averages.

    With `quick_start`, a short one does not wait for the FFT kernel to compile or load.
    """
    tuned = recording.n_samples // len(recording.segments)
    size, tunings = _BINS, len({segment.center_hz for segment in recording.segments})
    while size > _LEAST_BINS and (
        stft.n_frames(recording.n_samples, size) < _LEAST_SWEEPS * _LEAST_AVERAGES
        or stft.n_frames(tuned, size) < _LEAST_AVERAGES
        or size * tunings > _MOST_BINS
    ):
        size //= 2
    averages = max(-(-stft.n_frames(recording.n_samples, size) // _MOST_SWEEPS), _LEAST_AVERAGES)
    compiled = not quick_start or recording.n_samples >= _COMPILED_FROM_SAMPLES
    return averaged(recording, size, averages, compiled=compiled)


def averaged(
    recording: Recording, size: int, averages: int, *, peak_of: int = 1, compiled: bool = True
) -> xr.DataArray:
    """Sweeps of `size` bins, stamped with their start. Each is the greatest of `peak_of` means."""
    tunings: dict[float, list[tuple[np.ndarray, np.ndarray]]] = {}
    with progress.task("Taking the spectrum"):
        for segment in recording.segments:
            if not (frames := stft.n_frames(segment.count, size)):
                continue
            own = frames // max(frames // averages, 1)  # a short capture is shared out, not cut
            sweeps = np.zeros((-(-(frames // own) // peak_of), size), np.float32)
            done = 0
            for means in stft.averaged(recording, segment, size, own, compiled=compiled):
                if peak_of == 1:
                    sweeps[done : done + len(means)] = means
                else:
                    row, first = np.unique((done + np.arange(len(means))) // peak_of, return_index=True)
                    sweeps[row] = np.maximum(sweeps[row], np.maximum.reduceat(means, first))
                done += len(means)
            step_s = peak_of * own * (size // 2) / recording.rate_hz
            elapsed_s = segment.start_s + step_s * np.arange(len(sweeps))
            tunings.setdefault(segment.center_hz or 0.0, []).append((elapsed_s, sweeps))
    if not tunings:
        raise BandcastError(f"{recording.name}: a spectrum needs {size} samples in a row, and it has fewer.")
    offset_hz = stft.offsets_hz(size, recording.rate_hz)
    keep = slice(size // 2 if recording.real else 0, None)
    start = np.datetime64(0, "ns") if recording.start is None else recording.start
    attrs: dict[str, Any] = {
        "format": recording.format,
        "source": recording.name,
        "unit": "dB",
        "timezone": recording.timezone,
    }
    attrs |= {"rate_hz": recording.rate_hz, "baseband": int(recording.center_hz is None)}
    parts = []
    for center_hz, pieces in tunings.items():
        elapsed_s, power = (np.concatenate(part) for part in zip(*pieces, strict=True))
        # Stretches of exact zeros are a recorder's filling, not something that it heard.
        power[(power == 0) | (power == np.inf)] = np.nan
        power_db = np.log10(power[:, keep])
        power_db *= 10
        time, freq_hz = start + np.rint(elapsed_s * 1e9).astype("m8[ns]"), center_hz + offset_hz[keep]
        parts.append(
            spectrum.build(power_db, time=time, freq_hz=freq_hz, hop=np.zeros(len(freq_hz), int), **attrs)
        )
    return merge(parts)

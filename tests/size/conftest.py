"""Logs that count as too large for memory, because memory is made to count as small."""

import numpy as np
import pytest

from bandcast import spectrum, tiles
from bandcast.io import source

START = np.datetime64("2025-03-14T22:00:00", "ns")


@pytest.fixture
def shrink(monkeypatch):
    def shrink(memory=2**14, tile=2**12, strip=2**10, block=2**12):
        monkeypatch.setattr(tiles, "MEMORY_CELLS", memory)
        monkeypatch.setattr(tiles, "TILE_CELLS", tile)
        monkeypatch.setattr(tiles, "STRIP_BINS", strip)
        monkeypatch.setattr(source, "BLOCK_BYTES", block)

    return shrink


@pytest.fixture(scope="session")
def scene():
    """Noise at -100 dB in bins of 1 kHz from 100 MHz, a sweep a second, and users of (sweeps, bins, SNR)."""

    def scene(shape, *users, seed=0):
        power = np.ones(shape)
        for sweeps, bins, snr_db in users:
            power[sweeps, bins] += 10 ** (snr_db / 10)
        power *= np.random.default_rng(seed).gamma(30, 1 / 30, shape)
        time, freq_hz = START + np.arange(shape[0]).astype("m8[s]"), 1e8 + 1e3 * np.arange(shape[1])
        return spectrum.build((10 * np.log10(power) - 100).round(2), time=time, freq_hz=freq_hz, unit="dB")

    return scene

import numpy as np
import pytest

from bandcast import spectrum


@pytest.fixture(scope="session")
def scene():
    """Makes noise at -100 dB in even bins, plus users of (sweeps, bins, SNR in dB)."""

    def make(shape, *users, low_hz=100e6, bin_hz=1e4, averages=30, sag_db=0.0, hop=None, seed=0):
        power = np.ones(shape)
        for sweeps, bins, snr_db in users:
            power[sweeps, bins] += 10 ** (snr_db / 10)
        power *= np.random.default_rng(seed).gamma(averages, 1 / averages, shape)
        time = np.datetime64("2024-01-01") + np.arange(shape[0]) * np.timedelta64(10, "s")
        freq_hz = low_hz + bin_hz * (np.arange(shape[1]) + 0.5)
        return spectrum.build(10 * np.log10(power) - 100 - sag_db, time=time, freq_hz=freq_hz, hop=hop)

    return make

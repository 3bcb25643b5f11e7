import time

import numpy as np
import pytest

from bandcast import spectrum
from bandcast.live import lines, loop, rtl_tcp


class Air:
    """Noise at -60 dB in 64 bins of 10 kHz from 100 MHz, a sweep a second."""

    freq_hz = 100e6 + 1e4 * np.arange(64)

    def __init__(self):
        self.rng, self.n_sweeps = np.random.default_rng(0), 0

    def log(self, n_sweeps, *signals, floor_db=-60):
        """The next sweeps. A signal is its bins and their dB over the noise."""
        power_db = floor_db + 10 * np.log10(self.rng.gamma(30, 1 / 30, (n_sweeps, 64)))
        for bins, over_db in signals:
            power_db[:, bins] += over_db
        time = np.datetime64("2025-01-01", "s") + self.n_sweeps + np.arange(n_sweeps)
        self.n_sweeps += n_sweeps
        return spectrum.build(power_db.round(2), time=time, freq_hz=self.freq_hz)

    def text(self, *args, **options):
        log = self.log(*args, **options)
        sweeps = zip(log["time"].data, log.data, strict=True)
        return b"".join(lines.as_rows(when, self.freq_hz, power_db, 30, 2) for when, power_db in sweeps)


@pytest.fixture
def air():
    return Air()


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """No source is given up because the machine is slow. Tests of silence set limits of their own."""
    for module, limit in [(loop, "_LEAST_STALL_S"), (loop, "_FIRST_STALL_S"), (rtl_tcp, "_TIMEOUT_S")]:
        monkeypatch.setattr(module, limit, 600)


@pytest.fixture(scope="session")
def until():
    """Wait for something to hold. It counts tries, not seconds, so that a slow machine passes too."""

    def wait(holds):
        for _ in range(30_000):
            if found := holds():
                return found
            time.sleep(0.02)
        pytest.fail("it never came about")

    return wait

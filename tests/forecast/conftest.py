import numpy as np
import pytest

from bandcast import spectrum

START = np.datetime64("2024-01-01", "ns")


@pytest.fixture(scope="session")
def as_log():
    def build(level_db, time_s=None):
        time_s = 10.0 * np.arange(len(level_db)) if time_s is None else np.asarray(time_s, float)
        time = START + (time_s * 1e9).round().astype("timedelta64[ns]")
        return spectrum.build(level_db, time=time, freq_hz=1e8 + 1e5 * np.arange(level_db.shape[1]))

    return build


@pytest.fixture(scope="session")
def users():
    """Levels of two-state chains: 20 dB when on, 0 dB when off, with noise of 1 dB."""

    def draw(n_sweeps, n_channels, p_start=0.03, p_stop=0.1, seed=0):
        rng = np.random.default_rng(seed)
        on = np.zeros((n_sweeps, n_channels), bool)
        for sweep, chance in enumerate(rng.random(on.shape)[1:], 1):
            on[sweep] = np.where(on[sweep - 1], chance >= p_stop, chance < p_start)
        return 20.0 * on + rng.normal(size=on.shape)

    return draw

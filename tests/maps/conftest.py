import numpy as np
import pandas as pd
import pytest

START = pd.Timestamp("2025-01-01")


@pytest.fixture(scope="session")
def table():
    """Observations from metres, seconds and levels, which broadcast together."""

    def build(east_m, north_m, power_db, time_s=0, freq_hz=433e6, site=None):
        columns = [
            np.ravel(one) for one in np.broadcast_arrays(east_m, north_m, power_db, time_s, freq_hz, site)
        ]
        east_m, north_m, power_db, time_s, freq_hz, name = columns
        frame = pd.DataFrame({
            "time": START + pd.to_timedelta(time_s, "s"),
            "lat": 48 + north_m / 111_190,
            "lon": 11 + east_m / 74_625,
            "freq_hz": freq_hz,
            "power_db": power_db,
        })  # fmt: skip
        return frame if site is None else frame.assign(site=name)

    return build

"""Where nobody else does the job: the least that it needs of the machine."""

import os
from pathlib import Path

import numpy as np

from suite.inputs import iq, sensors, sweeps


def products():
    """10,000 products of 64 × 64 matrices."""
    matrix = np.ones((64, 64), np.float32)
    for _ in range(10_000):
        matrix @ matrix


def band_draws(scale):
    """one gamma draw a cell."""
    return np.random.default_rng(0).gamma(30, size=(sweeps.SWEEPS * scale, sweeps.BINS))


def city_draws(scale):
    """one gamma draw a reading."""
    shape = sensors.SWEEPS * scale, sensors.SENSORS, len(sensors.FREQ_HZ)
    return np.random.default_rng(0).gamma(16, size=shape)


def iq_draws(scale):
    """two normal draws a sample."""
    rng = np.random.default_rng(0)
    for _ in range(iq.HOPS * scale):
        rng.standard_normal(iq.SLOT, np.float32)  # at 1 MS/s, a slot has half of SLOT samples


def _write(data: bytes) -> None:
    with Path("copy").open("wb") as copy:
        copy.write(data)
        copy.flush()
        os.fsync(copy.fileno())


def write_forecaster(forecaster_file):
    """copying the file to disk."""
    _write(forecaster_file.read_bytes())


def write_predictor(predictor_file):
    """copying the file to disk."""
    _write(predictor_file.read_bytes())


def write_mapper(mapper_file):
    """copying the file to disk."""
    _write(mapper_file.read_bytes())


def read_forecaster(forecaster_file):
    """reading the file's bytes."""
    return forecaster_file.read_bytes()

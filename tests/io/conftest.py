"""Logs written the way their producers write them, with the truth beside them."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import bandcast
from bandcast.io.parsing import lines as line_parser

START = np.datetime64("2025-03-14T22:00:00", "ns")


def _stamp(time, unit="s"):
    return str(np.datetime_as_string(time, unit)).replace("T", ", ")


def _noise(shape, seed):
    return np.random.default_rng(seed).normal(-40, 5, shape).round(2).astype(np.float32)


def _rtl_power(
    sweeps=3, hops=3, fft=8, crop=0.0, *, low_hz=88_000_000, copy=True, start_s=0, every_s=10, seed=0
):
    """Each hop is an FFT around its centre, cropped on both sides. `copy` repeats the last level."""
    seen_hz, cropped = 2_000_000, int(fft * crop / 2)
    rate_hz = int(seen_hz / (1 - crop))
    half_hz = int(rate_hz * int(fft * (1 - crop)) / (2 * fft))
    centres_hz = low_hz + seen_hz // 2 + seen_hz * np.arange(hops)
    freq_hz = centres_hz[:, None] + (np.arange(cropped, fft - cropped) - fft // 2) * rate_hz / fft
    levels = _noise((sweeps, *freq_hz.shape), seed)
    time = START + (start_s + every_s * np.arange(sweeps)).astype("m8[s]")
    lines = [
        f"{_stamp(when)}, {centre - half_hz}, {centre + half_hz}, {rate_hz / fft:.2f}, 64, "
        + ", ".join(f"{level:.2f}" for level in [*row, *row[-1:]][: len(row) + copy])
        for when, sweep in zip(time, levels, strict=True)
        for centre, row in zip(centres_hz, sweep, strict=True)
    ]
    return SimpleNamespace(lines=lines, time=time, freq_hz=freq_hz.ravel(), levels=levels.reshape(sweeps, -1))


def _hackrf(sweeps=4, steps=9, *, low_mhz=2403, start_s=0, seed=0):
    """Four rows for each 20 MHz step, and a new stamp for each 32 rows."""
    levels, lines = _noise((sweeps, 4 * steps, 5), seed), []
    for sweep in levels:
        for row in (4 * step + quarter for step in range(steps) for quarter in (0, 2, 1, 3)):
            when = START + np.timedelta64(start_s * 1000 + len(lines) // 32 * 20, "ms")
            low_hz = (low_mhz + 5 * row) * 10**6
            values = ", ".join(f"{level:.2f}" for level in sweep[row])
            lines.append(f"{_stamp(when, 'us')}, {low_hz}, {low_hz + 5 * 10**6}, 1000000.00, 20, {values}")
    freq_hz = (low_mhz + 0.5 + np.arange(20 * steps)) * 1e6
    return SimpleNamespace(lines=lines, freq_hz=freq_hz, levels=levels.reshape(sweeps, -1))


@pytest.fixture(scope="session")
def rtl_power():
    return _rtl_power


@pytest.fixture(scope="session")
def hackrf():
    return _hackrf


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Save lines, text or bytes, and give the path."""
    folder = tmp_path_factory.mktemp("logs")

    def save(content, name="scan.csv"):
        if isinstance(content, list):
            content = "\n".join(content) + "\n"
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


@pytest.fixture(scope="session")
def read(saved):
    """Read content, and demand the warning that `warns` matches or else no warning at all."""

    def read(content, warns=None, **options):
        with pytest.warns(bandcast.BandcastWarning, match=warns) if warns else warnings.catch_warnings():
            if not warns:
                warnings.simplefilter("error")
            return bandcast.read(saved(content), **options)

    return read


@pytest.fixture(autouse=True)
def _small_files_start_afresh(monkeypatch):
    monkeypatch.setattr(line_parser, "_seen_bytes", 0)

"""Stand-ins for the files and variables that the manual's examples take as given."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import bandcast

# A page's log holds only the bands that the page mentions, which keeps its forecasts quick.
BANDS = {
    "88M|99M": ("88M:108M", 100),
    "433M": ("433M:435M", 40),
    "pmr446": ("446M:446.2M", 48),
    "470M": ("470M:516M", 460),
    "eu868|86.M|my-channels": ("863M:870M", 140),
    r"wifi|802\.15|plan.{1,2}ble": ("2400M:2484M", 84),
}


@cache
def _band(band_hz, bins, seed):
    scene = bandcast.simulate.band(
        seed, sweeps=160, revisit_s=600, band_hz=band_hz, bins=bins, users=4, hops=1
    )
    return scene["power_db"].drop_vars("hop", errors="ignore")


def _log(page, seed=0):
    bands = [band for words, band in BANDS.items() if re.search(words, page)] or [("863M:865M", 40)]
    return xr.concat([_band(*band, seed) for band in bands], "freq")


def _save_log(page, path):
    bandcast.write(_log(page, seed=len(path)), path)


def _save_capture(page, path):
    recording, truth = bandcast.simulate.hopping([3, 1, 4, 0, 5, 2, 7, 6] * 30, dwell_s="2ms")
    bandcast.annotate(recording, truth[:0], path)


def _save_wav(page, path):
    from scipy.io import wavfile

    wavfile.write(path, 250_000, np.random.default_rng(0).normal(0, 999, (100_000, 2)).astype(np.int16))


def _save_trace(page, path):
    trace = _band("470M:516M", 460, 0)[0]
    np.savetxt(path, np.column_stack([trace["freq"], trace]), fmt="%.1f", delimiter=",")


def _save_city(page, path):
    scene = bandcast.simulate.city(sweeps=80, sensors=6, bins=4, users=2, band_hz="863.8M:864.6M")
    scene.observations.to_csv(path, index=False)


def _text(content):
    return lambda page, path: Path(path).write_text(content)


FILES = {
    r"(scan|later|roof|cellar|january|june|terminated|a|b)\.csv|night-\*\.csv\.gz|site\.zarr": _save_log,
    r"capture\.sigmf-meta": _save_capture,
    r"capture\.wav": _save_wav,
    r"trace\.csv": _save_trace,
    r"(sites|city)\.csv": _save_city,
    r"log\.csv": _text("channel\n" + "3\n1\n4\n0\n5\n" * 40),
    r"antenna\.csv": _text("freq_hz,correction_db\n1000000,1\n3000000000,4\n"),
    r"my-channels\.csv": _text("name,freq_hz,bandwidth_hz\nA,864000000,200000\nB,865000000,200000\n"),
}


@pytest.fixture
def give():
    """Write the files that a page's code names, and return the variables that it may use."""

    def given(code):
        for pattern, save in FILES.items():
            for name in {found[0] for found in re.finditer(rf"(?<![\w.-])({pattern})", code)}:
                save(code, name.replace("*", "1"))
        logs = {name: _log(code, len(name)) for name in ["log", "later", "roof", "cellar", "january", "june"]}
        sequence = np.tile([3, 1, 4, 0, 5], 60)
        return logs | {
            "bandcast": bandcast,
            "np": np,
            "trace": _band("470M:516M", 460, 0)[:1],
            "power": np.random.default_rng(0).exponential(size=(4, 256)),
            "sequence": sequence,
            "past": sequence[:50],
            "measure_db": lambda channels: np.full(len(channels), -90.0),
            "threshold_db": -80.0,
        }

    return given
